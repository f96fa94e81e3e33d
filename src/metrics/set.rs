//! The metrics behind some columns, parsed and in an order in which they can be evaluated.

use super::{
    figure::Figure,
    formula::{Formula, Name},
    inputs::Input,
    registry::{self, Definition, Method, Quantity, Rollup},
};
use crate::{
    base::units::compact,
    sample::{Columns, Reason, UserMetric},
};
use anyhow::{Context, Result};

/// Findings and core figures rest on these, so every set starts with them.
pub const ESSENTIAL: [&str; 4] = ["ipc", "busy_pct", "ghz", "smi"];
pub const BUSY: usize = 1;
pub const GHZ: usize = 2;
pub const SMI: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum Term {
    Input(Input),
    /// Index of an earlier metric of the set.
    Metric(usize),
    Event(String),
}

#[derive(Debug, Clone)]
pub struct Recipe {
    pub formula: Formula,
    /// Follows `Formula::names`.
    pub terms: Vec<Term>,
    pub estimated: bool,
    /// A term's index and the least that it must be.
    pub least: Vec<(usize, f64)>,
    pub most: Option<f64>,
}

impl Recipe {
    pub fn events(&self) -> impl Iterator<Item = &str> {
        self.terms.iter().filter_map(|term| match term {
            Term::Event(name) => Some(name.as_str()),
            Term::Input(input) => input.event(),
            Term::Metric(_) => None,
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Builtin,
    User,
    /// The count of an `-e` event.
    Event,
}

#[derive(Debug, Clone)]
pub struct Metric {
    pub definition: Definition,
    pub(super) origin: Origin,
    /// The alternatives, then the one for cores if there is one.
    pub(super) recipes: Vec<Recipe>,
}

impl Metric {
    pub fn key(&self) -> &str {
        &self.definition.key
    }

    #[inline]
    pub fn is_event(&self) -> bool {
        self.origin == Origin::Event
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

    /// The indices of the recipes that serve a core, or any other row.
    #[inline]
    pub(super) fn recipes_for(&self, core: bool) -> std::ops::Range<usize> {
        let general = self.recipes.len() - usize::from(self.definition.core.is_some());
        if core && self.definition.core.is_some() { general..self.recipes.len() } else { 0..general }
    }
}

#[derive(Debug, Clone, Default)]
pub struct MetricSet {
    pub metrics: Vec<Metric>,
    /// Indices into `metrics`, in column order.
    pub shown: Vec<usize>,
}

fn improvised(key: &str, text: &str, title: &str, about: &str) -> Definition {
    Definition {
        key: key.into(),
        heading: key.into(),
        title: title.into(),
        unit: Quantity::Count,
        // The user asked for it by name.
        priority: 9,
        rollup: Rollup::Sums,
        counts: None,
        formulas: vec![Method { text: text.into(), ..Method::default() }],
        core: None,
        about: about.into(),
    }
}

impl Definition {
    pub fn of_user(metric: &UserMetric) -> Self {
        improvised(
            &metric.key,
            &metric.formula,
            "User metric",
            "Your own formula. A row of several CPUs applies it to their summed counts.",
        )
    }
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
            let index = set.find_or_add(key)?.with_context(|| format!("unknown metric '{key}'"))?;
            set.shown.push(index);
        }
        for text in columns.events.iter().flatten() {
            let formula = Formula::of_event(text);
            let definition = improvised(
                text,
                &formula.text,
                "Event count",
                "The count in this interval, scaled up if its group had to take turns.",
            );
            let recipe = Recipe {
                formula,
                terms: vec![Term::Event(text.clone())],
                estimated: false,
                least: Vec::new(),
                most: None,
            };
            set.shown.push(set.metrics.len());
            set.metrics.push(Metric { definition, origin: Origin::Event, recipes: vec![recipe] });
        }
        Ok(set)
    }

    /// The latest metric with this key, so that a user's own hides a built-in one.
    fn find_or_add(&mut self, key: &str) -> Result<Option<usize>> {
        match self.metrics.iter().rposition(|metric| metric.key().eq_ignore_ascii_case(key)) {
            None => registry::metric(key).map(|definition| self.add(definition.clone(), Origin::Builtin)).transpose(),
            found => Ok(found),
        }
    }

    fn add(&mut self, definition: Definition, origin: Origin) -> Result<usize> {
        let mut recipes = Vec::new();
        for method in definition.formulas.iter().chain(&definition.core) {
            let formula = Formula::parse(&method.text)?;
            let terms = formula.names.iter().map(|name| self.term(name, origin)).collect::<Result<_>>()?;
            let bound = |(index, name): (usize, &Name)| Some((index, *method.least.get(&name.text)?));
            let least = formula.names.iter().enumerate().filter_map(bound).collect();
            recipes.push(Recipe { formula, terms, estimated: method.estimated, least, most: method.most });
        }
        self.metrics.push(Metric { definition, origin, recipes });
        Ok(self.metrics.len() - 1)
    }

    fn term(&mut self, name: &Name, origin: Origin) -> Result<Term> {
        if !name.braced {
            if origin == Origin::User
                && let Some(index) = self.find_or_add(&name.text)?
            {
                return Ok(Term::Metric(index));
            }
            if let Some(input) = Input::named(&name.text) {
                return Ok(Term::Input(input));
            }
        }
        Ok(Term::Event(name.text.clone()))
    }
}
