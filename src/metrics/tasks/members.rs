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
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// The tasks of one row, before any figure is worked out.
pub struct Members<'a> {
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

impl<'a> Members<'a> {
    /// The busiest first.
    pub fn of_each_row(sample: &'a Sample, grouping: Grouping, is_wanted: impl Fn(&TaskSample) -> bool) -> Vec<Self> {
        let mut rows = BTreeMap::new();
        for (index, task) in sample.tasks.iter().enumerate().filter(|(_, task)| is_wanted(task)) {
            let key = grouping.key(sample, task);
            let members =
                rows.entry(key).or_insert_with(|| Self { grouping, key, places: Places::default(), run_time: 0 });
            members.places.indices.push(index);
            members.run_time = members.run_time.saturating_add(task.run_time);
        }
        let mut rows = Vec::from_iter(rows.into_values());
        rows.sort_by_key(|members| Reverse(members.run_time));
        rows
    }

    pub fn into_entry(self, sample: &'a Sample) -> TaskEntry<'a> {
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
            Key { name, .. } => name,
        };
        TaskEntry { grouping, pid: key.pid, tid: key.tid, name, state, started, cpu_time, owner, places, run_time }
    }
}
