//! `pmctop watch`.

use super::{
    args::WatchArgs,
    console::{print, warn},
    interrupt::Driver,
    progress::Progress,
    setup::Setup,
};
use crate::{
    base::{
        error::{Status, unmeasurable},
        text::counted,
        units::{Nanos, nanos, span},
    },
    collect::{Collector, WatchRequest, chosen_cpus},
    events::spelling,
    machine::CpuChoice,
    recording::Recorder,
    sample::{Record, trace::Limits},
    ui::{self, Live},
    watch::{Report, Watch},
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
            cpu.verdict.word(),
            counted(cpu.intrusions(), "intrusion"),
            cpu.preemptions.max_us
        )
    });
    format!("{}  {}", span(watch.elapsed()), cpus.collect::<Vec<_>>().join("; "))
}

fn follow(
    driver: &Driver,
    collector: &mut Collector,
    mut recorder: Option<Recorder>,
    duration: Option<Nanos>,
) -> Result<Option<Report>> {
    let progress = Progress::new(true);
    let mut watch: Option<Watch> = None;
    driver.drive(collector, |record| {
        // A full disk must not cost the verdict.
        if let Some(open) = &mut recorder
            && let Err(error) = open.write(&record)
        {
            warn(&format!("{error:#}"));
            recorder = None;
        }
        match (record, &mut watch) {
            (Record::WatchStart(setup), _) => watch = Some(Watch::new(setup)),
            (Record::Trace(trace), Some(watch)) => watch.apply(trace),
            (Record::Sample(_), Some(watch)) => {
                progress.show(duration.map(|duration| watch.elapsed() as f64 / duration as f64), || status_line(watch))
            }
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(watch.map(|watch| watch.report()))
}

pub fn run(args: WatchArgs) -> Result<Status> {
    let mut setup = Setup::new(&args.sampling)?;
    let limits = args.limits.limits();
    let choice = args.sampling.cpus.clone().unwrap_or(CpuChoice::Isolated);
    let cpus = chosen_cpus(&setup.machine, &choice)?;
    if let CpuChoice::List(named) = &choice {
        ensure!(*named == cpus, "-C: cannot watch what is offline: {}", named.without(&cpus).phrase());
    }
    // Before the command starts, so that a file in the way costs no run.
    if let Some(path) = &args.record {
        Recorder::check(path, args.force)?;
    }
    for warning in args.limits.warnings() {
        warn(&warning);
    }
    let on_screen = args.display.wants_screen() && limits == Limits::default();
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
        pid: args.pid,
        command: args.command,
        capture: command_output,
        traces_handlers: args.trace_irqs,
        declines_latency: args.no_latency,
        limits,
        events,
        duration: args.sampling.duration.map(nanos),
    };
    let theme = args.display.theme(&setup.config);
    // Signals are caught before the command starts, so that none can leave it behind.
    let driver = if on_screen { None } else { Some(Driver::new()?) };
    let mut collector = setup.start(Some(request))?;
    let recorder = args.record.as_ref().map(|path| Recorder::create(path, args.force)).transpose()?;
    let report = match &driver {
        Some(driver) => follow(driver, &mut collector, recorder, args.sampling.duration.map(nanos))?,
        None => ui::run_live(Live { collector, recorder, refreshes: None }, theme)?,
    };
    if let Some(capture) = &mut capture {
        capture.rewind()?;
        io::copy(capture, &mut io::stdout())?;
    }
    let report = report.ok_or_else(|| unmeasurable("the watch ended before it began"))?;
    print(&report, &args.display.format)?;
    Ok(report.status())
}
