//! The tables of a sample's tasks and processes, and the guess for each of their values. This is the file format: add a
//! column only at the end of its table and a table only at the end of all, and never change a guess. A file from
//! before a column was added gives its guess.

use super::{budget::reserve, differences::Coder};
use crate::{
    base::units::Nanos,
    sample::{Counts, Pid, ProcessInfo, Reading, Reason, TaskAccount, TaskSample, WHOLE_PROCESS},
};
use std::sync::Arc;

/// These parts of a `Sample`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TaskTables {
    pub tasks_incomplete: bool,
    pub processes: Vec<Arc<ProcessInfo>>,
    pub accounts: Vec<TaskAccount>,
    pub tasks: Vec<TaskSample>,
    /// Those of its `ProcessTable`.
    pub listed: Vec<Arc<ProcessInfo>>,
}

impl TaskTables {
    /// The first table has one row, which says how many the others have.
    pub fn code(&mut self, coder: &mut impl Coder) -> Option<()> {
        let Self { tasks_incomplete, processes, accounts, tasks, listed } = self;
        coder.field(tasks_incomplete, &false)?;
        for rows in [&mut *processes, listed] {
            let mut length = rows.len();
            coder.field(&mut length, &0)?;
            rows.resize_with(reserve::<(Arc<()>, ProcessInfo)>(length)?, Arc::default);
        }
        coder.length(accounts, 0, TaskAccount::default)?;
        coder.length(tasks, 0, TaskSample::default)?;
        code_processes(coder, processes)?;
        code_processes(coder, listed)?;
        code_accounts(coder, accounts, processes)?;
        code_tasks(coder, tasks, processes)?;
        code_readings(coder, tasks)
    }
}

/// Neighbours were started at about the same time, and often by the same parent.
fn code_processes(coder: &mut impl Coder, rows: &mut [Arc<ProcessInfo>]) -> Option<()> {
    coder.begin_table()?;
    let mut above = &ProcessInfo::default();
    for row in rows.iter_mut().map(Arc::make_mut) {
        let ProcessInfo { pid, user, command, cgroup, name, state, ppid, started, cpu_time, rss_bytes } = row;
        coder.begin_row();
        coder.field(pid, &above.pid.wrapping_add(1))?;
        coder.field(user, &above.user)?;
        coder.field(command, &above.command)?;
        coder.field(cgroup, &above.cgroup)?;
        coder.field(name, &above.name)?;
        coder.field(state, &above.state)?;
        coder.field(ppid, &above.ppid)?;
        coder.field(started, &above.started)?;
        coder.field(cpu_time, &Some(0))?;
        coder.field(rss_bytes, &above.rss_bytes)?;
        above = row;
    }
    Some(())
}

/// Goes through the processes beside a table whose rows are mostly in the same order.
struct Owners<'a> {
    /// From that of the latest row on.
    rest: &'a [Arc<ProcessInfo>],
    latest: Pid,
}

impl<'a> Owners<'a> {
    fn new(processes: &'a [Arc<ProcessInfo>]) -> Self {
        Self { rest: processes, latest: 0 }
    }

    /// Two columns: whether the process is another than in the row above, and its id, which is likely the next.
    fn code_pid(&mut self, coder: &mut impl Coder, pid: &mut Pid) -> Option<()> {
        let mut is_another = *pid != self.latest;
        coder.field(&mut is_another, &true)?;
        let next = self.rest.iter().take(2).map(|process| process.pid).find(|&next| is_another && next > self.latest);
        coder.field(pid, &next.unwrap_or(self.latest))?;
        self.latest = *pid;
        self.rest = &self.rest[self.rest.iter().take_while(|process| process.pid < *pid).count()..];
        Some(())
    }

    /// That of the latest row.
    fn process(&self) -> Option<&'a ProcessInfo> {
        self.rest.first().map(Arc::as_ref).filter(|process| process.pid == self.latest)
    }
}

fn code_accounts(coder: &mut impl Coder, rows: &mut [TaskAccount], processes: &[Arc<ProcessInfo>]) -> Option<()> {
    coder.begin_table()?;
    let mut owners = Owners::new(processes);
    let mut above = TaskAccount::default();
    for row in rows {
        coder.begin_row();
        owners.code_pid(coder, &mut row.pid)?;
        let tid = if row.pid == above.pid { above.tid.wrapping_add(1).max(row.pid) } else { WHOLE_PROCESS };
        coder.field(&mut row.tid, &tid)?;
        let guess = match owners.process() {
            Some(process) if row.tid == WHOLE_PROCESS => TaskAccount {
                state: process.state,
                started: process.started.unwrap_or(0),
                cpu_time: process.cpu_time.unwrap_or(0),
                ..TaskAccount::default()
            },
            // A main thread follows its process, and is often all of it.
            _ if row.tid == row.pid => above,
            _ => TaskAccount {
                state: above.state,
                started: above.started,
                wait_time: Some(0),
                preemptions: Some(0),
                ..TaskAccount::default()
            },
        };
        let TaskAccount {
            pid: _,
            tid: _,
            state,
            started,
            cpu_time,
            user_time,
            system_time,
            major_faults,
            wait_time,
            preemptions,
            lacks_threads,
        } = row;
        coder.field(state, &guess.state)?;
        coder.field(started, &guess.started)?;
        coder.field(cpu_time, &guess.cpu_time)?;
        coder.field(user_time, &guess.user_time)?;
        coder.field(system_time, &guess.system_time)?;
        coder.field(major_faults, &guess.major_faults)?;
        coder.field(wait_time, &guess.wait_time)?;
        coder.field(preemptions, &guess.preemptions)?;
        coder.field(lacks_threads, &guess.lacks_threads)?;
        above = *row;
    }
    Some(())
}

fn code_tasks(coder: &mut impl Coder, rows: &mut [TaskSample], processes: &[Arc<ProcessInfo>]) -> Option<()> {
    coder.begin_table()?;
    let mut owners = Owners::new(processes);
    let mut above = &TaskSample::default();
    for row in rows {
        let TaskSample {
            pid,
            tid,
            name,
            process_name,
            cpu,
            run_time,
            switches,
            switches_unknown,
            readings,
            cpu_unknown,
            sampled_slices,
            is_time_estimated,
        } = row;
        coder.begin_row();
        owners.code_pid(coder, pid)?;
        let is_same_process = *pid == above.pid;
        coder.field(tid, if is_same_process { &above.tid } else { pid })?;
        coder.field(process_name, owners.process().map_or(&above.process_name, |process| &process.name))?;
        coder.field(name, if is_same_process { &above.name } else { process_name })?;
        coder.field(cpu, &0)?;
        coder.field(run_time, &0)?;
        coder.field(switches, &0)?;
        coder.field(switches_unknown, &above.switches_unknown)?;
        coder.field(cpu_unknown, &false)?;
        coder.field(sampled_slices, &0)?;
        coder.field(is_time_estimated, &false)?;
        coder.length(readings, above.readings.len(), || (0, Err(Reason::NotCounted)))?;
        above = row;
    }
    Some(())
}

/// Twice the number of its counts, or twice the number of its reason plus 1.
fn head_of(reading: &Reading) -> usize {
    reading.as_ref().map_or_else(|reason| 2 * *reason as usize + 1, |counts| 2 * counts.values.len())
}

/// A row for each reading of each task, with a column for each count at its end.
fn code_readings(coder: &mut impl Coder, tasks: &mut [TaskSample]) -> Option<()> {
    coder.begin_table()?;
    let mut of_task_above: &[(usize, Reading)] = &[];
    for task in tasks {
        for (index, (group, reading)) in task.readings.iter_mut().enumerate() {
            let above = of_task_above.get(index);
            let mut head = head_of(reading);
            coder.begin_row();
            coder.field(group, above.map_or(&index, |(group, _)| group))?;
            coder.field(&mut head, &above.map_or(0, |(_, reading)| head_of(reading)))?;
            if head % 2 == 1 {
                *reading = Err(Reason::numbered(head as u64 / 2));
            } else {
                let mut counts = std::mem::replace(reading, Err(Reason::NotCounted)).unwrap_or_default();
                counts.values.resize(reserve::<u64>(head / 2)?, 0);
                code_counts(coder, &mut counts, task.run_time)?;
                *reading = Ok(counts);
            }
        }
        of_task_above = &task.readings;
    }
    Some(())
}

fn code_counts(coder: &mut impl Coder, counts: &mut Counts, run_time: Nanos) -> Option<()> {
    let Counts { enabled, running, values } = counts;
    coder.field(enabled, &run_time)?;
    coder.field(running, enabled)?;
    values.iter_mut().try_for_each(|value| coder.field(value, &0))
}
