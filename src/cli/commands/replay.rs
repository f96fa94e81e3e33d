//! `pmctop replay`.

use super::monitor::warn_if_reduced;
use crate::{
    base::{error::Status, file::is_same_file},
    cli::{
        args::ReplayArgs,
        console::{print, warn},
        output_file::OutputFile,
    },
    config::{Config, View},
    metrics::Grouping,
    output::{Format, Printer, watch::ChromeTrace},
    recording::{Entry, Reader, Recording, Source},
    sample::{Context, Record, Sample, Subject},
    ui,
};
use anyhow::{Context as _, Result, ensure};
use std::{io, sync::Arc};

/// Whether a CSV header that was made for `first` has no place for something that `later` shows.
fn has_other_columns(first: &Context, later: &Context) -> bool {
    let (own, other) = (&first.plan.columns, &later.plan.columns);
    first.plan.subject.lists_tasks() != later.plan.subject.lists_tasks()
        || other.metrics.iter().any(|key| !own.metrics.contains(key))
        || other.events.iter().flatten().any(|event| !own.events.iter().flatten().any(|known| known == event))
}

/// Prints the monitor's reports.
struct Samples {
    printer: Printer,
    format: Format,
    grouping: Option<Grouping>,
    first_context: Option<Arc<Context>>,
    loses_columns: bool,
    printed: u64,
}

impl Samples {
    fn new(args: &ReplayArgs) -> Self {
        let (format, grouping) = (args.display.format.or_table(), args.group_by);
        let printer = Printer::new(format).grouped_by(grouping);
        Self { printer, format, grouping, first_context: None, loses_columns: false, printed: 0 }
    }

    fn print(&mut self, context: Arc<Context>, sample: Sample) -> Result<()> {
        // Of joined recordings, only some may hold tasks.
        if self.grouping.is_some() && !context.plan.follows_tasks() {
            return Ok(());
        }
        match &self.first_context {
            Some(first) => self.loses_columns |= self.format == Format::Csv && has_other_columns(first, &context),
            None => warn_if_reduced(self.first_context.insert(context.clone())),
        }
        self.printed += 1;
        let mut out = io::stdout().lock();
        self.printer.print(&Record::Context(context), &mut out)?;
        self.printer.print(&Record::Sample(sample), &mut out)
    }
}

/// Prints each report as it arrives. Joined recordings pass only if all their watches do.
pub fn print_reports(reader: &mut Reader, args: &ReplayArgs) -> Result<Status> {
    let mut samples = Samples::new(args);
    let mut status = None;
    while Some(samples.printed) != args.count
        && let Some(entry) = reader.next()?
    {
        match entry {
            Entry::Sample(context, sample) if !reader.is_in_watch() => samples.print(context, sample)?,
            Entry::Report(report) => {
                print(&*report, &args.display.format)?;
                status = Some(report.status().or_worse(status.unwrap_or(Status::FINE)));
            }
            _ => {}
        }
    }
    let name = &reader.name;
    ensure!(samples.printed > 0 || args.group_by.is_none(), "{name} holds no tasks: 'pmctop record' records them");
    if samples.loses_columns {
        warn("the recording's columns change, and CSV has only those of its start: --format json gives them all");
    }
    if !reader.has_watch {
        return Ok(Status::FINE);
    }
    let status = status.with_context(|| format!("{name} holds no whole frame of its watch"))?;
    if reader.unreadable_watches > 0 {
        warn(&format!("{name} holds a watch of which no frame can be read"));
    }
    // A watch or a limit that was not judged has not held.
    let is_judged = reader.unreadable_watches == 0 && !reader.has_unknown_limit();
    Ok(if is_judged { status } else { status.or_worse(Status::UNMEASURABLE) })
}

/// Writes the file's first watch.
fn write_trace(reader: &mut Reader, file: OutputFile) -> Result<Status> {
    let no_watch = format!("{} holds no watch: record one with 'pmctop watch --record'", reader.name);
    let mut entry = reader.next()?;
    while matches!(entry, Some(Entry::Sample(..))) {
        entry = reader.next()?;
    }
    ensure!(entry.is_some(), no_watch);
    file.write(|out| {
        let mut chrome = ChromeTrace::begin(out)?;
        loop {
            match entry.context(no_watch.clone())? {
                Entry::Trace(setup, trace) => chrome.add(&setup, &trace)?,
                Entry::Report(report) => return chrome.finish(&report),
                Entry::Sample(..) => {}
            }
            entry = reader.next()?;
        }
    })?;
    if reader.has_partial_watch {
        warn(&format!("{} holds the events of only a part of its watch, and so does the trace", reader.name));
    }
    Ok(Status::FINE)
}

fn implied_view(recording: &mut Recording) -> Option<View> {
    if recording.is_of_watch() {
        return Some(View::Watch);
    }
    let (context, _) = (0..recording.len()).find_map(|index| recording.sample(index))?;
    (matches!(context.plan.subject, Subject::Process(_)) || !context.plan.filter.is_empty()).then_some(View::Tasks)
}

fn show(source: Source, args: &ReplayArgs) -> Result<Status> {
    let config = Config::load(args.config.as_deref())?;
    let mut recording = Recording::new(source)?;
    let implied = if args.group_by.is_some() { Some(View::Tasks) } else { implied_view(&mut recording) };
    let view = args.display.view(implied, &config);
    let shown = ui::run_replay(recording.clone(), args.display.theme(&config), view, args.group_by);
    recording.warnings().iter().for_each(|warning| warn(warning));
    shown.map(|()| Status::FINE)
}

pub fn run(args: &ReplayArgs) -> Result<Status> {
    let is_input = args.trace.as_ref().is_some_and(|path| is_same_file(path, &args.file));
    ensure!(!is_input, "--trace would overwrite the recording");
    let trace = args.trace.as_deref().map(|path| OutputFile::open(path, args.force)).transpose()?;
    let source = Source::open(&args.file)?;
    if trace.is_none() && args.display.wants_screen() {
        return show(source, args);
    }
    let mut reader = Reader::new(source);
    if args.samples || args.group_by.is_some() {
        reader = reader.without_watches();
    }
    let result = match trace {
        Some(file) => write_trace(&mut reader, file),
        None => print_reports(&mut reader, args),
    };
    // Where nothing could be read, the error says why.
    if reader.has_entry {
        reader.warnings().iter().for_each(|warning| warn(warning));
    }
    result
}
