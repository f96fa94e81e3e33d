//! Tasks wait for I/O. Any backup or copy does, so that is a warning only where a limit holds them back.

use super::stalled::{self, Resource, Stalled, of_cgroups};
use crate::{
    base::units::{seconds, size},
    findings::{
        culprits,
        facts::Facts,
        finding::{Finding, Severity},
        rule::Rule,
    },
    machine::CpuSet,
};

pub const RULE: Rule = Rule::Lasting {
    symptoms: |facts| stalled::symptoms(facts, at_limits(facts).first()),
    describe: |facts, _| describe(facts, &at_limits(facts), Severity::Warning),
};

pub const NOTICE: Rule = Rule::Lasting {
    symptoms: |facts| stalled::symptoms(facts, IO.stalled(facts, NOTICE_PCT).first()),
    describe: |facts, _| describe(facts, &IO.stalled(facts, NOTICE_PCT), Severity::Notice),
};

const BPS: &str = "reached_io_max_bps";
const IO: Resource = Resource {
    stall_of_machine: "io_stall_seconds",
    stall_of_cgroup: "cgroup_io_stall_seconds",
    limits: [BPS, "reached_io_max_iops"],
};

const AT_LIMIT_PCT: f64 = 10.0;
const NOTICE_PCT: f64 = 40.0;

fn at_limits<'a>(facts: &'a Facts) -> Vec<Stalled<'a>> {
    IO.stalled(facts, AT_LIMIT_PCT).into_iter().filter(|stalled| stalled.limit.is_some()).collect()
}

/// Which of the waiting cgroups moves the most. They may use different devices, so it is not called the cause.
fn heaviest(facts: &Facts, all: &[Stalled]) -> Option<String> {
    let waiting =
        of_cgroups(facts, "cgroup_io_bytes").filter(|(path, _)| all.iter().any(|own| own.cgroup == Some(path)));
    let (path, bytes) = waiting.max_by(|a, b| a.1.total_cmp(&b.1))?;
    let rate = size(bytes / seconds(facts.interval.max(1)));
    Some(match all {
        [_] => format!(" They move {rate} a second."),
        _ => format!(" Of these, {} moves the most: {rate} a second.", culprits::cgroup_name(path)),
    })
}

fn describe(facts: &Facts, all: &[Stalled], severity: Severity) -> Option<Finding> {
    let (worst, others) = all.split_first()?;
    let blocked = culprits::blocked(facts, |process| worst.holds(process));
    let (cause, ending) = match &worst.limit {
        Some(limit) => {
            let rate = if limit.channel == BPS { size(limit.value) } else { format!("{:.0} requests", limit.value) };
            let cause = format!(": {} is at its limit of {rate} a second (io.max)", worst.holder_of(limit));
            (cause, " Raise the limit, or do less I/O.".into())
        }
        None => (String::new(), heaviest(facts, all).unwrap_or_default() + " 'iostat -x 1' says which device is busy."),
    };
    let text = format!(
        "{} wait for I/O {:.0}% of the time{cause}.{}{}{ending}",
        worst.subject(),
        worst.pct,
        culprits::sentence("In uninterruptible sleep", &blocked),
        stalled::also_waiting(others)
    );
    Some(Finding::new("io_pressure", severity, CpuSet::default(), text).with_tasks(blocked).in_cgroup(worst.cgroup))
}
