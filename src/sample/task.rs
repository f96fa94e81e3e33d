//! What a thread or a command did.

use super::counts::Reading;
use crate::{
    base::units::Nanos,
    machine::{CpuId, CpuSet},
};

pub type Pid = u32;

/// A task's name nearly always fits inside, so thousands are copied at each refresh without an allocation.
pub type TaskName = compact_str::CompactString;

/// In place of a thread's id, for what is known only of its process.
pub const WHOLE_PROCESS: Pid = 0;

/// What one thread did on one CPU.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TaskSample {
    pub pid: Pid,
    pub tid: Pid,
    pub name: TaskName,
    pub process_name: TaskName,
    pub cpu: CpuId,
    pub run_time: Nanos,
    pub switches: u64,
    /// The thread exited before its switches could be read, so `switches` is 0 and means nothing.
    pub switches_unknown: bool,
    /// Each with its index into `Plan::groups`.
    pub readings: Vec<(usize, Reading)>,
    /// Nothing says where it ran, so `cpu` only gives the readings a kind of core.
    pub cpu_unknown: bool,
    /// If this is not 0, the readings are estimates from so many of its stays on the CPU.
    pub sampled_slices: u64,
    /// Its time comes from the samples of a timer.
    pub is_time_estimated: bool,
}

impl TaskSample {
    pub fn known_cpu(&self) -> Option<CpuId> {
        (!self.cpu_unknown).then_some(self.cpu)
    }

    pub fn ran_on(&self, cpus: &CpuSet) -> bool {
        self.known_cpu().is_some_and(|cpu| cpus.contains(cpu))
    }
}

/// What the kernel accounted to a thread or a process in one interval, on all CPUs.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TaskAccount {
    pub pid: Pid,
    /// Or `WHOLE_PROCESS`.
    pub tid: Pid,
    /// These three are as in `ProcessInfo`.
    pub state: Option<char>,
    pub started: Nanos,
    pub cpu_time: Nanos,
    /// These two move in steps of 10 ms.
    pub user_time: Nanos,
    pub system_time: Nanos,
    pub major_faults: u64,
    /// Runnable and not running. This and the preemptions need each thread's files.
    pub wait_time: Option<Nanos>,
    pub preemptions: Option<u64>,
    /// Those two lack the part of threads that have exited.
    pub lacks_threads: bool,
}

impl TaskAccount {
    /// For amounts that were taken over another time than the interval.
    pub fn scale(&mut self, scale: f64) {
        let always = [&mut self.user_time, &mut self.system_time, &mut self.major_faults];
        for amount in always.into_iter().chain(&mut self.wait_time).chain(&mut self.preemptions) {
            *amount = (*amount as f64 * scale).round() as u64;
        }
    }
}

/// One run of a command, with its children.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CommandRun {
    pub elapsed: Nanos,
    pub user: Nanos,
    pub system: Nanos,
    /// CPU time that perf counted and that is in neither `user` nor `system`, which are then lower bounds.
    pub unaccounted: Nanos,
    /// Intel's top-down register could not be cleared during the run, so it was rounded at every switch.
    pub topdown_is_uncleared: bool,
    pub switches: u64,
    /// Each with its index into `Plan::groups`.
    pub readings: Vec<(usize, Reading)>,
}
