//! Decides whether a CPU can afford to have its counts written down at each switch.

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
/// An allowance for each hardware counter of a virtual machine, where a read may trap to the hypervisor.
const TRAP_COST: Nanos = 2000;
/// An allowance for each share in Intel's top-down register, which the kernel reads and clears once for each.
const TOPDOWN_COST: Nanos = 500;
/// A quiet CPU saves up its allowance for this long, so that a short burst does not stop the counting.
const LONGEST_SAVING: Nanos = SECOND;
/// Counting starts again only this far below the limit, so that a CPU near it does not keep changing.
const SHARE_TO_RESUME: f64 = 0.75;

/// What each switch costs a CPU whose group is written down.
pub fn switch_cost(processor: &Processor, group: &Group) -> Nanos {
    let hardware = group.counters.iter().filter(|counter| counter.event.encoding.role == PmuRole::Core).count();
    let shares = group.counters.iter().filter(|counter| counter.event.encoding.is_topdown_share()).count();
    SWITCH_COST + TOPDOWN_COST * shares as Nanos + if processor.virtualised { TRAP_COST * hardware as Nanos } else { 0 }
}

/// One CPU's.
#[derive(Debug)]
pub struct Budget {
    switch_cost: Nanos,
    /// In seconds of the CPU's time. A storm is noticed only when a ring fills, so there can be a debt.
    credit: f64,
    updated: Nanos,
}

impl Budget {
    pub fn new(switch_cost: Nanos, now: Nanos) -> Self {
        Self { switch_cost, credit: 0.0, updated: now }
    }

    /// Accounts for the switches that were counted since the last call.
    pub fn spend(&mut self, switches: u64, now: Nanos) {
        let earned = MOST_LOSS * seconds(now.saturating_sub(self.updated));
        let spent = switches as f64 * seconds(self.switch_cost);
        self.credit = (self.credit + earned - spent).min(MOST_LOSS * seconds(LONGEST_SAVING));
        self.updated = now;
    }

    pub fn is_overdrawn(&self) -> bool {
        self.credit < 0.0
    }

    /// Whether to start again, on a CPU that made so many switches in the last interval.
    pub fn affords(&self, switches: f64, interval: Nanos) -> bool {
        let is_saved_up = self.credit >= MOST_LOSS * seconds(LONGEST_SAVING);
        is_saved_up && switches * seconds(self.switch_cost) < SHARE_TO_RESUME * MOST_LOSS * seconds(interval)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of a minute that a CPU loses, and whether it is counted at the end. `rate` gives each second's
    /// switches, and a ring wakes us after every 250.
    fn outcome(rate: impl Fn(u64) -> u64) -> (f64, bool) {
        let mut budget = Budget::new(SWITCH_COST, 0);
        let mut is_counting = true;
        let mut counted = 0;
        for second in 0..60 {
            let wakeups = rate(second) / 250;
            for wakeup in 1..=wakeups {
                if is_counting {
                    counted += 250;
                    budget.spend(250, second * SECOND + wakeup * SECOND / wakeups);
                    is_counting = !budget.is_overdrawn();
                }
            }
            budget.spend(0, (second + 1) * SECOND);
            is_counting |= budget.affords(rate(second) as f64, SECOND);
        }
        (seconds(counted * SWITCH_COST) / 60.0, is_counting)
    }

    #[test]
    fn no_pattern_of_switches_costs_more_than_the_budget() {
        assert_eq!(outcome(|_| 500), (0.002, true));
        for storm in [1000, 10_000, 300_000] {
            let (loss, is_counting) = outcome(|_| storm);
            assert!(loss < 0.0002 && !is_counting, "{storm}: {loss}");
            let (loss, is_counting) = outcome(|second| if second % 2 == 0 { storm } else { 0 });
            assert!(loss <= MOST_LOSS, "{storm}: {loss} {is_counting}");
            assert!(outcome(|second| if second < 57 { storm } else { 250 }).1);
        }
    }
}
