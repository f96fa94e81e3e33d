//! Tasks wait for memory to be reclaimed, swapped in or read back.

use super::stalled::{self, Resource, is_within};
use crate::{
    base::{text::listed, units::size},
    findings::{
        culprits,
        facts::Facts,
        finding::{Finding, FindingTask, Severity},
        rule::Rule,
        survey::Affected,
    },
    machine::CpuSet,
    metrics::TaskEntry,
};

pub const RULE: Rule =
    Rule::Lasting { symptoms: |facts| stalled::symptoms(facts, MEMORY.stalled(facts, STALLED_PCT).first()), describe };

const HIGH: &str = "reached_memory_high_bytes";
const MEMORY: Resource = Resource {
    stall_of_machine: "memory_stall_seconds",
    stall_of_cgroup: "cgroup_memory_stall_seconds",
    limits: [HIGH, "reached_memory_max_bytes"],
};

const STALLED_PCT: f64 = 10.0;
const MACHINE_FULL_PCT: f64 = 90.0;
/// A process is named for its size only if it holds this share of the memory that is short.
const LEAST_SHARE: f64 = 0.1;

/// The sentence that names those who hold most of `bytes`, and they themselves.
fn largest(facts: &Facts, bytes: f64, is_inside: impl Fn(&TaskEntry) -> bool) -> (String, Vec<FindingTask>) {
    let resident =
        |process: &TaskEntry| Some(process.owner.rss_bytes? as f64).filter(|&own| own >= LEAST_SHARE * bytes);
    let holders = culprits::ranked(facts, |process| resident(process).filter(|_| is_inside(process)));
    let names = holders.iter().map(|(task, bytes)| format!("{} with {}", culprits::name(task), size(*bytes)));
    let text = if holders.is_empty() { String::new() } else { format!(" Largest: {}.", listed(names, "and")) };
    (text, holders.into_iter().map(|(task, _)| task).collect())
}

fn describe(facts: &Facts, _: &Affected) -> Option<Finding> {
    let all = MEMORY.stalled(facts, STALLED_PCT);
    let (worst, others) = all.split_first()?;
    let total = facts.of_machine("mem_total_bytes");
    let used_pct = facts.of_machine("mem_used_bytes").zip(total).map(|(used, total)| 100.0 * used / total);
    let (cause, (holders, mut tasks), remedy) = match (&worst.limit, used_pct.zip(total)) {
        (Some(limit), _) => {
            let file = if limit.channel == HIGH { "memory.high" } else { "memory.max" };
            let is_inside = |process: &TaskEntry| process.cgroup().is_some_and(|own| is_within(own, limit.cgroup));
            let cause = format!(": {} is at its limit of {} ({file})", worst.holder_of(limit), size(limit.value));
            (cause, largest(facts, limit.value, is_inside), "Raise the limit, or use less.")
        }
        (None, Some((used_pct, total))) if used_pct >= MACHINE_FULL_PCT => {
            let cause = format!(": {used_pct:.0}% of the machine's {} are in use", size(total));
            (cause, largest(facts, total, |_| true), "Use less, or give the machine more.")
        }
        _ => (String::new(), Default::default(), "The cause was not seen: no limit that could be read is reached."),
    };
    let mut blocked = culprits::blocked(facts, |process| worst.holds(process));
    blocked.retain(|task| !tasks.contains(task));
    let text = format!(
        "{} wait for memory {:.0}% of the time{cause}.{holders}{} {remedy}{}",
        worst.subject(),
        worst.pct,
        culprits::sentence("In uninterruptible sleep", &blocked),
        stalled::also_waiting(others)
    );
    tasks.extend(blocked);
    Some(
        Finding::new("memory_pressure", Severity::Warning, CpuSet::default(), text)
            .with_tasks(tasks)
            .in_cgroup(worst.cgroup),
    )
}
