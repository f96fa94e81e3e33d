//! `-p`: follows each thread of one process with counters of its own.

#[cfg(test)]
mod tests;

use crate::{
    base::units::Nanos,
    collect::{
        counters::{switch_counter::SwitchCounter, task_counters::TaskCounters},
        perf::{Perf, Target},
        proc::{
            task_files::{self, TaskStat},
            usage::CpuUsage,
        },
    },
    machine::SysDir,
    sample::{Pid, Plan, Reading, Reason, Sample, TaskSample},
};
use std::{cmp::Reverse, collections::BTreeMap, fs::File};

/// Counters may not take these, or `/proc` could not be read and the threads would seem to have exited.
const SPARE_DESCRIPTORS: usize = 16;
/// How far two accounts of the same CPU time can differ, since `/proc` moves in ticks.
const TICK_ERROR: Nanos = 40_000_000;

struct ThreadCounters {
    groups: TaskCounters,
    /// It tells what `/proc` cannot once the thread has left it.
    switches: Option<SwitchCounter>,
    /// What `/proc` said when they were opened.
    usage_when_opened: CpuUsage,
    /// The switch counter's time at the last refresh. It is kept only where the plan has no group to give the time.
    switch_counter_time: Nanos,
}

struct Thread {
    stat: TaskStat,
    /// Over its whole life, as `/proc` said at the last refresh.
    usage: CpuUsage,
    counters: Result<ThreadCounters, Reason>,
    /// Its time on a CPU in the last interval.
    recent_run_time: Nanos,
}

/// What one thread did in one interval.
struct Interval {
    usage: CpuUsage,
    readings: Vec<(usize, Reading)>,
    /// The counters turned out to be dead, so the usage comes from `/proc` alone.
    was_detached: bool,
}

pub struct ProcessThreads {
    pid: Pid,
    threads: BTreeMap<Pid, Thread>,
    /// As of the last refresh at which it existed.
    process: Option<TaskStat>,
    /// The last refresh could not read the process, so the next covers more than one interval.
    is_behind: bool,
}

/// The time on a CPU by the counters' own clock, which unlike `/proc` is never a tick behind.
fn counted_time(plan: &Plan, readings: &[(usize, Reading)]) -> Option<Nanos> {
    // The groups of one kind of core all cover the same time.
    let mut by_kind = BTreeMap::new();
    for (group, reading) in readings {
        let counts = reading.as_ref().ok()?;
        by_kind.entry(plan.groups[*group].kind).or_insert(counts.enabled);
    }
    by_kind.into_values().reduce(Nanos::saturating_add)
}

impl ThreadCounters {
    /// The time on a CPU since the last refresh, by the groups' `readings` or, if there are none, the switch counter.
    fn run_time(&mut self, plan: &Plan, readings: &[(usize, Reading)]) -> Option<Nanos> {
        if !plan.groups.is_empty() {
            return counted_time(plan, readings);
        }
        let total = self.switches.as_mut()?.read()?.run_time;
        Some(total.saturating_sub(std::mem::replace(&mut self.switch_counter_time, total)))
    }
}

impl Thread {
    fn new(stat: TaskStat) -> Self {
        // Its whole life so far lies in this interval, and nothing counted it.
        Self { stat, usage: CpuUsage::NONE, counters: Err(Reason::NotCounted), recent_run_time: 0 }
    }

    fn read_groups(&mut self, plan: &Plan) -> Vec<(usize, Reading)> {
        match &mut self.counters {
            Ok(counters) => counters.groups.read(plan),
            Err(reason) => (0..plan.groups.len()).map(|group| (group, Err(*reason))).collect(),
        }
    }

    /// `stat` and `totals` are what `/proc` says now.
    fn refresh(&mut self, plan: &Plan, stat: TaskStat, totals: CpuUsage) -> Interval {
        let mut usage = totals.since(self.usage);
        let has_gone_back = totals.run_time < self.usage.run_time;
        self.usage = totals;
        self.stat = stat;
        // Reading a counter interrupts the CPU that its thread is running on.
        if plan.hands_off.contains(self.stat.cpu) {
            self.counters = Err(Reason::HandsOff);
        } else if matches!(self.counters, Err(Reason::HandsOff)) {
            self.counters = Err(Reason::NotCounted);
        }
        let mut readings = self.read_groups(plan);
        let counted = self.counters.as_mut().ok().and_then(|counters| counters.run_time(plan, &readings));
        // The kernel detaches counters without a word when a thread executes a set-user-id program, or when another
        // thread's `exec` takes over its id. They then stand still, but for the moment that the old thread took to die.
        let stand_still = |counted: Nanos| {
            (usage.run_time > TICK_ERROR && counted < usage.run_time / 100)
                || (counted == 0 && usage.switches > Some(1))
        };
        let was_detached = counted.is_some_and(|counted| has_gone_back || stand_still(counted));
        if was_detached {
            self.counters = Err(Reason::NotCounted);
            readings = self.read_groups(plan);
        } else if let Some(run_time) = counted
            && !plan.groups.is_empty()
        {
            // The time that the counts beside it cover.
            usage.run_time = run_time;
        }
        self.recent_run_time = usage.run_time;
        Interval { usage, readings, was_detached }
    }

    /// The last interval of a thread that has left `/proc`, if its counters can tell.
    fn finish(&mut self, plan: &Plan) -> Option<Interval> {
        let counters = self.counters.as_mut().ok()?;
        let readings = counters.groups.read(plan);
        let run_time = counters.run_time(plan, &readings)?;
        let reported = self.usage.since(counters.usage_when_opened);
        let counted = counters.switches.as_mut().and_then(SwitchCounter::read);
        let switches = counted.and_then(|counted| counted.since(reported).switches);
        Some(Interval { usage: CpuUsage { run_time, switches }, readings, was_detached: false })
    }

    fn open_counters(&self, perf: &dyn Perf, plan: &Plan) -> Result<ThreadCounters, Reason> {
        let target = Target::Thread(self.stat.id.tid);
        let groups = TaskCounters::open(perf, target, plan).map_err(|error| match error.raw_os_error() {
            Some(libc::EMFILE | libc::ENFILE) => Reason::NoDescriptors,
            Some(libc::EACCES | libc::EPERM) => Reason::NoPermission,
            _ => Reason::Unreadable,
        })?;
        Ok(ThreadCounters {
            groups,
            switches: SwitchCounter::open(perf, target, plan),
            usage_when_opened: self.usage,
            switch_counter_time: 0,
        })
    }
}

impl ProcessThreads {
    pub fn new(perf: &dyn Perf, root: &SysDir, plan: &Plan, pid: Pid) -> Self {
        let mut threads = Self { pid, threads: BTreeMap::new(), process: None, is_behind: false };
        // This sample is thrown away: it finds the threads and sets their baselines.
        threads.sample(perf, root, plan, &mut Sample::default());
        threads
    }

    pub fn has_exited(&self) -> bool {
        self.threads.is_empty() && !self.is_behind
    }

    pub fn sample(&mut self, perf: &dyn Perf, root: &SysDir, plan: &Plan, sample: &mut Sample) {
        let process = TaskStat::of_process(root, self.pid);
        let stats = Vec::from_iter(task_files::threads(root, self.pid));
        // It is stuck in `exec`, or has started a program that `hidepid` hides.
        let is_unreadable = (process.is_none() || stats.is_empty()) && task_files::exists(root, self.pid);
        let was_behind = std::mem::replace(&mut self.is_behind, is_unreadable);
        if !is_unreadable {
            self.refresh(root, plan, process, stats, sample);
            self.open_missing_counters(perf, plan);
        }
        if is_unreadable || was_behind {
            sample.tasks.clear();
            sample.tasks_incomplete = true;
        }
    }

    /// If a thread without counters has taken the main id by `exec`, the main thread goes on from that one's totals.
    fn follow_exec(&mut self, root: &SysDir, stats: &[TaskStat], process_time: Nanos) -> Option<()> {
        let pid = self.pid;
        if self.threads.len() < 2
            || stats.iter().any(|stat| stat.id.tid != pid && self.threads.contains_key(&stat.id.tid))
        {
            return None;
        }
        let totals = CpuUsage::read(root, stats.iter().find(|stat| stat.id.tid == pid)?)?;
        let own_time = totals.run_time.checked_sub(self.threads.get(&pid)?.usage.run_time);
        let new_threads = stats.iter().filter(|stat| stat.id.tid != pid);
        let new_time: Nanos = new_threads.map(|stat| stat.cpu_time).sum();
        if own_time.is_some_and(|own_time| own_time + new_time <= process_time + TICK_ERROR) {
            return None;
        }
        let earlier = totals.before_exec(self.threads.values().map(|thread| thread.usage))?;
        let (&tid, _) = self.threads.iter().find(|(_, thread)| thread.usage == earlier && thread.counters.is_err())?;
        let mut caller = self.threads.remove(&tid)?;
        caller.stat = self.threads.get(&pid).map_or(caller.stat, |main| main.stat.clone());
        self.threads.insert(pid, caller);
        Some(())
    }

    fn refresh(
        &mut self,
        root: &SysDir,
        plan: &Plan,
        process: Option<TaskStat>,
        stats: Vec<TaskStat>,
        sample: &mut Sample,
    ) {
        let process_time = self.refresh_process(process);
        if let Some(process_time) = process_time {
            self.follow_exec(root, &stats, process_time);
        }
        let mut unseen = std::mem::take(&mut self.threads);
        let mut detached_main = None;
        if process_time.is_some() {
            for stat in stats {
                // It may have exited since it was listed.
                let Some(totals) = CpuUsage::read(root, &stat) else { continue };
                let tid = stat.id.tid;
                let is_known = unseen.get(&tid).is_some_and(|known| known.stat.is_same_task(&stat));
                let known = if is_known { unseen.remove(&tid) } else { None };
                let mut thread = match known {
                    Some(thread) => thread,
                    // A main thread that has exited stays listed until the whole process does.
                    None if stat.has_exited => continue,
                    None => Thread::new(stat.clone()),
                };
                let interval = thread.refresh(plan, stat, totals);
                if interval.was_detached && tid == self.pid {
                    detached_main = Some(interval);
                } else {
                    self.report(&thread.stat, interval, sample);
                }
                if !thread.stat.has_exited {
                    self.threads.insert(tid, thread);
                }
            }
        }
        // A thread that calls `exec` takes over the main thread's id, and brings its own totals in `/proc` with it. Its
        // counters still report this interval under its old id.
        if let Some(interval) = detached_main {
            match self.threads.get(&self.pid) {
                Some(main) if unseen.is_empty() => self.report(&main.stat, interval, sample),
                _ => sample.tasks_incomplete = true,
            }
        }
        for mut thread in unseen.into_values() {
            match thread.finish(plan) {
                Some(interval) => self.report(&thread.stat, interval, sample),
                None => sample.tasks_incomplete = true,
            }
        }
        // Threads that came and went between two refreshes show only in the process's total.
        if let Some(total) = process_time {
            let reported: Nanos = sample.tasks.iter().map(|task| task.run_time).sum();
            sample.tasks_incomplete |= total - total / 20 > reported + TICK_ERROR;
        }
    }

    /// Returns the process's CPU time since the last refresh, or `None` if it is gone.
    fn refresh_process(&mut self, now: Option<TaskStat>) -> Option<Nanos> {
        let now = now?;
        let earlier = self.process.get_or_insert_with(|| now.clone());
        if !now.is_same_task(earlier) {
            return None;
        }
        let cpu_time = now.cpu_time.saturating_sub(earlier.cpu_time);
        *earlier = now;
        Some(cpu_time)
    }

    fn report(&self, stat: &TaskStat, interval: Interval, sample: &mut Sample) {
        sample.tasks.push(TaskSample {
            pid: stat.id.pid,
            tid: stat.id.tid,
            name: stat.name.clone(),
            process_name: self.process.as_ref().map(|process| process.name.clone()).unwrap_or_default(),
            cpu: stat.cpu,
            run_time: interval.usage.run_time,
            switches: interval.usage.switches.unwrap_or(0),
            switches_unknown: interval.usage.switches.is_none(),
            readings: interval.readings,
            ..TaskSample::default()
        });
    }

    /// The busiest threads go first, in case the descriptors run out.
    fn open_missing_counters(&mut self, perf: &dyn Perf, plan: &Plan) {
        let mut uncounted: Vec<&mut Thread> = self.threads.values_mut().collect();
        uncounted.retain(|thread| !matches!(thread.counters, Ok(_) | Err(Reason::HandsOff)));
        if uncounted.is_empty() {
            return;
        }
        uncounted.sort_by_key(|thread| Reverse(thread.recent_run_time));
        // Holding the spare descriptors meanwhile makes the kernel refuse us that much sooner.
        let _spare: Vec<_> = (0..SPARE_DESCRIPTORS).map(|_| File::open("/")).collect();
        let mut has_descriptors = true;
        for thread in uncounted {
            thread.counters =
                if has_descriptors { thread.open_counters(perf, plan) } else { Err(Reason::NoDescriptors) };
            has_descriptors = !matches!(thread.counters, Err(Reason::NoDescriptors));
        }
    }
}
