//! `pmctop` and `pmctop record`.

use super::{
    args::{MonitorArgs, RecordArgs},
    interrupt::Driver,
    progress::Progress,
    setup::Setup,
    warn,
};
use crate::{
    base::{
        error::Status,
        text::counted,
        units::{nanos, span},
    },
    output::{Format, Printer},
    recording::Recorder,
    sample::{Context, Record, Subject},
    ui::{self, Live},
};
use anyhow::Result;
use std::{io, ops::ControlFlow, path::Path};

fn setup(args: &MonitorArgs) -> Result<Setup> {
    let mut setup = Setup::new(&args.sampling)?;
    setup.options.subject =
        args.pid.map_or(if args.tasks { Subject::CpusAndTasks } else { Subject::Cpus }, Subject::Process);
    Ok(setup)
}

/// Says on one line why the figures are reduced, if they are.
pub fn warn_if_reduced(context: &Context) {
    let texts: Vec<_> = context.shortcomings().into_iter().map(|finding| finding.text).collect();
    if !texts.is_empty() {
        warn(&texts.join(" "));
    }
}

fn batch(args: &MonitorArgs, format: Option<Format>, recording: Option<(&Path, bool)>) -> Result<Status> {
    let (driver, mut collector) = (Driver::new()?, setup(args)?.start(None)?);
    let mut recorder = recording.map(|(path, force)| Recorder::create(path, force)).transpose()?;
    let (mut printer, progress) = (format.map(Printer::new), Progress::new(format.is_none()));
    let (mut reports, mut elapsed, mut has_warned) = (0, 0, false);
    driver.drive(&mut collector, |record| {
        recorder.iter_mut().try_for_each(|recorder| recorder.write(&record))?;
        printer.iter_mut().try_for_each(|printer| printer.print(&record, &mut io::stdout().lock()))?;
        match &record {
            Record::Context(context) if !std::mem::replace(&mut has_warned, true) => warn_if_reduced(context),
            Record::Sample(sample) => {
                (reports, elapsed) = (reports + 1, elapsed + sample.interval);
                let share = args.sampling.duration.map(|duration| elapsed as f64 / nanos(duration) as f64);
                progress.show(share, || {
                    format!("recorded {} in {}; Ctrl-C stops", counted(reports, "sample"), span(elapsed))
                });
            }
            _ => {}
        }
        Ok(if Some(reports) == args.count { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    drop(progress);
    if let Some(recorder) = recorder {
        warn(&format!("recorded {} to {}", counted(recorder.samples, "sample"), recorder.path.display()));
    }
    Ok(Status::FINE)
}

pub fn run(args: &MonitorArgs) -> Result<Status> {
    if !args.display.wants_screen() {
        return batch(args, Some(args.display.format.format.unwrap_or_default()), None);
    }
    let mut setup = setup(args)?;
    setup.options.quick_start = true;
    let theme = args.display.theme(&setup.config);
    let live = Live { collector: setup.start(None)?, recorder: None, refreshes: args.count };
    // A watch that was begun with a key leaves its report too.
    ui::run_live(live, theme)?.map_or(Ok(Status::FINE), |report| super::print(&report, &args.display.format))
}

pub fn record(args: &RecordArgs) -> Result<Status> {
    Recorder::check(&args.output, args.force)?;
    let display = &args.monitor.display;
    batch(
        &args.monitor,
        display.is_batch().then(|| display.format.format.unwrap_or_default()),
        Some((&args.output, args.force)),
    )
}
