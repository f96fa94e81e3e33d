//! The CPU time and switches of a command and all that it starts, from the kernel's accounting, which needs no privilege.
//!
//! The kernel adds a child's usage to its parent's only when the parent waits for it. So pmctop adopts the orphans and
//! waits for them itself, and reads from `/proc` those that are still running.

use crate::{
    base::units::Nanos,
    collect::{
        perf::ring::TaskId,
        proc::{
            process_tree,
            task_files::{self, Status, TaskStat},
        },
    },
    machine::SysDir,
    sample::Pid,
};
use nix::{
    errno::Errno,
    sys::{
        prctl::set_child_subreaper,
        resource::{UsageWho, getrusage},
        time::TimeValLike,
    },
};
use std::io;

#[derive(Debug, Clone, Copy, Default)]
pub struct ResourceUsage {
    pub user: Nanos,
    pub system: Nanos,
    pub switches: u64,
}

impl ResourceUsage {
    /// Of all the children that we have waited for so far.
    fn of_reaped_children() -> io::Result<Self> {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        Ok(Self {
            user: usage.user_time().num_nanoseconds() as Nanos,
            system: usage.system_time().num_nanoseconds() as Nanos,
            switches: (usage.voluntary_context_switches() + usage.involuntary_context_switches()) as u64,
        })
    }

    fn since(self, earlier: Self) -> Self {
        Self {
            user: self.user.saturating_sub(earlier.user),
            system: self.system.saturating_sub(earlier.system),
            switches: self.switches.saturating_sub(earlier.switches),
        }
    }

    fn add(&mut self, more: Self) {
        self.user += more.user;
        self.system += more.system;
        self.switches += more.switches;
    }
}

/// The id of a child that has exited, or 0 if `WNOHANG` found none. nix's `waitid` fails on a real-time signal.
fn waitid(kind: libc::idtype_t, id: Pid, flags: libc::c_int) -> nix::Result<Pid> {
    // SAFETY: zeros are a valid `siginfo_t`, and `waitid` either leaves it so or describes a child in it.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        Errno::result(libc::waitid(kind, id, &mut info, libc::WEXITED | flags))?;
        Ok(info.si_pid() as Pid)
    }
}

pub struct Descendants {
    root: SysDir,
    /// Left by an earlier run, or by the shell that became pmctop.
    unrelated: Vec<Pid>,
    /// The part of our children's usage that is not this command's.
    baseline: ResourceUsage,
}

impl Descendants {
    /// Call before the command starts.
    pub fn adopt(root: &SysDir) -> io::Result<Self> {
        // Where a sandbox refuses, orphans go to init as usual, and only perf sees their time.
        let _ = set_child_subreaper(true);
        let unrelated = process_tree::descendants(&[]);
        Ok(Self { root: root.clone(), unrelated, baseline: ResourceUsage::of_reaped_children()? })
    }

    pub fn unrelated(&self) -> &[Pid] {
        &self.unrelated
    }

    /// Reaps the orphans that have exited, as init would. The caller reaps the command.
    pub fn reap_orphans(&mut self, command: Pid) -> io::Result<()> {
        loop {
            match waitid(libc::P_ALL, 0, libc::WNOHANG | libc::WNOWAIT) {
                Ok(0) | Err(Errno::ECHILD) => return Ok(()),
                Ok(pid) if pid == command => return Ok(()),
                Ok(pid) => self.reap(pid)?,
                Err(errno) => return Err(errno.into()),
            }
        }
    }

    fn reap(&mut self, pid: Pid) -> io::Result<()> {
        let before = ResourceUsage::of_reaped_children()?;
        waitid(libc::P_PID, pid, 0)?;
        if let Some(place) = self.unrelated.iter().position(|&unrelated| unrelated == pid) {
            self.unrelated.swap_remove(place);
            self.baseline.add(ResourceUsage::of_reaped_children()?.since(before));
        }
        Ok(())
    }

    /// Call once the command has been reaped.
    pub fn usage(&self) -> io::Result<ResourceUsage> {
        let mut usage = ResourceUsage::of_reaped_children()?.since(self.baseline);
        for pid in process_tree::descendants(&self.unrelated) {
            let Some(process) = TaskStat::of_process(&self.root, pid) else { continue };
            usage.user += process.user_time_with_children;
            usage.system += process.system_time_with_children;
            for tid in task_files::thread_ids(&self.root, pid) {
                usage.switches +=
                    Status::read(&self.root, TaskId { pid, tid }).and_then(|status| status.switches()).unwrap_or(0);
            }
        }
        Ok(usage)
    }
}
