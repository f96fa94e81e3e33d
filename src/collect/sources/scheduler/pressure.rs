//! The time for which tasks waited for a CPU, memory or I/O, from the kernel's pressure stall information (PSI).

use crate::{
    collect::{
        proc::file::ProcFile,
        sources::source::{Host, Listed, Refresh, Source},
        system::pressure::Stall,
    },
    machine::CpuSet,
    sample::{ChannelInfo, ChannelScope::System, Reason},
};

const CPU_STALL: ChannelInfo =
    ChannelInfo::counter("cpu_stall_seconds", System, "seconds", "Time in which some task waited for a CPU");
const MEMORY_STALL: ChannelInfo =
    ChannelInfo::counter("memory_stall_seconds", System, "seconds", "Time in which some task waited for memory");
const IO_STALL: ChannelInfo =
    ChannelInfo::counter("io_stall_seconds", System, "seconds", "Time in which some task waited for I/O");

/// In the order of the channels.
const FILES: [&str; 3] = ["pressure/cpu", "pressure/memory", "pressure/io"];

pub struct Pressure([ProcFile; 3]);

fn parse_stall_seconds(file: &[u8]) -> Option<f64> {
    Some(Stall::parse(file)?.total_seconds)
}

inventory::submit!(Listed::of::<Pressure>());

impl Source for Pressure {
    fn channels() -> &'static [ChannelInfo] {
        &[CPU_STALL, MEMORY_STALL, IO_STALL]
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        // With PSI turned off, some kernels have the files and refuse to read them.
        let mut files = FILES.map(|name| ProcFile::open(host.root, name));
        parse_stall_seconds(files[0].read()).ok_or(Reason::Unreadable)?;
        Ok(Self(files))
    }

    fn interrupts(&self, _: &ChannelInfo, _: &CpuSet) -> CpuSet {
        CpuSet::default()
    }

    fn read(&mut self, refresh: &mut Refresh) {
        for (channel, file) in Self::channels().iter().zip(&mut self.0) {
            refresh.fill_from_totals(channel, |_| parse_stall_seconds(file.read()).ok_or(Reason::Unreadable));
        }
    }
}
