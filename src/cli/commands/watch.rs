//! `pmctop watch`.

use crate::{
    base::{
        error::{Status, unmeasurable},
        file::{is_redirected_to, is_same_file},
        text::counted,
        units::{Nanos, nanos, span},
    },
    cli::{
        args::WatchArgs,
        console::{print, warn},
        interrupt::Driver,
        output_file::OutputFile,
        process_choice::{self, ProcessChoice},
        progress::Progress,
        setup::Setup,
    },
    collect::{Collector, ProbeRequest, WatchRequest, Whereabouts, proc::task_files},
    config::View,
    events::spelling,
    machine::{CpuChoice, CpuSet, Machine, SysDir},
    output::Document,
    recording::{DEFAULT_MAX_SIZE, Recorder},
    sample::{
        Pid, ProcessFilter, Record,
        trace::{Ending, Limits},
    },
    ui::{self, Live},
    watch::{BreachStop, Report, Watch},
};
use anyhow::{Result, ensure};
use std::{
    io::{self, Seek},
    ops::ControlFlow,
};

fn status_line(watch: &Watch) -> String {
    let cpus = watch.report().cpus.into_iter().map(|cpu| {
        let latency = cpu.latency.as_ref().map(|latency| format!(", latency {}", latency.max_us)).unwrap_or_default();
        format!(
            "cpu{} {}: {}, worst preemption {}{latency}",
            cpu.cpu,
            cpu.verdict.into_str(),
            counted(cpu.intrusions(), "intrusion"),
            cpu.preemptions.max_us
        )
    });
    format!("{}  {}", span(watch.elapsed()), cpus.collect::<Vec<_>>().join("; "))
}

/// A full disk must not cost the verdict.
fn write_or_warn(recorder: &mut Option<Recorder>, write: impl FnOnce(&mut Recorder) -> Result<()>) {
    if let Some(Err(error)) = recorder.as_mut().map(write) {
        warn(&format!("{error:#}"));
    }
}

/// Follows a watch without a screen.
struct Follower {
    recorder: Option<Recorder>,
    watch: Option<Watch>,
    breach_stop: Option<BreachStop>,
    progress: Progress,
    duration: Option<Nanos>,
}

impl Follower {
    /// Breaks when `--stop-on-breach` ends the watch.
    fn take(&mut self, record: Record) -> ControlFlow<()> {
        write_or_warn(&mut self.recorder, |recorder| recorder.write(&record));
        match (record, &mut self.watch) {
            (Record::WatchStart(setup), _) => self.watch = Some(Watch::new(setup)),
            (Record::Trace(trace), Some(watch)) => {
                watch.apply(trace);
                if self.breach_stop.as_mut().is_some_and(|stop| stop.is_due(watch)) {
                    return ControlFlow::Break(());
                }
            }
            (Record::Sample(_), Some(watch)) => {
                if self.recorder.as_ref().is_some_and(|recorder| recorder.is_report_due(watch)) {
                    write_or_warn(&mut self.recorder, |recorder| recorder.write_report(watch));
                }
                let share = self.duration.map(|duration| watch.elapsed() as f64 / duration as f64);
                self.progress.show(share, || status_line(watch));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn follow(mut self, driver: &Driver, collector: &mut Collector) -> Result<Option<Report>> {
        driver.drive(collector, |record| Ok(self.take(record)))?;
        // This does nothing to a watch that has ended by itself.
        collector.stop(Ending::Breach);
        while let Some(record) = collector.next_ready() {
            let _already_stopped = self.take(record);
        }
        Ok(self.watch.map(|watch| watch.report()))
    }
}

fn check_flags(args: &WatchArgs, limits: &Limits) -> Result<()> {
    ensure!(limits.make_a_gate() || !args.stop_on_breach, "--stop-on-breach needs a limit, such as --max-latency");
    ensure!(
        limits.chain.is_none() || !limits.chains.is_empty(),
        "--max-chain needs a chain, such as --chain sensor,motor"
    );
    ensure!(
        !args.counters || args.sampling.hands_off != Some(CpuChoice::None),
        "--counters needs the watched CPUs' counters, which --hands-off none gives to the monitor"
    );
    let spins = args.probe.request()? == Some(ProbeRequest::Spin);
    ensure!(spins || limits.noise.is_none(), "--max-noise needs --probe spin");
    ensure!(
        !spins || !(limits.need_wakeups() || limits.period.is_some()),
        "--probe spin never sleeps, so it has no wake-ups to limit: give --max-noise, or --probe tick"
    );
    if let Some(duration) = args.sampling.duration {
        ensure!(
            args.warmup.is_none_or(|warmup| warmup < duration),
            "--warmup must be shorter than --for, of which it is part"
        );
        args.limits.check_within(duration, args.warmup)?;
    }
    Ok(())
}

/// Call it before the command starts, so that a file in the way costs no run.
fn open_output(args: &WatchArgs) -> Result<Option<OutputFile>> {
    if let Some(path) = &args.record {
        Recorder::check(path, args.force)?;
        let is_printed_into = args.output.is_none() && is_redirected_to(path);
        ensure!(!is_printed_into, "the report would be printed into the recording: give it a file of its own with -o");
    }
    let Some(path) = &args.output else { return Ok(None) };
    let file = OutputFile::open(path, args.force)?;
    let is_recording = args.record.as_ref().is_some_and(|recording| is_same_file(path, recording));
    ensure!(!is_recording, "-o and --record name the same file");
    Ok(Some(file))
}

/// Every process that `-p` names at the start, once.
fn pids(root: &SysDir, choices: &[ProcessChoice]) -> Result<Vec<Pid>> {
    let ProcessFilter { mut pids, names, .. } = process_choice::filter(root, choices, None)?;
    for name in names {
        pids.extend(task_files::processes_meant_by(root, &name)?);
    }
    pids.sort_unstable();
    pids.dedup();
    Ok(pids)
}

fn whereabouts(root: &SysDir, machine: &Machine, args: &WatchArgs, pids: &[Pid]) -> Result<Whereabouts> {
    if args.limits().follows_workload {
        let hands_off = args.sampling.hands_off.as_ref().map(|choice| machine.choose(choice));
        return Whereabouts::of(root, machine, pids, &hands_off.unwrap_or_default());
    }
    let choice = args.sampling.cpus.as_ref().unwrap_or(&CpuChoice::Isolated);
    Ok(Whereabouts { watched: WatchRequest::cpus_of(machine, "-C", choice)?, shared: CpuSet::default() })
}

pub fn run(args: WatchArgs) -> Result<Status> {
    let mut setup = Setup::new(&args.sampling)?;
    let limits = args.limits();
    let root = SysDir::live();
    let pids = pids(&root, &args.pid)?;
    let Whereabouts { watched: cpus, shared } = whereabouts(&root, &setup.machine, &args, &pids)?;
    check_flags(&args, &limits)?;
    let output = open_output(&args)?;
    for warning in args.limits.warnings() {
        warn(&warning);
    }
    let probe = args.probe.request()?;
    if probe.is_some() {
        warn(&format!("a probe will load {} on purpose, until the watch ends", cpus.phrase()));
    }
    let on_screen = args.display.wants_screen() && !limits.make_a_gate();
    // The other CPUs are opened only if someone will look at them, and never the isolated ones.
    let housekeeping = setup.machine.online().without(&setup.machine.reserved());
    setup.options.cpus =
        CpuChoice::List(if on_screen || args.record.is_some() { housekeeping.union(&cpus) } else { cpus.clone() });
    setup.options.quick_start = on_screen;

    // A command would write over the screen, so its output is kept for afterwards.
    let mut capture = if on_screen && !args.command.is_empty() { Some(tempfile::tempfile()?) } else { None };
    let command_output = capture.as_ref().map(|file| file.try_clone()).transpose()?;
    let mut events = Vec::new();
    for flag in &args.sampling.columns.events {
        events.extend(spelling::split_groups(flag)?);
    }
    if !args.sampling.columns.metrics.is_empty() && !on_screen && args.record.is_none() {
        warn(
            "-m chooses the columns of the screen and of a recording, and the report has none: -e adds an event to it",
        );
    }
    let request = WatchRequest {
        cpus,
        shared,
        pids,
        command: args.command,
        probe,
        capture: command_output,
        traces_handlers: args.trace_irqs || limits.irq_time.is_some(),
        counts_activations: args.counters,
        takes_stacks: args.stacks,
        declines_latency: args.no_latency,
        limits,
        events,
        duration: args.sampling.duration.map(nanos),
    };
    let theme = args.display.theme(&setup.config);
    let view = args.display.view(Some(View::Watch), &setup.config);
    if on_screen {
        setup.options.for_every_view(&setup.machine);
    }
    // Signals are caught before the command starts, so that none can leave it behind.
    let driver = if on_screen { None } else { Some(Driver::new()?) };
    let mut collector = setup.start(Some(request))?;
    let recorder = args.record.as_ref().map(|path| Recorder::create(path, args.force)).transpose()?;
    let recorder = recorder.map(|recorder| recorder.with_max_size(args.max_size.unwrap_or(DEFAULT_MAX_SIZE)));
    let format = args.display.format.or_table();
    // The file is written first: the command may be slow to end, and the terminal may be gone.
    let save = move |report: Option<Report>| {
        let saved = output.zip(report.as_ref()).map(|(file, report)| file.write(|out| report.print(format, out)));
        (report, saved)
    };
    let (report, saved) = match &driver {
        Some(driver) => {
            let breach_stop = args.stop_on_breach.then(BreachStop::default);
            let duration = args.sampling.duration.map(nanos);
            let follower = Follower { recorder, watch: None, breach_stop, progress: Progress::new(true), duration };
            let result = save(follower.follow(driver, &mut collector)?);
            collector.end_command();
            result
        }
        None => ui::run_live(Live { collector, recorder, refreshes: None, grouping: None }, theme, view, save)?,
    };
    if let Some(capture) = &mut capture {
        capture.rewind()?;
        io::copy(capture, &mut io::stdout())?;
    }
    let report = report.ok_or_else(|| unmeasurable("the watch ended before it began"))?;
    if !matches!(saved, Some(Ok(()))) {
        print(&report, &args.display.format)?;
    }
    saved.transpose().map_err(|error| unmeasurable(format!("{error:#}")))?;
    Ok(report.status())
}
