//! Some counts were withheld because they cannot be true.

use super::survey::cpus_where;
use crate::metrics::{
    finding::{Finding, Severity},
    snapshot::Snapshot,
};

pub fn check(snapshot: &Snapshot) -> Option<Finding> {
    let cpus = cpus_where(snapshot, |cpu| snapshot.is_implausible(cpu))?;
    let text = format!(
        "Counts on {} contradict each other or the kernel's busy time, and are withheld. A hypervisor's virtual PMU is \
         the usual cause: 'pmctop check' tests it.",
        cpus.phrase()
    );
    Some(Finding::new("implausible_counts", Severity::Warning, cpus, text))
}
