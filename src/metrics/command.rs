//! The figures of `stat`, from one run or several.

use super::{
    define::set::Origin,
    eval::{evaluator::Evaluator, plausibility, values::FULL_COVERAGE},
    figure::{Figure, Mark},
    snapshot::Snapshot,
    statistics::Average,
    tasks::usage::{self, TaskUsage},
};
use crate::{
    base::units::seconds,
    sample::{CommandRun, Context, Counted, Counts, Reason, Sample, StatRun, Subject},
};
use anyhow::Result;
use std::sync::Arc;

const JOULES: &str = "joules";
/// A share in Intel's top-down register has this many steps. After more switches, a time slice moves it by less than one.
const TOPDOWN_STEPS: u64 = 255;

pub struct CommandFigures {
    pub evaluator: Arc<Evaluator>,
    pub elapsed: Average,
    pub metrics: Vec<MetricAverage>,
    /// Empty unless the machine has several kinds of core.
    pub kinds: Vec<KindFigures>,
    /// The lowest share of its time that any group ran.
    pub coverage: Option<f64>,
}

pub struct MetricAverage {
    /// Index into `Evaluator::metrics`.
    pub metric: usize,
    pub average: Average,
}

/// What the command did on one kind of core.
pub struct KindFigures {
    pub kind: usize,
    /// Of the command's CPU time.
    pub share_pct: f64,
    pub metrics: Vec<MetricAverage>,
}

/// The context with the joules and every counter as a column, so that raw counts are scaled and checked like any other
/// figure.
fn with_all_counts(context: &Context) -> Context {
    let mut widened = context.clone();
    if !widened.plan.columns.metrics.iter().any(|key| key.eq_ignore_ascii_case(JOULES)) {
        widened.plan.columns.metrics.push(JOULES.into());
    }
    let events = &mut widened.plan.columns.events;
    for counter in context.plan.groups.iter().flat_map(|group| &group.counters) {
        for name in &counter.names {
            // The TSC is counted only to learn its rate.
            if name != "tsc" && !events.iter().flatten().any(|known| known == name) {
                events.push(vec![name.clone()]);
            }
        }
    }
    widened
}

/// What is known of a run from its counts alone.
fn counted_usage(evaluator: &Evaluator, run: &CommandRun) -> TaskUsage {
    let readings = run.readings.iter().map(|(group, reading)| (*group, reading));
    TaskUsage {
        dead_slots: plausibility::dead_slots(evaluator, readings),
        ..TaskUsage::unknown(evaluator, run.elapsed.max(1))
    }
}

fn usage(evaluator: &Evaluator, run: &CommandRun) -> TaskUsage {
    let accounted = |amount: f64| {
        if run.unaccounted > 0 { Figure::exact(amount).with_mark(Mark::Partial) } else { Figure::exact(amount) }
    };
    let busy_seconds = Figure::exact(seconds(run.user + run.system + run.unaccounted));
    let unknown = counted_usage(evaluator, run);
    let plan = &evaluator.context.plan;
    if matches!(plan.subject, Subject::Process(_)) {
        let switches = if plan.user_only { None } else { Some(run.switches as f64) };
        let switches = Figure::or_absent(switches, Reason::NeedsKernelMode);
        // A thread whose counters gave nothing is left out of the sums.
        let failed = run.readings.iter().filter(|(_, reading)| reading.is_err());
        return TaskUsage {
            busy_seconds,
            switches,
            partial_groups: failed.map(|(group, _)| *group).collect(),
            ..unknown
        };
    }
    TaskUsage {
        busy_seconds,
        user_seconds: accounted(seconds(run.user)),
        system_seconds: accounted(seconds(run.system)),
        switches: accounted(run.switches as f64),
        ..unknown
    }
}

/// The counts of some groups in every run.
fn counts_of<'a>(runs: &[&'a CommandRun], is_wanted: impl Fn(usize) -> bool) -> impl Iterator<Item = &'a Counts> {
    let readings = runs.iter().flat_map(|run| &run.readings);
    readings.filter(move |(group, _)| is_wanted(*group)).filter_map(|(_, reading)| reading.as_ref().ok())
}

fn average(metric: usize, each_run: &[Vec<Figure>]) -> MetricAverage {
    let figures: Vec<Figure> = each_run.iter().map(|figures| figures[metric]).collect();
    MetricAverage { metric, average: Average::of(&figures) }
}

fn is_joules(evaluator: &Evaluator, metric: usize) -> bool {
    evaluator.metrics[metric].origin == Origin::Builtin && evaluator.metrics[metric].key() == JOULES
}

fn uses_topdown_register(evaluator: &Evaluator, metric: usize) -> bool {
    let mut events = evaluator.binding.kinds().filter_map(|kind| evaluator.events(metric, kind)).flatten();
    events.any(|event| event.encoding.is_topdown_share())
}

/// Shares that may have stuck at their early values are marked.
fn marked_for(evaluator: &Evaluator, run: &CommandRun, mut figures: Vec<Figure>) -> Vec<Figure> {
    if run.topdown_is_uncleared && run.switches > TOPDOWN_STEPS {
        for metric in (0..figures.len()).filter(|&metric| uses_topdown_register(evaluator, metric)) {
            figures[metric] = figures[metric].with_mark(Mark::Estimated);
        }
    }
    figures
}

fn run_figures(evaluator: &Arc<Evaluator>, run: &StatRun) -> Vec<Figure> {
    let mut figures = match &run.counted {
        Counted::Tasks(run) => {
            marked_for(evaluator, run, usage::figures(evaluator, run.readings.iter(), &usage(evaluator, run)))
        }
        Counted::Cpus(sample) => {
            let snapshot = Snapshot::new(evaluator, sample);
            snapshot.row(snapshot.system_row()).to_vec()
        }
    };
    if let Some(metric) = (0..figures.len()).find(|&metric| is_joules(evaluator, metric)) {
        figures[metric] = run.joules.map_or_else(Figure::absent, Figure::exact);
    }
    figures
}

fn whole_runs(evaluator: &Arc<Evaluator>, runs: &[StatRun]) -> Vec<MetricAverage> {
    let each_run: Vec<_> = runs.iter().map(|run| run_figures(evaluator, run)).collect();
    let mut metrics = Vec::new();
    for &metric in &evaluator.shown {
        let definition = &evaluator.metrics[metric].definition;
        let mut own = average(metric, &each_run);
        let is_of_other_rows = matches!(own.average.mean.missing(), Some(Reason::OtherScope | Reason::NoSmt));
        let applies = match evaluator.context.plan.subject {
            Subject::Cpus | Subject::CpusAndTasks => !is_of_other_rows || evaluator.metrics[metric].is_event(),
            _ if definition.task.is_some() => !is_of_other_rows,
            _ => evaluator.is_counted_for_tasks(metric) || is_joules(evaluator, metric),
        };
        if !applies {
            own.average = Average::of(&[Figure::absent(Reason::OtherScope)]);
        }
        // A user who named it should learn why it is not there.
        if applies || evaluator.context.plan.columns.insisted.contains(&definition.key) {
            metrics.push(own);
        }
    }
    metrics
}

fn command_on_kind(evaluator: &Evaluator, runs: &[&CommandRun], kind: usize) -> Vec<MetricAverage> {
    let groups = &evaluator.context.plan.groups;
    let mut each_run = Vec::new();
    for run in runs {
        let readings = run.readings.iter().filter(|(group, _)| groups[*group].kind == Some(kind));
        each_run.push(marked_for(evaluator, run, usage::figures(evaluator, readings, &counted_usage(evaluator, run))));
    }
    let counted = evaluator
        .shown
        .iter()
        .filter(|&&metric| evaluator.is_counted_for_tasks(metric) && !is_joules(evaluator, metric));
    counted.map(|&metric| average(metric, &each_run)).collect()
}

fn command_by_kind(evaluator: &Evaluator, runs: &[&CommandRun]) -> Vec<KindFigures> {
    let plan = &evaluator.context.plan;
    // Each group of a kind is enabled for as long as the command runs on that kind, so the first will do.
    let time_on = |kind: usize| {
        let first = plan.groups.iter().position(|group| group.kind == Some(kind));
        counts_of(runs, move |group| Some(group) == first).fold(0.0, |sum, counts| sum + counts.enabled as f64)
    };
    let total: f64 = evaluator.binding.kinds().map(time_on).sum();
    if evaluator.binding.kinds().len() == 1 || !plan.access.has_pmu || total == 0.0 {
        return Vec::new();
    }
    let on_kind = |kind| KindFigures {
        kind,
        share_pct: 100.0 * time_on(kind) / total,
        metrics: command_on_kind(evaluator, runs, kind),
    };
    evaluator.binding.kinds().map(on_kind).collect()
}

impl CommandFigures {
    pub fn new(context: &Context, runs: &[StatRun]) -> Result<Self> {
        let evaluator = Arc::new(Evaluator::new(Arc::new(with_all_counts(context)))?);
        let mut of_tasks: Vec<&CommandRun> = Vec::new();
        let mut of_cpus: Vec<&Sample> = Vec::new();
        for run in runs {
            match &run.counted {
                Counted::Tasks(run) => of_tasks.push(run),
                Counted::Cpus(sample) => of_cpus.push(sample),
            }
        }
        let lengths = of_tasks.iter().map(|run| run.elapsed).chain(of_cpus.iter().map(|sample| sample.interval));
        let elapsed: Vec<_> = lengths.map(|length| Figure::exact(seconds(length))).collect();
        let counts = counts_of(&of_tasks, |_| true).chain(of_cpus.iter().flat_map(|run| run.readings.iter().flatten()));
        Ok(Self {
            elapsed: Average::of(&elapsed),
            metrics: whole_runs(&evaluator, runs),
            kinds: command_by_kind(&evaluator, &of_tasks),
            coverage: counts.filter(|counts| counts.enabled > 0).map(Counts::coverage).reduce(f64::min),
            evaluator,
        })
    }

    /// What the reader of the figures should know, beside any shortcoming of the machine.
    pub fn notes(&self) -> Vec<String> {
        let context = &self.evaluator.context;
        let mut notes = Vec::new();
        if context.plan.user_only {
            notes.push(
                "The counts leave out the kernel, which this user may not count. Run with sudo for all of it.".into(),
            );
        }
        if let Some(share) = self.coverage.filter(|&share| share < FULL_COVERAGE) {
            notes.push(format!(
                "A group ran for only {:.0}% of the time, so counts marked ~ are scaled up.",
                100.0 * share
            ));
        }
        let has_joules =
            |own: &MetricAverage| is_joules(&self.evaluator, own.metric) && own.average.mean.value().is_some();
        if self.metrics.iter().any(has_joules) {
            notes
                .push("The joules are the whole package's: they include all else that ran, and the idle cores.".into());
        }
        notes
    }
}
