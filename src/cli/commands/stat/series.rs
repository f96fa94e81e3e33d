//! Runs what `stat` counts, once or again and again.

use crate::{
    base::{
        error::{Status, with_status},
        units::nanos,
    },
    cli::{
        args::StatArgs,
        interrupt::{poller_woken_by, unless_ignored},
    },
    collect::{
        job::Termination,
        process,
        stat::{End, Input, Period, StatCounter},
    },
    sample::{StatRun, Subject},
};
use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use std::{
    ffi::OsString,
    os::unix::process::ExitStatusExt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

/// The runs of one `stat`, and the signals that end them.
pub struct Series {
    counter: StatCounter,
    period: Period,
    /// The number of the signal that the terminal sent, or 0.
    interruption: Arc<AtomicUsize>,
}

impl Series {
    pub fn new(args: &StatArgs, counter: StatCounter) -> Result<Self> {
        let terminating = unless_ignored(&[SIGTERM, SIGHUP]);
        // The terminal sends these to the command too; we stay to report.
        let interrupting = if args.command.is_empty() { vec![SIGINT] } else { unless_ignored(&[SIGINT, SIGQUIT]) };
        let interruption = Arc::new(AtomicUsize::new(0));
        for &signal in &interrupting {
            signal_hook::flag::register_usize(signal, interruption.clone(), signal as usize)?;
        }
        let mut termination = Termination::by(&terminating)?;
        let end = if args.command.is_empty() {
            let poller = poller_woken_by(&[interrupting, terminating].concat())?;
            let process_exit = match counter.context.plan.subject {
                Subject::Process(pid) => process::exit_notifier(pid),
                _ => None,
            };
            End::Wait { duration: args.duration.map(nanos), poller, process_exit }
        } else {
            let input =
                if args.runs + args.warmup > 1 || args.vs.is_some() { Input::repeated()? } else { Input::Inherited };
            End::Command { words: args.command.clone(), input }
        };
        // A signal that came while the handlers were being set has not woken the poller.
        let was_cut_short = interruption.load(Ordering::Relaxed) != 0 || termination.signal().is_some();
        let period = Period { end, termination, energy: counter.energy_meter(), was_cut_short };
        Ok(Self { counter, period, interruption })
    }

    pub fn is_over(&self) -> bool {
        self.period.was_cut_short || self.interruption.load(Ordering::Relaxed) != 0
    }

    fn run_once(&mut self) -> Result<(StatRun, Status)> {
        let (run, exit) = self.counter.run(&mut self.period)?;
        let interruption = self.interruption.load(Ordering::Relaxed) as i32;
        let has_duration = matches!(self.period.end, End::Wait { duration: Some(_), .. });
        let status = match (self.period.termination.signal(), exit) {
            // The run was cut short, even if the command took that well.
            (Some(signal), _) => 128 + signal,
            (None, Some(exit)) => exit.code().or(exit.signal().map(|signal| 128 + signal)).unwrap_or(1),
            (None, None) if has_duration && interruption != 0 => 128 + interruption,
            (None, None) => 0,
        };
        Ok((run, Status(status as u8)))
    }

    /// Runs another command than the one before.
    pub fn run_command(&mut self, command: &[OsString]) -> Result<(StatRun, Status)> {
        if let End::Command { words, .. } = &mut self.period.end {
            *words = command.into();
        }
        self.run_once()
    }

    /// A run that fails is the last.
    pub fn run_all(mut self, args: &StatArgs) -> Result<(Vec<StatRun>, Status)> {
        for _ in 0..args.warmup {
            let (_, status) = self.run_once()?;
            if status != Status::FINE || self.is_over() {
                let status = if status == Status::FINE { Status::UNMEASURABLE } else { status };
                return Err(with_status(status, "a warm-up run failed or was cut short, so nothing was counted"));
            }
        }
        let mut runs = Vec::new();
        loop {
            let (run, status) = self.run_once()?;
            runs.push(run);
            if runs.len() == args.runs as usize || status != Status::FINE || self.is_over() {
                return Ok((runs, status));
            }
        }
    }
}
