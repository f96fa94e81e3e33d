//! Follows how much of its runtime a SCHED_DEADLINE thread has used.

use crate::{
    base::units::{Nanos, SECOND},
    sample::trace::Policy,
};

/// A SCHED_DEADLINE thread that yields and one that is throttled both leave the CPU as if preempted, until their next
/// period. Only the time that they have used tells them apart.
#[derive(Debug, Clone, Default)]
pub struct DeadlineBudget {
    /// The policy is read up to a second after a switch, so earlier runs may be from before the thread took it.
    trusted_from: Option<Nanos>,
    /// A run has been counted, so a stop with runtime to spare is a yield.
    pub is_known: bool,
    period_start: Nanos,
    used: Nanos,
    /// The kernel notices an overrun only at a tick, and takes the excess from the next period.
    debt: Nanos,
}

impl DeadlineBudget {
    /// Counts a run, and returns whether it has used up the runtime.
    pub fn spend(&mut self, start: Nanos, end: Nanos, policy: Policy) -> bool {
        let Policy::Deadline { runtime, period } = policy else { return false };
        if start < *self.trusted_from.get_or_insert(start + SECOND) || runtime == 0 {
            return false;
        }
        self.is_known = true;
        if self.used == 0 || start - self.period_start >= period {
            self.period_start = start;
            self.used = 0;
        }
        self.used += end - start;
        let allowed = runtime.saturating_sub(self.debt);
        // Our clock and the scheduler's do not start and stop at quite the same moments.
        if self.used < allowed - allowed / 20 {
            return false;
        }
        self.debt = self.used.saturating_sub(allowed).min(runtime);
        self.used = 0;
        true
    }

    /// A yield gives up the rest of the runtime.
    pub fn give_up(&mut self) {
        self.used = 0;
        self.debt = 0;
    }

    /// The thread was held off an idle CPU, so it has the policy by now.
    pub fn trust_from(&mut self, at: Nanos) {
        self.trusted_from = Some(self.trusted_from.map_or(at, |earlier| earlier.min(at)));
    }
}
