//! Who is stalled, by the kernel's pressure stall information, and which cgroup's limit that can be put down to.

use crate::{
    base::{text::listed, units::seconds},
    findings::{
        culprits,
        facts::Facts,
        survey::{self, Symptom},
    },
    metrics::TaskEntry,
};
use std::path::Path;

const MOST_OTHERS: usize = 3;

/// The channels of one resource.
pub struct Resource {
    pub stall_of_machine: &'static str,
    pub stall_of_cgroup: &'static str,
    /// Each has a value only for a cgroup that has reached that limit.
    pub limits: [&'static str; 2],
}

pub struct ReachedLimit<'a> {
    pub cgroup: &'a str,
    pub channel: &'static str,
    pub value: f64,
}

pub struct Stalled<'a> {
    /// `None` for the machine as a whole.
    pub cgroup: Option<&'a str>,
    pub pct: f64,
    /// Its own, or that of a cgroup above it.
    pub limit: Option<ReachedLimit<'a>>,
}

pub fn is_within(cgroup: &str, outer: &str) -> bool {
    Path::new(cgroup).starts_with(outer)
}

/// The cgroups for which a channel has a value.
pub fn of_cgroups<'a>(facts: &'a Facts, channel: &str) -> impl Iterator<Item = (&'a str, f64)> + use<'a> {
    let values = facts.tasks.sample.cgroups.iter().zip(facts.channel(channel));
    values.filter_map(|(path, value)| Some((path.as_str(), value.ok()?)))
}

impl Resource {
    /// The nearest one.
    fn limit_over<'a>(&self, facts: &'a Facts, stalled: &str) -> Option<ReachedLimit<'a>> {
        let reached = self.limits.into_iter().flat_map(|channel| {
            of_cgroups(facts, channel).map(move |(cgroup, value)| ReachedLimit { cgroup, channel, value })
        });
        reached.filter(|limit| is_within(stalled, limit.cgroup)).max_by_key(|limit| limit.cgroup.len())
    }

    /// The innermost cgroups that are stalled for at least `least_pct`, or else the machine. Those at a limit come
    /// first, and then the worst.
    pub fn stalled<'a>(&self, facts: &'a Facts, least_pct: f64) -> Vec<Stalled<'a>> {
        let pct = |stall: f64| (100.0 * stall / seconds(facts.interval.max(1))).min(100.0);
        let all = Vec::from_iter(of_cgroups(facts, self.stall_of_cgroup).filter(|(_, stall)| pct(*stall) >= least_pct));
        let mut found = Vec::new();
        for &(path, stall) in &all {
            if !all.iter().any(|&(inner, _)| inner != path && is_within(inner, path)) {
                found.push(Stalled { cgroup: Some(path), pct: pct(stall), limit: self.limit_over(facts, path) });
            }
        }
        found.sort_by(|a, b| b.limit.is_some().cmp(&a.limit.is_some()).then(b.pct.total_cmp(&a.pct)));
        if found.is_empty() {
            let of_machine = facts.of_machine(self.stall_of_machine).map(pct).filter(|&pct| pct >= least_pct);
            found.extend(of_machine.map(|pct| Stalled { cgroup: None, pct, limit: None }));
        }
        found
    }
}

impl Stalled<'_> {
    pub fn holds(&self, process: &TaskEntry) -> bool {
        self.cgroup.is_none_or(|cgroup| process.cgroup().is_some_and(|own| is_within(own, cgroup)))
    }

    /// `Tasks of db.service`, or `Tasks`.
    pub fn subject(&self) -> String {
        self.cgroup.map_or("Tasks".into(), |path| format!("Tasks of {}", culprits::cgroup_name(path)))
    }

    /// `it`, if the limit is its own.
    pub fn holder_of(&self, limit: &ReachedLimit) -> String {
        if self.cgroup == Some(limit.cgroup) { "it".into() } else { culprits::cgroup_name(limit.cgroup) }
    }
}

/// A stall belongs to no CPU, so the symptom is the whole machine's.
pub fn symptoms(facts: &Facts, worst: Option<&Stalled>) -> Vec<Symptom> {
    worst.map(|worst| survey::symptoms(facts, |_| Some(worst.pct))).unwrap_or_default()
}

/// ` Also waiting: web.service.`, or nothing.
pub fn also_waiting(others: &[Stalled]) -> String {
    let mut names = Vec::from_iter(others.iter().filter_map(|other| other.cgroup).map(culprits::cgroup_name));
    if names.len() > MOST_OTHERS {
        let unnamed = names.split_off(MOST_OTHERS).len();
        names.push(format!("{unnamed} more"));
    }
    if names.is_empty() { String::new() } else { format!(" Also waiting: {}.", listed(names, "and")) }
}
