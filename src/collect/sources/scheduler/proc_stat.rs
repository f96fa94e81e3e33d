//! Each CPU's time by the kernel's accounting, and the number of runnable tasks, from `/proc/stat`.

use crate::{
    collect::{
        sources::source::{Host, Listed, Refresh, Source},
        system::cpu_times::StatFile,
    },
    machine::{CpuId, CpuSet},
    sample::{ChannelInfo, ChannelScope::System, Reason, TICK_CHANNELS},
};

const RUNNABLE: ChannelInfo =
    ChannelInfo::gauge("runnable", System, "tasks", "The tasks, other than pmctop, that run or wait for a CPU")
        .always();

const CHANNELS: [ChannelInfo; 6] = {
    let [user, system, interrupt, idle, steal] = TICK_CHANNELS;
    [user, system, interrupt, idle, steal, RUNNABLE]
};

pub struct ProcStat {
    file: StatFile,
    cpus: Vec<CpuId>,
    /// The CPUs that the file listed first.
    listed: Option<Vec<CpuId>>,
}

inventory::submit!(Listed::of::<ProcStat>());

impl Source for ProcStat {
    fn channels() -> &'static [ChannelInfo] {
        &CHANNELS
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        Ok(Self { file: StatFile::open(host.root), cpus: host.machine.online().iter().collect(), listed: None })
    }

    fn interrupts(&self, _: &ChannelInfo, _: &CpuSet) -> CpuSet {
        CpuSet::default()
    }

    fn read(&mut self, refresh: &mut Refresh) {
        self.file.refresh();
        self.listed.get_or_insert_with(|| self.file.cpus().collect());
        let changes: Vec<_> = self.cpus.iter().map(|&cpu| self.file.change(cpu)).collect();
        for (field, channel) in TICK_CHANNELS.iter().enumerate() {
            refresh.fill(channel, |place| Ok(changes[place]?.to_array()[field] as f64));
        }
        refresh.fill(&RUNNABLE, |_| Ok(self.file.runnable().ok_or(Reason::Unreadable)? as f64));
    }

    /// The file lists the online CPUs, so it shows a hotplug at no further cost.
    fn is_stale(&self) -> bool {
        let has_changed = self.listed.as_ref().is_some_and(|listed| !self.file.cpus().eq(listed.iter().copied()));
        // A CPU that came online while we were planning is already in the first list, and not in the machine.
        let is_newcomer = |cpu| self.cpus.binary_search(&cpu).is_err() && self.file.change(cpu).is_ok();
        has_changed || self.file.cpus().any(is_newcomer)
    }
}
