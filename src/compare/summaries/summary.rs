//! The figures of one file: of the whole machine or command, and of each core and package.

use super::line::{KindBasis, SummaryLine};
use crate::{
    base::units::{PER_SECOND, seconds},
    findings::peers,
    machine::{CpuSet, HostIdentity, Inventory},
    metrics::{
        Evaluator, Figure, GHZ, Grouping, Mark, Origin, Scope, Snapshot,
        registry::{self, Rollup},
        roll_up,
    },
};
use indexmap::{IndexMap, IndexSet};

/// The clock and the ratios of a core that is less busy describe its waking more than its work.
const LEAST_BUSY_PCT: f64 = 25.0;

#[derive(Debug, Clone, Default)]
pub struct Summary {
    pub processor: String,
    pub seconds: f64,
    pub note: Option<String>,
    /// One for each metric, of the whole machine or command.
    pub lines: Vec<SummaryLine>,
    pub cores: Vec<Part>,
    pub packages: Vec<Part>,
    pub host: Option<HostIdentity>,
    pub cpu_count: Option<usize>,
    pub command: Option<String>,
    /// Why its figures may not describe the whole run. It completes "A is not whole, as ...".
    pub flaw: Option<String>,
    /// The checks that failed. Each completes a sentence that starts with the machine's name.
    pub failures: Vec<String>,
}

/// A core or a package.
#[derive(Debug, Clone)]
pub struct Part {
    /// Its number among the machine's cores or packages, which SMT does not change.
    pub place: usize,
    pub cpus: CpuSet,
    /// Of a core.
    pub kind: Option<String>,
    pub rated_lower: bool,
    /// Those that have a value.
    pub figures: IndexMap<String, Figure>,
}

/// One of the files that are compared.
#[derive(Debug, Clone)]
pub struct Side {
    pub file: String,
    pub summary: Summary,
}

impl Side {
    pub fn has_flaw(&self) -> bool {
        self.summary.flaw.is_some()
    }
}

fn bases(evaluator: &Evaluator, metric: usize) -> Vec<KindBasis> {
    let kinds = evaluator.context.machine.kinds.iter().enumerate();
    kinds
        .filter_map(|(index, kind)| Some(KindBasis { kind: kind.name.clone(), basis: evaluator.basis(metric, index)? }))
        .collect()
}

/// Recordings differ in length, so only rates compare.
fn comparable(snapshot: &Snapshot, metric: usize, figure: Figure) -> (String, Figure) {
    let metric = &snapshot.evaluator.metrics[metric];
    if metric.definition.per_interval {
        (format!("{}{PER_SECOND}", metric.key()), figure.map(|count| count / seconds(snapshot.interval)))
    } else {
        (metric.key().into(), figure)
    }
}

fn part(snapshot: &Snapshot, row: usize, place: usize, kind: Option<String>) -> Part {
    let is_idle = snapshot.busy(row).value().is_none_or(|busy| busy < LEAST_BUSY_PCT);
    let (context, cpus) = (snapshot.context(), snapshot.evaluator.rows[row].cpus.clone());
    let rated_lower = kind.is_some() && cpus.first().is_some_and(|cpu| peers::is_rated_lower(&context.machine, cpu));
    // Such a clock follows the load, and says nothing of the machine.
    let busy_pct = snapshot.busy(row).value().unwrap_or(0.0);
    let saves_power = cpus.iter().all(|cpu| context.settings.may_save_power(cpu, busy_pct));
    let mut figures = IndexMap::new();
    for &metric in snapshot.evaluator.shown.iter().filter(|&&metric| !(metric == GHZ && saves_power)) {
        let figure = snapshot.row(row)[metric];
        if figure.value().is_some() && !(is_idle && snapshot.evaluator.is_counted_for_tasks(metric)) {
            figures.extend([comparable(snapshot, metric, figure)]);
        }
    }
    Part { place, cpus, kind, rated_lower, figures }
}

impl Summary {
    pub fn inventory(&self) -> Option<&Inventory> {
        self.host.as_ref()?.inventory.as_ref()
    }

    /// The line with this key, if it has a value.
    pub fn line(&self, key: &str) -> Option<&SummaryLine> {
        self.lines.iter().find(|line| line.key == key && line.value.value().is_some())
    }

    /// The whole machine, or the process that was followed, over one long sample.
    pub fn of_snapshot(snapshot: &Snapshot) -> Self {
        let evaluator = &snapshot.evaluator;
        let context = snapshot.context();
        let machine = &context.machine;
        let counts_cpus = context.plan.subject.counts_cpus();
        let mut summary = Self {
            processor: machine.title(),
            seconds: seconds(snapshot.interval),
            host: context.host.clone(),
            cpu_count: Some(machine.cpus.len()),
            ..Self::default()
        };
        let process =
            if counts_cpus { None } else { snapshot.tasks.grouped(None, Grouping::Process).into_iter().next() };
        for &metric in &evaluator.shown {
            let figure = match &process {
                Some(process) if evaluator.is_counted_for_tasks(metric) => process.figures[metric],
                _ => snapshot.row(snapshot.system_row())[metric],
            };
            let (key, value) = comparable(snapshot, metric, figure);
            let builtin = evaluator.metrics[metric].origin == Origin::Builtin;
            summary.lines.push(SummaryLine { key, value, noise: None, builtin, bases: bases(evaluator, metric) });
        }
        for (index, row) in snapshot.shown_rows().filter(|_| counts_cpus) {
            match row.scope {
                Scope::Core(core) => {
                    let kind = machine.kinds[machine.cores[core].kind].name.clone();
                    summary.cores.push(part(snapshot, index, core, Some(kind)));
                }
                Scope::Package(package) => summary.packages.push(part(snapshot, index, package, None)),
                _ => {}
            }
        }
        summary
    }

    /// The mean of the cores' figures or the sum of the packages', unless the metric has another rule.
    fn over_parts(&self, key: &str) -> Figure {
        let of_cores = self.cores.iter().any(|core| core.figures.contains_key(key));
        let parts = if of_cores { &self.cores } else { &self.packages };
        let rollup = match registry::metric(key).map(|metric| metric.rollup) {
            Some(rollup @ (Rollup::Max | Rollup::Sum)) => rollup,
            _ if of_cores => Rollup::Mean,
            _ => Rollup::Sum,
        };
        let figure = roll_up(rollup, parts.iter().filter_map(|part| part.figures.get(key).copied()));
        if parts.iter().all(|part| part.figures.contains_key(key)) { figure } else { figure.with_mark(Mark::Partial) }
    }

    /// For a result that describes only cores and packages.
    pub fn with_lines_from_parts(self) -> Self {
        let lines = self.keys().into_iter().map(|key| SummaryLine::plain(key, self.over_parts(key))).collect();
        Self { lines, ..self }
    }

    /// Each key that the machine or one of its parts has, once.
    pub fn keys(&self) -> IndexSet<&str> {
        let of_parts = self.cores.iter().chain(&self.packages).flat_map(|part| part.figures.keys());
        self.lines.iter().map(|line| &line.key).chain(of_parts).map(String::as_str).collect()
    }
}
