//! Sorts a sample's tasks into the rows of a list.

use super::{
    entry::TaskEntry,
    grouping::{Grouping, Key},
    usage,
};
use crate::{
    base::units::Nanos,
    metrics::eval::channels::Places,
    sample::{ProcessInfo, Sample, TaskSample},
};
use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap},
    sync::Arc,
};

/// The tasks of one row, before any figure is worked out.
struct Members<'a> {
    grouping: Grouping,
    key: Key<'a>,
    /// Into `Sample::tasks`.
    places: Places,
    run_time: Nanos,
}

pub fn parts<'a>(sample: &'a Sample, places: &Places) -> Vec<&'a TaskSample> {
    places.indices.iter().map(|&index| &sample.tasks[index]).collect()
}

/// The user, the cgroup and the parent of some tasks, each if they all have the same.
fn common_owner(sample: &Sample, parts: &[&TaskSample]) -> ProcessInfo {
    let common = |field: fn(&ProcessInfo) -> Option<&Arc<str>>| {
        let mut values = parts.iter().map(|part| field(sample.process(part.pid)?));
        let first = values.next()??;
        values.all(|value| value == Some(first)).then(|| first.clone())
    };
    let parents = BTreeSet::from_iter(parts.iter().filter_map(|part| sample.process(part.pid)?.ppid));
    ProcessInfo {
        ppid: parents.first().copied().filter(|_| parents.len() == 1),
        user: common(|process| process.user.as_ref()),
        cgroup: common(|process| process.cgroup.as_ref()),
        ..ProcessInfo::default()
    }
}

/// The rows that some tasks make, the busiest first. Each is made only when it is taken, as most lists show only their top.
pub fn entries<'a, F: Fn(&TaskSample) -> bool>(
    sample: &'a Sample,
    grouping: Grouping,
    is_wanted: F,
) -> impl Iterator<Item = TaskEntry<'a>> {
    let wanted = sample.tasks.iter().enumerate().filter(|(_, task)| is_wanted(task));
    let mut keyed = Vec::from_iter(wanted.map(|(index, task)| (grouping.key(sample, task), index)));
    // Threads and processes come in their order, which this sort merely checks.
    keyed.sort_by_key(|(key, _)| *key);
    let mut rows = Vec::new();
    let mut start = 0;
    for members in keyed.chunk_by(|a, b| a.0 == b.0) {
        let run_time = members.iter().map(|&(_, index)| sample.tasks[index].run_time).fold(0, Nanos::saturating_add);
        rows.push(Reverse((Reverse(run_time), start, members.len())));
        start += members.len();
    }
    let mut rows = BinaryHeap::from(rows);
    std::iter::from_fn(move || {
        let Reverse((Reverse(run_time), start, length)) = rows.pop()?;
        let indices = keyed[start..][..length].iter().map(|&(_, index)| index).collect();
        let places = Places { indices, partial: false };
        Some(Members { grouping, key: keyed[start].0, places, run_time }.into_entry(sample))
    })
}

impl<'a> Members<'a> {
    fn into_entry(self, sample: &'a Sample) -> TaskEntry<'a> {
        let first = &sample.tasks[self.places.indices[0]];
        let Self { grouping, key, places, run_time } = self;
        let owner = match key.pid {
            Some(pid) => sample.process(pid).cloned().unwrap_or_default(),
            None => Arc::new(common_owner(sample, &parts(sample, &places))),
        };
        let (state, started, cpu_time) = match key {
            Key { pid: Some(pid), tid: Some(tid), .. } => {
                let account = usage::account_of(sample, pid, Some(tid)).ok();
                (account.and_then(|own| own.state), account.map(|own| own.started), account.map(|own| own.cpu_time))
            }
            _ => (owner.state, owner.started, owner.cpu_time),
        };
        let name = match key {
            Key { tid: Some(_), .. } => &first.name,
            Key { pid: Some(_), .. } => &first.process_name,
            Key { name, .. } => name.unwrap_or_default(),
        };
        TaskEntry { grouping, pid: key.pid, tid: key.tid, name, state, started, cpu_time, owner, places, run_time }
    }
}
