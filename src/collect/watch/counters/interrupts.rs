//! Estimates the interrupts that counters cause just by counting. The kernel does not say whose an interrupt was, so
//! the estimate comes from the counts, and never exceeds what `/proc/interrupts` shows.

use crate::{base::units::Nanos, sample::Counts};

/// The kernel can load only 31 bits into the counters of Intel cores before Sandy Bridge and of most Arm cores, which
/// then overflow after this many events. Other counters take hours.
const NARROW_PERIOD: f64 = (1u64 << 31) as f64;

/// One CPU's totals since the start of the watch.
#[derive(Debug, Default)]
pub struct CounterInterrupts {
    /// The overflows that there would be if the counters are narrow.
    narrow_overflows: f64,
    rotations: f64,
    pmu_interrupts: u64,
    timer_interrupts: u64,
    reported: u64,
}

impl CounterInterrupts {
    /// `sources` are named as in `/proc/interrupts`, on x86 or on Arm.
    pub fn add_seen(&mut self, sources: &[(String, u64)]) {
        for (name, count) in sources {
            if name.starts_with("PMI") || name.contains("arm-pmu") {
                self.pmu_interrupts += count;
            } else if name.starts_with("LOC") || name.contains("arch_timer") {
                self.timer_interrupts += count;
            }
        }
    }

    pub fn add_hardware_count(&mut self, unscaled: u64) {
        self.narrow_overflows += unscaled as f64 / NARROW_PERIOD;
    }

    /// While groups take turns on the counters, a timer interrupts the CPU after each `turn`. A group that waits for
    /// one turn has had one too, so the timer ran for twice the wait, or else all the time.
    pub fn add_wait(&mut self, counts: &Counts, turn: Nanos) {
        let waited = counts.enabled.saturating_sub(counts.running);
        self.rotations += counts.enabled.min(2 * waited) as f64 / turn.max(1) as f64;
    }

    /// Those that earlier calls have not returned.
    pub fn take(&mut self) -> u64 {
        // Far fewer PMU interrupts than that mean wide counters, and the few are the NMI watchdog's.
        let are_narrow = 2.0 * self.pmu_interrupts as f64 >= self.narrow_overflows;
        let overflows = if are_narrow { self.pmu_interrupts.min(self.narrow_overflows as u64) } else { 0 };
        let total = overflows + self.timer_interrupts.min(self.rotations as u64);
        let new = total.saturating_sub(self.reported);
        self.reported += new;
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::SECOND;

    #[test]
    fn only_narrow_counters_overflow_and_the_watchdogs_interrupts_are_not_ours() {
        for (pmu_interrupts, ours) in [(1, 0), (40, 40), (43, 42)] {
            let mut estimate = CounterInterrupts::default();
            estimate.add_hardware_count(42 << 31);
            estimate.add_seen(&[("PMI (Performance monitoring interrupts)".into(), pmu_interrupts)]);
            assert_eq!([estimate.take(), estimate.take()], [ours, 0]);
        }
    }

    #[test]
    fn a_group_that_takes_turns_costs_an_interrupt_for_each() {
        for (running_ms, timer_interrupts, ours) in [(1000, 500, 0), (900, 500, 50), (333, 500, 250), (500, 90, 90)] {
            let mut estimate = CounterInterrupts::default();
            estimate.add_wait(&Counts { enabled: SECOND, running: running_ms * 1_000_000, values: vec![] }, 4_000_000);
            estimate.add_seen(&[("LOC (Local timer interrupts)".into(), timer_interrupts)]);
            assert_eq!(estimate.take(), ours);
        }
    }
}
