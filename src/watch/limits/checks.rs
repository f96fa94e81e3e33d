//! Holds a CPU's report against the user's limits.

use super::evidence::Doubt;
use crate::{
    base::{
        text::counted,
        units::{Nanos, compact, span},
    },
    sample::trace::{Ending, Limits},
    watch::report::{CpuReport, Gaps, Gate, Limit, LimitResult, Outcome},
};

/// The title of a limit's figure, and the figure or why there is none.
fn figure(limit: Limit, cpu: &CpuReport, period: Option<Nanos>) -> (&'static str, Result<f64, &'static str>) {
    let float = |value: Option<u64>| value.map(|value| value as f64);
    let longest = |gaps: Option<&Gaps>| float(gaps.map(|gaps| gaps.max_us.0));
    match limit {
        Limit::Intrusions => ("intrusions", Ok(cpu.intrusions() as f64)),
        Limit::Preemption => ("longest preemption", Ok(cpu.preemptions.max_us.0 as f64)),
        Limit::Idle => ("longest idle time", longest(cpu.idle.as_ref()).ok_or("idle time is unknown")),
        Limit::Period => ("longest period", float(period).ok_or("no thread woke twice")),
        Limit::Smi => ("SMIs", float(cpu.smi).ok_or("this processor does not count them")),
        Limit::IrqRate => ("interrupts a second", cpu.irq_per_s.ok_or("/proc/interrupts cannot be read")),
        Limit::Latency => ("longest wake-up latency", longest(cpu.latencies()).ok_or("no thread was woken")),
        Limit::Run => ("longest run", float(cpu.max_run_us.map(|run| run.0)).ok_or("no thread was woken")),
        Limit::IrqTime => {
            ("longest interrupt", longest(cpu.interrupt_time.as_ref()).ok_or("interrupts were not traced"))
        }
    }
}

pub fn judge(limits: &Limits, cpu: &CpuReport, longest_period: Option<Nanos>, doubts: &[Doubt]) -> Vec<LimitResult> {
    let float = |value: Option<u64>| value.map(|value| value as f64);
    let time: fn(f64) -> String = |nanos| span(nanos as Nanos);
    let count: fn(f64) -> String = compact;
    let mut results = Vec::new();
    for (limit, most, format) in [
        (Limit::Intrusions, float(limits.intrusions), count),
        (Limit::Preemption, float(limits.preemption), time),
        (Limit::Idle, float(limits.idle), time),
        (Limit::Period, float(limits.period), time),
        (Limit::Smi, float(limits.smi), count),
        (Limit::IrqRate, limits.irq_rate, count),
        (Limit::Latency, float(limits.latency), time),
        (Limit::Run, float(limits.run), time),
        (Limit::IrqTime, float(limits.irq_time), time),
    ] {
        let Some(most) = most else { continue };
        let (title, seen) = figure(limit, cpu, longest_period);
        let against = |seen, side| format!("{}, {side} the limit of {}", format(seen), format(most));
        let (status, text) = match (seen, doubts.iter().find(|doubt| doubt.bears_on(limit))) {
            // A breach that was seen stands, whatever else was missed.
            (Ok(seen), _) if seen > most => (Outcome::Fail, against(seen, "over")),
            (_, Some(doubt)) => (Outcome::Unknown, format!("cannot tell, as {}", doubt.reason)),
            (Err(reason), None) => (Outcome::Unknown, format!("cannot tell, as {reason}")),
            (Ok(seen), None) => (Outcome::Pass, against(seen, "within")),
        };
        results.push(LimitResult { limit, cpu: cpu.cpu, status, text: format!("{title}: {text}") });
    }
    results
}

/// `None` if there are no limits. It is the same live and in a replay, since it rests on the traces alone.
pub fn gate(ending: Option<&Ending>, limits: &[LimitResult]) -> Option<Gate> {
    let status = limits.iter().map(|limit| limit.status).max()?;
    if let Some(failure) = ending.and_then(Ending::command_failure) {
        return Some(Gate { status: Outcome::Fail, text: format!("the command failed ({failure})") });
    }
    let worst = counted(limits.iter().filter(|limit| limit.status == status).count() as u64, "limit");
    let text = match status {
        Outcome::Fail => format!("{worst} did not hold"),
        Outcome::Unknown => format!("{worst} could not be judged"),
        Outcome::Pass => "every limit held".into(),
    };
    Some(Gate { status, text })
}
