//! The CPUs' lines of `/proc/stat`, whether they can be believed, and its count of runnable tasks.

use crate::{
    base::units::{Nanos, seconds},
    collect::{
        clock,
        proc::file::{ProcFile, lines, take_cpu, take_number},
    },
    machine::{CpuId, CpuSet, SysDir},
    sample::{Reason, Ticks},
};

/// The kernel rounds each column down by itself and accounts at its own ticks, so a count can be this many off.
const SLACK_TICKS: u64 = 4;

/// One read of the file.
#[derive(Default)]
struct CpuTimes {
    /// Ascending by CPU.
    cpus: Vec<(CpuId, Ticks)>,
    /// Its CPUs are the online ones. In a container, lxcfs lists only the container's, and numbers them from 0.
    lists_online_cpus: bool,
    /// The reader is one of them.
    runnable: Option<u64>,
    read_from: Nanos,
    read_until: Nanos,
}

/// The last two reads of `/proc/stat`.
pub struct StatFile {
    file: ProcFile,
    root: SysDir,
    earlier: CpuTimes,
    latest: CpuTimes,
}

fn parse_line(mut line: &[u8]) -> Option<(CpuId, Ticks)> {
    let cpu = take_cpu(&mut line, b"cpu")?;
    let [user, nice, system, idle, iowait, irq, softirq, steal] =
        std::array::from_fn(|_| take_number(&mut line).unwrap_or(0));
    let ticks = Ticks {
        user: user.wrapping_add(nice),
        system,
        interrupt: irq.wrapping_add(softirq),
        idle: idle.wrapping_add(iowait),
        steal,
    };
    Some((cpu, ticks))
}

impl CpuTimes {
    fn cpus(&self) -> impl Iterator<Item = CpuId> {
        self.cpus.iter().map(|(cpu, _)| *cpu)
    }

    fn of(&self, cpu: CpuId) -> Result<Ticks, Reason> {
        if self.cpus.is_empty() {
            return Err(Reason::Unreadable);
        }
        if !self.lists_online_cpus {
            return Err(Reason::OtherCpusListed);
        }
        let index = self.cpus.binary_search_by_key(&cpu, |(id, _)| *id).map_err(|_| Reason::Offline)?;
        Ok(self.cpus[index].1)
    }
}

/// The ticks between two reads that were at most `elapsed` apart.
fn change(earlier: Ticks, later: Ticks, elapsed: Nanos) -> Result<Ticks, Reason> {
    let most = (1.05 * seconds(elapsed) * Ticks::PER_SECOND) as u64 + SLACK_TICKS;
    let mut changes = [0; 5];
    for ((change, earlier), later) in changes.iter_mut().zip(earlier.to_array()).zip(later.to_array()) {
        // Idle and steal time can step back by a tick. On some hosts steal time wraps, and moves by years.
        *change = later.saturating_sub(earlier);
        if *change > most || earlier.saturating_sub(later) > SLACK_TICKS {
            return Err(Reason::TicksJumped);
        }
    }
    // The idle clock runs on through the steal time and the interrupts of an idle CPU, so these are counted twice.
    let ticks = Ticks::from_array(changes);
    if ticks.user + ticks.system + ticks.idle > most + SLACK_TICKS {
        return Err(Reason::TicksJumped);
    }
    Ok(ticks)
}

impl StatFile {
    /// The first `refresh` sets the baseline.
    pub fn open(root: &SysDir) -> Self {
        let file = ProcFile::open(root, "stat");
        Self { file, root: root.clone(), earlier: CpuTimes::default(), latest: CpuTimes::default() }
    }

    pub fn refresh(&mut self) {
        let read_from = clock::now();
        let file = self.file.read();
        // From the end, since a very long line of interrupts comes before it.
        let runnable =
            file.rsplit(|byte| *byte == b'\n').find_map(|line| take_number(&mut line.strip_prefix(b"procs_running")?));
        let cpus = lines(file).take_while(|line| line.starts_with(b"cpu")).filter_map(parse_line).collect();
        let mut times = CpuTimes { cpus, lists_online_cpus: true, runnable, read_from, read_until: clock::now() };
        // A list that was right and has not changed needs no second file read.
        let is_known = self.latest.lists_online_cpus && times.cpus().eq(self.latest.cpus());
        if !is_known && let Some(online) = self.root.cpus_dir().value::<CpuSet>("online") {
            times.lists_online_cpus = online.is_empty() || online.iter().eq(times.cpus());
        }
        self.earlier = std::mem::replace(&mut self.latest, times);
    }

    /// A CPU's ticks between the last two refreshes.
    pub fn change(&self, cpu: CpuId) -> Result<Ticks, Reason> {
        change(self.earlier.of(cpu)?, self.latest.of(cpu)?, self.latest.read_until - self.earlier.read_from)
    }

    /// The other tasks that ran or waited for a CPU at the last refresh.
    pub fn runnable(&self) -> Option<u64> {
        Some(self.latest.runnable?.saturating_sub(1))
    }

    /// The CPUs that the last refresh listed.
    pub fn cpus(&self) -> impl Iterator<Item = CpuId> {
        self.latest.cpus()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{base::units::SECOND, testing::FakeRoot};

    fn after(online: &str, before: &str, now: &str) -> StatFile {
        let root = FakeRoot::empty();
        root.set_cpus("online", online);
        root.set("proc/stat", before);
        let mut file = StatFile::open(&root.dir());
        file.refresh();
        root.set("proc/stat", now);
        file.refresh();
        file
    }

    #[test]
    fn ticks_sit_at_their_own_cpu() {
        let ticks = Ticks { user: 3, system: 3, interrupt: 13, idle: 9, steal: 8 };
        assert_eq!(parse_line(b"cpu2 1 2 3 4 5 6 7 8 9 9"), Some((2, ticks)));
        let file = after("2,5", "cpu  9 9\ncpu2 0 0 0 0\ncpu5 0 0 0 1\nintr 5", "cpu  9 9\ncpu2 1 0 0 0\ncpu5 0 0 0 3");
        assert_eq!(file.change(5), Ok(Ticks { idle: 2, ..Ticks::default() }));
        assert_eq!(file.change(3), Err(Reason::Offline));
    }

    #[test]
    fn the_reader_is_not_among_the_runnable_tasks() {
        assert_eq!(after("0", "", "cpu0 1 0 0 0\nprocs_running 5\nprocs_blocked 9\n").runnable(), Some(4));
        assert_eq!(after("0", "", "cpu0 1 0 0 0").runnable(), None);
    }

    #[test]
    fn a_file_that_lists_other_cpus_gives_no_figure() {
        // The container's cpu0 and cpu1 could be any two of the four.
        let file = after("0-3", "cpu0 0 0 0 0\ncpu1 0 0 0 0", "cpu0 1 0 0 0\ncpu1 0 0 0 1");
        assert_eq!([0, 3].map(|cpu| file.change(cpu)), [Err(Reason::OtherCpusListed); 2]);
        assert_eq!(after("0", "", "").change(0), Err(Reason::Unreadable));
    }

    #[test]
    fn more_ticks_than_the_interval_holds_give_no_figure() {
        let earlier = Ticks::from_array([1000; 5]);
        let to = |later| change(earlier, Ticks::from_array(later), SECOND).map(Ticks::to_array);
        assert_eq!(to([1051, 1000, 1000, 1051, 999]), Ok([51, 0, 0, 51, 0]));
        assert_eq!(to([1000, 1000, 1000, 1100, 1060]), Ok([0, 0, 0, 100, 60]));
        for jumped in [[1050, 1000, 1000, 1050, 1 << 40], [1050, 1000, 1000, 1050, 3], [1100, 1000, 1000, 1100, 1000]] {
            assert_eq!(to(jumped), Err(Reason::TicksJumped), "{jumped:?}");
        }
    }
}
