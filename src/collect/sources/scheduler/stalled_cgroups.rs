//! The cgroups whose tasks have lately waited for memory or I/O, and the limits that they have reached.

use crate::{
    base::units::{Nanos, SECOND, seconds},
    collect::{
        proc::file::ProcFile,
        sources::source::{Host, Listed, Refresh, Source},
        system::{
            cgroup::{self, MOUNT, SearchPace},
            pressure::Stall,
        },
    },
    machine::{CpuSet, SysDir},
    sample::{ChannelInfo, ChannelScope::Cgroup, Reason, Value, change_of_total},
};
use std::collections::BTreeMap;

/// In the order of `StalledCgroups::values`.
const CHANNELS: [ChannelInfo; 7] = [
    ChannelInfo::counter("cgroup_memory_stall_seconds", Cgroup, "seconds", "Time in which its tasks waited for memory"),
    ChannelInfo::counter("cgroup_io_stall_seconds", Cgroup, "seconds", "Time in which its tasks waited for I/O"),
    ChannelInfo::gauge("reached_memory_high_bytes", Cgroup, "bytes", "Its memory.high, if it has reached that"),
    ChannelInfo::gauge("reached_memory_max_bytes", Cgroup, "bytes", "Its memory.max, if it has reached that"),
    ChannelInfo::counter("cgroup_io_bytes", Cgroup, "bytes", "Bytes that it read and wrote on its busiest device"),
    ChannelInfo::gauge("reached_io_max_bps", Cgroup, "bytes a second", "A rate in its io.max that it has reached"),
    ChannelInfo::gauge("reached_io_max_iops", Cgroup, "requests a second", "A rate in its io.max that it has reached"),
];

const PRESSURE_FILES: [&str; 2] = ["memory.pressure", "io.pressure"];
/// A cgroup is followed while its tasks have lately waited for this share of the time.
const FOLLOWED_PCT: f64 = 2.0;
/// The kernel averages a stall over all the CPUs that a cgroup uses, so a wide one shows little of its child's.
const SEARCHED_PCT: f64 = 0.05;
/// The kernel reclaims in batches, so a cgroup that is held at its limit stays a little below it.
const MEMORY_REACHED: f64 = 0.95;
/// Requests are counted whole, so the rate of one interval scatters about the limit.
const IO_REACHED: f64 = 0.8;
/// A large request is counted at once and then held for seconds, so the rate is also taken over spans up to this long.
const IO_LONGEST_SPAN: Nanos = 10 * SECOND;

/// What a cgroup had added up at the last refresh.
#[derive(Default)]
struct Totals {
    stalls: [Option<Stall>; 2],
    /// Its `io.stat` then and at some refreshes before, the latest first.
    io_stats: Vec<EarlierStat>,
}

struct EarlierStat {
    text: String,
    age: Nanos,
}

pub struct StalledCgroups {
    hierarchy: SysDir,
    of_machine: [ProcFile; 2],
    followed: BTreeMap<String, Totals>,
    pace: SearchPace,
}

fn stalls(folder: &SysDir) -> [Option<Stall>; 2] {
    PRESSURE_FILES.map(|file| Stall::parse(folder.text(file)?.as_bytes()))
}

fn worst_pct(stalls: &[Option<Stall>]) -> f64 {
    stalls.iter().flatten().map(|stall| stall.lately_pct).fold(0.0, f64::max)
}

/// A line of `io.stat` or `io.max` reads like `8:0 rbps=max wbps=1048576`.
fn of_device(file: &str, device: &str, key: &str) -> Option<f64> {
    let line = file.lines().find_map(|line| line.strip_prefix(device)?.strip_prefix(' '))?;
    line.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='))?.parse().ok()
}

/// The bytes on the busiest device, and the limits on bytes and on requests that were reached. A request to a stacked
/// device is also counted for those below it, so the devices are not added up.
fn io_values(earlier: &[EarlierStat], now: &str, limits: &str) -> [Value; 3] {
    let Some(last) = earlier.first() else { return [Err(Reason::NotRead); 3] };
    let devices = || now.lines().filter_map(|line| line.split(' ').next());
    let change =
        |since: &EarlierStat, device, key| Some(of_device(now, device, key)? - of_device(&since.text, device, key)?);
    let reached = |keys: [(&'static str, &str); 2]| {
        for (device, (counted, limited)) in devices().flat_map(|device| keys.map(|pair| (device, pair))) {
            let mut rates =
                earlier.iter().filter_map(|since| Some(change(since, device, counted)? / seconds(since.age)));
            if let Some(limit) = of_device(limits, device, limited)
                && rates.any(|rate| rate >= IO_REACHED * limit)
            {
                return Ok(limit);
            }
        }
        Err(Reason::OtherScope)
    };
    let bytes = devices().filter_map(|device| Some(change(last, device, "rbytes")? + change(last, device, "wbytes")?));
    [
        bytes.reduce(f64::max).filter(|&bytes| bytes >= 0.0).ok_or(Reason::Unreadable),
        reached([("rbytes", "rbps"), ("wbytes", "wbps")]),
        reached([("rios", "riops"), ("wios", "wiops")]),
    ]
}

impl StalledCgroups {
    fn folder(&self, cgroup: &str) -> SysDir {
        self.hierarchy.join(cgroup.trim_start_matches('/'))
    }

    /// A limit may be that of a cgroup further up, so those are followed too.
    fn search(&self) -> Vec<String> {
        let mut found = Vec::new();
        let mut pending = vec![vec!["/".to_owned()]];
        while let Some(lineage) = pending.pop() {
            let Some(cgroup) = lineage.last() else { continue };
            let folder = self.folder(cgroup);
            let pct = worst_pct(&stalls(&folder));
            if pct >= FOLLOWED_PCT {
                found.extend_from_slice(&lineage);
            }
            if pct >= SEARCHED_PCT || cgroup == "/" {
                let children = cgroup::children(&folder, cgroup).into_iter();
                pending.extend(children.map(|child| [&lineage[..], &[child]].concat()));
            }
        }
        // The top is the machine itself, except in a container.
        found.retain(|cgroup| cgroup != "/" || self.hierarchy.has("memory.max"));
        found
    }

    fn values(folder: &SysDir, totals: &mut Totals, interval: Nanos) -> [Value; 7] {
        let earlier = std::mem::replace(&mut totals.stalls, stalls(folder));
        let total = |stall: Option<Stall>| stall.map(|stall| stall.total_seconds);
        let stalled = |index: usize| change_of_total(total(earlier[index]), total(totals.stalls[index]));
        let used = folder.value::<f64>("memory.current");
        let reached = |file| {
            let is_reached = |limit: &f64| used.is_some_and(|used| used >= MEMORY_REACHED * limit);
            folder.value(file).filter(is_reached).ok_or(Reason::OtherScope)
        };
        totals.io_stats.iter_mut().for_each(|stat| stat.age += interval);
        let text = folder.text("io.stat");
        let [bytes, bps, iops] = match &text {
            Some(now) => io_values(&totals.io_stats, now, &folder.text("io.max").unwrap_or_default()),
            None => [Err(Reason::NotRead); 3],
        };
        totals.io_stats.retain(|stat| text.is_some() && stat.age < IO_LONGEST_SPAN);
        totals.io_stats.splice(..0, text.map(|text| EarlierStat { text, age: 0 }));
        [stalled(0), stalled(1), reached("memory.high"), reached("memory.max"), bytes, bps, iops]
    }
}

inventory::submit!(Listed::of::<StalledCgroups>());

impl Source for StalledCgroups {
    fn channels() -> &'static [ChannelInfo] {
        &CHANNELS
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        let mounts = ["", "unified"].map(|folder| host.root.join(MOUNT).join(folder));
        let hierarchy = mounts.into_iter().find(|mount| mount.has("cgroup.controllers")).ok_or(Reason::Unreadable)?;
        let of_machine = ["pressure/memory", "pressure/io"].map(|name| ProcFile::open(host.root, name));
        Ok(Self { hierarchy, of_machine, followed: BTreeMap::new(), pace: SearchPace::default() })
    }

    fn interrupts(&self, _: &ChannelInfo, _: &CpuSet) -> CpuSet {
        CpuSet::default()
    }

    fn read(&mut self, refresh: &mut Refresh) {
        let mut pace = self.pace;
        if worst_pct(&self.of_machine.each_mut().map(|file| Stall::parse(file.read()))) < SEARCHED_PCT {
            self.followed.clear();
        } else if let Some(found) = pace.run_if_due(|| self.search()) {
            self.followed.retain(|cgroup, _| found.contains(cgroup));
            for cgroup in found {
                self.followed.entry(cgroup).or_default();
            }
        }
        self.pace = pace;
        let mut rows = Vec::new();
        for (cgroup, totals) in &mut self.followed {
            let folder = self.hierarchy.join(cgroup.trim_start_matches('/'));
            rows.push(Self::values(&folder, totals, refresh.sample.interval));
        }
        refresh.sample.cgroups = self.followed.keys().cloned().collect();
        for (index, channel) in CHANNELS.iter().enumerate() {
            refresh.set(channel, rows.iter().map(|row| row[index]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{collect::sources::testing::Opened, sample::Sample, testing::FakeRoot};

    #[test]
    fn only_a_stalled_cgroup_and_those_above_it_are_followed() {
        let root = FakeRoot::nehalem(1, 1);
        let set = |file: &str, text: &str| root.set(&format!("{MOUNT}/{file}"), text);
        let stall = |pct: f64, total: u64| format!("some avg10={pct} avg60=0 avg300=0 total={total}\n");
        root.set("proc/pressure/memory", &stall(0.4, 0));
        set("cgroup.controllers", "memory");
        set("calm/memory.pressure", &stall(0.0, 9));
        set("pod/memory.pressure", &stall(1.0, 0));
        set("pod/memory.current", "98");
        set("pod/memory.max", "100");
        set("pod/db/memory.pressure", &stall(40.0, 0));
        set("pod/db/memory.current", "50");
        set("pod/db/memory.max", "90");
        let mut sources = Opened::of::<StalledCgroups>(&root, "").sources;
        set("pod/db/memory.pressure", &stall(40.0, 500_000));
        let mut sample = Sample { interval: SECOND, ..Sample::default() };
        sources.read_machine(&mut sample);
        assert_eq!(sample.cgroups, ["/pod", "/pod/db"]);
        assert_eq!(sample.channels[0], [Ok(0.0), Ok(0.5)]);
        assert_eq!(sample.channels[3], [Ok(100.0), Err(Reason::OtherScope)]);
    }

    #[test]
    fn a_limit_on_io_stays_reached_between_large_requests() {
        let (root, mut totals) = (FakeRoot::empty(), Totals::default());
        root.set("io.max", "8:0 rbps=1000");
        let reached = [0, 4000, 4000, 4000, 4000, 8000, 8000, 8000, 8000, 8000, 8000, 8000].map(|bytes| {
            root.set("io.stat", &format!("8:0 rbytes={bytes} wbytes=0"));
            u8::from(StalledCgroups::values(&root.dir(), &mut totals, SECOND)[5].is_ok())
        });
        assert_eq!(reached, [0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0]);
    }

    #[test]
    fn a_limit_on_io_is_reached_only_on_its_own_device_and_in_its_own_direction() {
        let earlier = "8:0 rbytes=0 wbytes=0 rios=0 wios=0\n8:16 rbytes=0 wbytes=0 rios=0 wios=0";
        let now = "8:0 rbytes=0 wbytes=950 rios=0 wios=10\n8:16 rbytes=40 wbytes=0 rios=1 wios=0";
        let values =
            |limits| io_values(&[EarlierStat { text: earlier.into(), age: SECOND }], now, limits).map(Result::ok);
        assert_eq!(values("8:0 rbps=max wbps=1000 riops=max wiops=50"), [Some(950.0), Some(1000.0), None]);
        assert_eq!(values("8:0 rbps=900 wbps=max wiops=10\n8:16 wbps=900"), [Some(950.0), None, Some(10.0)]);
    }
}
