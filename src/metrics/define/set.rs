//! The metrics behind some columns, parsed and in an order in which they can be evaluated.

use super::{
    formula::{Formula, Name},
    inputs::Input,
    keys::UniqueKeys,
    registry::{self, Definition, FormulaEntry},
};
use crate::{
    base::units::compact,
    machine::TopdownMethod,
    metrics::figure::Figure,
    sample::{Columns, Context, Reason},
};
use anyhow::{Context as _, Result};
use std::ops::Range;

/// Findings and core figures rest on these, so every set starts with them.
pub const ESSENTIAL: [&str; 4] = ["ipc", "busy_pct", "ghz", "smi"];
pub const IPC: usize = 0;
pub const BUSY: usize = 1;
pub const GHZ: usize = 2;
pub const SMI: usize = 3;
/// Tasks are ranked by this metric.
const TASK_SHARE: &str = "share_pct";
/// It is worked out wherever tasks are followed.
pub const UNATTRIBUTED: &str = "unattributed_pct";

/// What a name in a formula stands for.
#[derive(Debug, Clone, PartialEq)]
pub enum Term {
    Input(Input),
    /// Index of an earlier metric of the set.
    Metric(usize),
    Event(String),
    Channel(String),
}

impl Term {
    pub fn is_averaged(&self) -> bool {
        matches!(self, Self::Input(input) if input.is_averaged())
    }
}

/// With a term below this value, the result is noise.
#[derive(Debug, Clone, Copy)]
pub struct Minimum {
    pub term: usize,
    pub value: f64,
}

#[derive(Debug, Clone)]
pub struct ParsedFormula {
    pub expression: Formula,
    /// One for each of `Formula::names`.
    pub terms: Vec<Term>,
    /// It holds only on the cores that count top-down in this way.
    pub method: Option<TopdownMethod>,
    pub estimated: bool,
    /// Why it is only an estimate.
    pub note: Option<String>,
    pub minimums: Vec<Minimum>,
    pub highest: Option<f64>,
}

impl ParsedFormula {
    /// The events that must be counted for it.
    pub fn events(&self) -> impl Iterator<Item = &str> {
        self.terms.iter().filter_map(|term| match term {
            Term::Event(name) => Some(name.as_str()),
            Term::Input(input) => input.event(),
            Term::Metric(_) | Term::Channel(_) => None,
        })
    }

    pub fn uses(&self, input: Input) -> bool {
        self.terms.contains(&Term::Input(input))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Builtin,
    User,
    /// The count of an `-e` event.
    Event,
}

/// The metric table can give a core and a task a formula of their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowType {
    /// One CPU, or several that are not a core.
    Cpus,
    Core,
    Task,
}

#[derive(Debug, Clone)]
pub struct Metric {
    pub definition: Definition,
    pub origin: Origin,
    /// The channels that it names, itself or through other metrics.
    pub channels: Vec<String>,
    /// The alternatives, then the formula for cores and the one for tasks, where it has them.
    pub formulas: Vec<ParsedFormula>,
    /// Where a task ran is not known well enough to say which CPU's time no task holds.
    pub is_of_system: bool,
}

impl Metric {
    /// No two shown metrics have the same, even in another case.
    pub fn key(&self) -> &str {
        &self.definition.key
    }

    pub fn is_event(&self) -> bool {
        self.origin == Origin::Event
    }

    /// The `-e` event that it is the count of, as that was typed.
    pub fn event(&self) -> Option<&str> {
        if self.is_event() { Some(&self.formulas[0].expression.names[0].text) } else { None }
    }

    pub fn format(&self, value: f64) -> String {
        match self.origin {
            Origin::User => compact(value),
            // It may be joules.
            Origin::Event if value < 100.0 => compact(value),
            _ => self.definition.unit.format(value),
        }
    }

    /// A figure for a table. One that does not apply to its row is left blank, as it is not missing.
    pub fn cell(&self, figure: Figure) -> String {
        match figure.missing() {
            Some(Reason::OtherScope | Reason::NoSmt) => String::new(),
            _ => figure.marked(|value| self.format(value)),
        }
    }

    /// The indices of the formulas that serve a type of row, best first.
    pub fn formulas_for(&self, row_type: RowType) -> Range<usize> {
        let alternatives = self.definition.formulas.len();
        match row_type {
            RowType::Core if self.definition.core.is_some() => alternatives..alternatives + 1,
            RowType::Task if self.definition.task.is_some() => self.formulas.len() - 1..self.formulas.len(),
            _ => 0..alternatives,
        }
    }

    pub fn formulas_for_cpus_and_cores(&self) -> Range<usize> {
        0..self.formulas_for(RowType::Core).end
    }
}

#[derive(Debug, Clone, Default)]
pub struct MetricSet {
    pub metrics: Vec<Metric>,
    /// Indices into `metrics`, in column order.
    pub shown: Vec<usize>,
    /// Those of `Columns::extras`.
    pub extras: Vec<usize>,
    /// These three are filled in only for a context that follows tasks.
    pub leading_task_columns: Vec<usize>,
    pub account_columns: Vec<usize>,
    pub task_share: Option<usize>,
}

impl MetricSet {
    pub fn new(columns: &Columns) -> Result<Self> {
        let mut set = Self::default();
        for key in ESSENTIAL {
            set.find_or_add(key)?;
        }
        for metric in &columns.user_metrics {
            set.add(Definition::of_user(metric), Origin::User).with_context(|| format!("metric {}", metric.key))?;
        }
        for key in &columns.metrics {
            // The flags were checked, so an unknown key is one that a later release has recorded.
            if let Some(index) = set.find_or_add(key)? {
                set.shown.push(index);
            }
        }
        for key in &columns.extras {
            let index = set.find_or_add_builtin(key)?;
            set.extras.extend(index);
        }
        let mut keys = UniqueKeys::default();
        for &index in &set.shown {
            keys.claim(set.metrics[index].key());
        }
        for text in columns.events.iter().flatten() {
            set.add_event(&keys.claim(text), text);
        }
        Ok(set)
    }

    pub fn of_context(context: &Context, unshown: &[&str]) -> Result<Self> {
        let mut set = Self::new(&context.plan.columns)?;
        for key in unshown {
            set.find_or_add_builtin(key)?;
        }
        if context.plan.follows_tasks() {
            for key in registry::leading_task_columns() {
                let index = set.find_or_add(key)?;
                set.leading_task_columns.extend(index);
            }
            for key in registry::account_columns() {
                let index = set.find_or_add(key)?;
                set.account_columns.extend(index);
            }
            set.find_or_add_builtin(UNATTRIBUTED)?;
            set.task_share = set.find_or_add_builtin(TASK_SHARE)?;
        }
        Ok(set)
    }

    /// The user's own metric with this key, or else the built-in one.
    fn find_or_add(&mut self, key: &str) -> Result<Option<usize>> {
        match self.find(key, Origin::User) {
            Some(index) => Ok(Some(index)),
            None => self.find_or_add_builtin(key),
        }
    }

    fn find_or_add_builtin(&mut self, key: &str) -> Result<Option<usize>> {
        if let Some(index) = self.find(key, Origin::Builtin) {
            return Ok(Some(index));
        }
        let Some(definition) = registry::metric(key) else { return Ok(None) };
        self.add(definition.clone(), Origin::Builtin).map(Some)
    }

    fn find(&self, key: &str, origin: Origin) -> Option<usize> {
        self.metrics.iter().rposition(|metric| metric.origin == origin && metric.key().eq_ignore_ascii_case(key))
    }

    fn add(&mut self, definition: Definition, origin: Origin) -> Result<usize> {
        let mut formulas = Vec::new();
        for entry in definition.formulas.iter().chain(&definition.core).chain(&definition.task) {
            formulas.push(self.parse(entry, &definition, origin)?);
        }
        let mut channels = Vec::new();
        for term in formulas.iter().flat_map(|formula| &formula.terms) {
            match term {
                Term::Channel(name) => channels.push(name.clone()),
                Term::Metric(other) => channels.extend_from_slice(&self.metrics[*other].channels),
                Term::Input(_) | Term::Event(_) => {}
            }
        }
        channels.sort();
        channels.dedup();
        let is_of_system = formulas.iter().any(|formula| formula.uses(Input::UnattributedSeconds));
        self.metrics.push(Metric { definition, origin, channels, formulas, is_of_system });
        Ok(self.metrics.len() - 1)
    }

    fn add_event(&mut self, key: &str, text: &str) {
        // It is not parsed, since an event may be spelt with any character.
        let formula = ParsedFormula {
            expression: Formula::of_event(text),
            terms: vec![Term::Event(text.into())],
            method: None,
            estimated: false,
            note: None,
            minimums: Vec::new(),
            highest: None,
        };
        let definition = Definition::of_event(key, &formula.expression.text);
        self.shown.push(self.metrics.len());
        self.metrics.push(Metric {
            definition,
            origin: Origin::Event,
            channels: Vec::new(),
            formulas: vec![formula],
            is_of_system: false,
        });
    }

    fn parse(&mut self, entry: &FormulaEntry, definition: &Definition, origin: Origin) -> Result<ParsedFormula> {
        let expression = Formula::parse(&entry.text)?;
        let mut terms = Vec::new();
        let mut minimums = Vec::new();
        for name in &expression.names {
            if let Some(&value) = entry.least.get(&name.text) {
                minimums.push(Minimum { term: terms.len(), value });
            }
            terms.push(self.term(name, definition, origin)?);
        }
        Ok(ParsedFormula {
            expression,
            terms,
            method: entry.on,
            estimated: entry.estimated,
            note: entry.note.clone(),
            minimums,
            highest: entry.most,
        })
    }

    fn term(&mut self, name: &Name, definition: &Definition, origin: Origin) -> Result<Term> {
        if name.braced {
            return Ok(Term::Event(name.text.clone()));
        }
        // A built-in formula never names a metric, so that no user's metric can change what it means.
        if origin == Origin::User
            && let Some(index) = self.find_or_add(&name.text)?
        {
            return Ok(Term::Metric(index));
        }
        if let Some(input) = Input::named(&name.text) {
            return Ok(Term::Input(input));
        }
        let is_channel = match origin {
            Origin::User => registry::is_channel(&name.text),
            _ => definition.channels.contains(&name.text),
        };
        Ok(if is_channel { Term::Channel(name.text.clone()) } else { Term::Event(name.text.clone()) })
    }
}
