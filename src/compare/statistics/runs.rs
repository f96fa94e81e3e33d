//! The figures of `stat`, as the mean of its runs.

use super::average::Average;
use crate::{
    base::units::seconds,
    metrics::{
        Evaluator, FULL_COVERAGE, Figure,
        command::{figures_on_kind, is_joules, run_figures, with_all_counts},
    },
    sample::{CommandRun, Context, Counted, Counts, Reason, Sample, StatRun, Subject},
};
use anyhow::Result;
use std::sync::Arc;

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

/// The counts of some groups in every run.
fn counts_of<'a>(runs: &[&'a CommandRun], is_wanted: impl Fn(usize) -> bool) -> impl Iterator<Item = &'a Counts> {
    let readings = runs.iter().flat_map(|run| &run.readings);
    readings.filter(move |(group, _)| is_wanted(*group)).filter_map(|(_, reading)| reading.as_ref().ok())
}

fn average(metric: usize, each_run: &[Vec<Figure>]) -> MetricAverage {
    let figures: Vec<Figure> = each_run.iter().map(|figures| figures[metric]).collect();
    MetricAverage { metric, average: Average::of(&figures) }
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
    let each_run: Vec<_> = runs.iter().map(|run| figures_on_kind(evaluator, run, kind)).collect();
    let counted = evaluator
        .shown
        .iter()
        .filter(|&&metric| evaluator.is_counted_for_tasks(metric) && !is_joules(evaluator, metric));
    counted.map(|&metric| average(metric, &each_run)).collect()
}

fn command_by_kind(evaluator: &Evaluator, runs: &[&CommandRun]) -> Vec<KindFigures> {
    let plan = &evaluator.context.plan;
    let kinds = 0..evaluator.context.machine.kinds.len();
    // Each group of a kind is enabled for as long as the command runs on that kind, so the first will do.
    let time_on = |kind: usize| {
        let first = plan.groups.iter().position(|group| group.kind == Some(kind));
        counts_of(runs, move |group| Some(group) == first).fold(0.0, |sum, counts| sum + counts.enabled as f64)
    };
    let total: f64 = kinds.clone().map(time_on).sum();
    if kinds.len() == 1 || !plan.access.has_pmu || total == 0.0 {
        return Vec::new();
    }
    let on_kind = |kind| KindFigures {
        kind,
        share_pct: 100.0 * time_on(kind) / total,
        metrics: command_on_kind(evaluator, runs, kind),
    };
    kinds.map(on_kind).collect()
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
                (100.0 * share).min(99.0)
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
