//! What the user asks to have profiled.

use crate::{
    base::text::listed,
    machine::{CpuChoice, CpuSet, Machine},
    sample::Pid,
};

/// No round number, so that it keeps step with no timer of the program's.
pub const USUAL_FREQUENCY: u64 = 397;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    Machine,
    Cpus(CpuSet),
    /// With the threads and processes that they start meanwhile.
    Processes(Vec<Pid>),
    Thread {
        pid: Pid,
        tid: Pid,
    },
    /// By its path.
    Cgroup(String),
    /// Whatever the thread that starts the profiler starts after it.
    Command,
}

impl Scope {
    pub fn phrase(&self) -> String {
        match self {
            Self::Machine => "all CPUs".into(),
            Self::Cpus(cpus) => cpus.phrase(),
            Self::Processes(pids) if pids.len() > 3 => format!("{} processes", pids.len()),
            Self::Processes(pids) => format!("pid {}", listed(pids.iter().map(Pid::to_string), "and")),
            Self::Thread { tid, .. } => format!("thread {tid}"),
            Self::Cgroup(path) => format!("cgroup {path}"),
            Self::Command => "the command".into(),
        }
    }

    /// Otherwise it needs the right to sample whole CPUs.
    pub fn follows_tasks(&self) -> bool {
        !matches!(self, Self::Machine | Self::Cpus(_) | Self::Cgroup(_))
    }

    /// The online CPUs on which it can run.
    pub fn cpus(&self, machine: &Machine) -> CpuSet {
        match self {
            Self::Cpus(cpus) => cpus.intersection(&machine.online()),
            _ => machine.online(),
        }
    }

    /// The CPUs to leave alone, given `--hands-off`. An isolated CPU is sampled only for what the user has named.
    pub fn spared(&self, machine: &Machine, hands_off: Option<&CpuChoice>) -> CpuSet {
        match hands_off {
            Some(choice) => machine.choose(choice),
            None if *self == Self::Machine => machine.reserved(),
            None => machine.nohz_full.clone(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub scope: Scope,
    /// The scope as the report names it.
    pub subject: String,
    /// By default cycles, or without a PMU the CPU clock.
    pub event: Option<String>,
    pub frequency: Option<u64>,
    pub has_stacks: bool,
    /// Nothing is opened on these CPUs.
    pub spared: CpuSet,
}

impl Request {
    /// Which of its CPUs are left out, if any, and what sampling them would cost.
    pub fn spared_note(&self, machine: &Machine) -> Option<String> {
        let spared = self.scope.cpus(machine).intersection(&self.spared);
        let events = if machine.has_core_pmu() { 3 + u64::from(self.event.is_some()) } else { 1 };
        let cost = self.frequency.unwrap_or(USUAL_FREQUENCY) * events;
        (!spared.is_empty()).then(|| {
            format!(
                "Not sampled: {}, hands-off or isolated. Sampling interrupts a CPU up to {cost} times a second.",
                spared.phrase()
            )
        })
    }
}
