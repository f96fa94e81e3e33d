//! How long one run of `stat` lasts.

use super::{energy::EnergyMeter, input::Input};
use crate::{
    base::units::Nanos,
    collect::{
        clock::{self, Poller, Woken},
        job::{Job, Termination},
        process,
    },
    sample::Value,
};
use anyhow::Result;
use std::{
    ffi::OsString,
    os::fd::{AsFd, OwnedFd},
    process::ExitStatus,
};

pub enum End {
    /// When this command does.
    Command { words: Vec<OsString>, input: Input },
    /// After the `duration`, when the `poller` is woken, or when the `process_exit` becomes readable.
    Wait { duration: Option<Nanos>, poller: Poller, process_exit: Option<OwnedFd> },
}

pub struct Period {
    pub end: End,
    pub termination: Termination,
    pub energy: EnergyMeter,
    /// The latest wait ended before its time, so no further run can follow.
    pub was_cut_short: bool,
}

pub(super) struct Passed {
    pub elapsed: Nanos,
    pub joules: Value,
    pub exit: Option<ExitStatus>,
    /// Whatever the command leaves running is still counted, and ends when this is dropped.
    pub job: Option<Job>,
}

impl Period {
    pub(super) fn pass(&mut self) -> Result<Passed> {
        // A read gives the energy since the one before.
        let _since_the_last_run = self.energy.read();
        match &mut self.end {
            End::Command { words, input } => {
                let mut job = Job::spawn(process::command(words, None).stdin(input.for_next_run()?))?;
                let exit = job.wait(&mut self.termination)?;
                let elapsed = clock::now() - job.started;
                input.require_repeatable()?;
                Ok(Passed { elapsed, joules: self.energy.read(), exit: Some(exit), job: Some(job) })
            }
            End::Wait { duration, poller, process_exit } => {
                let started = clock::now();
                let deadline = duration.map(|duration| started + duration);
                let exits = Vec::from_iter(process_exit.as_ref().map(OwnedFd::as_fd));
                while !self.was_cut_short && deadline.is_none_or(|deadline| clock::now() < deadline) {
                    self.was_cut_short = poller.wait(deadline, &exits)? != Woken::Timeout;
                }
                Ok(Passed { elapsed: clock::now() - started, joules: self.energy.read(), exit: None, job: None })
            }
        }
    }
}
