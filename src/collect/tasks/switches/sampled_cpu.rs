//! One CPU's ring: it is written at every switch while the budget allows, and otherwise in bursts and by a timer.

use super::{
    budget::{Budget, CHANGE_OF_STATE, Work},
    slices::{Slices, TaskUsage},
};
use crate::{
    base::units::{Nanos, seconds},
    collect::{
        clock,
        counters::reader::GroupReader,
        perf::{
            ring::{RingRecord, TaskId},
            ring_size::is_out_of_locked_memory,
        },
        proc::names::TaskNames,
        tasks::accounting::thread_times::AccountedThread,
    },
    machine::CpuId,
    sample::{Counts, Reason, TaskSample},
};

/// About 100 a second, and out of step with any round period that a task may have.
const TIMER_PERIOD: Nanos = 9_871_237;
/// A fair scheduler ends a slice before this if another task waits.
const LONGEST_SHARED_SLICE: Nanos = 50_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// Every switch is written.
    Continuous,
    /// Switches are written only during a burst, and a timer says who runs.
    Sampling { burst_until: Option<Nanos> },
    /// Nothing is written.
    Stopped(Reason),
}

/// What stays the same for a CPU.
pub struct Setup {
    /// Index into the plan's placements.
    pub placement: usize,
    pub group: usize,
    pub switches_place: usize,
    pub cpu: CpuId,
    pub ring_bytes: usize,
    /// It gets one interrupt for each refresh, which leaves none for a burst or a timer.
    pub is_isolated: bool,
    /// Its group counts something that a task's figures need and the kernel's accounting lacks.
    pub needs_bursts: bool,
}

pub struct SampledCpu {
    pub setup: Setup,
    /// `--tasks` has none.
    pub budget: Option<Budget>,
    pub state: State,
    pub has_lost_records: bool,
    slices: Slices,
    /// Its switches in a second, as last known.
    switch_rate: f64,
    drained_at: Nanos,
    /// In this interval, without that of the switches.
    other_work: Work,
}

impl SampledCpu {
    pub fn start(setup: Setup, budget: Option<Budget>, reader: &mut GroupReader) -> Self {
        let mut sampled = Self {
            slices: Slices::new(setup.switches_place),
            setup,
            budget,
            state: State::Continuous,
            has_lost_records: false,
            switch_rate: 0.0,
            drained_at: clock::now(),
            other_work: Work::default(),
        };
        sampled.resume(reader);
        sampled
    }

    fn resume(&mut self, reader: &mut GroupReader) {
        self.state = match reader.start_sampling(self.setup.ring_bytes) {
            Ok(totals) => {
                self.slices.resume(clock::now(), totals);
                State::Continuous
            }
            Err(error) if is_out_of_locked_memory(&error) => State::Stopped(Reason::NoLockedMemory),
            Err(error) if error.raw_os_error() == Some(libc::EMFILE) => State::Stopped(Reason::NoDescriptors),
            Err(_) => State::Stopped(Reason::Unreadable),
        };
    }

    fn stop(&mut self, reader: &mut GroupReader) {
        reader.stop_sampling();
        self.slices.pause();
        self.state = State::Stopped(Reason::OverBudget);
    }

    /// Why some of its switches are not written, if they are not.
    pub fn gap(&self) -> Option<Reason> {
        match self.state {
            State::Continuous => None,
            State::Sampling { .. } => Some(Reason::OverBudget),
            State::Stopped(reason) => Some(reason),
        }
    }

    pub fn drain(&mut self, reader: &mut GroupReader, about_names: &mut Vec<(Nanos, RingRecord)>) {
        let Some(ring) = reader.ring() else { return };
        let mut work = Work::default();
        ring.drain(|at, record| {
            self.slices.follow(at, &record);
            match record {
                RingRecord::Sample { body, .. } if body.is_empty() => work.interrupts += 1,
                RingRecord::Sample { .. } => work.switches += 1,
                RingRecord::Lost(records) => {
                    work.switches += records;
                    self.has_lost_records = true;
                }
                _ => {
                    work.task_records += 1;
                    about_names.push((at, record));
                }
            }
        });
        let now = clock::now();
        let elapsed = now - std::mem::replace(&mut self.drained_at, now);
        let Some(budget) = &mut self.budget else { return };
        budget.spend(work, now);
        self.other_work.task_records += work.task_records;
        if self.state == State::Continuous && budget.is_overdrawn() {
            budget.spend(CHANGE_OF_STATE, now);
            self.switch_rate = work.switches as f64 / seconds(elapsed.max(1));
            if !self.setup.is_isolated
                && reader.write_switches(false).is_ok()
                && reader.start_timer(TIMER_PERIOD).is_ok()
            {
                self.state = State::Sampling { burst_until: None };
            } else {
                self.stop(reader);
            }
        }
    }

    pub fn makes_bursts(&self) -> bool {
        self.setup.needs_bursts && matches!(self.state, State::Sampling { .. })
    }

    pub fn burst_until(&self) -> Option<Nanos> {
        if let State::Sampling { burst_until } = self.state { burst_until } else { None }
    }

    /// Call after `drain`. The first slice counts from this moment, or a task with long slices would seldom have one.
    pub fn start_burst(&mut self, reader: &mut GroupReader) {
        if self.makes_bursts()
            && self.burst_until().is_none()
            && let Some(length) = self.budget.as_mut().and_then(|budget| budget.buy_burst(self.switch_rate))
            && let Ok(totals) = reader.read_totals()
        {
            let now = clock::now();
            self.slices.resume(now, totals);
            self.state = State::Sampling { burst_until: reader.write_switches(true).is_ok().then_some(now + length) };
        }
    }

    /// Ends a burst that is to end by `time`.
    pub fn end_burst(&mut self, reader: &mut GroupReader, time: Nanos) {
        if self.burst_until().is_some_and(|end| end <= time) {
            match reader.write_switches(false) {
                Ok(()) => self.state = State::Sampling { burst_until: None },
                Err(_) => self.stop(reader),
            }
        }
    }

    /// Credits the task that had the CPU at `read_at`, when its group gave `totals`. No switch has been written since,
    /// so that task was among the `runnable` threads, which were looked up in between.
    pub fn end_interval(&mut self, runnable: &[&AccountedThread], read_at: Nanos, totals: &Counts, waited: Nanos) {
        let open_since = self.slices.open_since().filter(|_| self.state == State::Continuous);
        let Some(length) = open_since.and_then(|since| read_at.checked_sub(since)) else { return };
        let owner = likely_owner(runnable, &self.slices, length);
        // A short slice of doubtful owner is left open, and the next switch names the owner.
        if length >= LONGEST_SHARED_SLICE || (owner.is_some() && runnable.len() == 1) {
            self.slices.end_slice(owner.unwrap_or_default(), read_at, &totals.values, waited);
        }
    }

    /// Chooses the state for the next interval. `counts` are the group's in the last.
    pub fn adapt(&mut self, reader: &mut GroupReader, counts: &Counts, interval: Nanos) {
        let Some(budget) = &self.budget else { return };
        self.switch_rate = counts.scaled(self.setup.switches_place).unwrap_or(f64::INFINITY) / seconds(interval.max(1));
        let other_work = Work { interrupts: interval / TIMER_PERIOD, ..std::mem::take(&mut self.other_work) };
        match self.state {
            State::Sampling { .. } if budget.affords(self.switch_rate) => {
                reader.stop_timer();
                self.resume(reader);
            }
            // So many tasks come and go that even their names cost too much.
            State::Sampling { .. } if budget.is_overdrawn() && !budget.sustains(other_work, interval) => {
                self.stop(reader)
            }
            State::Stopped(Reason::OverBudget)
                if budget.affords(self.switch_rate) || (!self.setup.is_isolated && budget.is_saved_up()) =>
            {
                self.resume(reader);
            }
            _ => {}
        }
    }

    /// What the slices and the timer say of each task, without names. An id that two tasks had in this interval is left
    /// out: the accounting knows the later one.
    pub fn take_tasks(&mut self, names: &TaskNames, tasks: &mut Vec<TaskSample>) {
        let Setup { cpu, group, .. } = self.setup;
        let is_sampled = matches!(self.state, State::Sampling { .. });
        for (tid, TaskUsage { pid, first_seen, switches, counts, timer_samples }) in self.slices.take_tasks() {
            if names.fork_of(tid).is_some_and(|fork| fork.at > first_seen) {
                continue;
            }
            let task = TaskSample { pid, tid, cpu, ..TaskSample::default() };
            if timer_samples > 0 {
                tasks.push(TaskSample {
                    run_time: timer_samples * TIMER_PERIOD,
                    is_time_estimated: true,
                    switches_unknown: true,
                    readings: vec![(group, Err(Reason::OverBudget))],
                    ..task.clone()
                });
            }
            if !counts.values.is_empty() {
                tasks.push(TaskSample {
                    run_time: counts.enabled,
                    switches,
                    sampled_slices: if is_sampled { switches.max(1) } else { 0 },
                    readings: vec![(group, Ok(counts))],
                    ..task
                });
            }
        }
    }
}

/// Which of a CPU's runnable threads has had it for the last `length` of time.
fn likely_owner(runnable: &[&AccountedThread], slices: &Slices, length: Nanos) -> Option<TaskId> {
    let uncounted = |thread: &AccountedThread| {
        let counted = slices.tasks.get(&thread.stat.id.tid).map_or(0, |usage| usage.counts.enabled);
        thread.usage.run_time.saturating_sub(counted)
    };
    // A real-time task runs before all others.
    let owner = runnable.iter().max_by_key(|thread| (-thread.stat.priority.min(0), uncounted(thread)))?;
    // One with less time to show for it only waits, perhaps for a task outside our pid namespace.
    (uncounted(owner) >= length / 2).then_some(owner.stat.id)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collect::proc::{task_files::TaskStat, usage::CpuUsage};
    use crate::sample::Pid;

    /// Each runnable thread has an id, its accounted time, and the part of that which closed slices hold.
    fn owner_of_400(threads: &[(Pid, Nanos, Nanos)]) -> Option<Pid> {
        let mut slices = Slices::new(0);
        let mut runnable = Vec::new();
        for &(tid, run_time, counted) in threads {
            let stat = TaskStat { id: TaskId { pid: tid, tid }, ..TaskStat::default() };
            runnable.push(AccountedThread {
                stat,
                usage: CpuUsage { run_time, switches: None },
                account: Default::default(),
            });
            slices.tasks.insert(
                tid,
                TaskUsage { counts: Counts { enabled: counted, ..Counts::default() }, ..TaskUsage::default() },
            );
        }
        likely_owner(&Vec::from_iter(&runnable), &slices, 400).map(|id| id.tid)
    }

    #[test]
    fn an_open_slice_goes_only_to_a_thread_whose_time_it_explains() {
        let [first, second] = [Pid::MAX - 1, Pid::MAX - 2];
        assert_eq!(owner_of_400(&[(first, 600, 600), (second, 390, 0)]), Some(second));
        assert_eq!(owner_of_400(&[(first, 600, 590)]), None);
    }
}
