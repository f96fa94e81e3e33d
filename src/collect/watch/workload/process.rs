//! The process or command that the user named as the workload.

use crate::{
    collect::{job::Job, proc::task_files, process},
    machine::{CpuSet, SysDir},
    sample::{Pid, trace::Ending},
};
use anyhow::{Result, anyhow};
use nix::poll::{PollFd, PollFlags, poll};
use std::{
    collections::HashSet,
    ffi::OsString,
    fs::File,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    process::Stdio,
};

pub struct WorkloadProcess {
    root: SysDir,
    pub pid: Pid,
    /// Set if we started it. Dropping it ends the command.
    job: Option<Job>,
    /// There is none before Linux 5.3, or if the process was gone before it could be opened.
    pidfd: Option<OwnedFd>,
}

fn is_readable(pidfd: &OwnedFd) -> bool {
    poll(&mut [PollFd::new(pidfd.as_fd(), PollFlags::POLLIN)], 0u16).is_ok_and(|ready| ready > 0)
}

impl WorkloadProcess {
    pub fn attach(root: &SysDir, pid: Pid) -> Self {
        Self { root: root.clone(), pid, job: None, pidfd: process::exit_notifier(pid) }
    }

    /// With `capture`, the command writes there and not to our terminal.
    pub fn spawn(root: &SysDir, words: &[OsString], cpus: &CpuSet, capture: Option<&File>) -> Result<Self> {
        let mut command = process::command(words, Some(cpus));
        if let Some(capture) = capture {
            command.stdin(Stdio::null()).stdout(capture.try_clone()?).stderr(capture.try_clone()?);
        }
        // A watch has its own exit statuses, so the shell's 126 and 127 are dropped.
        let job = Job::spawn(&mut command).map_err(|error| anyhow!("{error}"))?;
        Ok(Self { root: root.clone(), pid: job.id(), pidfd: process::exit_notifier(job.id()), job: Some(job) })
    }

    /// Becomes readable when the workload exits.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.pidfd.as_ref().map(AsFd::as_fd)
    }

    /// A quick look, which cannot tell if there is no pidfd.
    pub fn is_known_to_run(&self) -> bool {
        self.pidfd.as_ref().is_some_and(|pidfd| !is_readable(pidfd))
    }

    /// How it ended, if it has. `processes` are all that a command has started.
    pub fn ending(&mut self, processes: &HashSet<Pid>) -> Option<Ending> {
        if let Some(job) = &mut self.job {
            let status = job.try_wait().ok()??;
            return Some(Ending::of_command(
                status,
                processes.iter().any(|&pid| task_files::has_living_thread(&self.root, pid)),
            ));
        }
        let has_exited = match &self.pidfd {
            Some(pidfd) => is_readable(pidfd),
            None => !task_files::has_living_thread(&self.root, self.pid),
        };
        has_exited.then_some(Ending::ProcessExited)
    }
}
