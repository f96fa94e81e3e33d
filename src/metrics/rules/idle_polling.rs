//! A CPU spins in its idle loop, so its counts describe that loop.

use super::survey::{accounted_pct, cpus_are, cpus_where};
use crate::metrics::{
    finding::{Finding, Severity},
    inputs::Input,
    snapshot::Snapshot,
};

/// The share of the interval for which the CPU is both unhalted and idle.
const POLLING_PCT: f64 = 40.0;

pub fn polls(snapshot: &Snapshot, cpu: usize) -> bool {
    let values = &snapshot.cpus[cpu];
    let Some(idle) = accounted_pct(snapshot, cpu, Input::IdleSeconds) else { return false };
    // Without reference cycles "busy" is the kernel's own figure, and only the number of cycles can tell.
    if values.count(snapshot.evaluator.binding.key_counters[values.kind].reference).is_none() {
        return values.cycles_while_idle && idle >= POLLING_PCT;
    }
    snapshot.busy(cpu).value().is_some_and(|unhalted| unhalted + idle >= 100.0 + POLLING_PCT)
}

pub fn check(snapshot: &Snapshot) -> Option<Finding> {
    let cpus = cpus_where(snapshot, |cpu| polls(snapshot, cpu))?;
    let cause = if snapshot.context().settings.idle_polls {
        "the kernel was booted with idle=poll"
    } else {
        "something holds /dev/cpu_dma_latency at 0, or the idle driver polls"
    };
    let text = format!(
        "{} unhalted while the kernel counts idle time, because {cause}. Busy and the ratios there describe the idle \
         loop: go by user and system time, or let idle CPUs halt.",
        cpus_are(&cpus)
    );
    Some(Finding::new("idle_polling", Severity::Notice, cpus, text))
}
