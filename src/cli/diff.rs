//! `pmctop diff`.

use super::{
    args::DiffArgs,
    console::{print, warn},
};
use crate::{
    base::{
        error::Status,
        file::read_text_from,
        units::{Nanos, span},
    },
    metrics::{
        Evaluator, Snapshot,
        compare::{Summary, compare},
    },
    output::{
        SCHEMA,
        diff::{Difference, Side},
        stat::StatResult,
    },
    recording::{Input, Recording},
    sample::{Context, Sample},
    watch::Report,
};
use anyhow::{Context as _, Result, ensure};
use std::{path::Path, sync::Arc};

const LARGEST_RESULT_KIB: u64 = 8192;
/// A recording with more different plans than this is mostly hotplug, and the rest are left out.
const MOST_PLANS: usize = 64;

/// The sum of the samples that were taken on one set of CPUs with one plan.
struct Stretch {
    context: Arc<Context>,
    total: Sample,
}

fn can_be_added(a: &Arc<Context>, b: &Arc<Context>) -> bool {
    Arc::ptr_eq(a, b) || (a.machine == b.machine && a.plan == b.plan && a.channels == b.channels)
}

/// Adds up the samples. If the CPUs or the plan changed on the way, the longest stretch stands for the whole.
fn of_recording(path: &Path, mut recording: Recording) -> Result<Summary> {
    let mut stretches: Vec<Stretch> = Vec::new();
    let mut whole: Nanos = 0;
    for index in 0..recording.len() {
        let Some((context, sample)) = recording.sample(index) else { continue };
        whole = whole.saturating_add(sample.interval);
        if let Some(stretch) = stretches.iter_mut().find(|stretch| can_be_added(&stretch.context, &context)) {
            stretch.total.absorb(&sample, &context);
            // The next sample is likely to have this very context, which is quick to compare.
            stretch.context = context;
        } else if stretches.len() < MOST_PLANS {
            stretches.push(Stretch { context, total: sample });
        }
    }
    for warning in recording.warnings() {
        warn(&warning);
    }
    let longest = stretches.into_iter().max_by_key(|stretch| stretch.total.interval);
    let longest = longest.with_context(|| format!("{} holds no sample", path.display()))?;
    let evaluator = Arc::new(Evaluator::new(longest.context)?);
    let mut summary = Summary::of_snapshot(&Snapshot::new(&evaluator, &longest.total));
    if longest.total.interval < whole {
        summary.note = Some(format!("of {}: its CPUs or events changed, and this is the longest stretch", span(whole)));
    }
    Ok(summary)
}

/// The figures of its watch come after the monitor's.
fn of_recording_and_watch(path: &Path, mut recording: Recording) -> Result<Summary> {
    let watch = recording.watches().into_iter().next();
    let report = watch.and_then(|watch| watch.report(&mut recording));
    let mut summary = match &report {
        Some(report) if recording.len() == 0 => return Ok(of_watch(report)),
        _ => of_recording(path, recording)?,
    };
    summary.lines.extend(report.iter().flat_map(Report::summary_lines));
    Ok(summary)
}

fn of_watch(report: &Report) -> Summary {
    let processor = report.host.as_ref().map_or("an unknown processor".into(), |host| host.processor.clone());
    Summary { processor, seconds: report.duration_s, note: None, lines: report.summary_lines() }
}

struct Run {
    side: Side,
    is_of_stat: bool,
}

fn read(path: &Path, input: Input) -> Result<Run> {
    let file = path.display().to_string();
    let run = |summary, is_of_stat| Ok(Run { side: Side { file: file.clone(), summary }, is_of_stat });
    let contents = match input {
        Input::Recording(recording) => return run(of_recording_and_watch(path, *recording)?, false),
        Input::Other(contents) => contents,
    };
    let neither = || format!("{file} is neither a recording nor the JSON of 'pmctop stat --format json' or of a watch");
    let text = read_text_from(contents, path, LARGEST_RESULT_KIB).with_context(neither)?;
    let require_known = |schema: u32| {
        ensure!(schema <= SCHEMA, "{file} has schema {schema}: use a newer pmctop");
        Ok(())
    };
    if let Ok(report) = serde_json::from_str::<Report>(&text) {
        require_known(report.schema)?;
        return run(of_watch(&report), false);
    }
    let result: StatResult = serde_json::from_str(&text).with_context(neither)?;
    require_known(result.schema)?;
    run(result.summary(), true)
}

pub fn run(args: &DiffArgs) -> Result<Status> {
    let input_a = Input::open(&args.a)?;
    let input_b = Input::open(&args.b)?;
    let Run { side: a, is_of_stat } = read(&args.a, input_a)?;
    let second = read(&args.b, input_b)?;
    ensure!(
        is_of_stat == second.is_of_stat,
        "a recording covers a machine and a stat result one command: compare two of a kind"
    );
    let b = second.side;
    print(&Difference { comparisons: compare(&a.summary, &b.summary), a, b }, &args.format)
}
