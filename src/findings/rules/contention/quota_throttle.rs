//! A cgroup is held at its quota of CPU time.

use crate::{
    base::{text::counted, units::seconds},
    findings::{
        culprits,
        facts::Facts,
        finding::{Finding, Severity},
        rule::Rule,
        survey::{self, Affected, Symptom},
    },
    machine::CpuSet,
    metrics::Input,
};
use std::path::Path;

pub const RULE: Rule = Rule::Lasting { symptoms, describe };

/// Of one CPU.
const THROTTLED_PCT: f64 = 10.0;
const MOST_NAMED: usize = 3;

struct Throttled<'a> {
    path: &'a str,
    lost_pct: f64,
    quota_cpus: Option<f64>,
}

/// The worst first.
fn throttled<'a>(facts: &'a Facts) -> Vec<Throttled<'a>> {
    let quotas = facts.channel("quota_cpus");
    let mut found = Vec::new();
    for (place, (path, time)) in facts.tasks.sample.cgroups.iter().zip(facts.channel("throttled_seconds")).enumerate() {
        let lost_pct = 100.0 * time.unwrap_or(0.0) / seconds(facts.interval.max(1));
        if lost_pct >= THROTTLED_PCT {
            found.push(Throttled { path, lost_pct, quota_cpus: quotas.get(place).and_then(|quota| quota.ok()) });
        }
    }
    found.sort_by(|a, b| b.lost_pct.total_cmp(&a.lost_pct));
    found
}

/// Its tasks move from CPU to CPU, so the symptom is the whole machine's.
fn symptoms(facts: &Facts) -> Vec<Symptom> {
    throttled(facts).first().map(|worst| survey::symptoms(facts, |_| Some(worst.lost_pct))).unwrap_or_default()
}

fn machine_idle_pct(facts: &Facts) -> Option<f64> {
    let cpus = facts.cpus.len();
    let sum: Option<f64> = (0..cpus).map(|cpu| facts.accounted_pct(cpu, Input::IdleSeconds)).sum();
    Some(sum? / cpus as f64)
}

fn describe(facts: &Facts, _: &Affected) -> Option<Finding> {
    let all = throttled(facts);
    let (worst, others) = all.split_first()?;
    let tasks_in = |cgroup: &Throttled| {
        culprits::among(facts, |task| {
            let own = facts.tasks.sample.process(task.pid).and_then(|process| process.cgroup.as_deref());
            own.is_some_and(|own| Path::new(own).starts_with(cgroup.path))
        })
    };
    let mut tasks = tasks_in(worst);
    let quota = worst.quota_cpus.map(|cpus| format!(" of {cpus:.2} CPUs"));
    let idle = machine_idle_pct(facts).map(|idle| format!(", while the machine is {idle:.0}% idle"));
    let file = if facts.context().settings.has_v1_quotas { "cpu.cfs_quota_us" } else { "cpu.max" };
    let mut text = format!(
        "{}{} is held at its quota{} and loses {:.0}% of a CPU to it{}. Raise its CPU limit ({file}), or run fewer threads.",
        culprits::cgroup_name(worst.path),
        culprits::aside(&tasks),
        quota.unwrap_or_default(),
        worst.lost_pct,
        idle.unwrap_or_default(),
    );
    if !others.is_empty() {
        let (named, unnamed) = others.split_at(others.len().min(MOST_NAMED));
        let mut names = Vec::from_iter(named.iter().map(|other| culprits::cgroup_name(other.path)));
        names.extend((!unnamed.is_empty()).then(|| counted(unnamed.len() as u64, "more cgroup")));
        text += &format!(" Also held: {}.", names.join(", "));
        tasks.extend(named.iter().flat_map(tasks_in));
    }
    Some(
        Finding::new("quota_throttle", Severity::Warning, CpuSet::default(), text)
            .with_tasks(tasks)
            .in_cgroup(Some(worst.path)),
    )
}
