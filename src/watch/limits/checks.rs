//! Holds the figures of a watch against the user's limits.

use super::evidence::{self, Doubt};
use crate::{
    base::{
        text::counted,
        units::{Nanos, compact, span},
    },
    machine::CpuId,
    sample::trace::{Ending, Limits, ThreadLimit},
    watch::{
        report::{CpuReport, Gaps, Gate, Limit, LimitResult, Outcome},
        state::Progress,
        summary::chains::ChainSummary,
        tasks::Extremes,
    },
};

/// One limit, and what one CPU showed of its figure.
#[derive(Debug, Clone)]
pub struct Check {
    pub limit: Limit,
    /// The threads to which the limit is confined, as typed.
    pub threads: Option<String>,
    pub cpu: CpuId,
    pub most: f64,
    /// The figure, or why there is none.
    pub seen: Result<f64, String>,
    /// What the watch missed that could hide a breach.
    pub doubt: Option<String>,
    /// Why some thread may have broken the limit all the same. With no figure at all, that adds nothing.
    pub possible_breach: Option<String>,
}

fn title(limit: Limit) -> &'static str {
    match limit {
        Limit::Intrusions => "intrusions",
        Limit::Preemption => "longest preemption",
        Limit::Idle => "longest idle time",
        Limit::Period => "longest period",
        Limit::Smi => "SMIs",
        Limit::IrqRate => "interrupts a second",
        Limit::Latency => "longest wake-up latency",
        Limit::Run => "longest run",
        Limit::IrqTime => "longest interrupt",
        Limit::Noise => "longest noise",
        Limit::Missed => "missed cycles",
        Limit::Chain => "longest time",
    }
}

impl Check {
    pub fn is_broken(&self) -> bool {
        self.seen.as_ref().is_ok_and(|&seen| seen > self.most)
    }

    /// The highest of several CPUs speaks for all. One with no figure and no doubt has nothing to say.
    fn rank(&self) -> (bool, bool, Option<u64>) {
        let is_doubted = !self.is_broken() && (self.doubt.is_some() || self.possible_breach.is_some());
        (self.is_broken(), is_doubted, self.seen.as_ref().ok().map(|&seen| seen as u64))
    }

    pub fn result(self) -> LimitResult {
        let is_count = matches!(self.limit, Limit::Intrusions | Limit::Smi | Limit::IrqRate | Limit::Missed);
        let format = |value: f64| if is_count { compact(value) } else { span(value as Nanos) };
        let against = |seen, side| format!("{}, {side} the limit of {}", format(seen), format(self.most));
        let doubt = self.doubt.as_ref().or(self.possible_breach.as_ref().filter(|_| self.seen.is_ok()));
        let (status, text) = match (&self.seen, doubt) {
            // A breach that was seen stands, whatever else was missed.
            (&Ok(seen), _) if self.is_broken() => (Outcome::Fail, against(seen, "over")),
            (_, Some(reason)) | (Err(reason), None) => (Outcome::Unknown, format!("cannot tell, as {reason}")),
            (&Ok(seen), None) => (Outcome::Pass, against(seen, "within")),
        };
        let whose = self.threads.as_ref().map(|threads| format!(" of {threads}")).unwrap_or_default();
        let text = format!("{}{whose}: {text}", title(self.limit));
        LimitResult { limit: self.limit, cpu: self.cpu, status, text, threads: self.threads }
    }
}

/// Of checks of one limit on several CPUs, the one that decides. Of equal ones, the first.
pub fn worst(checks: Vec<Check>) -> Option<Check> {
    let has_figure = checks.iter().any(|check| check.seen.is_ok());
    let mut worst = checks.into_iter().rev().max_by_key(Check::rank)?;
    if has_figure {
        worst.doubt = worst.doubt.or(worst.possible_breach.take());
    }
    Some(worst)
}

/// A thread takes its figures from CPU to CPU. A limit on threads is therefore judged once if the workload is
/// followed, or if its moves have left a CPU without the figure.
pub fn join_across_cpus(mut checks: Vec<Check>, follows: bool, has_moved: bool) -> Vec<Check> {
    for &limit in evidence::ON_THREADS {
        if follows || (has_moved && checks.iter().any(|check| check.limit == limit && check.seen.is_err())) {
            let of_limit = checks.extract_if(.., |check| check.limit == limit).collect();
            checks.extend(worst(of_limit));
        }
    }
    checks
}

/// `extremes` are those of all the workload's threads.
pub fn of_cpu(limits: &Limits, cpu: &CpuReport, extremes: &Extremes, doubts: &[Doubt]) -> Vec<Check> {
    let float = |value: Option<u64>| value.map(|value| value as f64);
    let longest = |gaps: Option<&Gaps>| float(gaps.map(|gaps| gaps.max_us.0));
    let mut checks = Vec::new();
    for (limit, most, seen) in [
        (Limit::Intrusions, float(limits.intrusions), Ok(cpu.intrusions() as f64)),
        (Limit::Preemption, float(limits.preemption), Ok(cpu.preemptions.max_us.0 as f64)),
        (Limit::Idle, float(limits.idle), longest(cpu.idle.as_ref()).ok_or("idle time is unknown")),
        (Limit::Period, float(limits.period), float(extremes.period).ok_or("no thread woke twice")),
        (Limit::Smi, float(limits.smi), float(cpu.smi).ok_or("this processor does not count them")),
        (Limit::IrqRate, limits.irq_rate, cpu.irq_per_s.ok_or("/proc/interrupts cannot be read")),
        (Limit::Latency, float(limits.latency), longest(cpu.latencies()).ok_or("no thread was woken")),
        (Limit::Run, float(limits.run), float(extremes.run).ok_or("no thread was woken")),
        (
            Limit::IrqTime,
            float(limits.irq_time),
            longest(cpu.interrupt_time.as_ref()).ok_or("interrupts were not traced"),
        ),
        (Limit::Noise, float(limits.noise), longest(cpu.noise()).ok_or("no probe spun")),
        (Limit::Missed, float(limits.missed), float(extremes.missed).ok_or("no thread woke at a steady pace")),
    ] {
        let Some(most) = most else { continue };
        let doubt = evidence::first_on(limit, doubts);
        let possible_breach = evidence::possible_breach(limit, most, extremes);
        checks.push(Check {
            limit,
            threads: None,
            cpu: cpu.cpu,
            most,
            seen: seen.map_err(String::from),
            doubt,
            possible_breach,
        });
    }
    checks
}

/// `extremes` are those of the threads on this CPU that the limit names.
pub fn of_threads(own: &ThreadLimit, progress: &Progress, cpu: CpuId, extremes: &Extremes, doubts: &[Doubt]) -> Check {
    let (limit, most) = (Limit::from(own.figure), own.most as f64);
    let seen = extremes.figure(own.figure).map(|seen| seen as f64);
    let doubt =
        evidence::first_on(limit, doubts).or_else(|| evidence::early_exit(progress, extremes.first_exit.as_ref()?));
    let possible_breach = evidence::possible_breach(limit, most, extremes);
    let seen = seen.ok_or_else(|| format!("{} names no thread of the workload that has this figure", own.thread));
    Check { limit, threads: Some(own.thread.clone()), cpu, most, seen, doubt, possible_breach }
}

/// `extremes` are those of its stages, and `doubts` those of every CPU.
pub fn of_chain(
    chain: &ChainSummary,
    most: Nanos,
    progress: &Progress,
    extremes: &Extremes,
    doubts: &[Doubt],
) -> Check {
    let ChainSummary { report, cpu, has_finished, .. } = chain;
    let (limit, most) = (Limit::Chain, most as f64);
    let doubt =
        evidence::first_on(limit, doubts).or_else(|| evidence::early_exit(progress, extremes.first_exit.as_ref()?));
    let unfinished = (!has_finished).then(|| "no cycle went through every stage".into());
    let seen = report.time.as_ref().map(|time| time.max_us.0 as f64);
    Check {
        limit,
        threads: Some(report.name()),
        cpu: *cpu,
        most,
        seen: seen.ok_or_else(|| report.time_missing.clone().unwrap_or_default()),
        doubt,
        possible_breach: unfinished.or_else(|| evidence::possible_breach(limit, most, extremes)),
    }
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
