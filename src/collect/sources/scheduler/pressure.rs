//! The time for which tasks waited for a CPU, memory or I/O, from the kernel's pressure stall information (PSI).

use crate::{
    collect::{
        proc::file::ProcFile,
        sources::source::{Host, Listed, Refresh, Source},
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

/// The line reads like `some avg10=1.50 avg60=0.75 avg300=0.20 total=123456`. The averages have windows of their own,
/// so only the total, in microseconds, can give the share of our interval.
fn parse_stall_seconds(file: &[u8]) -> Option<f64> {
    let line = str::from_utf8(file).ok()?.lines().find(|line| line.starts_with("some "))?;
    let (_, total) = line.split_once("total=")?;
    Some(total.parse::<u64>().ok()? as f64 / 1e6)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_total_of_some_is_the_stall_time() {
        let file =
            b"some avg10=1.50 avg60=0.75 avg300=0.20 total=2500000\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=7\n";
        assert_eq!(parse_stall_seconds(file), Some(2.5));
        assert_eq!(parse_stall_seconds(b""), None);
    }
}
