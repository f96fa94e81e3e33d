//! `pmctop diff`.

use crate::{
    base::{
        error::{Status, unmeasurable, with_status},
        units::span,
    },
    cli::{
        args::DiffArgs,
        console::{print, warn},
        stored::{self, Stored, StoredResult},
    },
    compare::{self, Duplicate, LeftOut, LimitVerdict, Side, Stretches, Summary, Survey, Unread},
    output::{
        Format, check,
        diff::{Difference, SurveyReport},
        rack::HostResult,
    },
    recording::{Entry, Reader},
    watch::Report,
};
use anyhow::{Context as _, Result, bail};
use std::{collections::HashMap, path::Path};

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

fn read(path: &Path) -> Result<Contents> {
    let (result, digest) = match stored::read(path)? {
        Stored::Recording(reader) => return of_recording(*reader),
        Stored::Result { result, digest } => (result, digest),
    };
    let file = path.display();
    let (sort, summary) = match result {
        StoredResult::Watch(report) => (Sort::Recording, of_watch(&report)),
        StoredResult::Check(result, _) => {
            (if result.soak.is_some() { Sort::Soak } else { Sort::Check }, check::summary(&result))
        }
        StoredResult::Stat(result) => {
            (if result.about.cpus.is_some() { Sort::StatOfCpus } else { Sort::Stat }, result.summary())
        }
        StoredResult::Difference(_) => bail!("{file} holds a comparison already: give it to 'pmctop report'"),
        StoredResult::Hosts(hosts, _) => match &hosts[..] {
            [HostResult { name, result: Err(error) }] => bail!("{file} says that {name} gave no result: {error}"),
            _ => bail!("{file} holds a whole check --hosts: give it to 'pmctop report', or compare the files of --dir"),
        },
    };
    Ok(Contents { sort, summary, digest })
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
    if survey.outliers.iter().any(|outlier| outlier.lacks_hardware) {
        return Ok(Status::FAILED);
    }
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
