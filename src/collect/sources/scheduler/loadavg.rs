//! The load average, from `/proc/loadavg`.

use crate::{
    collect::{
        proc::file::ProcFile,
        sources::source::{Host, Listed, Refresh, Source},
    },
    machine::CpuSet,
    sample::{ChannelInfo, ChannelScope::System, Reason},
};

const LOAD1: ChannelInfo = ChannelInfo::gauge("load1", System, "tasks", "The kernel's load average over one minute");

pub struct LoadAverage(ProcFile);

/// The file reads like `0.52 0.58 0.59 1/467 8210`, and the first figure is for one minute.
fn parse_load1(file: &[u8]) -> Option<f64> {
    str::from_utf8(file).ok()?.split(' ').next()?.parse().ok()
}

inventory::submit!(Listed::of::<LoadAverage>());

impl Source for LoadAverage {
    fn channels() -> &'static [ChannelInfo] {
        &[LOAD1]
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        let mut file = ProcFile::open(host.root, "loadavg");
        parse_load1(file.read()).ok_or(Reason::Unreadable)?;
        Ok(Self(file))
    }

    fn interrupts(&self, _: &ChannelInfo, _: &CpuSet) -> CpuSet {
        CpuSet::default()
    }

    fn read(&mut self, refresh: &mut Refresh) {
        refresh.fill(&LOAD1, |_| parse_load1(self.0.read()).ok_or(Reason::Unreadable));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_figure_is_the_load() {
        assert_eq!(parse_load1(b"12.52 0.58 0.59 1/467 8210\n"), Some(12.52));
        assert_eq!(parse_load1(b""), None);
    }
}
