//! Learns where a thread usually waits for its next piece of work. A wait anywhere else is part of a run.
//!
//! Each place keeps the longest run and period that the thread has had if that place is the usual one. A wait from
//! before the usual place was known is therefore judged like any later one.

use super::{
    activation::{Block, Stall},
    cycles::Cycles,
};
use crate::{
    base::units::{Nanos, SECOND},
    sample::trace::Wait,
};
use std::sync::Arc;

const MOST_PLACES: usize = 16;
/// A place competes from this many wake-ups on. It is learnt at once if the thread's own timer caused them.
const FEW_WAKEUPS: u64 = 3;
/// A program that starts up also waits a few times in one place, but in a burst.
const CYCLE_WAKEUPS: u64 = 5;
const CYCLE_TIME: Nanos = SECOND / 10;
const MANY_WAKEUPS: u64 = 32;
/// A futex or a descriptor outweighs its call site if it has five eighths of the waits there.
const OBJECT_WEIGHT: f64 = 1.6;
/// Two places that are nearly level must not take turns.
const LEAD: f64 = 1.125;
/// After this many waits in a row for other objects at its call site, an object has been replaced.
const REPLACED_AFTER: u32 = 8;

/// A wait belongs both to its call site and to its object, since a thread may wait for one futex from several call
/// sites, for a new futex each time from one, or for two futexes from call sites that look alike.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Key {
    /// Only the kernel's function is known.
    #[default]
    Function,
    CallSite(u32),
    Object(u32),
}

fn keys(block: &Block) -> impl Iterator<Item = Key> + use<> {
    let call_site = block.call.map_or(Key::Function, |call| Key::CallSite(call.site));
    [call_site].into_iter().chain(block.call.and_then(|call| call.object).map(Key::Object))
}

#[derive(Debug, Clone, Default)]
pub struct Longest {
    pub run: Nanos,
    pub period: Nanos,
    /// When that run ended, unless it was before the thread first waited in this place.
    pub run_end: Option<Nanos>,
    /// The longest wait within it.
    pub stall: Option<Stall>,
    /// The thread's first activation.
    pub first_woken: Option<Nanos>,
}

/// From one wait in a place to the next there.
#[derive(Debug, Clone, Copy)]
pub struct Round {
    pub run: Nanos,
    pub period: Nanos,
}

#[derive(Debug, Clone, Default)]
struct Place {
    function: Arc<str>,
    key: Key,
    /// Of its latest wait.
    call_site: Option<u32>,
    wakeups: u64,
    timer_wakeups: u64,
    /// The sum of its periods.
    cycled: Nanos,
    /// The sum of the square roots of its waits' lengths. By their count, a few short waits in each run would outweigh
    /// the sleep between the runs. By their time, one long stall would.
    weight: f64,
    woken: Option<Nanos>,
    /// The longest wait elsewhere since then.
    stall: Option<Stall>,
    longest: Longest,
    /// Those from before any place was the usual one.
    first_rounds: Vec<Round>,
    cycles: Cycles,
}

impl Place {
    fn holds(&self, block: &Block) -> bool {
        keys(block).any(|key| key == self.key) && self.function == block.function
    }

    fn add_wait(&mut self, Stall { time, block }: &Stall, is_by_timer: bool, keeps_rounds: bool) {
        let mut length = time.end.saturating_sub(time.start);
        let stall = self.stall.take();
        if let Some(woken) = self.woken.replace(time.end) {
            let (run, period) = (time.start.saturating_sub(woken), time.end.saturating_sub(woken));
            if run > self.longest.run {
                self.longest = Longest { run, run_end: Some(time.start), stall, ..self.longest };
            }
            self.longest.period = self.longest.period.max(period);
            self.cycled = self.cycled.saturating_add(period);
            // One that began in the warm-up is not whole.
            if keeps_rounds && self.wakeups <= MANY_WAKEUPS && woken > 0 {
                self.first_rounds.push(Round { run, period });
            }
            // A timer that is set for a point in time paces the thread, so it outweighs any other wait in a period.
            if is_by_timer && !block.is_delay() && !self.is_timeout(block) {
                length = period.saturating_mul(2);
            }
        }
        self.longest.first_woken.get_or_insert(time.end);
        self.call_site = block.call.map(|call| call.site);
        self.wakeups += 1;
        self.timer_wakeups += u64::from(is_by_timer);
        self.weight += (length as f64).sqrt() * if matches!(self.key, Key::Object(_)) { OBJECT_WEIGHT } else { 1.0 };
    }

    /// Whether its timer only bounds a wait for another thread, as that for Python's interpreter lock does.
    fn is_timeout(&self, block: &Block) -> bool {
        block.wait == Wait::Futex && self.wakeups - self.timer_wakeups > self.wakeups / 10
    }

    fn is_learnt(&self) -> bool {
        let is_cycle = self.wakeups >= MANY_WAKEUPS || (self.wakeups >= CYCLE_WAKEUPS && self.cycled >= CYCLE_TIME);
        self.timer_wakeups >= FEW_WAKEUPS || (is_cycle && self.key != Key::Function)
    }
}

/// The usual place has become another.
pub struct Change {
    pub longest: Longest,
    /// Waits in the new place have until now been taken for parts of runs.
    pub replaces_another: bool,
    /// The rounds so far of the first usual place, if waits elsewhere have been taken for activations too.
    pub true_rounds: Option<Vec<Round>>,
}

#[derive(Debug, Clone, Default)]
pub struct Places {
    /// The usual one is the first, if there is one.
    known: Vec<Place>,
    has_usual: bool,
    /// In all the places that could be the usual one.
    waits: u64,
    /// The waits in a row at the usual place's call site that were for another object.
    other_objects: u32,
    /// Some waits could not be told from a wait for a mutex.
    has_vague_waits: bool,
}

impl Places {
    fn usual(&self) -> Option<&Place> {
        self.known.first().filter(|_| self.has_usual)
    }

    /// Whether no thread waits like this for work. A counter in a futex also passes the value of a contended lock, but
    /// that futex has been waited for with other values.
    fn is_never_usual(&self, block: &Block) -> bool {
        let is_known = |key| self.known.iter().any(|place| place.key == key);
        let is_lock = block.call.is_some_and(|call| call.is_like_lock) && !keys(block).all(is_known);
        is_lock || block.wait == Wait::PiFutex || block.wait.is_involuntary()
    }

    /// Whether the thread still has work to do when it blocks like this.
    pub fn is_unplanned(&self, block: &Block) -> bool {
        self.is_never_usual(block) || self.usual().is_some_and(|usual| !usual.holds(block))
    }

    /// Takes a wait that has ended. `so_far` are the thread's figures up to its end.
    pub fn learn(&mut self, wait: &Stall, is_by_timer: bool, so_far: &Longest) -> Option<Change> {
        let block = &wait.block;
        let may_be_usual = !self.is_never_usual(block);
        if may_be_usual {
            self.waits += 1;
            self.has_vague_waits |= block.may_hide_lock();
            for key in keys(block) {
                self.add_place(block, key, so_far);
            }
        }
        for place in &mut self.known {
            if may_be_usual && place.holds(block) {
                place.add_wait(wait, is_by_timer, !self.has_usual);
            } else if place.stall.as_ref().is_none_or(|longest| longest.length() < wait.length()) {
                place.stall = Some(wait.clone());
            }
        }
        if may_be_usual { self.choose(block) } else { None }
    }

    /// The wait that was last learnt ended because a cycle was due.
    pub fn mark_cycle(&mut self, block: &Block, due: Nanos) {
        if !self.is_never_usual(block) {
            for place in self.known.iter_mut().filter(|place| place.holds(block)) {
                place.cycles.mark(due);
            }
        }
    }

    /// Those that began in the usual place.
    pub fn cycles(&self) -> Option<&Cycles> {
        self.usual().map(|place| &place.cycles)
    }

    pub fn forget_last_cycle(&mut self) {
        for place in &mut self.known {
            place.cycles.last_due = None;
        }
    }

    fn add_place(&mut self, block: &Block, key: Key, so_far: &Longest) {
        if self.known.iter().any(|place| place.key == key && place.function == block.function) {
            return;
        }
        if self.known.len() == MOST_PLACES {
            // The one that the thread left longest ago goes, so that a new place has time to gain weight.
            let others = self.known.iter().enumerate().skip(self.has_usual.into());
            let stalest = others.min_by_key(|(_, place)| (place.wakeups >= FEW_WAKEUPS, place.woken));
            self.known.remove(stalest.map_or(0, |(index, _)| index));
        }
        self.known.push(Place { function: block.function.clone(), key, longest: so_far.clone(), ..Place::default() });
    }

    /// The thread has just woken from `block`.
    fn choose(&mut self, block: &Block) -> Option<Change> {
        if let Some(usual) = self.known.first_mut().filter(|_| self.has_usual) {
            let is_other_object =
                !usual.holds(block) && block.call.is_some_and(|call| Some(call.site) == usual.call_site);
            self.other_objects = if is_other_object { self.other_objects + 1 } else { 0 };
            if self.other_objects >= REPLACED_AFTER {
                usual.weight = 0.0;
            }
        }
        let rivals = self.known.iter().enumerate().filter(|(_, place)| place.wakeups >= FEW_WAKEUPS);
        let (index, best) = rivals.max_by(|(_, a), (_, b)| a.weight.total_cmp(&b.weight))?;
        let leads = self.usual().is_none_or(|usual| best.weight > LEAD * usual.weight);
        if !leads || !best.is_learnt() || !best.holds(block) {
            return None;
        }
        let true_rounds = (!self.has_usual && best.wakeups < self.waits).then(|| best.first_rounds.clone());
        let change = Change { longest: best.longest.clone(), replaces_another: self.has_usual, true_rounds };
        self.known.swap(0, index);
        self.has_usual = true;
        Some(change)
    }

    /// With what has been learnt but no figures, and with all that is open beginning at 0.
    pub fn restarted(&self) -> Self {
        let restart = |place: &Place| Place {
            woken: place.woken.map(|_| 0),
            stall: None,
            longest: Longest::default(),
            first_rounds: Vec::new(),
            cycles: place.cycles.restarted(),
            ..place.clone()
        };
        Self { known: self.known.iter().map(restart).collect(), ..*self }
    }

    /// No run or period reaches across what was not seen.
    pub fn forget_progress(&mut self) {
        for place in &mut self.known {
            place.woken = None;
        }
    }

    /// While no place is usual, each wait ends a run. This is how long the longest run may really have been. `open` is
    /// the thread's present wait if it has one, and `now` is when it exited if it has.
    pub fn possible_run(&self, open: Option<&Stall>, now: Nanos) -> Option<Nanos> {
        if self.has_usual {
            return None;
        }
        if self.has_vague_waits {
            return Some(Nanos::MAX);
        }
        let longest_run = |place: &Place| {
            let end = open.filter(|wait| place.holds(&wait.block)).map_or(now, |wait| wait.time.start);
            place.longest.run.max(place.woken.map_or(0, |woken| end.saturating_sub(woken)))
        };
        self.known.iter().filter(|place| place.wakeups > 1).map(longest_run).max()
    }
}
