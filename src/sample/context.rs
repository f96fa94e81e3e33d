//! A context: what holds for a run of samples, and says what their numbers are.

use super::{
    channel::Channel,
    plan::{Group, Plan},
    series::SeriesFile,
};
use crate::{
    base::units::Nanos,
    machine::{CpuId, CpuSet, HostIdentity, MAX_CPUS, Machine},
};
use serde::{Deserialize, Serialize};

const MOST_CHANNELS: usize = 1024;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Context {
    pub machine: Machine,
    pub plan: Plan,
    pub settings: Settings,
    /// In the order of `Sample::channels`.
    #[serde(default)]
    pub channels: Vec<Channel>,
    /// As it was when the counters were opened. Earlier releases did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<HostIdentity>,
    /// Only in the files of `record --dir`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub series: Option<SeriesFile>,
}

impl Context {
    /// Whether every index and CPU in it points somewhere. A recording's context is input like any other.
    pub fn is_consistent(&self) -> bool {
        let are_online = |cpus: &CpuSet| cpus.iter().all(|cpu| self.machine.index_of(cpu).is_some());
        let group_fits =
            |group: &Group| group.kind.is_none_or(|kind| kind < self.machine.kinds.len()) && are_online(&group.cpus);
        let channel_fits =
            |channel: &Channel| channel.places.len() <= MAX_CPUS as usize && channel.places.iter().all(are_online);
        self.machine.is_consistent()
            && self.plan.is_within_limits()
            && self.plan.groups.iter().all(group_fits)
            && self.channels.len() <= MOST_CHANNELS
            && self.channels.iter().filter(|channel| channel.is_known()).all(channel_fits)
    }
}

/// What can change while pmctop runs, and explains a figure.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub delay: Nanos,
    /// Each cpufreq governor, with the CPUs that have it.
    pub governors: Vec<(String, CpuSet)>,
    /// Booted with `idle=poll`.
    pub idle_polls: bool,
    /// The CPU controller is mounted as cgroup version 1, whose files have other names.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_v1_quotas: bool,
}

impl Settings {
    pub fn governor(&self, cpu: CpuId) -> Option<&str> {
        self.governors.iter().find(|(_, cpus)| cpus.contains(cpu)).map(|(name, _)| name.as_str())
    }

    /// Whether a CPU that is this busy may run slowly on purpose. schedutil aims at 80 % busy, and the other governors
    /// at about the same. Without a governor the firmware does their work.
    pub fn may_save_power(&self, cpu: CpuId, busy_pct: f64) -> bool {
        const FULL_CLOCK_PCT: f64 = 90.0;
        busy_pct < FULL_CLOCK_PCT && self.governor(cpu) != Some("performance")
    }
}
