//! The tables of `/proc/interrupts` and `/proc/softirqs`.

use super::file::{lines, take_cpu, take_number};
use crate::{machine::CpuId, sample::trace::is_tallied_elsewhere};
use std::collections::HashMap;

/// The counts wrap at 32 bits, so a change this large is really a count that stepped back.
const STEPPED_BACK: u32 = 1 << 31;

/// Calls `visit` with the label, the counts and the description of each row. Returns the CPU of each column.
fn rows(file: &[u8], mut visit: impl FnMut(&[u8], &[u32], &[u8])) -> Vec<CpuId> {
    let mut lines = lines(file);
    let mut heading = lines.next().unwrap_or_default();
    let cpus: Vec<CpuId> = std::iter::from_fn(|| take_cpu(&mut heading, b"CPU")).collect();
    let mut counts = Vec::with_capacity(cpus.len());
    for line in lines {
        let Some(colon) = line.iter().position(|byte| *byte == b':') else { continue };
        let label = line[..colon].trim_ascii();
        let mut rest = &line[colon + 1..];
        counts.clear();
        // The kernel keeps these in 32 bits, so differences are taken in 32 bits too.
        counts.extend(cpus.iter().map_while(|_| take_number(&mut rest)).map(|count| count as u32));
        // These are one figure for the whole machine, however many CPUs it has.
        if counts.len() == cpus.len() && !matches!(label, b"ERR" | b"MIS" | b"Err") {
            visit(label, &counts, rest);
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
    pub fn parse(file: &[u8]) -> Self {
        let mut totals: Vec<u32> = Vec::new();
        let mut sources = 0;
        let cpus = rows(file, |label, counts, _| {
            totals.resize(counts.len(), 0);
            sources += 1;
            if !is_tallied_elsewhere(label) {
                for (total, count) in totals.iter_mut().zip(counts) {
                    *total = total.wrapping_add(*count);
                }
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
        (self.sources >= earlier.sources && change < STEPPED_BACK).then_some(change.into())
    }
}

/// Interrupts or softirqs, row by row.
#[derive(Debug, Clone, Default)]
pub struct InterruptTable {
    cpus: Vec<CpuId>,
    rows: Vec<Row>,
}

#[derive(Debug, Clone)]
struct Row {
    /// The label, and the device if there is one: `43 (ahci)`.
    name: String,
    counts: Vec<u32>,
}

impl Row {
    fn label(&self) -> &str {
        self.name.split(' ').next().unwrap_or_default()
    }
}

impl InterruptTable {
    pub fn parse(file: &[u8]) -> Self {
        let mut found = Vec::new();
        let cpus = rows(file, |label, counts, description| {
            let label = String::from_utf8_lossy(label);
            let description = String::from_utf8_lossy(description);
            // A device's name follows its controller and trigger, after a wider gap.
            let device = description.trim().rsplit("  ").next().unwrap_or_default().trim();
            let name = if device.is_empty() { label.into() } else { format!("{label} ({device})") };
            found.push(Row { name, counts: counts.to_vec() });
        });
        Self { cpus, rows: found }
    }

    /// `43 (ahci)` for 43.
    pub fn name_of(&self, label: &str) -> Option<&str> {
        self.rows.iter().find(|row| row.label() == label).map(|row| row.name.as_str())
    }

    /// The rows that counted anything on a CPU, with how much. A row is known by its label, as devices come and go.
    pub fn since(&self, earlier: &Self, cpu: CpuId) -> Option<Vec<(String, u64)>> {
        let column = self.cpus.binary_search(&cpu).ok()?;
        let earlier_column = earlier.cpus.binary_search(&cpu).ok()?;
        let before: HashMap<_, _> = earlier.rows.iter().map(|row| (row.label(), row.counts[earlier_column])).collect();
        let mut fired = Vec::new();
        for row in &self.rows {
            let change = row.counts[column].wrapping_sub(before.get(row.label()).copied().unwrap_or(0));
            if change > 0 && change < STEPPED_BACK {
                fired.push((row.name.clone(), change.into()));
            }
        }
        Some(fired)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn interrupts(disk: u32, timer: u32) -> Vec<u8> {
        format!(
            "      CPU1   CPU4\n 43:  5 {disk}  PCI-MSI 512000-edge      ahci[0000:00:1f.2], usb1\nLOC:  9 {timer}   Local timer interrupts\n\
             TLB:  0 {timer}   TLB shootdowns\nERR:  7\n"
        ).into_bytes()
    }

    #[test]
    fn counts_sit_at_their_own_cpu_and_survive_wrapping() {
        let (before, after) = (interrupts(u32::MAX, 10), interrupts(2, 20));
        assert_eq!(InterruptTotals::parse(&after).since(&InterruptTotals::parse(&before), 4), Some(13));
        assert_eq!(InterruptTotals::parse(&after).since(&InterruptTotals::parse(&before), 0), None);
        let sources = InterruptTable::parse(&after).since(&InterruptTable::parse(&before), 4).unwrap();
        assert_eq!(
            sources[..2],
            [("43 (ahci[0000:00:1f.2], usb1)".into(), 3), ("LOC (Local timer interrupts)".into(), 10)]
        );
    }

    #[test]
    fn a_device_may_have_any_bytes_in_its_name() {
        let at =
            |count: &[u8]| InterruptTable::parse(&[b" CPU0\n 9: ", count, b"  IO-APIC 9-edge    eth\xff0\n"].concat());
        assert_eq!(at(b"7").since(&at(b"4"), 0).unwrap(), [("9 (eth\u{fffd}0)".into(), 3)]);
    }
}
