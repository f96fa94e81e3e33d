//! `pmctop replay`.

use super::{
    args::ReplayArgs,
    console::{print, warn},
    monitor::warn_if_reduced,
    output_file::OutputFile,
};
use crate::{
    base::{error::Status, file::is_same_file},
    config::{Config, View},
    output::{Format, Printer, watch::ChromeTrace},
    recording::Recording,
    sample::{Context, Record, Subject},
    ui,
};
use anyhow::{Context as _, Result, ensure};
use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

/// Whether a CSV header that was made for `first` has no place for something that `later` shows.
fn has_other_columns(first: &Context, later: &Context) -> bool {
    let (own, other) = (&first.plan.columns, &later.plan.columns);
    first.plan.subject.lists_tasks() != later.plan.subject.lists_tasks()
        || other.metrics.iter().any(|key| !own.metrics.contains(key))
        || other.events.iter().flatten().any(|event| !own.events.iter().flatten().any(|known| known == event))
}

fn print_samples(recording: &mut Recording, args: &ReplayArgs) -> Result<Status> {
    let format = args.display.format.format.unwrap_or_default();
    let mut printer = Printer::new(format).grouped_by(args.group_by);
    let mut first_context: Option<Arc<Context>> = None;
    let mut loses_columns = false;
    let mut printed = 0;
    for index in 0..recording.len() {
        let Some((context, sample)) = recording.sample(index) else { continue };
        // Of joined recordings, only some may hold tasks.
        if args.group_by.is_some() && !context.plan.follows_tasks() {
            continue;
        }
        match &first_context {
            Some(first) => loses_columns |= format == Format::Csv && has_other_columns(first, &context),
            None => warn_if_reduced(first_context.insert(context.clone())),
        }
        let mut out = io::stdout().lock();
        printer.print(&Record::Context(context), &mut out)?;
        printer.print(&Record::Sample(sample), &mut out)?;
        printed += 1;
        if Some(printed) == args.count {
            break;
        }
    }
    let name = args.file.display();
    ensure!(printed > 0 || args.group_by.is_none(), "{name} holds no tasks: 'pmctop record' records them");
    if loses_columns {
        warn("the recording's columns change, and CSV has only those of its start: --format json gives them all");
    }
    Ok(Status::FINE)
}

/// Prints a report for each watch that was joined into the file. It passes only if all of them do.
fn print_watches(recording: &mut Recording, args: &ReplayArgs) -> Result<Status> {
    let name = args.file.display();
    let watches = recording.watches();
    let mut statuses = Vec::new();
    for watch in &watches {
        if let Some(report) = watch.report(recording) {
            print(&report, &args.display.format)?;
            statuses.push(report.status());
        }
    }
    ensure!(!statuses.is_empty(), "{name} holds no whole frame of its watch");
    if recording.part_count() > watches.len() {
        warn(&format!("{name} also holds a recording that is not of a watch: --samples prints it"));
    }
    if statuses.len() < watches.len() {
        warn(&format!("{name} holds a watch of which no frame can be read"));
        statuses.push(Status::UNMEASURABLE);
    }
    // A limit that was not judged has not held.
    if recording.has_unknown_limit() {
        statuses.push(Status::UNMEASURABLE);
    }
    if statuses.contains(&Status::FAILED) {
        return Ok(Status::FAILED);
    }
    Ok(statuses.into_iter().find(|status| *status != Status::FINE).unwrap_or(Status::FINE))
}

/// Writes the file's first watch.
fn write_trace(recording: &mut Recording, source: &Path, file: OutputFile) -> Result<Status> {
    let no_watch = || format!("{} holds no watch: record one with 'pmctop watch --record'", source.display());
    let watch = recording.watches().into_iter().next().with_context(no_watch)?;
    let report = watch.report(recording).with_context(no_watch)?;
    if watch.stored_report.is_some() {
        warn(&format!("{} holds the events of only a part of its watch, and so does the trace", source.display()));
    }
    file.write(|out| {
        let mut chrome = ChromeTrace::begin(out)?;
        let mut first_start = None;
        for (setup, trace) in watch.traces.filter_map(|index| recording.trace(index)) {
            if *first_start.get_or_insert(setup.unix_time) == setup.unix_time {
                chrome.add(&setup, &trace)?;
            }
        }
        chrome.finish(&report)
    })?;
    Ok(Status::FINE)
}

fn implied_view(recording: &mut Recording) -> Option<View> {
    if recording.is_of_watch() {
        return Some(View::Watch);
    }
    let (context, _) = (0..recording.len()).find_map(|index| recording.sample(index))?;
    matches!(context.plan.subject, Subject::Process(_)).then_some(View::Tasks)
}

pub fn print_recording(recording: &mut Recording, args: &ReplayArgs) -> Result<Status> {
    if recording.is_of_watch() && !args.samples && args.group_by.is_none() {
        print_watches(recording, args)
    } else {
        print_samples(recording, args)
    }
}

pub fn run(args: &ReplayArgs) -> Result<Status> {
    let is_input = |path: &PathBuf| is_same_file(path, &args.file);
    ensure!(!args.trace.as_ref().is_some_and(is_input), "--trace would overwrite the recording");
    let trace = args.trace.as_deref().map(|path| OutputFile::open(path, args.force)).transpose()?;
    let mut recording = Recording::open(&args.file)?;
    let result = if let Some(file) = trace {
        write_trace(&mut recording, &args.file, file)
    } else if args.display.wants_screen() {
        let config = Config::load(args.config.as_deref())?;
        let implied = if args.group_by.is_some() { Some(View::Tasks) } else { implied_view(&mut recording) };
        let view = args.display.view(implied, &config);
        ui::run_replay(recording.clone(), args.display.theme(&config), view, args.group_by).map(|()| Status::FINE)
    } else {
        print_recording(&mut recording, args)
    };
    for warning in recording.warnings() {
        warn(&warning);
    }
    result
}
