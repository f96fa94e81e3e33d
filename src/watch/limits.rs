//! Holds a CPU's report against the user's limits.

use super::report::{CpuReport, LimitResult};
use crate::{
    base::units::{Nanos, compact, span},
    sample::trace::Limits,
};

/// What was seen is a lower bound: it can break a limit even when it is too incomplete to pass one.
struct Seen {
    amount: Option<f64>,
    doubt: Option<&'static str>,
}

type Format = fn(f64) -> String;

pub fn judge(limits: &Limits, cpu: &CpuReport) -> Vec<LimitResult> {
    let lost = (cpu.lost_records > 0).then_some("switch records were lost");
    let unseen =
        lost.or((cpu.unexplained_us.0 > 0).then_some("some time belongs to the idle task or to an unseen one"));
    let absent = lost.or(cpu.workload.is_none().then_some("the workload was never seen here"));
    let seen = |amount: Option<u64>, doubt: Option<&'static str>, otherwise| Seen {
        amount: amount.map(|amount| amount as f64),
        doubt: doubt.or(amount.is_none().then_some(otherwise)),
    };
    let time: Format = |nanos| span(nanos as Nanos);
    let float = |limit: Option<u64>| limit.map(|limit| limit as f64);
    let longest_period = cpu.threads.iter().map(|thread| thread.period.max_us.0).max();
    let irq_rate =
        Seen { amount: cpu.irq_per_s, doubt: cpu.irq_per_s.is_none().then_some("/proc/interrupts cannot be read") };
    let cases = [
        (
            "max-intrusions",
            "intrusions",
            float(limits.intrusions),
            seen(Some(cpu.intrusions()), unseen, ""),
            compact as Format,
        ),
        (
            "max-preemption",
            "longest preemption",
            float(limits.preemption),
            seen(Some(cpu.preemptions.max_us.0), absent, ""),
            time,
        ),
        (
            "max-idle",
            "longest idle time",
            float(limits.idle),
            seen(cpu.idle.as_ref().map(|idle| idle.max_us.0), unseen, ""),
            time,
        ),
        (
            "max-period",
            "longest period",
            float(limits.period),
            seen(longest_period, absent, "no thread woke twice"),
            time,
        ),
        ("max-smi", "SMIs", float(limits.smi), seen(cpu.smi, None, "this processor does not count them"), compact),
        ("max-irq-rate", "interrupts a second", limits.irq_rate, irq_rate, compact),
    ];
    let judged = |(limit, what, most, seen, format): (&'static str, &str, Option<f64>, Seen, Format)| {
        let most = most?;
        let (status, text) = match (seen.amount, seen.doubt) {
            (Some(amount), _) if amount > most => {
                ("fail", format!("{what}: {}, over the limit of {}", format(amount), format(most)))
            }
            (Some(amount), None) => {
                ("pass", format!("{what}: {}, within the limit of {}", format(amount), format(most)))
            }
            (_, doubt) => ("unknown", format!("{what}: cannot tell, as {}", doubt.unwrap_or_default())),
        };
        Some(LimitResult { limit, cpu: cpu.cpu, status, text })
    };
    cases.into_iter().filter_map(judged).collect()
}
