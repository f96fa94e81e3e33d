//! How much memory and swap is in use, from `/proc/meminfo`.

use super::source::{Host, Listed, Refresh, Source};
use crate::{
    collect::proc::file::{ProcFile, lines, take_number},
    machine::CpuSet,
    sample::{ChannelInfo, ChannelScope::System, Reason, Value},
};

const MEMORY_USED: ChannelInfo =
    ChannelInfo::gauge("mem_used_bytes", System, "bytes", "Memory that is neither free nor can be reclaimed");
const MEMORY_TOTAL: ChannelInfo = ChannelInfo::gauge("mem_total_bytes", System, "bytes", "Memory that the kernel has");
const SWAP_USED: ChannelInfo = ChannelInfo::gauge("swap_used_bytes", System, "bytes", "Swap space in use");
const SWAP_TOTAL: ChannelInfo = ChannelInfo::gauge("swap_total_bytes", System, "bytes", "Swap space that is turned on");

pub struct MemoryUse(ProcFile);

/// A line reads like `MemTotal:       16318412 kB`, where a kB has 1024 bytes.
fn bytes(file: &[u8], key: &str) -> Value {
    let kib = lines(file).find_map(|line| take_number(&mut line.strip_prefix(key.as_bytes())?));
    Ok(1024.0 * kib.ok_or(Reason::Unreadable)? as f64)
}

inventory::submit!(Listed::of::<MemoryUse>());

impl Source for MemoryUse {
    fn channels() -> &'static [ChannelInfo] {
        &[MEMORY_USED, MEMORY_TOTAL, SWAP_USED, SWAP_TOTAL]
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        let mut file = ProcFile::open(host.root, "meminfo");
        bytes(file.read(), "MemTotal:")?;
        Ok(Self(file))
    }

    fn interrupts(&self, _: &ChannelInfo, _: &CpuSet) -> CpuSet {
        CpuSet::default()
    }

    fn read(&mut self, refresh: &mut Refresh) {
        let file = self.0.read();
        let memory = bytes(file, "MemTotal:");
        let swap = bytes(file, "SwapTotal:").and_then(|swap| if swap > 0.0 { Ok(swap) } else { Err(Reason::NoSwap) });
        refresh.fill(&MEMORY_TOTAL, |_| memory);
        refresh.fill(&MEMORY_USED, |_| Ok((memory? - bytes(file, "MemAvailable:")?).max(0.0)));
        refresh.fill(&SWAP_TOTAL, |_| swap);
        refresh.fill(&SWAP_USED, |_| Ok((swap? - bytes(file, "SwapFree:")?).max(0.0)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{collect::sources::testing::Opened, testing::FakeRoot};

    #[test]
    fn the_page_cache_is_not_in_use_and_no_swap_is_not_empty_swap() {
        let root = FakeRoot::nehalem(1, 1);
        let memory = "MemTotal:  10 kB\nMemFree:  1 kB\nMemAvailable:  6 kB\nSwapCached:  0 kB\n";
        root.set("proc/meminfo", &format!("{memory}SwapTotal:  0 kB\nSwapFree:  0 kB\n"));
        let mut opened = Opened::of::<MemoryUse>(&root, "");
        assert_eq!([opened.read(&MEMORY_USED), opened.read(&SWAP_USED)], ["0=4096", "0=no_swap"]);
        root.set("proc/meminfo", &format!("{memory}SwapTotal:  8 kB\nSwapFree:  7 kB\n"));
        assert_eq!([opened.read(&SWAP_USED), opened.read(&SWAP_TOTAL)], ["0=1024", "0=8192"]);
    }
}
