//! One thread, on the CPU where it ran last: its activations, runs and periods.

use super::{
    activation::{Block, Latencies, Stall},
    cycles,
    extremes::{Exit, Extremes, Origin, Silence},
    places::{Change, Longest, Places, Round},
    run_counts::{ActivationCounts, RunCounts},
};
use crate::{
    base::units::Nanos,
    sample::trace::{Task, Wait},
    watch::{
        distribution::{Distribution, Starts},
        report::{Cause, GapKind},
        schedule::{DeadlineBudget, OpenGap},
        spikes::Span,
    },
};
use std::sync::Arc;

/// A main thread that only starts and stops the others wakes less often than this.
const FEW_WAKEUPS: u64 = 10;
/// Parts of the names of the kernel's functions in which a shell or a launcher waits.
const WAITS_FOR_CHILDREN: [&str; 3] = ["do_wait", "sigsuspend", "sigtimedwait"];
const MOST_STALLS: usize = 256;
/// A thread still switches for a moment after its exit record.
const EXIT_GRACE: Nanos = 100_000_000;
/// An exit frees the memory before it is recorded, which for most programs takes less than this.
const QUICK_EXIT: Nanos = 20_000_000;

#[derive(Debug, Clone, Default)]
pub struct Thread {
    pub task: Arc<Task>,
    /// Its process's runs have counted it as a task, under its present name.
    pub is_counted: bool,
    pub gap: Option<OpenGap>,
    pub exited: Option<Nanos>,
    /// An activation is a run that follows a sleep.
    pub activations: Starts,
    /// From an activation to the next sleep.
    pub run_lengths: Distribution,
    pub budget: DeadlineBudget,
    /// It was held off the CPU, and what it used before the figures began would tell why.
    pub may_have_been_throttled: bool,
    /// Made at its first wake-up, as most threads of a crowd have none.
    pub latencies: Option<Box<Latencies>>,
    pub places: Places,
    /// With `--counters`.
    pub counts: Option<Box<ActivationCounts>>,
    /// The times in its latest activation for which it was blocked, throttled or on another CPU.
    pub stalls: Vec<Span>,
    /// Where it is blocked, if it is and a tracepoint told.
    pub block: Option<Block>,
    pub origin: Option<Origin>,
    /// The start of a run in progress that was already under way when the figures began.
    pub first_run: Option<Nanos>,
    /// When a new thread began, until it first sleeps. That is its start-up, and no run unless it never ends.
    pub start_up: Option<Nanos>,
    /// The longest run of which only the end was seen.
    partial_run: Option<Nanos>,
    /// The run that ended in its exit.
    pub last_run: Option<Nanos>,
    /// Its activations since the figures began.
    pub wakeups: u64,
    /// Those of them that turned out to end a wait in its start-up or within a run.
    false_activations: u64,
    /// When a thread with no `origin` first ran, unless the records of it broke off before it woke.
    pub first_seen: Option<Nanos>,
    /// Its moves from one watched CPU to another, and the time of the last.
    pub migrations: u64,
    pub arrived_at: Nanos,
    /// It is a main thread with no other thread or child to leave the work to.
    pub works_alone: bool,
    /// For some time it could not be followed.
    was_lost: bool,
    longest_preemption: Nanos,
    /// The wait for the CPU in which it was found, which is a latency too.
    first_wait: Option<Nanos>,
}

/// What a thread's figures mean depends on these.
#[derive(Debug, Clone, Copy, Default)]
pub struct Peers {
    /// By `--thread`.
    pub are_named: bool,
    /// Of the thread that woke most.
    pub most_wakeups: u64,
}

impl Thread {
    pub fn new(task: Arc<Task>, has_histograms: bool) -> Self {
        let distribution = || Distribution::new(has_histograms);
        let activations = Starts { last: None, intervals: distribution() };
        Self { task, activations, run_lengths: distribution(), ..Self::default() }
    }

    /// The same thread with no figures, and with all that is open beginning at 0. Unless `any_run` counts, only an
    /// activation is a run.
    pub fn restarted(&self, any_run: bool) -> Self {
        let is_in_run = !self.is_asleep() && (any_run || self.activations.last.is_some());
        let origin = Origin {
            wakeups: self.wakeups_in_life(),
            was_regular: self.is_regular(),
            may_hide_run: self.origin.is_some_and(|origin| origin.may_hide_run && origin.silent_until.is_none()),
            silent_until: None,
        };
        let gap = |gap: OpenGap| OpenGap { is_from_before: gap.is_from_before, ..OpenGap::new(gap.kind, 0) };
        Self {
            origin: Some(origin),
            gap: self.gap.map(gap),
            first_run: is_in_run.then_some(0),
            places: self.places.restarted(),
            block: self.block.clone(),
            ..Self::new(self.task.clone(), self.run_lengths.has_histogram())
        }
    }

    /// It is blocked with work still to do.
    pub fn is_held_up(&self) -> bool {
        self.block.as_ref().is_some_and(|block| self.places.is_unplanned(block))
    }

    fn is_asleep(&self) -> bool {
        self.gap.is_some_and(|gap| gap.kind == GapKind::Sleep) && !self.is_held_up()
    }

    /// When its latest run began.
    pub fn run_start(&self) -> Option<Nanos> {
        self.activations.last.or(self.first_run)
    }

    /// When the run in progress began.
    pub fn active_since(&self) -> Option<Nanos> {
        self.run_start().filter(|_| self.exited.is_none() && !self.is_asleep())
    }

    /// Whatever is in progress will not be seen to end.
    pub fn forget_progress(&mut self) {
        self.gap = None;
        self.block = None;
        self.activations.last = None;
        self.places.forget_progress();
        self.forget_cycle();
        self.first_seen = None;
        self.first_run = None;
        self.start_up = None;
        if let Some(origin) = &mut self.origin {
            origin.silent_until.get_or_insert(0);
        }
    }

    /// Cycles may have begun unseen, and must not count as missed.
    pub fn forget_cycle(&mut self) {
        self.places.forget_last_cycle();
        self.was_lost = true;
    }

    /// Takes a gap that has ended.
    pub fn note_gap(&mut self, gap: &OpenGap, until: Nanos) {
        if gap.kind == GapKind::Preemption {
            self.longest_preemption = self.longest_preemption.max(gap.length(until));
            self.first_wait = self.first_wait.max(gap.is_from_before.then(|| gap.length(until)));
        }
    }

    fn wakeups_in_life(&self) -> Option<u64> {
        Some(self.origin.map_or(Some(0), |origin| origin.wakeups)?.saturating_add(self.wakeups))
    }

    fn is_regular(&self) -> bool {
        self.activations.are_regular() || self.origin.is_some_and(|origin| origin.was_regular)
    }

    /// Whether it has waited all its life, and neither for a child nor for the clock.
    pub fn awaits_first_work(&self) -> bool {
        // The end of its process wakes it once.
        let Some(block) = &self.block else { return self.works_alone && self.wakeups <= 1 };
        let may_await_child =
            block.function.is_empty() || WAITS_FOR_CHILDREN.iter().any(|own| block.function.contains(own));
        self.wakeups_in_life() == Some(0)
            && block.wait != Wait::Clock
            && !block.wait.is_involuntary()
            && !may_await_child
    }

    pub fn arrived(self, at: Nanos) -> Self {
        Self { migrations: self.migrations + 1, arrived_at: at, ..self }
    }

    /// These come first, since a block or a throttle explains the same time better.
    pub fn add_time_elsewhere(&mut self, spans: Vec<Span>) {
        let whole = spans.first().zip(spans.last()).map(|(first, last)| first.time.start..last.time.end);
        // Without room for them, the time is unknown, and must not go to the tasks of the next CPU.
        let unknown = || Vec::from_iter(whole.map(|time| Span { time, cause: Cause::Unknown, name: "unknown".into() }));
        let spans = if self.stalls.len() + spans.len() <= MOST_STALLS / 2 { spans } else { unknown() };
        let room = MOST_STALLS - self.stalls.len();
        self.stalls.splice(..0, spans.into_iter().take(room));
    }

    /// Whether it is a main thread that leaves the work to others.
    pub fn only_supervises(&self, peers: Peers) -> bool {
        self.task.tid == self.task.pid
            && !self.works_alone
            && !self.is_regular()
            && self.wakeups < peers.most_wakeups
            && self.wakeups_in_life().is_some_and(|count| count < FEW_WAKEUPS)
    }

    /// Whether it has done more than start up or sleep.
    pub fn is_established(&self) -> bool {
        self.wakeups > 1 || self.is_regular() || self.origin.is_some_and(|origin| origin.wakeups.is_none())
    }

    /// From when the figures began to its first activation.
    fn lead_in(&self, now: Nanos) -> Option<Nanos> {
        Some(self.origin?.silent_until.or(self.exited).unwrap_or(now))
    }

    /// The longest time from an activation to the next. One that is overdue counts as far as it has come.
    pub fn longest_interval(&self, now: Nanos) -> Option<Nanos> {
        let overdue = self.activations.last.map(|last| self.exited.unwrap_or(now).saturating_sub(last));
        overdue.max(Some(self.activations.intervals.max).filter(|_| self.activations.intervals.count > 0))
    }

    /// The longest period, if it is a thread that is meant to keep waking.
    pub fn longest_period(&self, peers: Peers, now: Nanos) -> Option<Nanos> {
        if self.only_supervises(peers) {
            return None;
        }
        if self.is_regular() || (peers.are_named && self.wakeups_in_life() != Some(0)) {
            return self.longest_interval(now).max(self.lead_in(now));
        }
        // The end of its process wakes even an idle thread once.
        let is_ending = self.exited.is_some() && !self.is_gone(now);
        self.longest_interval(now).filter(|_| self.activations.intervals.count > u64::from(is_ending))
    }

    /// For how long it has gone without ever waking. The end of its process wakes even a stuck thread once.
    fn unwoken_time(&self, now: Nanos) -> Option<Nanos> {
        let end = self.exited.unwrap_or(now);
        let is_unwoken = self.wakeups == 0 || (self.wakeups == 1 && self.exited.is_some());
        let since_birth = self.first_seen.map(|since| self.activations.last.unwrap_or(end).saturating_sub(since));
        self.lead_in(now).or(since_birth).max(self.gap.map(|gap| gap.length(end))).filter(|_| is_unwoken)
    }

    /// `None` if it keeps no steady pace. Cycles that are overdue at the end count too.
    pub fn missed_cycles(&self, now: Nanos) -> Option<u64> {
        let cycles = self.places.cycles()?;
        let period = cycles.period()?;
        let end = self.exited.unwrap_or(now);
        let mut missed = cycles.missed(period);
        let had_woken = self.origin.is_some_and(|origin| origin.wakeups != Some(0));
        if let Some(lead_in) = self.lead_in(now).filter(|_| !self.was_lost && had_woken) {
            // No record tells where it slept before its first activation, so that one begins no cycle of its place.
            let first_due = cycles.first_due.unwrap_or(end);
            let first = lead_in.min(first_due);
            missed += cycles::missed_before(first, period) + cycles::missed_between(first_due - first, period);
        }
        // No cycle follows a thread's last, unless it was held up for longer than an exit takes.
        if let Some(due) = cycles.last_due.filter(|&due| self.exited.is_none() || end.saturating_sub(due) > EXIT_GRACE)
        {
            let periods_until = |time: Nanos| (time.saturating_sub(due) as f64 / period) as u64;
            let at_work_until = self.gap.filter(|_| self.is_asleep()).map_or(end, |gap| gap.since);
            missed += periods_until(at_work_until).max(periods_until(end).saturating_sub(1));
        }
        Some(missed)
    }

    /// Whether its last run took long enough to miss a cycle, unless the time went to its exit.
    fn may_have_missed_last_cycle(&self) -> Option<bool> {
        let cycles = self.places.cycles()?;
        let length = self.exited?.saturating_sub(cycles.last_due?);
        Some((QUICK_EXIT..=EXIT_GRACE).contains(&length) && length as f64 > cycles.period()?)
    }

    pub fn extremes(&self, peers: Peers, now: Nanos) -> Extremes {
        let is_left_out = !peers.are_named && self.only_supervises(peers);
        let open_run = self.active_since().map(|since| now.saturating_sub(since));
        let run = Some(self.run_lengths.max).max(self.partial_run).max(open_run);
        // No period is open in a thread that has never woken.
        let had_woken = peers.are_named || self.origin.is_some_and(|origin| origin.wakeups != Some(0));
        let lead_in = self.lead_in(now).filter(|_| had_woken && !is_left_out);
        let interval = self.longest_interval(now).filter(|_| !is_left_out || self.activations.intervals.count > 0);
        let unwoken = self.unwoken_time(now).filter(|_| !is_left_out);
        // A first wait that is like the later ones is a sleep like them.
        let hidden_run = lead_in.filter(|&length| {
            self.origin.is_some_and(|origin| origin.may_hide_run) && length / 2 > self.activations.intervals.max
        });
        let open_wait = self.gap.zip(self.block.clone()).map(|(gap, block)| Stall { time: gap.since..now, block });
        let joined_run = self.places.possible_run(open_wait.as_ref(), self.exited.unwrap_or(now));
        let silence = |length| Silence { length, task: self.task.clone() };
        let missed = self.missed_cycles(now).filter(|_| !is_left_out);
        let only_passed_by = !had_woken && (self.exited.is_some() || self.was_lost) && !self.is_established();
        let is_partial = self.was_lost || self.may_have_missed_last_cycle() == Some(true);
        let is_uncounted = (missed.is_none() || is_partial) && !is_left_out && !only_passed_by;
        let waiting = self.gap.filter(|gap| gap.kind == GapKind::Preemption);
        let first_wait = self.first_wait.max(waiting.filter(|gap| gap.is_from_before).map(|gap| gap.length(now)));
        let latencies = self.latencies.as_ref().filter(|latencies| latencies.whole.count > 0);
        let preemption = self.longest_preemption.max(waiting.map_or(0, |gap| gap.length(now)));
        Extremes {
            latency: latencies.map(|latencies| latencies.whole.max).max(first_wait),
            preemption: (self.is_counted || !self.is_asleep()).then_some(preemption),
            missed,
            uncounted: is_uncounted.then(|| self.task.clone()),
            first_exit: self.exited.map(|at| Exit { at, task: self.task.clone() }),
            period: self.longest_period(peers, now),
            run: run.max(self.last_run.filter(|_| !is_left_out)).filter(|&length| length > 0),
            possible_period: lead_in.max(interval).max(unwoken).map(silence),
            possible_run: hidden_run.map(silence),
            joined_run: joined_run.filter(|_| !is_left_out).map(silence),
        }
    }

    pub fn activate(&mut self, at: Nanos) {
        self.activations.mark(at);
        self.wakeups += 1;
        self.first_run = None;
        self.start_up = None;
        if let Some(origin) = &mut self.origin {
            origin.silent_until.get_or_insert(at);
        }
        self.stalls.clear();
        if let Some(counts) = &mut self.counts {
            counts.begin();
        }
    }

    /// Takes a wait that has just ended. If its place thereby becomes the usual one, the figures so far are put right,
    /// and returned.
    pub fn learn_place(&mut self, wait: &Stall, is_by_timer: bool) -> Option<Longest> {
        let at = wait.time.end;
        let open_run = self.run_start().map_or(0, |since| wait.time.start.saturating_sub(since));
        let period = self.longest_interval(at).unwrap_or(0);
        let so_far = Longest { run: self.run_lengths.max.max(open_run), period, ..Longest::default() };
        let Change { longest, replaces_another, true_rounds } = self.places.learn(wait, is_by_timer, &so_far)?;
        if self.activations.last != Some(at) {
            self.activations.last = None;
            self.activate(at);
        }
        if let Some(rounds) = true_rounds {
            self.keep_only(&rounds);
        }
        for (lengths, max) in [(&mut self.run_lengths, longest.run), (&mut self.activations.intervals, longest.period)]
        {
            if replaces_another && lengths.max > max {
                lengths.clear();
            }
            if max > lengths.max {
                lengths.record(max);
            }
        }
        if replaces_another {
            self.partial_run = self.partial_run.min(Some(longest.run));
            if let Some(origin) = &mut self.origin {
                origin.silent_until = origin.silent_until.min(longest.first_woken);
            }
        }
        Some(longest)
    }

    /// The waits within these rounds have cut them into pieces, which would pass for the shortest runs and periods.
    fn keep_only(&mut self, rounds: &[Round]) {
        self.run_lengths.clear();
        self.activations.intervals.clear();
        for round in rounds {
            self.run_lengths.record(round.run);
            self.activations.intervals.record(round.period);
        }
        self.false_activations = self.wakeups.saturating_sub(rounds.len() as u64 + 1);
    }

    pub fn activation_count(&self) -> u64 {
        self.wakeups - self.false_activations
    }

    /// A turn on the CPU without counts leaves its whole activation without.
    pub fn count_turn(&mut self, counts: Option<RunCounts>) {
        if self.counts.is_some() || (counts.is_some() && self.run_lengths.has_histogram()) {
            self.counts.get_or_insert_default().add_turn(counts.unwrap_or_default());
        }
    }

    pub fn add_stall(&mut self, stall: Span) {
        if self.stalls.len() < MOST_STALLS {
            self.stalls.push(stall);
        }
    }

    pub fn latencies(&mut self) -> &mut Latencies {
        let empty = || Distribution::new(self.run_lengths.has_histogram());
        self.latencies.get_or_insert_with(|| Box::new(Latencies { whole: empty(), timer: empty(), thread: empty() }))
    }

    pub fn fall_asleep(&mut self, at: Nanos) {
        self.gap = Some(OpenGap::new(GapKind::Sleep, at));
        if self.is_held_up() {
            return;
        }
        self.start_up = None;
        self.partial_run = self.partial_run.max(self.first_run.take().map(|since| at.saturating_sub(since)));
        if let Some(activated) = self.activations.last {
            self.run_lengths.record(at.saturating_sub(activated));
            if let Some(counts) = &mut self.counts {
                counts.end();
            }
        }
    }

    pub fn is_gone(&self, now: Nanos) -> bool {
        self.exited.is_some_and(|at| now.saturating_sub(at) > EXIT_GRACE)
    }
}
