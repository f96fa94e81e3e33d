//! Holds a CPU's report against the user's limits.

use super::evidence::Doubt;
use crate::{
    base::units::{Nanos, compact, span},
    sample::trace::Limits,
    watch::report::{CpuReport, Limit, LimitResult, Outcome},
};

/// One limit, and the figure that is held against it.
struct Check {
    limit: Limit,
    title: &'static str,
    /// `None` if the user did not set this limit.
    most: Option<f64>,
    /// The figure, or why there is none.
    seen: Result<f64, &'static str>,
    format: fn(f64) -> String,
}

fn checks(limits: &Limits, cpu: &CpuReport, longest_period: Option<Nanos>) -> [Check; 9] {
    let float = |value: Option<u64>| value.map(|value| value as f64);
    let time = |nanos| span(nanos as Nanos);
    let latency = cpu.latency.as_ref().filter(|latency| latency.count > 0);
    [
        Check {
            limit: Limit::Intrusions,
            title: "intrusions",
            most: float(limits.intrusions),
            seen: Ok(cpu.intrusions() as f64),
            format: compact,
        },
        Check {
            limit: Limit::Preemption,
            title: "longest preemption",
            most: float(limits.preemption),
            seen: Ok(cpu.preemptions.max_us.0 as f64),
            format: time,
        },
        Check {
            limit: Limit::Idle,
            title: "longest idle time",
            most: float(limits.idle),
            seen: float(cpu.idle.as_ref().map(|idle| idle.max_us.0)).ok_or("idle time is unknown"),
            format: time,
        },
        Check {
            limit: Limit::Period,
            title: "longest period",
            most: float(limits.period),
            seen: float(longest_period).ok_or("no thread woke twice"),
            format: time,
        },
        Check {
            limit: Limit::Smi,
            title: "SMIs",
            most: float(limits.smi),
            seen: float(cpu.smi).ok_or("this processor does not count them"),
            format: compact,
        },
        Check {
            limit: Limit::IrqRate,
            title: "interrupts a second",
            most: limits.irq_rate,
            seen: cpu.irq_per_s.ok_or("/proc/interrupts cannot be read"),
            format: compact,
        },
        Check {
            limit: Limit::Latency,
            title: "longest wake-up latency",
            most: float(limits.latency),
            seen: float(latency.map(|latency| latency.max_us.0)).ok_or("no thread was woken"),
            format: time,
        },
        Check {
            limit: Limit::Run,
            title: "longest run",
            most: float(limits.run),
            seen: float(cpu.max_run_us.map(|run| run.0)).ok_or("no thread was woken"),
            format: time,
        },
        Check {
            limit: Limit::IrqTime,
            title: "longest interrupt",
            most: float(limits.irq_time),
            seen: float(cpu.interrupt_time.as_ref().map(|time| time.max_us.0)).ok_or("interrupts were not traced"),
            format: time,
        },
    ]
}

pub fn judge(limits: &Limits, cpu: &CpuReport, longest_period: Option<Nanos>, doubts: &[Doubt]) -> Vec<LimitResult> {
    let mut results = Vec::new();
    for Check { limit, title, most, seen, format } in checks(limits, cpu, longest_period) {
        let Some(most) = most else { continue };
        let result = |status, text| LimitResult { limit, cpu: cpu.cpu, status, text: format!("{title}: {text}") };
        // With no figure at all, the silence of one thread adds nothing.
        let doubt =
            doubts.iter().find(|doubt| doubt.bears_on(limit) && (seen.is_ok() || !matches!(doubt, Doubt::Silent(..))));
        results.push(match (seen, doubt) {
            // A breach that was seen stands, whatever else was missed.
            (Ok(seen), _) if seen > most => {
                result(Outcome::Fail, format!("{}, over the limit of {}", format(seen), format(most)))
            }
            (_, Some(doubt)) => result(Outcome::Unknown, format!("cannot tell, as {}", doubt.reason())),
            (Err(reason), None) => result(Outcome::Unknown, format!("cannot tell, as {reason}")),
            (Ok(seen), None) => {
                result(Outcome::Pass, format!("{}, within the limit of {}", format(seen), format(most)))
            }
        });
    }
    results
}
