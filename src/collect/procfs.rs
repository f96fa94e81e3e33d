//! `/proc/stat`, `/proc/interrupts` and `/proc/softirqs`, none of which interrupts a CPU.

use crate::{
    machine::{CpuId, SysDir},
    sample::{Ticks, trace::is_tallied_elsewhere},
};
use std::{fs::File, os::unix::fs::FileExt};

/// Kept open and read into one buffer, as it is read at every refresh.
pub struct ProcFile {
    file: Option<File>,
    buffer: Vec<u8>,
}

impl ProcFile {
    pub fn open(root: &SysDir, name: &str) -> Self {
        Self { file: File::open(root.path().join("proc").join(name)).ok(), buffer: Vec::new() }
    }

    /// Empty if it cannot be read.
    pub fn text(&mut self) -> std::borrow::Cow<'_, str> {
        let mut length = 0;
        while let Some(file) = &self.file {
            if length == self.buffer.len() {
                self.buffer.resize((2 * length).max(8192), 0);
            }
            match file.read_at(&mut self.buffer[length..], length as u64) {
                Ok(0) => break,
                Ok(more) => length += more,
                Err(_) => return "".into(),
            }
        }
        std::str::from_utf8(&self.buffer[..length])
            .map_or_else(|_| String::from_utf8_lossy(&self.buffer[..length]), Into::into)
    }
}

/// Each online CPU's ticks, ascending by CPU.
#[derive(Debug, Clone, Default)]
pub struct CpuTimes(pub Vec<(CpuId, Ticks)>);

impl CpuTimes {
    pub fn parse(stat: &str) -> Self {
        let line = |line: &str| {
            let (cpu, rest) = line.strip_prefix("cpu")?.split_once(' ')?;
            let mut fields = rest.split_ascii_whitespace().map(|field| field.parse::<u64>().unwrap_or(0));
            let [user, nice, system, idle, iowait, irq, softirq, steal] =
                std::array::from_fn(|_| fields.next().unwrap_or(0));
            Some((
                cpu.parse().ok()?,
                Ticks { user: user + nice, system, interrupt: irq + softirq, idle: idle + iowait, steal },
            ))
        };
        Self(stat.lines().take_while(|line| line.starts_with("cpu")).filter_map(line).collect())
    }

    fn of(&self, cpu: CpuId) -> Option<Ticks> {
        self.0.binary_search_by_key(&cpu, |(id, _)| *id).ok().map(|index| self.0[index].1)
    }

    pub fn since(&self, earlier: &Self, cpu: CpuId) -> Option<Ticks> {
        Some(self.of(cpu)?.since(earlier.of(cpu)?))
    }

    pub fn cpus(&self) -> impl Iterator<Item = CpuId> {
        self.0.iter().map(|(cpu, _)| *cpu)
    }
}

/// Calls `visit` with the label, the counts and the description of each row. Returns the CPU of each column.
fn rows(text: &str, mut visit: impl FnMut(&str, &[u32], &str)) -> Vec<CpuId> {
    let mut lines = text.lines();
    let cpus: Vec<CpuId> = lines
        .next()
        .unwrap_or_default()
        .split_ascii_whitespace()
        .filter_map(|name| name.strip_prefix("CPU")?.parse().ok())
        .collect();
    let mut counts = Vec::with_capacity(cpus.len());
    for (label, mut rest) in lines.filter_map(|line| line.split_once(':')) {
        counts.clear();
        while counts.len() < cpus.len() {
            rest = rest.trim_ascii_start();
            let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
            let Ok(count) = digits.parse::<u64>() else { break };
            // The kernel keeps these in 32 bits, so differences are taken in 32 bits too.
            counts.push(count as u32);
            rest = after;
        }
        // These are one figure for the whole machine, however many CPUs it has.
        if counts.len() == cpus.len() && !matches!(label.trim(), "ERR" | "MIS" | "Err") {
            visit(label.trim(), &counts, rest.trim());
        }
    }
    cpus
}

/// Each CPU's interrupts of all sources.
#[derive(Debug, Clone, Default)]
pub struct InterruptTotals {
    cpus: Vec<CpuId>,
    totals: Vec<u32>,
    sources: usize,
}

impl InterruptTotals {
    pub fn parse(text: &str) -> Self {
        let (mut totals, mut sources) = (Vec::<u32>::new(), 0);
        let cpus = rows(text, |label, counts, _| {
            totals.resize(counts.len(), 0);
            sources += 1;
            if !is_tallied_elsewhere(label) {
                totals.iter_mut().zip(counts).for_each(|(total, count)| *total = total.wrapping_add(*count));
            }
        });
        Self { cpus, totals, sources }
    }

    fn of(&self, cpu: CpuId) -> Option<u32> {
        self.totals.get(self.cpus.binary_search(&cpu).ok()?).copied()
    }

    /// None if a device went away, taking its counts along.
    pub fn since(&self, earlier: &Self, cpu: CpuId) -> Option<u64> {
        let change = self.of(cpu)?.wrapping_sub(earlier.of(cpu)?);
        (self.sources >= earlier.sources && change < 1 << 31).then_some(change.into())
    }
}

/// Interrupts or softirqs, source by source.
#[derive(Debug, Clone, Default)]
pub struct Sources {
    cpus: Vec<CpuId>,
    rows: Vec<(String, Vec<u32>)>,
}

impl Sources {
    pub fn parse(text: &str) -> Self {
        let mut found = Vec::new();
        let cpus = rows(text, |label, counts, description| {
            // A device's name follows its controller and trigger, after a wider gap.
            let device = description.rsplit("  ").next().unwrap_or_default().trim();
            found.push((if device.is_empty() { label.into() } else { format!("{label} ({device})") }, counts.to_vec()));
        });
        Self { cpus, rows: found }
    }

    /// `43 (ahci)` for 43.
    pub fn name_of(&self, label: &str) -> Option<&str> {
        self.rows.iter().map(|(name, _)| name.as_str()).find(|name| name.split(' ').next() == Some(label))
    }

    /// The sources that fired.
    pub fn since(&self, earlier: &Self, cpu: CpuId) -> Option<Vec<(String, u64)>> {
        let (column, earlier_column) = (self.cpus.binary_search(&cpu).ok()?, earlier.cpus.binary_search(&cpu).ok()?);
        let label = |name: &'_ str| name.split(' ').next().unwrap_or_default().to_owned();
        let before: std::collections::HashMap<_, _> =
            earlier.rows.iter().map(|(name, counts)| (label(name), counts[earlier_column])).collect();
        let change = |(name, counts): &(String, Vec<u32>)| {
            let change = counts[column].wrapping_sub(before.get(&label(name)).copied().unwrap_or(0));
            (1..1 << 31).contains(&change).then(|| (name.clone(), change.into()))
        };
        Some(self.rows.iter().filter_map(change).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn interrupts(disk: u32, timer: u32) -> String {
        format!(
            "      CPU1   CPU4\n 43:  5 {disk}  PCI-MSI 512000-edge      ahci[0000:00:1f.2], usb1\nLOC:  9 {timer}   Local timer interrupts\n\
             TLB:  0 {timer}   TLB shootdowns\nERR:  7\n"
        )
    }

    #[test]
    fn counts_sit_at_their_own_cpu_and_survive_wrapping() {
        let (before, after) = (interrupts(u32::MAX, 10), interrupts(2, 20));
        assert_eq!(InterruptTotals::parse(&after).since(&InterruptTotals::parse(&before), 4), Some(13));
        assert_eq!(InterruptTotals::parse(&after).since(&InterruptTotals::parse(&before), 0), None);
        let sources = Sources::parse(&after).since(&Sources::parse(&before), 4).unwrap();
        assert_eq!(
            sources[..2],
            [("43 (ahci[0000:00:1f.2], usb1)".into(), 3), ("LOC (Local timer interrupts)".into(), 10)]
        );
    }

    #[test]
    fn ticks_sit_at_their_own_cpu() {
        let times = CpuTimes::parse("cpu  9 9 9 9\ncpu2 1 2 3 4 5 6 7 8 9 9\ncpu5 0 0 0 1\nintr 5\n");
        assert_eq!(times.of(2), Some(Ticks { user: 3, system: 3, interrupt: 13, idle: 9, steal: 8 }));
        assert_eq!(times.cpus().collect::<Vec<_>>(), [2, 5]);
    }
}
