//! When a core was active, that is, when any of its threads ran.

use super::{binding::KeyCounters, evaluator::Evaluator, plausibility, values::Values};
use crate::{
    metrics::{
        define::inputs::Input,
        figure::{Figure, Flags},
    },
    sample::Reason,
};

struct Activity {
    cycles: Figure,
    /// Of the interval.
    share: Figure,
    /// The share of the active time in which several threads ran.
    overlap: Figure,
}

/// The threads of one core.
struct Threads<'a> {
    cpus: &'a [Values],
    members: &'a [usize],
    /// Each one's `busy_pct`.
    busy: &'a [Figure],
    slots: KeyCounters,
}

impl Threads<'_> {
    fn total(&self, slot: Option<usize>) -> Figure {
        let Some(slot) = slot else { return Figure::absent(Reason::NotSupported) };
        self.members.iter().fold(Figure::exact(0.0), |sum, &cpu| sum.plus(self.cpus[cpu].figures[slot]))
    }

    /// The share of the interval for which each was awake.
    fn shares(&self) -> impl Iterator<Item = f64> {
        self.busy.iter().filter_map(|busy| busy.value()).map(|percent| percent / 100.0)
    }

    fn busiest_cycles(&self) -> f64 {
        self.members.iter().filter_map(|&cpu| self.cpus[cpu].count(self.slots.cycles)).fold(0.0, f64::max)
    }

    /// From an event that counts the core's own cycles, if there is one and it agrees with the threads.
    fn measured(&self) -> Option<Activity> {
        let mut counted = self.total(self.slots.distributed_cycles);
        if counted.value().is_none() {
            // Every sibling reads the same AnyThread count, a moment apart.
            counted = self.total(self.slots.core_cycles).map(|sum| sum / self.members.len() as f64);
        }
        let cycles = self.total(self.slots.cycles);
        let sum = cycles.value()?;
        let busiest = self.busiest_cycles();
        if !plausibility::fits_threads(counted.value()?, busiest, sum) {
            return None;
        }
        if sum == 0.0 {
            return Some(Activity { cycles, share: Figure::exact(0.0), overlap: Figure::absent(Reason::Idle) });
        }
        let active = counted.value()?.clamp(busiest, sum);
        let share = (self.shares().sum::<f64>() * active / sum).max(self.shares().fold(0.0, f64::max));
        let from_counts = |value| Figure::exact(value).with_flags(cycles.flags).with_flags(counted.flags);
        Some(Activity {
            cycles: from_counts(active),
            share: from_counts(share),
            overlap: from_counts(sum / active - 1.0),
        })
    }

    /// As if the siblings were busy independently of each other.
    fn estimated(&self) -> Activity {
        let all_idle: f64 = self.shares().map(|share| 1.0 - share).product();
        let mut exactly_one = 0.0;
        for running in 0..self.members.len() {
            let chances =
                self.shares().enumerate().map(|(thread, share)| if thread == running { share } else { 1.0 - share });
            exactly_one += chances.product::<f64>();
        }
        let share = 1.0 - all_idle;
        let awake: f64 = self.shares().sum();
        let busiest = self.busiest_cycles();
        // A thread that polls while idle counts cycles all the time, so its count is the core's.
        let never_halts =
            self.slots.reference.is_none() && self.members.iter().any(|&cpu| self.cpus[cpu].cycles_while_idle);
        let cycles = self.total(self.slots.cycles).map(|sum| {
            if never_halts {
                busiest
            } else if awake > 0.0 {
                (sum * share / awake).max(busiest)
            } else {
                sum
            }
        });
        let overlap = if share > 0.0 {
            Figure::exact((1.0 - exactly_one / share).max(0.0))
        } else {
            Figure::absent(Reason::Idle)
        };
        Activity {
            cycles: cycles.with_flags(Flags::INDEPENDENT_SIBLINGS),
            share: Figure::exact(share).with_flags(Flags::INDEPENDENT_SIBLINGS),
            overlap: overlap.with_flags(Flags::INDEPENDENT_SIBLINGS),
        }
    }

    fn activity(&self) -> Activity {
        if let [busy] = self.busy {
            let share = busy.map(|percent| percent / 100.0);
            return Activity { cycles: self.total(self.slots.cycles), share, overlap: Figure::absent(Reason::NoSmt) };
        }
        let busy = self.busy.iter().fold(Figure::exact(0.0), |sum, busy| sum.plus(*busy));
        if busy.value().is_none() {
            return Activity { cycles: busy, share: busy, overlap: busy };
        }
        let activity = self.measured().unwrap_or_else(|| self.estimated());
        Activity {
            share: activity.share.with_flags(busy.flags),
            overlap: activity.overlap.with_flags(busy.flags),
            ..activity
        }
    }
}

/// See `Values::core_share`. `own` and `sibling` are the threads' `busy_pct`, and `active` is the core's share of time.
fn core_share(own: Figure, sibling: Figure, active: Figure) -> Option<f64> {
    let lead = (own.value()? - sibling.value()?) / 100.0;
    let active = active.value()?;
    Some(if active > 0.0 { (0.5 + 0.5 * lead / active).clamp(0.0, 1.0) } else { 0.5 })
}

/// Sets the core's inputs on each of its threads, which are `members`, and whose `busy_pct` are `busy`.
pub fn set_inputs(evaluator: &Evaluator, members: &[usize], busy: &[Figure], cpus: &mut [Values]) {
    let slots = evaluator.binding.key_counters[cpus[members[0]].kind];
    let activity = Threads { cpus, members, busy, slots }.activity();
    for (place, &cpu) in members.iter().enumerate() {
        if members.len() == 1 {
            cpus[cpu].core_share = Some(1.0);
        } else if members.len() == 2 {
            cpus[cpu].sibling = Some(members[1 - place]);
            cpus[cpu].core_share = core_share(busy[place], busy[1 - place], activity.share);
        }
        cpus[cpu].set(Input::ActiveCycles, activity.cycles);
        cpus[cpu].set(Input::ActiveShare, activity.share);
        cpus[cpu].set(Input::OverlapShare, activity.overlap);
    }
}
