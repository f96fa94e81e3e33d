//! `pmctop` and `pmctop record`.

use crate::{
    base::{
        error::{Status, is_closed_pipe, unmeasurable},
        file::is_redirected_to,
        text::counted,
        units::{nanos, span},
    },
    cli::{
        args::{MonitorArgs, RecordArgs},
        console::{print, warn},
        interrupt::Driver,
        process_choice::{self, ProcessChoice},
        progress::Progress,
        setup::Setup,
    },
    collect::{Collector, LeaveCounters},
    config::View,
    findings::shortcomings,
    machine::SysDir,
    metrics::registry,
    output::{Format, Printer},
    recording::{Recorder, SeriesRecorder},
    remote::Heartbeat,
    sample::{Context, Record, Subject},
    ui::{self, Live},
};
use anyhow::{Result, ensure};
use std::{
    io::{self, IsTerminal},
    ops::ControlFlow,
    path::Path,
};

fn setup(args: &MonitorArgs) -> Result<Setup> {
    let mut setup = Setup::new(&args.sampling)?;
    setup.options.leave_counters = args.sharing.leave_counters.map(LeaveCounters::from_flag).unwrap_or_default();
    setup.options.subject = match args.pid[..] {
        [ProcessChoice::Id(pid)] if args.user.is_none() => {
            ensure!(
                !args.tasks,
                "--tasks cannot be used with -p and one pid, which counts that process's threads itself"
            );
            Subject::Process(pid)
        }
        _ if args.tasks => Subject::CpusAndTasks,
        _ => Subject::Cpus,
    };
    if setup.options.subject.counts_cpus() {
        setup.options.filter = process_choice::filter(&SysDir::live(), &args.pid, args.user.as_deref())?;
    }
    setup.options.extras.extend(registry::MEMORY_USE.map(String::from));
    let lists_tasks = args.group_by.is_some() || !setup.options.filter.is_empty();
    // Only --tasks insists on the right to count, and on counting whatever it costs.
    setup.options.surveys_tasks = lists_tasks && setup.options.subject == Subject::Cpus;
    Ok(setup)
}

/// One line, if the figures are reduced.
pub fn why_reduced(context: &Context) -> Option<String> {
    let texts: Vec<_> = shortcomings(context).into_iter().map(|finding| finding.text).collect();
    (!texts.is_empty()).then(|| texts.join(" "))
}

pub fn warn_if_reduced(context: &Context) {
    if let Some(text) = why_reduced(context) {
        warn(&text);
    }
}

pub fn warn_if_no_counter_is_left(collector: &Collector) {
    if collector.leaves_no_counter() {
        warn(
            "no general counter is left free, so 'perf stat' on a command may count nothing while this runs. \
             With --leave-counters 2, columns are dropped to keep two free.",
        );
    }
}

/// Where the records of a run without a screen go.
struct Outputs {
    printer: Option<Printer>,
    recorder: Option<Recorder>,
    series: Option<SeriesRecorder>,
    /// Why the printing stopped while the recording went on.
    print_error: Option<anyhow::Error>,
}

impl Outputs {
    fn write(&mut self, record: &mut Record) -> Result<()> {
        if let Some(recorder) = &mut self.recorder {
            recorder.write(record)?;
        }
        if let Some(series) = &mut self.series {
            series.condense(record);
            if let Some(news) = series.write(record)? {
                warn(&news);
            }
        }
        if let Some(printer) = &mut self.printer
            && let Err(error) = printer.print(record, &mut io::stdout().lock())
        {
            if self.recorder.is_none() && self.series.is_none() {
                return Err(error);
            }
            // The recording is what was asked for, so it outlives a reader that has seen enough, such as `head`.
            self.printer = None;
            self.print_error = Some(error);
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.recorder.as_ref().is_some_and(Recorder::is_finished)
    }

    fn finish(self) -> Result<Status> {
        if let Some(recorder) = self.recorder.as_ref().filter(|_| self.is_full()) {
            ensure!(recorder.samples > 0, "no sample fits into {}: raise --max-size", recorder.path.display());
            warn(&format!("{} has reached --max-size", recorder.path.display()));
        }
        if let Some(series) = self.series {
            warn(&format!("recorded {} to {}", counted(series.samples, "sample"), series.path().display()));
            ensure!(!series.is_losing_samples(), unmeasurable("the last samples could not be recorded"));
        }
        if let Some(recorder) = self.recorder {
            warn(&format!("recorded {} to {}", counted(recorder.samples, "sample"), recorder.path.display()));
        }
        match self.print_error {
            Some(error) if !is_closed_pipe(&error) => Err(error),
            _ => Ok(Status::FINE),
        }
    }
}

fn is_standard_output(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// `None` without `-o`.
fn create_recorder(args: &RecordArgs, keeps_commands: bool) -> Result<Option<Recorder>> {
    let Some(path) = &args.output else { return Ok(None) };
    let recorder =
        if is_standard_output(path) { Recorder::to_standard_output() } else { Recorder::create(path, args.force) }?;
    Ok(Some(recorder.keeping_commands(keeps_commands).with_max_size(args.max_size.unwrap_or(u64::MAX))))
}

fn batch(args: &MonitorArgs, format: Option<Format>, record: Option<&RecordArgs>, driver: Driver) -> Result<Status> {
    let mut setup = setup(args)?;
    if let Some(record) = record {
        setup.options.for_every_view(&setup.machine);
        setup.options.surveys_tasks &= !record.no_tasks;
        if record.sensors {
            setup.options.extras.extend(["package_celsius", "watts"].map(String::from));
        }
    }
    let mut series = None;
    if let Some(record) = record
        && let Some(folder) = &record.dir
    {
        series = Some(SeriesRecorder::open(folder, record.bounds(), args.tasks)?);
        setup.options.leave_counters = args.sharing.for_service();
    }
    let mut collector = setup.start(None)?;
    if series.is_some() {
        warn_if_no_counter_is_left(&collector);
    }
    // What goes to the local side of --host is shown and not stored.
    let keeps_commands = args.tasks || driver.has_heartbeat();
    let recorder = record.map(|record| create_recorder(record, keeps_commands)).transpose()?.flatten();
    let printer = format.map(|format| Printer::new(format).grouped_by(args.group_by));
    let mut outputs = Outputs { printer, recorder, series, print_error: None };
    let progress = Progress::new(format.is_none());
    let mut samples = 0;
    let mut elapsed = 0;
    let mut has_warned = false;
    driver.drive(&mut collector, |mut record| {
        outputs.write(&mut record)?;
        match &record {
            Record::Context(context) if !has_warned => {
                warn_if_reduced(context);
                has_warned = true;
            }
            Record::Sample(sample) => {
                samples += 1;
                elapsed += sample.interval;
                let share = args.sampling.duration.map(|duration| elapsed as f64 / nanos(duration) as f64);
                progress.show(share, || {
                    format!("recorded {} in {}; Ctrl-C stops", counted(samples, "sample"), span(elapsed))
                });
            }
            _ => {}
        }
        Ok(if Some(samples) == args.count || outputs.is_full() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    })?;
    drop(progress);
    outputs.finish()
}

pub fn run(args: &MonitorArgs) -> Result<Status> {
    if !args.display.wants_screen() {
        return batch(args, Some(args.display.format.or_table()), None, Driver::new()?);
    }
    let mut setup = setup(args)?;
    setup.options.quick_start = true;
    let theme = args.display.theme(&setup.config);
    let is_about_tasks = setup.options.surveys_tasks || setup.options.subject.lists_tasks();
    let view = args.display.view(is_about_tasks.then_some(View::Tasks), &setup.config);
    setup.options.for_every_view(&setup.machine);
    let live = Live { collector: setup.start(None)?, recorder: None, refreshes: args.count, grouping: args.group_by };
    // A watch that was begun with a key leaves its report too.
    match ui::run_live(live, theme, view, |report| report)? {
        Some(report) => print(&report, &args.display.format),
        None => Ok(Status::FINE),
    }
}

pub fn record(args: &RecordArgs, heartbeat: Option<Heartbeat>) -> Result<Status> {
    let display = &args.monitor.display;
    if args.output.as_deref().is_some_and(is_standard_output) {
        ensure!(!io::stdout().is_terminal(), "a recording is not text: redirect it to a file or a pipe");
        ensure!(!display.is_batch(), "with -o -, the reports would be printed into the recording");
    } else if let Some(path) = &args.output {
        Recorder::check(path, args.force)?;
        let is_printed_into = display.is_batch() && is_redirected_to(path);
        ensure!(!is_printed_into, "the reports would be printed into the recording: redirect them elsewhere");
    }
    batch(
        &args.monitor,
        display.is_batch().then(|| display.format.or_table()),
        Some(args),
        Driver::new()?.adjusted_by(heartbeat)?,
    )
}
