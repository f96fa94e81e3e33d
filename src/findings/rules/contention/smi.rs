//! Firmware interrupted the CPUs.

use crate::{
    base::text::counted,
    findings::{
        facts::Facts,
        finding::{Finding, Severity},
        survey::affected,
    },
    metrics::SMI,
};

/// A scaled count need not be whole.
const LEAST_COUNT: f64 = 0.5;

pub fn check(facts: &Facts) -> Option<Finding> {
    let stopped = affected(facts, |cpu| facts.figure(cpu, SMI).value().filter(|&count| count >= LEAST_COUNT))?;
    let text = format!(
        "Firmware stopped the CPUs for {} (SMI), unseen by the kernel. Turn off legacy USB, power capping and memory \
         error polling in the firmware's settings.",
        counted(stopped.degree.round() as u64, "system management interrupt")
    );
    Some(Finding::new("smi", Severity::Warning, stopped.cpus, text).of_degree(stopped.degree))
}
