//! `pmctop replay`.

use super::{monitor::warn_if_reduced, summary};
use crate::{
    base::{error::Status, file::is_same_file, units::Nanos, zone::Zone},
    cli::{
        args::ReplayArgs,
        console::{print, warn},
        output_file::OutputFile,
    },
    config::{Config, View},
    findings::WARM_UP_SAMPLES,
    metrics::Grouping,
    output::{Format, Printer, watch::ChromeTrace},
    recording::{Entry, Reader, Source, Timeline},
    sample::{Break, Context, Period, Record, Sample, Subject},
    ui,
};
use anyhow::{Context as _, Result, bail, ensure};
use std::{
    io::{self, ErrorKind, Write},
    ops::RangeInclusive,
    path::Path,
    sync::Arc,
    thread,
    time::Duration,
};

/// How often `--follow` looks for more.
const FOLLOW_EVERY: Duration = Duration::from_millis(250);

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

    /// CSV and JSON hold nothing but reports, so there it is a warning.
    fn print_break(&self, found: &Break) -> Result<()> {
        let text = format!("{}: {}", Zone::local().date_time(found.from), found.text());
        match self.format {
            Format::Table => writeln!(io::stdout(), "{text}\n")?,
            Format::Csv | Format::Json => warn(&text),
        }
        Ok(())
    }

    fn finish(self, name: &str) -> Result<()> {
        ensure!(self.printed > 0 || self.grouping.is_none(), "{name} holds no tasks: 'pmctop record' records them");
        if self.loses_columns {
            warn("the recording's columns change, and CSV has only those of its start: --format json gives them all");
        }
        Ok(())
    }
}

/// Prints the monitor's reports that end at these times, and the breaks between them.
fn print_timeline(timeline: &mut Timeline, times: &RangeInclusive<Nanos>, args: &ReplayArgs) -> Result<Status> {
    let mut samples = Samples::new(args);
    let mut has_sample = false;
    let mut position = None;
    let mut latest: Option<(Arc<Context>, Nanos)> = None;
    while Some(samples.printed) != args.count {
        let Some(next) = timeline.next_within(position, times) else {
            if !args.follow {
                break;
            }
            thread::sleep(FOLLOW_EVERY);
            timeline.refresh();
            continue;
        };
        if let Some(breaks) = timeline.entry(position.replace(next), next) {
            breaks.iter().try_for_each(|found| samples.print_break(found))?;
            latest = None;
            for (context, sample) in timeline.samples_before(next, WARM_UP_SAMPLES) {
                samples.printer.skip(&Record::Context(context))?;
                samples.printer.skip(&Record::Sample(sample))?;
            }
        }
        let Some((context, sample)) = timeline.sample(next) else { continue };
        if let Some((earlier, from)) = latest.replace((context.clone(), sample.unix_time)) {
            let gap = Period { from, to: sample.unix_time.saturating_sub(sample.interval) };
            if let Some(found) = Break::find(gap, earlier.series.as_ref(), context.series.as_ref()) {
                samples.print_break(&found)?;
            }
        }
        has_sample = true;
        samples.print(context, sample)?;
    }
    ensure!(has_sample, args.why_no_sample(timeline));
    samples.finish(&args.path().display().to_string()).map(|()| Status::FINE)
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
    samples.finish(name)?;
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

fn implied_view(timeline: &mut Timeline) -> Option<View> {
    let recording = timeline.recording()?;
    if recording.is_of_watch() {
        return Some(View::Watch);
    }
    let (context, _) = (0..recording.len()).find_map(|index| recording.sample(index))?;
    (matches!(context.plan.subject, Subject::Process(_)) || !context.plan.filter.is_empty()).then_some(View::Tasks)
}

fn show(args: &ReplayArgs) -> Result<Status> {
    let config = Config::load(args.config.as_deref())?;
    let mut timeline = Timeline::open(args.path())?;
    let times = args.times(&timeline)?;
    let implied = if args.group_by.is_some() { Some(View::Tasks) } else { implied_view(&mut timeline) };
    let view = args.display.view(implied, &config);
    let shown = ui::run_replay(timeline.clone(), times, args.display.theme(&config), view, args.group_by);
    timeline.warnings().iter().for_each(|warning| warn(warning));
    shown.map(|()| Status::FINE)
}

/// Says what to do if the service has recorded nothing that this user can read.
fn check_service_folder(path: &Path) -> Result<()> {
    let name = path.display();
    match path.read_dir().map_err(|error| error.kind()) {
        Err(ErrorKind::NotFound) => bail!(
            "name a recording, or record all the time with 'systemctl enable --now pmctop-record': there is no {name}"
        ),
        Err(ErrorKind::PermissionDenied) => bail!("only root may read {name}: use 'sudo pmctop replay'"),
        _ => Ok(()),
    }
}

fn print_by_time(args: &ReplayArgs) -> Result<Status> {
    let mut timeline = Timeline::open(args.path())?;
    let times = args.times(&timeline)?;
    let print = if args.summary { summary::run } else { print_timeline };
    let result = print(&mut timeline, &times, args);
    timeline.warnings().iter().for_each(|warning| warn(warning));
    result
}

pub fn run(args: &ReplayArgs) -> Result<Status> {
    if args.file.is_none() {
        check_service_folder(args.path())?;
    }
    let wants_screen = args.trace.is_none() && !args.summary && !args.follow && args.display.wants_screen();
    if wants_screen {
        return show(args);
    }
    // A file is printed as it arrives, unless it must be searched.
    let is_by_time = args.summary || args.follow || args.from.is_some() || args.to.is_some() || args.path().is_dir();
    if is_by_time && args.trace.is_none() {
        return print_by_time(args);
    }
    let is_input = args.trace.as_ref().is_some_and(|path| is_same_file(path, args.path()));
    ensure!(!is_input, "--trace would overwrite the recording");
    let trace = args.trace.as_deref().map(|path| OutputFile::open(path, args.force)).transpose()?;
    let mut reader = Reader::new(Source::open(args.path())?);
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
