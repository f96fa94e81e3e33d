//! Passes each cycle of a chain from stage to stage. No record shows the data, so it is taken to go with the first run
//! of the next stage that can have had it:
//!
//! - one that was woken during the run that made the data, unless by its own timer;
//! - else one that is under way when that run ends, since a thread does not wait for work while it has some;
//! - else the next one.

use super::steps::{Action, Schedule, Step};
use crate::{
    base::units::Nanos,
    machine::CpuId,
    sample::trace::{Task, Wait},
    watch::{
        report::Cause,
        schedule::Wakeup,
        spikes::Span,
        tasks::{Block, Stall},
    },
};
use std::{ops::Range, sync::Arc};

/// Behind a stage that is stuck, later cycles are dropped. The earliest takes longest anyway.
const MOST_WAITING: usize = 16_384;
const MOST_STOPS: usize = 16;
/// Completes "it waited for ...".
pub const STOP: &str = "a signal or a debugger to let it go on";

/// One stage's part in a cycle.
#[derive(Debug, Clone)]
pub struct Leg {
    pub task: Arc<Task>,
    /// Where it ran last.
    pub cpu: CpuId,
    pub wakeup: Option<Wakeup>,
    pub time: Range<Nanos>,
    pub stalls: Vec<Span>,
}

#[derive(Debug, Clone, Default)]
pub struct Cycle {
    pub due: Nanos,
    pub legs: Vec<Leg>,
    /// The next stage went to sleep during the run that made it, and may have had it by then.
    may_be_done: bool,
}

impl Cycle {
    pub fn due_at(due: Nanos) -> Self {
        Self { due, ..Self::default() }
    }

    pub fn with(mut self, leg: Leg) -> Self {
        self.legs.push(leg);
        self
    }

    fn shift(&mut self, by: Nanos) {
        self.due = self.due.saturating_sub(by);
        // The histories that would explain its legs begin again too.
        for leg in &mut self.legs {
            *leg = Leg { wakeup: None, time: 0..0, stalls: Vec::new(), ..leg.clone() };
        }
    }
}

#[derive(Debug, Clone)]
struct Run {
    leg: Leg,
    cycles: Vec<Cycle>,
    has_woken_next: bool,
    /// Its cycle may have been handed on before it was seen, or may be none at all.
    is_partial: bool,
    /// The wait that it is in, which is not yet among its thread's stalls.
    open_wait: Option<Span>,
    /// The times for which a signal stopped it, which never are.
    stops: Vec<Span>,
}

impl Run {
    fn new(step: &Step, wakeup: Option<Wakeup>, cycles: Vec<Cycle>) -> Self {
        let leg = Leg { task: step.task.clone(), cpu: step.cpu, wakeup, time: step.at..step.at, stalls: Vec::new() };
        Self { leg, cycles, has_woken_next: false, is_partial: false, open_wait: None, stops: Vec::new() }
    }

    /// Takes a step within the run, or its last.
    fn follow(&mut self, step: &Step) {
        if let Some(wait) = self.open_wait.take().filter(|wait| wait.name == STOP && self.stops.len() < MOST_STOPS) {
            self.stops.push(Span { time: wait.time.start..step.at, ..wait });
        }
        (self.leg.cpu, self.leg.time.end) = (step.cpu, step.at);
        self.leg.stalls = step.stalls.iter().chain(&self.stops).cloned().collect();
        if let Action::Sleeps(block) = &step.action {
            let name = block.as_ref().map_or(STOP.into(), Block::describe);
            self.open_wait = Some(Span { time: step.at..step.at, cause: Cause::Blocked, name });
        }
    }

    fn leg_until(&self, at: Nanos) -> Leg {
        let mut leg = Leg { time: self.leg.time.start..at, ..self.leg.clone() };
        let open_wait = self.open_wait.iter().filter(|wait| wait.time.start < at);
        leg.stalls.extend(open_wait.map(|wait| Span { time: wait.time.start..at, ..wait.clone() }));
        leg
    }

    /// It looks for new data by the clock, and so has only what was there when it began.
    fn is_polling(&self) -> bool {
        self.leg.wakeup.as_ref().is_some_and(Wakeup::is_by_timer)
    }

    fn cycles_until(&self, at: Nanos) -> impl Iterator<Item = Cycle> {
        self.cycles.iter().map(move |cycle| cycle.clone().with(self.leg_until(at)))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Stage {
    /// The thread that first woke for it, and the CPU on which that last did.
    pub thread: Option<(Arc<Task>, CpuId)>,
    /// Another thread of its name woke too.
    pub has_rival: bool,
    /// Its thread has exited or cannot be followed.
    is_gone: bool,
    run: Option<Run>,
    last_run: Option<Run>,
    /// Those that the stage before has finished with, the earliest first.
    waiting: Vec<Cycle>,
}

/// What a step has made of some cycles.
pub enum Outcome {
    Finished(Vec<Cycle>),
    /// It will not be seen to finish, and has taken at least this long.
    Abandoned(Cycle),
}

#[derive(Debug, Clone)]
pub struct Stages(pub Vec<Stage>);

impl Stages {
    /// The first stage was at work when the watch began.
    pub fn find_running(&mut self, step: &Step) {
        self.0[0].run = Some(Run { is_partial: true, ..Run::new(step, None, vec![Cycle::default()]) });
    }

    pub fn take(&mut self, index: usize, step: &Step, schedule: &dyn Schedule) -> Option<Outcome> {
        let thread = schedule.thread(&step.task);
        let is_planned = |block: &Block| thread.is_none_or(|thread| !thread.places.is_unplanned(block));
        let is_last = index + 1 == self.0.len();
        let stage = &mut self.0[index];
        let begins_run = match &step.action {
            Action::Wakes { wait: Some(wait), .. } => is_planned(&wait.block),
            Action::Wakes { wait: None, .. } => stage.run.as_ref().is_none_or(|run| run.leg.task.tid != step.task.tid),
            _ => false,
        };
        if stage.thread.as_ref().is_some_and(|(own, _)| own.tid != step.task.tid) {
            stage.has_rival |= begins_run;
            return None;
        }
        stage.run.take_if(|run| run.leg.task.tid != step.task.tid);
        if let Some(run) = stage.run.as_mut().filter(|_| !begins_run) {
            run.follow(step);
        }
        match &step.action {
            Action::Wakes { wait, wakeup } if begins_run => {
                (stage.thread, stage.is_gone) = (Some((step.task.clone(), step.cpu)), false);
                let run = if index == 0 {
                    let period = || thread?.places.cycles()?.period();
                    self.first_run(step, wait.as_ref(), wakeup.clone(), period)
                } else {
                    self.later_run(index, step, wakeup.clone())
                };
                self.0[index].run = Some(run);
                None
            }
            Action::Wakes { .. } | Action::Resumes => {
                stage.run.get_or_insert_with(|| Run::new(step, None, Vec::new()));
                None
            }
            Action::Sleeps(Some(block)) if is_planned(block) => self.end_run(index, block.wait != Wait::Clock),
            Action::Sleeps(_) => None,
            Action::Exits if is_last && stage.run.is_some() => {
                stage.is_gone = stage.thread.is_some();
                self.end_run(index, true)
            }
            Action::Exits | Action::Leaves => {
                stage.is_gone = stage.thread.is_some();
                stage.last_run = stage.run.take();
                let earliest = stage.last_run.as_ref().and_then(|run| run.cycles_until(step.at).next());
                earliest.or(std::mem::take(&mut stage.waiting).into_iter().next()).map(Outcome::Abandoned)
            }
        }
    }

    fn first_run(
        &self,
        step: &Step,
        wait: Option<&Stall>,
        wakeup: Option<Wakeup>,
        period: impl Fn() -> Option<f64>,
    ) -> Run {
        let woken = wakeup.as_ref().map_or(step.at, |wakeup| wakeup.due);
        let (mut due, mut is_partial) = (woken, false);
        if let Some(wait) = wait.filter(|wait| wait.cycle_due(wakeup.as_ref()).is_none()) {
            if wakeup.as_ref().is_some_and(Wakeup::is_by_timer) {
                // It is catching up, and the records do not hold the time in the past that it asked for.
                let last_due = self.0[0].last_run.as_ref().and_then(|run| Some(run.cycles.first()?.due));
                due = last_due.zip(period()).map_or(woken, |(last, period)| woken.min(last + period as Nanos));
            } else {
                // A signal, which matters only if it keeps the thread until its cycle is due.
                (due, is_partial) = (wait.block.due.unwrap_or(woken), true);
            }
        }
        Run { is_partial, ..Run::new(step, wakeup, vec![Cycle::due_at(due)]) }
    }

    fn later_run(&mut self, index: usize, step: &Step, wakeup: Option<Wakeup>) -> Run {
        let mut run = Run::new(step, wakeup, std::mem::take(&mut self.0[index].waiting));
        let Some(woken) = run.leg.wakeup.as_ref().filter(|_| !run.is_polling()).map(|wakeup| wakeup.due) else {
            return run;
        };
        run.cycles.retain(|cycle| !cycle.may_be_done);
        let Stage { run: present, last_run, .. } = &mut self.0[index - 1];
        let present = present.as_mut().filter(|run| run.leg.time.start <= woken);
        if let Some(waker) =
            present.or(last_run.as_mut().filter(|run| (run.leg.time.start..=run.leg.time.end).contains(&woken)))
        {
            waker.has_woken_next = true;
            let handed_over = waker.cycles.first().map_or(Nanos::MAX, |cycle| cycle.due);
            run.cycles.retain(|cycle| cycle.due < handed_over);
            run.cycles.extend(waker.cycles_until(woken));
        }
        run
    }

    /// A thread that waits for work, and not for the clock, has done all that was waiting for it.
    fn end_run(&mut self, index: usize, waits_for_work: bool) -> Option<Outcome> {
        let stage = &mut self.0[index];
        let mut run = stage.run.take()?;
        let handed_on = if run.has_woken_next || run.is_partial { run.cycles.len() } else { 0 };
        if waits_for_work && !run.is_polling() {
            run.cycles.append(&mut stage.waiting);
        }
        let mut cycles: Vec<Cycle> = run.cycles_until(run.leg.time.end).collect();
        let outcome = match self.0.get_mut(index + 1) {
            None => Some(Outcome::Finished(cycles)),
            Some(next) => {
                let rest = cycles.split_off(handed_on);
                let may_be_done = next.run.is_none()
                    && next
                        .last_run
                        .as_ref()
                        .is_some_and(|own| !own.is_polling() && own.leg.time.end > run.leg.time.start);
                let room = if next.is_gone { 0 } else { MOST_WAITING.saturating_sub(next.waiting.len()) };
                next.waiting.extend(rest.into_iter().take(room).map(|cycle| Cycle { may_be_done, ..cycle }));
                cycles.into_iter().next().filter(|_| !run.has_woken_next).map(Outcome::Abandoned)
            }
        };
        self.0[index].last_run = Some(run);
        outcome
    }

    /// The earliest cycle that is under way. `overdue` finds the wake-up of a thread that is due and has not run.
    pub fn earliest_open<'a>(&self, now: Nanos, overdue: impl Fn(&Task) -> Option<&'a Wakeup>) -> Option<Cycle> {
        let mut open = Vec::new();
        for (index, stage) in self.0.iter().enumerate().filter(|(_, stage)| !stage.is_gone) {
            open.extend(
                stage.run.iter().filter(|run| !run.has_woken_next).filter_map(|run| run.cycles_until(now).next()),
            );
            let wakeup = stage.thread.as_ref().filter(|_| stage.run.is_none()).and_then(|(task, _)| overdue(task));
            let Some(wakeup) = wakeup else {
                open.extend(stage.waiting.iter().find(|cycle| !cycle.may_be_done).cloned());
                continue;
            };
            let cycle = if index == 0 { Some(Cycle::due_at(wakeup.due)) } else { stage.waiting.first().cloned() };
            let (task, cpu) = (wakeup.task.clone(), wakeup.cpu);
            let leg = Leg { task, cpu, wakeup: Some(wakeup.clone()), time: now..now, stalls: Vec::new() };
            open.extend(cycle.map(|cycle| cycle.with(leg)));
        }
        open.into_iter().min_by_key(|cycle| cycle.due)
    }

    /// Nothing that was under way can be trusted across a hole in the records.
    pub fn forget_cycles(&mut self) {
        for stage in &mut self.0 {
            (stage.run, stage.last_run) = (None, None);
            stage.waiting.clear();
        }
    }

    /// Time begins again at `at`, and what is under way counts from there.
    pub fn restart(&mut self, at: Nanos) {
        for stage in &mut self.0 {
            stage.has_rival = false;
            stage.waiting.iter_mut().for_each(|cycle| cycle.shift(at));
            for Run { leg, cycles, open_wait, stops, .. } in stage.run.iter_mut().chain(&mut stage.last_run) {
                cycles.iter_mut().for_each(|cycle| cycle.shift(at));
                leg.time = leg.time.start.saturating_sub(at)..leg.time.end.saturating_sub(at);
                leg.stalls.clear();
                stops.clear();
                if let Some(wait) = open_wait {
                    wait.time = 0..0;
                }
                if let Some(wakeup) = &mut leg.wakeup {
                    wakeup.due = 0;
                }
            }
        }
    }
}
