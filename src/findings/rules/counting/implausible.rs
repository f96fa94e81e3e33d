//! Some counts were withheld because they cannot be true.

use crate::findings::{
    facts::Facts,
    finding::{Finding, Severity},
    survey::cpus_where,
};

pub fn check(facts: &Facts) -> Option<Finding> {
    let cpus = cpus_where(facts, |cpu| facts.is_implausible(cpu))?;
    let text = format!(
        "Counts on {} contradict each other or the kernel's busy time, and are withheld. A hypervisor's virtual PMU is \
         the usual cause: 'pmctop check' tests it.",
        cpus.phrase()
    );
    Some(Finding::new("implausible_counts", Severity::Warning, cpus, text))
}
