//! Decides how much of its time a CPU can afford to have its counts written down at each switch.

use crate::{
    base::units::{Nanos, SECOND, seconds},
    events::PmuRole,
    machine::Processor,
    sample::Group,
};

/// The share of its time that a CPU may lose.
const MOST_LOSS: f64 = 0.003;
/// Reading a group and writing one record. `bench/cost.py` measures it, and gave nearly 3 us on an Ice Lake.
const SWITCH_COST: Nanos = 4000;
/// An allowance for an interrupt. It is twice this in a virtual machine.
const INTERRUPT_COST: Nanos = 5000;
/// An allowance for the record of a fork, an `exec` or an exit, which reads no counter.
const TASK_RECORD_COST: Nanos = 250;
/// An allowance for each hardware counter of a virtual machine, where a read may trap to the hypervisor.
const TRAP_COST: Nanos = 2000;
/// An allowance for each share in Intel's top-down register, which the kernel reads and clears once for each.
const TOPDOWN_COST: Nanos = 500;
/// A quiet CPU saves up its allowance for this long, so that a moment's rush does not stop the counting.
const LONGEST_SAVING: Nanos = SECOND;
/// Counting all the time starts again only this far below the limit, so that a CPU near it does not keep changing.
const SHARE_TO_RESUME: f64 = 0.75;
/// A burst lasts a power of two of these, so that those of many CPUs end at few moments.
const SHORTEST_BURST: Nanos = 1_000_000;
const LONGEST_BURST: Nanos = 128 * SHORTEST_BURST;
/// Its start reads the group and changes an event, and its end changes that back.
const BURST: Work = Work { switches: 1, interrupts: 3, task_records: 0 };

/// Leaving the state in which every switch is counted, and coming back to it.
pub const CHANGE_OF_STATE: Work = Work { switches: 1, interrupts: 8, task_records: 0 };

/// What a CPU has done for us.
#[derive(Debug, Clone, Copy, Default)]
pub struct Work {
    /// The times that it has read its group.
    pub switches: u64,
    pub interrupts: u64,
    pub task_records: u64,
}

/// One CPU's.
#[derive(Debug)]
pub struct Budget {
    switch_cost: Nanos,
    interrupt_cost: Nanos,
    /// In seconds of the CPU's time. A storm is noticed only when a ring fills, so there can be a debt.
    credit: f64,
    updated: Nanos,
}

impl Budget {
    pub fn new(processor: &Processor, group: &Group, now: Nanos) -> Self {
        let hardware = group.counters.iter().filter(|counter| counter.event.encoding.role == PmuRole::Core).count();
        let shares = group.counters.iter().filter(|counter| counter.event.encoding.is_topdown_share()).count();
        let traps = if processor.virtualised { hardware } else { 0 };
        Self {
            switch_cost: SWITCH_COST + TOPDOWN_COST * shares as Nanos + TRAP_COST * traps as Nanos,
            interrupt_cost: if processor.virtualised { 2 * INTERRUPT_COST } else { INTERRUPT_COST },
            credit: 0.0,
            updated: now,
        }
    }

    fn cost(&self, Work { switches, interrupts, task_records }: Work) -> f64 {
        seconds(switches * self.switch_cost + interrupts * self.interrupt_cost + task_records * TASK_RECORD_COST)
    }

    /// Accounts for the work since the last call.
    pub fn spend(&mut self, work: Work, now: Nanos) {
        let earned = MOST_LOSS * seconds(now.saturating_sub(self.updated));
        self.credit = (self.credit + earned - self.cost(work)).min(MOST_LOSS * seconds(LONGEST_SAVING));
        self.updated = now;
    }

    pub fn is_overdrawn(&self) -> bool {
        self.credit < 0.0
    }

    pub fn is_saved_up(&self) -> bool {
        self.credit >= MOST_LOSS * seconds(LONGEST_SAVING)
    }

    /// Whether a CPU could go on doing this much in each `interval`.
    pub fn sustains(&self, work: Work, interval: Nanos) -> bool {
        self.cost(work) <= MOST_LOSS * seconds(interval)
    }

    /// Whether to count all the time again, at so many switches a second.
    pub fn affords(&self, switch_rate: f64) -> bool {
        self.is_saved_up() && switch_rate * seconds(self.switch_cost) < SHARE_TO_RESUME * MOST_LOSS
    }

    /// The length of a burst that the credit pays for at so many switches a second. Its interrupts are paid at once.
    pub fn buy_burst(&mut self, switch_rate: f64) -> Option<Nanos> {
        let credit = self.credit - self.cost(BURST);
        let length = (credit / (switch_rate * seconds(self.switch_cost)) * SECOND as f64) as Nanos;
        let doublings = (length.min(LONGEST_BURST) / SHORTEST_BURST).checked_ilog2()?;
        self.credit = credit;
        Some(SHORTEST_BURST << doublings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn budget() -> Budget {
        Budget { switch_cost: SWITCH_COST, interrupt_cost: INTERRUPT_COST, credit: 0.0, updated: 0 }
    }

    #[test]
    fn a_cpu_counts_all_the_time_only_below_its_limit() {
        for (switches, is_overdrawn, resumes) in [(500, false, true), (700, false, false), (1000, true, false)] {
            let mut budget = budget();
            budget.spend(Work { switches, ..Work::default() }, SECOND);
            assert_eq!(budget.is_overdrawn(), is_overdrawn);
            assert!(!budget.affords(switches as f64));
            budget.spend(Work::default(), 3 * SECOND);
            assert_eq!(budget.affords(switches as f64), resumes);
        }
    }

    #[test]
    fn bursts_use_the_budget_and_no_more_at_any_rate() {
        // The rate can be far above the expected one, and a burst can be ended late.
        for (expected, rate, delay) in [(2e3, 2e3, 0), (1e4, 1e4, 0), (3e5, 3e5, 0), (2e3, 2e4, 0), (1e5, 1e5, 4)] {
            let mut budget = budget();
            let mut lost = 0.0;
            for moment in 1..=3000 {
                let length = budget.buy_burst(expected).map(|length| length + delay * SHORTEST_BURST);
                // The timer takes 20 samples between two moments.
                let work =
                    Work { switches: (seconds(length.unwrap_or(0)) * rate) as u64, interrupts: 20, task_records: 0 };
                budget.spend(work, moment * SECOND / 5);
                lost += budget.cost(work) + length.map_or(0.0, |_| budget.cost(BURST));
            }
            assert!((0.95..1.005).contains(&(lost / 600.0 / MOST_LOSS)), "{rate}: {lost}");
        }
    }
}
