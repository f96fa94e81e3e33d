//! Sends a signal to a process that the user chose, and never to another that has got its id since.

use super::{
    proc::task_files::TaskStat,
    process::{exit_notifier, require_own_proc},
};
use crate::{base::units::Nanos, machine::SysDir, sample::Pid};
use anyhow::{Context, Result, bail, ensure};
use nix::{errno::Errno, sys::signal::Signal};
use std::{os::fd::AsRawFd, ptr};

const GONE: &str = "it has exited";

/// `started` is the process's start time, as `/proc` gave it.
pub fn send(pid: Pid, started: Nanos, signal: Signal) -> Result<()> {
    let root = SysDir::live();
    require_own_proc()?;
    // The descriptor stays with one process. If the start time is right after it was opened, that is the chosen one.
    let Some(pidfd) = exit_notifier(pid) else {
        match Errno::last() {
            Errno::ESRCH | Errno::EINVAL | Errno::ENOENT => bail!(GONE),
            errno => bail!("the kernel gave no pidfd, which needs Linux 5.3 ({})", errno.desc()),
        }
    };
    let stat = TaskStat::of_process(&root, pid).context("its start time cannot be read")?;
    ensure!(stat.started == started, "{GONE}, and another process has its id");
    // SAFETY: the descriptor is open, and the kernel takes a null pointer for no siginfo.
    let status =
        unsafe { libc::syscall(libc::SYS_pidfd_send_signal, pidfd.as_raw_fd(), signal as i32, ptr::null::<u8>(), 0) };
    match Errno::result(status) {
        Ok(_) => Ok(()),
        Err(Errno::ESRCH) => bail!(GONE),
        Err(Errno::EPERM) => bail!("this user may not signal it. Run pmctop with sudo"),
        Err(errno) => bail!(errno.desc()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{os::unix::process::ExitStatusExt, process::Command};

    #[test]
    fn only_the_process_with_that_start_time_gets_the_signal() {
        let mut child = Command::new("sleep").arg("30").spawn().unwrap();
        let started = TaskStat::of_process(&SysDir::live(), child.id()).unwrap().started;
        let refused = send(child.id(), started - 1, Signal::SIGKILL);
        send(child.id(), started, Signal::SIGTERM).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
        assert!(refused.unwrap_err().to_string().contains("another process has its id"));
    }
}
