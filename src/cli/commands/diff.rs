//! `pmctop diff`.

use crate::{
    base::{
        SCHEMA,
        error::{Status, unmeasurable, with_status},
        file::read_bytes,
        units::span,
    },
    cli::{
        args::DiffArgs,
        console::{print, warn},
    },
    compare::{self, Duplicate, LeftOut, LimitVerdict, Side, Stretches, Summary, Survey, Unread},
    output::{
        Format,
        check::CheckResult,
        diff::{Difference, SurveyReport},
        stat::StatResult,
    },
    recording::{Entry, Input, Reader},
    watch::Report,
};
use anyhow::{Context as _, Result, bail, ensure};
use serde_json::Value as Json;
use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
};

const LARGEST_RESULT_KIB: u64 = 8192;

/// Only files of one sort compare.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
enum Sort {
    #[strum(to_string = "a recording or a watch")]
    Recording,
    #[strum(to_string = "a stat result of one command or process")]
    Stat,
    #[strum(to_string = "a stat result of whole CPUs")]
    StatOfCpus,
    #[strum(to_string = "a result of check")]
    Check,
    #[strum(to_string = "a result of check --soak")]
    Soak,
}

/// What one file holds.
struct Contents {
    sort: Sort,
    summary: Summary,
    /// The same for every copy of it, whatever surrounds it.
    digest: u64,
}

fn of_watch(report: &Report) -> Summary {
    Summary {
        flaw: report.ended.is_none().then(|| "its watch has no recorded end".into()),
        ..compare::summary_of_watch(report)
    }
}

/// The figures of its watch come after the monitor's.
fn of_recording(mut reader: Reader) -> Result<Contents> {
    let mut stretches = Stretches::default();
    let mut first_watch = None;
    let mut watches = 0;
    while let Some(entry) = reader.next()? {
        match entry {
            Entry::Sample(context, sample) => stretches.add(context, sample),
            Entry::Trace(..) => {}
            Entry::Report(report) => {
                first_watch.get_or_insert_with(|| of_watch(&report));
                watches += 1;
            }
        }
    }
    let mut summary = match (stretches.summary()?, first_watch) {
        (Some(mut summary), Some(watch)) => {
            summary.lines.extend(watch.lines);
            summary.flaw = summary.flaw.or(watch.flaw);
            if reader.has_partial_watch {
                let whole = span((watch.seconds * 1e9) as u64);
                summary.flaw = Some(format!("it holds the samples of only a part of its watch of {whole}"));
            }
            summary
        }
        (monitor, watch) => monitor.or(watch).with_context(|| format!("{} holds no sample", reader.name))?,
    };
    if watches > 1 {
        summary.flaw = Some("it holds several watches, of which only the first is compared".into());
    }
    for warning in reader.warnings() {
        warn(&warning);
        summary.flaw = Some("some of it could not be read".into());
    }
    Ok(Contents { sort: Sort::Recording, summary, digest: reader.digest() })
}

/// The one result in a text. A login banner, a warning of sudo or a command's output may surround it.
fn find_result(mut text: &str) -> Result<Json> {
    let mut result = None;
    let mut first_error = None;
    while let Some(start) = text.find('{') {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Json>();
        let value = values.next().transpose().unwrap_or_else(|error| {
            first_error.get_or_insert(error);
            None
        });
        text = &text[start + values.byte_offset().max(1)..];
        if let Some(value) = value.filter(|value| value["schema"].is_u64()) {
            ensure!(result.replace(value).is_none(), "it holds more than one report");
        }
    }
    match (result, first_error) {
        (Some(result), _) => Ok(result),
        (None, Some(error)) => Err(error.into()),
        (None, None) => bail!("it holds no object with a whole number as its schema"),
    }
}

fn of_result(result: Json) -> serde_json::Result<Contents> {
    let mut hasher = DefaultHasher::new();
    result.hash(&mut hasher);
    let (sort, summary) = if result.get("audit").is_some() {
        (Sort::Recording, of_watch(&serde_json::from_value(result)?))
    } else if result.get("checks").is_some() {
        let result: CheckResult = serde_json::from_value(result)?;
        (if result.is_of_soak() { Sort::Soak } else { Sort::Check }, result.summary())
    } else {
        let result: StatResult = serde_json::from_value(result)?;
        (if result.about.cpus.is_some() { Sort::StatOfCpus } else { Sort::Stat }, result.summary())
    };
    Ok(Contents { sort, summary, digest: hasher.finish() })
}

fn read(path: &Path) -> Result<Contents> {
    let stream = match Input::open(path)? {
        Input::Recording(source) => return of_recording(Reader::new(source)),
        Input::Other(stream) => stream,
    };
    let file = path.display();
    let neither = || format!("{file} is neither a recording nor the JSON of stat, check or watch (--format json)");
    let bytes = read_bytes(stream, path, LARGEST_RESULT_KIB).with_context(neither)?;
    // A banner may be in any encoding.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!text.trim().is_empty(), "{file} is empty, so it is neither a recording nor a result");
    let result = find_result(&text).with_context(neither)?;
    let schema = &result["schema"];
    ensure!(schema.as_u64() <= Some(SCHEMA.into()), "{file} has schema {schema}: use a newer pmctop");
    of_result(result).with_context(neither)
}

/// The files that are compared, all of one sort.
#[derive(Default)]
struct Files {
    sides: Vec<Side>,
    sort: Option<Sort>,
}

impl Files {
    fn add(&mut self, path: &Path, Contents { sort, summary, .. }: Contents, args: &DiffArgs) -> Result<()> {
        let file = path.display().to_string();
        let first = *self.sort.get_or_insert(sort);
        if sort != first {
            let status = if args.limits.is_empty() { Status::BAD_INPUT } else { Status::UNMEASURABLE };
            let a = &self.sides[0].file;
            return Err(with_status(status, format!("{a} is {first}, and {file} {sort}: compare two of a kind")));
        }
        self.sides.push(Side { file, summary });
        Ok(())
    }
}

fn compare_two(args: &DiffArgs) -> Result<Status> {
    // Reading may take long, and a mistyped name should not wait for it.
    args.b.metadata().with_context(|| format!("cannot read {}", args.b.display()))?;
    let mut files = Files::default();
    for path in [&args.a, &args.b] {
        files.add(path, read(path)?, args)?;
    }
    let sides = &files.sides;
    compare::require_known_keys(&args.limits, sides)?;
    let difference = Difference::new(&sides[0], &sides[1], &args.limits);
    print(&difference, &args.format)?;
    // A soak is a gate of its own, which one that was interrupted has not passed.
    let lacks_evidence = files.sort == Some(Sort::Soak) && sides.iter().any(Side::has_flaw);
    Ok(status(&difference.verdicts, sides, lacks_evidence))
}

fn compare_many(args: &DiffArgs) -> Result<Status> {
    let mut files = Files::default();
    let mut left_out = LeftOut::default();
    let mut originals = HashMap::new();
    for path in [&args.a, &args.b].into_iter().chain(&args.more) {
        let file = path.display().to_string();
        match read(path) {
            Err(error) => left_out.unread.push(Unread { file, error: format!("{error:#}") }),
            Ok(contents) => match originals.get(&contents.digest).cloned() {
                Some(of) => left_out.duplicates.push(Duplicate { file, of }),
                None => {
                    originals.insert(contents.digest, file);
                    files.add(path, contents, args)?;
                }
            },
        }
    }
    let sides = &files.sides;
    if sides.is_empty() {
        left_out.unread.iter().for_each(|unread| warn(&unread.error));
        return Err(unmeasurable("none of the files could be read"));
    }
    compare::require_known_keys(&args.limits, sides)?;
    let survey = Survey::of(sides, &args.limits).leaving_out(left_out);
    let report = SurveyReport { sides, survey: &survey };
    print(&report, &args.format)?;
    // Its rows are outliers, and have no place for the rest.
    if args.format.format == Some(Format::Csv) {
        report.troubles().chain(report.left_out()).for_each(|sentence| warn(&sentence));
    }
    let lacks_evidence = !survey.left_out.unread.is_empty() || sides.iter().any(Side::has_flaw);
    Ok(status(&survey.verdicts, sides, lacks_evidence))
}

fn status(verdicts: &[LimitVerdict], sides: &[Side], lacks_evidence: bool) -> Status {
    match compare::status(verdicts) {
        _ if sides.iter().any(|side| !side.summary.failures.is_empty()) => Status::FAILED,
        Status::FINE if lacks_evidence => Status::UNMEASURABLE,
        status => status,
    }
}

pub fn run(args: &DiffArgs) -> Result<Status> {
    if args.more.is_empty() { compare_two(args) } else { compare_many(args) }
}
