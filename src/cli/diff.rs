//! `pmctop diff`.

use super::{
    args::DiffArgs,
    console::{print, warn},
};
use crate::{
    base::{
        error::{Status, with_status},
        file::read_text_from,
    },
    diff::{self, Side, Stretches, Survey},
    metrics::compare::Summary,
    output::{SCHEMA, check::CheckResult, diff::Difference, stat::StatResult, survey::SurveyReport},
    recording::{Input, Recording},
    watch::Report,
};
use anyhow::{Context as _, Result, ensure};
use serde::{Deserialize, de::IgnoredAny};
use std::path::Path;

const LARGEST_RESULT_KIB: u64 = 8192;

/// Only files of one sort compare.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Recording,
    Stat,
    StatOfCpus,
    Check,
    Soak,
}

impl Sort {
    fn phrase(self) -> &'static str {
        match self {
            Self::Recording => "a recording or a watch",
            Self::Stat => "a stat result of one command or process",
            Self::StatOfCpus => "a stat result of whole CPUs",
            Self::Check => "a result of check",
            Self::Soak => "a result of check --soak",
        }
    }
}

/// The figures of its watch come after the monitor's.
fn of_recording(path: &Path, mut recording: Recording) -> Result<Summary> {
    let watch = recording.watches().into_iter().next();
    let of_watch = watch.and_then(|watch| watch.report(&mut recording)).map(|report| report.summary());
    let mut stretches = Stretches::default();
    for index in 0..recording.len() {
        if let Some((context, sample)) = recording.sample(index) {
            stretches.add(context, sample);
        }
    }
    let mut summary = match (stretches.summary()?, of_watch) {
        (Some(mut summary), Some(of_watch)) => {
            summary.lines.extend(of_watch.lines);
            summary
        }
        (monitor, of_watch) => monitor.or(of_watch).with_context(|| format!("{} holds no sample", path.display()))?,
    };
    for warning in recording.warnings() {
        warn(&warning);
        summary.flaw = Some("some of it could not be read".into());
    }
    Ok(summary)
}

/// The fields by which the results of the commands are told apart.
#[derive(Deserialize)]
struct Heading {
    schema: u32,
    checks: Option<IgnoredAny>,
    audit: Option<IgnoredAny>,
}

fn read(path: &Path) -> Result<(Sort, Summary)> {
    let contents = match Input::open(path)? {
        Input::Recording(recording) => return Ok((Sort::Recording, of_recording(path, *recording)?)),
        Input::Other(contents) => contents,
    };
    let file = path.display();
    let neither = || format!("{file} is neither a recording nor the JSON of stat, check or watch (--format json)");
    let text = read_text_from(contents, path, LARGEST_RESULT_KIB).with_context(neither)?;
    ensure!(!text.trim().is_empty(), "{file} is empty, so it is neither a recording nor a result");
    let heading: Heading = serde_json::from_str(&text).with_context(neither)?;
    ensure!(heading.schema <= SCHEMA, "{file} has schema {}: use a newer pmctop", heading.schema);
    if heading.audit.is_some() {
        Ok((Sort::Recording, serde_json::from_str::<Report>(&text).with_context(neither)?.summary()))
    } else if heading.checks.is_some() {
        let result: CheckResult = serde_json::from_str(&text).with_context(neither)?;
        Ok((if result.is_of_soak() { Sort::Soak } else { Sort::Check }, result.summary()))
    } else {
        let result: StatResult = serde_json::from_str(&text).with_context(neither)?;
        Ok((if result.about.cpus.is_some() { Sort::StatOfCpus } else { Sort::Stat }, result.summary()))
    }
}

fn read_all(args: &DiffArgs) -> Result<Vec<Side>> {
    let paths = || [&args.a, &args.b].into_iter().chain(&args.more);
    // Reading may take long, and a mistyped name should not wait for it.
    for path in paths() {
        path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    }
    let mut sides = Vec::new();
    let mut first_sort = None;
    for path in paths() {
        let (sort, summary) = read(path)?;
        let file = path.display().to_string();
        let first = *first_sort.get_or_insert(sort);
        if sort != first {
            let status = if args.limits.is_empty() { Status::BAD_INPUT } else { Status::UNMEASURABLE };
            let (a, first, other) = (args.a.display(), first.phrase(), sort.phrase());
            return Err(with_status(status, format!("{a} is {first}, and {file} {other}: compare two of a kind")));
        }
        sides.push(Side { file, summary });
    }
    Ok(sides)
}

pub fn run(args: &DiffArgs) -> Result<Status> {
    let sides = read_all(args)?;
    diff::require_known_keys(&args.limits, &sides)?;
    if let [a, b] = &sides[..] {
        let difference = Difference::new(a, b, &args.limits);
        print(&difference, &args.format)?;
        return Ok(diff::status(&difference.verdicts));
    }
    let survey = Survey::of(&sides, &args.limits);
    print(&SurveyReport { sides: &sides, survey: &survey }, &args.format)?;
    Ok(diff::status(&survey.verdicts))
}
