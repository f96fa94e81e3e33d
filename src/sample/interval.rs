//! A sample: what happened over one interval.

use super::{
    accounting::AccountingChannels,
    channel::{Channel, ChannelScope, Value},
    context::Context,
    counts::{Reading, add_reading},
    process::{ProcessInfo, ProcessTable, find_process},
    reason::Reason,
    task::{Pid, TaskAccount, TaskSample},
};
use crate::base::units::{Nanos, seconds};
use std::{collections::BTreeMap, sync::Arc};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sample {
    /// The wall clock at the end of the interval.
    pub unix_time: Nanos,
    pub interval: Nanos,
    /// The counts of the perf groups, in the order of `Plan::placements`.
    pub readings: Vec<Reading>,
    /// For each of `Context::channels`, a value for each of its places. An absent channel has none.
    pub channels: Vec<Vec<Value>>,
    pub tasks: Vec<TaskSample>,
    /// Some switches were missed, so the tasks' shares are lower bounds.
    pub tasks_incomplete: bool,
    /// The paths of the cgroups that the channels of that scope describe.
    pub cgroups: Vec<String>,
    /// Those of `tasks`, and any that differ from `process_table`, ascending by id.
    pub processes: Vec<Arc<ProcessInfo>>,
    /// For the processes of `tasks` and those of their threads that were read, ascending by process and thread.
    pub accounts: Vec<TaskAccount>,
    pub process_table: Arc<ProcessTable>,
    /// Those of `process_table` that are gone, ascending.
    pub exited: Vec<Pid>,
}

impl Sample {
    pub fn process(&self, pid: Pid) -> Option<&Arc<ProcessInfo>> {
        let unchanged = || find_process(&self.process_table.processes, pid).filter(|_| !self.has_exited(pid));
        find_process(&self.processes, pid).or_else(unchanged)
    }

    fn has_exited(&self, pid: Pid) -> bool {
        self.exited.binary_search(&pid).is_ok()
    }

    /// Those that live, be it asleep, and those that ran and exited in the interval. Ascending by id.
    pub fn all_processes(&self) -> Vec<&Arc<ProcessInfo>> {
        let listed = self.process_table.processes.iter().filter(|process| !self.has_exited(process.pid));
        let mut all = Vec::from_iter(self.processes.iter().chain(listed));
        all.sort_by_key(|process| process.pid);
        all.dedup_by_key(|process| process.pid);
        all
    }

    pub fn account(&self, pid: Pid, tid: Pid) -> Option<&TaskAccount> {
        let index = self.accounts.binary_search_by_key(&(pid, tid), |account| (account.pid, account.tid)).ok()?;
        Some(&self.accounts[index])
    }

    /// The seconds for which the shown CPUs were busy, and that no task holds.
    pub fn unattributed_seconds(&self, context: &Context) -> Value {
        let Context { machine, plan, channels, .. } = context;
        if !plan.follows_tasks() || !plan.subject.counts_cpus() {
            return Err(Reason::TasksNotFollowed);
        }
        let accounting = AccountingChannels::find(channels);
        let mut busy = 0.0;
        for cpu in plan.shown.iter().filter_map(|cpu| machine.index_of(cpu)) {
            busy += accounting.of(&self.channels, cpu).ticks?.busy_share().ok_or(Reason::TooShort)?;
        }
        let held: f64 = self.tasks.iter().map(|task| seconds(task.run_time)).sum();
        Ok((busy * seconds(self.interval) - held).max(0.0))
    }

    pub fn remove_commands(&mut self) {
        let table = &mut Arc::make_mut(&mut self.process_table).processes;
        for process in self.processes.iter_mut().chain(table).filter(|process| process.command.is_some()) {
            Arc::make_mut(process).command = None;
        }
    }

    /// The number of values that this sample holds for a channel.
    pub fn places_of(&self, channel: &Channel) -> usize {
        match channel.scope {
            _ if channel.absent.is_some() => 0,
            ChannelScope::Task => self.tasks.len(),
            ChannelScope::Cgroup => self.cgroups.len(),
            _ => channel.places.len(),
        }
    }

    /// Whether it has just the readings and values that a context declares. A recording is input like any other.
    pub fn fits(&self, context: &Context) -> bool {
        for ((_, group, _), reading) in context.plan.placements().zip(&self.readings) {
            if reading.as_ref().is_ok_and(|counts| counts.values.len() != group.counters.len()) {
                return false;
            }
        }
        self.readings.len() == context.plan.placements().count()
            && self.channels.iter().map(Vec::len).eq(context.channels.iter().map(|channel| self.places_of(channel)))
    }

    /// Extends this sample by a later one. Both were taken under `context`.
    pub fn absorb(&mut self, later: &Self, context: &Context) {
        self.unix_time = later.unix_time;
        self.interval = self.interval.saturating_add(later.interval);
        for (own, other) in self.readings.iter_mut().zip(&later.readings) {
            add_reading(own, other);
        }
        // The tasks become one, so that the sum of a long recording stays small.
        self.tasks = vec![sum_of(self.tasks.iter().chain(&later.tasks))];
        self.tasks_incomplete |= later.tasks_incomplete;
        self.cgroups.clear();
        self.processes.clear();
        self.accounts.clear();
        self.process_table = Arc::default();
        self.exited.clear();
        self.absorb_channels(later, context);
    }

    fn absorb_channels(&mut self, later: &Self, context: &Context) {
        let later_share = later.interval as f64 / self.interval.max(1) as f64;
        let accounting = AccountingChannels::find(&context.channels);
        for (index, channel) in context.channels.iter().enumerate() {
            if channel.has_changing_places() {
                self.channels[index] = vec![Err(Reason::NotRead); self.places_of(channel)];
                continue;
            }
            for (own, other) in self.channels[index].iter_mut().zip(&later.channels[index]) {
                *own = match (*own, *other) {
                    // Ticks are used only as shares of their own total, which a gap leaves true.
                    (Ok(ticks), Err(_)) | (Err(_), Ok(ticks)) if accounting.is_of_ticks(index) => Ok(ticks),
                    (own, other) => channel.kind.join(own, other, later_share),
                };
            }
        }
    }
}

fn sum_of<'a>(tasks: impl Iterator<Item = &'a TaskSample>) -> TaskSample {
    let mut sum = TaskSample::default();
    let mut readings = BTreeMap::new();
    for task in tasks {
        sum.run_time = sum.run_time.saturating_add(task.run_time);
        sum.sampled_slices = sum.sampled_slices.saturating_add(task.sampled_slices);
        sum.is_time_estimated |= task.is_time_estimated;
        sum.switches = sum.switches.saturating_add(task.switches);
        for (group, reading) in &task.readings {
            add_reading(readings.entry(*group).or_insert(Err(Reason::NotCounted)), reading);
        }
    }
    sum.readings = readings.into_iter().collect();
    sum
}
