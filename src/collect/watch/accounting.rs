//! The kernel's running totals of time, interrupts and softirqs. Reading them interrupts no CPU.

use crate::{
    collect::{
        proc::{file::ProcFile, interrupts::InterruptTable},
        system::cpu_times::StatFile,
    },
    machine::SysDir,
    sample::trace::{CpuRefresh, WatchedCpu},
};

/// A file of totals, as it was at the last two refreshes.
struct Totals<T> {
    file: ProcFile,
    parse: fn(&[u8]) -> T,
    before: T,
    now: T,
}

impl<T: Default> Totals<T> {
    fn open(root: &SysDir, name: &str, parse: fn(&[u8]) -> T) -> Self {
        let mut file = ProcFile::open(root, name);
        Self { now: parse(file.read()), before: T::default(), file, parse }
    }

    fn read(&mut self) {
        self.before = std::mem::replace(&mut self.now, (self.parse)(self.file.read()));
    }
}

pub struct Accounting {
    times: StatFile,
    interrupts: Totals<InterruptTable>,
    softirqs: Totals<InterruptTable>,
}

impl Accounting {
    pub fn open(root: &SysDir) -> Self {
        let mut times = StatFile::open(root);
        times.refresh();
        Self {
            times,
            interrupts: Totals::open(root, "interrupts", InterruptTable::parse),
            softirqs: Totals::open(root, "softirqs", InterruptTable::parse),
        }
    }

    pub fn read(&mut self) {
        self.times.refresh();
        self.interrupts.read();
        self.softirqs.read();
    }

    /// What changed between the last two reads.
    pub fn changes(&self, watched: &WatchedCpu) -> CpuRefresh {
        let ticks = |cpu| self.times.change(cpu).ok();
        let mut sibling_ticks = Vec::new();
        for sibling in watched.siblings.iter() {
            if let Some(ticks) = ticks(sibling) {
                sibling_ticks.push((sibling, ticks));
            }
        }
        CpuRefresh {
            cpu: watched.cpu,
            ticks: ticks(watched.cpu),
            sibling_ticks,
            interrupts: self.interrupts.now.since(&self.interrupts.before, watched.cpu),
            softirqs: self.softirqs.now.since(&self.softirqs.before, watched.cpu).unwrap_or_default(),
            ..CpuRefresh::default()
        }
    }

    /// The rows of `/proc/interrupts`, which give each interrupt its name.
    pub fn interrupt_names(&self) -> &InterruptTable {
        &self.interrupts.now
    }
}
