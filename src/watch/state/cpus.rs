//! The state of each watched CPU, to which each event of a trace is handed.

use super::{
    interrupt_time::InterruptTime,
    occupancy::Occupancy,
    probe::ProbeState,
    progress::{Death, Progress},
    supervisors,
    totals::CpuTotals,
};
use crate::{
    base::units::Nanos,
    machine::CpuId,
    sample::{
        Pid,
        trace::{Event, EventKind, Task, Waker, WatchSetup},
    },
    watch::{
        chains::{Action, Chain, Schedule, Step},
        schedule::{HandlerRun, History, Mark, Occupant, Stack, Wakeups, Waking},
        tasks::{Block, RunCounts, Thread},
        trail::{RemoteCosts, SchedulerLog},
    },
};
use std::{collections::HashMap, sync::Arc};

/// Tasks that exit on a CPU we do not follow would otherwise be remembered for ever.
const MOST_LAST_CPUS: usize = 65_536;

#[derive(Debug, Clone)]
pub struct CpuState {
    pub cpu: CpuId,
    pub occupancy: Occupancy,
    pub totals: CpuTotals,
    pub interrupts: InterruptTime,
    pub probe: ProbeState,
    pub was_offline: bool,
}

impl CpuState {
    /// The time that may be the idle task's or that of a task which we cannot see.
    pub fn unexplained_time(&self, until: Nanos) -> Nanos {
        let is_unexplained_now = match self.occupancy.history.occupant {
            // With /proc mounted hidepid, a task that never switches is invisible; the kernel's accounting is not.
            Occupant::Idle => self.occupancy.is_presumed() && self.totals.was_mostly_busy(),
            Occupant::Unseen { cannot_be_idle } => !cannot_be_idle,
            Occupant::Task(_) | Occupant::Unknown => false,
        };
        let open_run = if is_unexplained_now { until.saturating_sub(self.occupancy.history.since) } else { 0 };
        self.occupancy.unexplained + open_run
    }
}

impl Schedule for Vec<CpuState> {
    fn thread(&self, task: &Task) -> Option<&Thread> {
        // One that was not handed over is also known, with nothing open, on the CPUs that it has left.
        let known = self.iter().filter_map(|state| Some((state, state.occupancy.processes.find_thread(task)?)));
        let is_here =
            |(state, thread): &(&CpuState, &Thread)| thread.gap.is_some() || state.occupancy.history.occupant.is(task);
        known.max_by_key(is_here).map(|(_, thread)| thread)
    }

    fn history(&self, cpu: CpuId) -> Option<&History> {
        self.iter().find(|state| state.cpu == cpu).map(|state| &state.occupancy.history)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Cpus {
    /// In the order of `WatchSetup::cpus`.
    pub states: Vec<CpuState>,
    /// With several watched CPUs, the index of the one on which each thread last ran.
    last_cpus: HashMap<Pid, usize>,
    pub wakeups: Wakeups,
    pub chains: Vec<Chain>,
    pub log: SchedulerLog,
    pub remote_costs: RemoteCosts,
}

impl Cpus {
    pub fn new(setup: &WatchSetup) -> Self {
        let chains = setup.limits.chains.iter().map(|threads| Chain::new(setup, threads)).collect();
        let mut cpus = Self { chains, log: SchedulerLog::new(setup), ..Self::default() };
        for (index, watched) in setup.cpus.iter().enumerate() {
            let asleep = watched.asleep.iter().map(|sleeper| &sleeper.task);
            cpus.last_cpus.extend(watched.runnable.iter().chain(asleep).map(|task| (task.tid, index)));
            cpus.states.push(CpuState {
                cpu: watched.cpu,
                occupancy: Occupancy::new(setup, watched),
                totals: CpuTotals::new(watched),
                interrupts: InterruptTime::default(),
                probe: ProbeState::new(setup),
                was_offline: false,
            });
        }
        cpus
    }

    fn index_of(&self, cpu: CpuId) -> Option<usize> {
        self.states.iter().position(|state| state.cpu == cpu)
    }

    /// `None` if the event is skipped, as it names a CPU that is not watched or a task that its trace does not list.
    pub fn apply(
        &mut self,
        progress: &mut Progress,
        event: Event,
        tasks: &[Arc<Task>],
        names: &[Arc<str>],
    ) -> Option<()> {
        let Event { at, cpu, what } = event;
        let since_start = Event { at: at.saturating_add(progress.skipped.unwrap_or(0)), ..event };
        self.log.add(since_start, tasks);
        self.remote_costs.add(since_start, tasks);
        let name_at = |index: u32| names.get(index as usize).cloned().unwrap_or_default();
        let task_at = |index: u32| tasks.get(index as usize);
        let index = self.index_of(cpu);
        match what {
            EventKind::Switch { from, to, departure } => {
                let (index, from, to) = (index?, task_at(from)?, task_at(to)?);
                progress.note_running(to);
                self.follow_migration(at, index, from, to);
                let occupancy = &mut self.states[index].occupancy;
                let due = occupancy.blocking.as_ref().and_then(|block| block.due);
                let spent = self.wakeups.leave(from, cpu, departure, due);
                occupancy.returns().wake_unblocked(spent, None);
                let wakeup = self.wakeups.take(to);
                let arrival =
                    self.is_stage(to).then(|| Action::of_arrival(self.states.thread(to), wakeup.as_ref(), at));
                self.states[index].occupancy.switch(at, from, to, departure, wakeup);
                if self.is_stage(from) {
                    let action = self.states.thread(from).and_then(|thread| Action::of_departure(thread, departure));
                    self.add_step(at, cpu, from, action);
                }
                self.add_step(at, cpu, to, arrival);
            }
            EventKind::Exit { task } => self.exit(progress, at, task_at(task)?),
            EventKind::Moved { task } => {
                self.states[index?].occupancy.returns().leave_watch(task_at(task)?, None);
                self.add_step(at, cpu, task_at(task)?, Some(Action::Leaves));
            }
            EventKind::Lost { records } => {
                self.states[index?].occupancy.lose(records);
                progress.last_loss = Some(at);
                self.forget_what_is_due();
            }
            EventKind::Offline => {
                self.states[index?].was_offline = true;
                self.states[index?].occupancy.lose(1);
                self.forget_what_is_due();
            }
            EventKind::Woken { task, on, waker } => {
                let (occupancy, task) = (&mut self.states[index?].occupancy, task_at(task)?);
                let waking_task = if let Waker::Task { task } = waker { task_at(task).cloned() } else { None };
                let spent = self.wakeups.wake(task, cpu, Waking { at, on, waker }, waking_task);
                if let Some(delay) = self.log.interrupt_delay(cpu) {
                    self.wakeups.backdate(task, delay);
                }
                occupancy.returns().wake_unblocked(spent, None);
                // Another CPU can wake a thread that is half-way off its own.
                if let Some(block) = occupancy.blocking.as_mut().filter(|_| occupancy.history.occupant.is(task)) {
                    block.due = None;
                }
            }
            EventKind::Blocking { wait, function, due_in, call } => {
                let due = due_in.map(|time| at.saturating_add(time));
                self.states[index?].occupancy.blocking = Some(Block { wait, function: name_at(function), due, call });
            }
            EventKind::Migrated { task, to } if index.and(self.index_of(to)).is_some() => {
                self.wakeups.move_to(task_at(task)?, to)
            }
            // No record will tell when it runs there.
            EventKind::Migrated { task, .. } => {
                self.states[index?].occupancy.returns().leave_watch(task_at(task)?, Some(at));
                self.wakeups.take(task_at(task)?);
                self.add_step(at, cpu, task_at(task)?, Some(Action::Leaves));
            }
            EventKind::WorkStarted { function } => {
                self.states[index?].occupancy.history.mark(at, Mark::Work { function: name_at(function) });
            }
            EventKind::Called { sender, on, function } => {
                let call = Mark::Call { sender: sender.and_then(task_at).cloned(), on, function: name_at(function) };
                self.states[index?].occupancy.history.mark(at, call);
            }
            EventKind::Renamed { task } => {
                let task = task_at(task)?;
                for state in &mut self.states {
                    state.occupancy.rename(at, task);
                    if state.occupancy.history.occupant.is(task) {
                        progress.note_running(task);
                    }
                }
            }
            EventKind::Handled { name, length, is_softirq } => {
                let run = HandlerRun { name: name_at(name), time: at.saturating_sub(length)..at, is_softirq };
                let CpuState { interrupts, occupancy, .. } = &mut self.states[index?];
                interrupts.add(run, occupancy);
            }
            EventKind::Counted { instructions, cycles, cache_misses, page_faults } => {
                let counts = RunCounts { instructions, cycles, cache_misses, page_faults, on_cpu: 0 };
                self.states[index?].occupancy.counted = Some(counts);
            }
            EventKind::Smis { count } => self.states[index?].occupancy.history.mark(at, Mark::Smis { count }),
            EventKind::IdleEntered { state, exit_latency } => {
                self.states[index?].occupancy.history.mark(at, Mark::Idle { state: name_at(state), exit_latency });
            }
            EventKind::Stack { task, departure, kernel, user } => {
                let stack = Stack { at, task: task_at(task)?.clone(), departure, kernel: name_at(kernel), user };
                self.states[index?].occupancy.history.stacks.add(stack);
            }
            EventKind::UserStack { id, functions } => _ = progress.user_stacks.insert(id, name_at(functions)),
            EventKind::Ticked { late, due_in } => {
                let CpuState { probe, occupancy, .. } = &mut self.states[index?];
                probe.tick(at.saturating_sub(late)..at, due_in, progress, occupancy);
            }
            EventKind::Noise { length } => {
                let CpuState { probe, occupancy, .. } = &mut self.states[index?];
                probe.end_delay(at.saturating_sub(length)..at, progress, occupancy);
            }
            EventKind::ProbeLost { records } => {
                let probe = &mut self.states[index?].probe;
                probe.lost_records = probe.lost_records.saturating_add(records);
            }
            EventKind::Remote { .. } => {}
            EventKind::TracepointsLost { records } => {
                progress.last_loss = Some(at);
                progress.lost_tracepoints = progress.lost_tracepoints.saturating_add(records.max(1));
                for state in &mut self.states {
                    state.occupancy.processes.all_threads_mut().for_each(Thread::forget_cycle);
                }
                self.forget_what_is_due();
            }
        }
        Some(())
    }

    /// After a loss of records on any CPU.
    pub fn forget_what_is_due(&mut self) {
        self.wakeups.clear();
        for chain in &mut self.chains {
            chain.lose(&self.states);
        }
    }

    fn is_stage(&self, task: &Task) -> bool {
        self.chains.iter().any(|chain| chain.stage_of(task).is_some())
    }

    fn add_step(&mut self, at: Nanos, cpu: CpuId, task: &Arc<Task>, action: Option<Action>) {
        let Some(action) = action.filter(|_| self.is_stage(task)) else { return };
        let stalls = self.states.thread(task).map(|thread| thread.stalls.clone()).unwrap_or_default();
        let step = Step { at, cpu, task: task.clone(), action, stalls };
        for chain in &mut self.chains {
            chain.add(&step, &self.states);
        }
    }

    /// Call at the end of each trace, while the log still has all of it.
    pub fn follow_spikes(&mut self, progress: &Progress) {
        let warmup = progress.skipped.unwrap_or(0);
        for state in &mut self.states {
            state.probe.spikes.follow(&self.log, state.cpu, warmup);
            if let Some(workload) = state.occupancy.processes.workload_mut(progress.until) {
                workload.follow_spikes(&self.log, state.cpu, warmup);
            }
        }
        for chain in &mut self.chains {
            chain.follow_spikes(&self.log, warmup);
        }
        self.log.end_trace();
    }

    /// A thread can exit on any CPU, watched or not.
    fn exit(&mut self, progress: &mut Progress, at: Nanos, task: &Arc<Task>) {
        let last_cpu = self.states.get(self.last_cpus.get(&task.tid).copied().unwrap_or(0)).map(|state| state.cpu);
        self.add_step(at, last_cpu.unwrap_or_default(), task, Some(Action::Exits));
        self.last_cpus.remove(&task.tid);
        if let Some(spent) = self.wakeups.take(task)
            && let Some(index) = self.index_of(spent.cpu)
        {
            self.states[index].occupancy.returns().wake_unblocked(Some(spent), None);
        }
        let is_named = task.chosen && !progress.setup.limits.threads.is_empty();
        let elapsed = at + progress.skipped.unwrap_or(0);
        let is_listed = progress.setup.workload.listed().iter().any(|process| process.pid == task.tid);
        for state in &mut self.states {
            if is_listed || (is_named && state.occupancy.processes.known_thread(task).is_some()) {
                progress.first_death.get_or_insert_with(|| Death { name: task.name.clone(), at: elapsed });
            }
            state.occupancy.returns().exit(at, task);
        }
    }

    pub fn review_supervisors(&mut self, setup: &WatchSetup) {
        let workload = self.states.iter_mut().filter_map(|state| state.occupancy.processes.named_mut());
        supervisors::review(workload.collect(), &Vec::from_iter(setup.workload.listed().iter().map(|own| own.pid)));
    }

    /// A thread of a named workload takes its figures with it to another watched CPU. Any other thread ends its gap on
    /// the one that it came from, since each CPU may choose another workload.
    fn follow_migration(&mut self, at: Nanos, index: usize, from: &Arc<Task>, to: &Arc<Task>) {
        if self.states.len() == 1 {
            return;
        }
        if self.last_cpus.len() >= MOST_LAST_CPUS {
            self.last_cpus.clear();
        }
        self.last_cpus.insert(from.tid, index);
        // Every CPU has an idle task, and all of them have the id 0.
        if to.tid != 0
            && let Some(earlier) = self.last_cpus.insert(to.tid, index)
            && earlier != index
        {
            let thread = self.states[earlier].occupancy.hand_over(at, to);
            if let Some(since) = thread.as_ref().and_then(Thread::active_since) {
                let stacks =
                    self.states[earlier].occupancy.history.stacks.of_task(to.tid, since..at).cloned().collect();
                self.states[index].occupancy.history.stacks.add_earlier(stacks);
            }
            self.states[index].occupancy.take_over(at, from, to, thread);
        }
    }
}
