//! Each CPU's interrupts of all kinds, from `/proc/interrupts`.

use crate::{
    collect::{
        proc::{file::ProcFile, interrupts::InterruptTotals},
        sources::source::{Host, Listed, Refresh, Source},
    },
    machine::{CpuId, CpuSet},
    sample::{ChannelInfo, INTERRUPTS_CHANNEL, Reason},
};

pub struct ProcInterrupts {
    file: ProcFile,
    cpus: Vec<CpuId>,
    earlier: InterruptTotals,
}

inventory::submit!(Listed::of::<ProcInterrupts>());

impl Source for ProcInterrupts {
    fn channels() -> &'static [ChannelInfo] {
        &[INTERRUPTS_CHANNEL]
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        Ok(Self {
            file: ProcFile::open(host.root, "interrupts"),
            cpus: host.machine.online().iter().collect(),
            earlier: InterruptTotals::default(),
        })
    }

    fn interrupts(&self, _: &ChannelInfo, _: &CpuSet) -> CpuSet {
        CpuSet::default()
    }

    fn read(&mut self, refresh: &mut Refresh) {
        let totals = InterruptTotals::parse(self.file.read());
        refresh.fill(&INTERRUPTS_CHANNEL, |place| {
            let change = totals.since(&self.earlier, self.cpus[place]).ok_or(Reason::Unreadable)?;
            Ok(change as f64)
        });
        self.earlier = totals;
    }
}
