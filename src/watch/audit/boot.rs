//! The boot parameters that set a CPU aside: `isolcpus`, `nohz_full` and `rcu_nocbs`.

use super::case::{Case, evidence};
use crate::{machine::CpuSet, watch::advice::isolation::BOOT_CPU};

/// A parameter's present list with the watched CPUs added, less one CPU if the system would have none left.
fn extended(present: &CpuSet, case: &Case) -> CpuSet {
    let wanted = present.union(case.all);
    if !case.system.online.without(&wanted).is_empty() {
        return wanted;
    }
    let kept = case.system.online.without(present).first().unwrap_or(BOOT_CPU);
    wanted.without(&CpuSet::one(kept))
}

fn needed_by_the_system(case: &Case) -> String {
    if case.system.online.len() == 1 {
        "It is the only CPU, so the system needs it too.".into()
    } else {
        format!("The system needs one CPU for its own work, so leave it cpu{} and use the others.", case.cpu)
    }
}

pub fn not_isolated(case: &Case) -> Option<String> {
    if case.system.isolated.contains(case.cpu) {
        return None;
    }
    let list = extended(&case.system.isolated, case);
    let fix = if list.contains(case.cpu) {
        format!(
            "Boot with isolcpus=managed_irq,domain,{list}, or put it in a cgroup of its own and \
             'echo isolated > cpuset.cpus.partition'."
        )
    } else {
        needed_by_the_system(case)
    };
    let seen = evidence(case.seen.intrusions(), "run", " of other tasks");
    Some(format!("The scheduler may put any task on cpu{}.{seen} {fix}", case.cpu))
}

pub fn tick(case: &Case) -> Option<String> {
    if case.system.nohz_full.contains(case.cpu) {
        return None;
    }
    let list = extended(&case.system.nohz_full, case);
    let fix = if !list.contains(case.cpu) {
        needed_by_the_system(case)
    } else if case.cpu == BOOT_CPU {
        "The boot CPU always does, to keep time for the others. Run the workload on another CPU.".into()
    } else if case.system.lacks_nohz_full {
        "This kernel cannot stop the tick: that needs one built with CONFIG_NO_HZ_FULL.".into()
    } else {
        format!("Boot with nohz_full={}.", list.without(&CpuSet::one(BOOT_CPU)))
    };
    let ticks = case.interrupts(|name| name.starts_with("LOC") || name.contains("arch_timer"));
    Some(format!(
        "cpu{} keeps its scheduler tick while busy.{} {fix}",
        case.cpu,
        evidence(ticks, "timer interrupt", "")
    ))
}

pub fn rcu_callbacks(case: &Case) -> Option<String> {
    // nohz_full offloads the callbacks too. With one CPU there is nowhere to offload them to.
    let system = case.system;
    if system.rcu_nocbs.contains(case.cpu) || system.nohz_full.contains(case.cpu) || system.online.len() == 1 {
        return None;
    }
    let softirqs = case.seen.softirqs.iter().find(|softirq| softirq.name == "RCU").map_or(0, |softirq| softirq.count);
    // Under PREEMPT_RT a thread does the softirq's work.
    let seen = evidence(softirqs.saturating_add(case.runs_of("rcuc/")), "RCU softirq", "");
    Some(format!(
        "RCU callbacks run on cpu{}.{seen} Boot with rcu_nocbs={}.",
        case.cpu,
        case.all.union(&system.rcu_nocbs)
    ))
}
