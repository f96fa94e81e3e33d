//! A CPU spins in its idle loop, so its counts describe that loop.

use crate::findings::{
    facts::Facts,
    finding::{Finding, Severity},
    survey::{cpus_are, cpus_where},
};

pub fn check(facts: &Facts) -> Option<Finding> {
    let cpus = cpus_where(facts, |cpu| facts.polls(cpu))?;
    let cause = if facts.context().settings.idle_polls {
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
