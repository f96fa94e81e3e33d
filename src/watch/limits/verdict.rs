//! Exclusive, disturbed or unknown, with the evidence in a sentence.

use super::evidence::Doubt;
use crate::{
    base::{
        text::{counted, listed},
        units::{Nanos, span},
    },
    sample::trace::{WatchSetup, Workload},
    watch::report::{ChosenBy, CpuReport, Verdict},
};

/// Fills in the CPU's verdict and evidence.
pub fn judge(setup: &WatchSetup, cpu: &mut CpuReport, doubts: &[Doubt], duration: Nanos) {
    let faults = faults(cpu);
    let objections: Vec<String> = doubts.iter().filter_map(|doubt| doubt.objection.clone()).collect();
    let (verdict, finding) = if !faults.is_empty() {
        (Verdict::Disturbed, listed(faults.iter().chain(&objections), "and"))
    } else if !objections.is_empty() {
        (Verdict::Unknown, format!("no intruder was seen, but {}", listed(objections, "and")))
    } else if !cpu.intruders.is_empty() {
        (Verdict::Exclusive, "only allowed tasks visited and the workload was never throttled".into())
    } else {
        (Verdict::Exclusive, "no other task ran and the workload was never throttled".into())
    };
    cpu.verdict = verdict;
    cpu.evidence = format!(
        "In {}, {finding}. {}. Not measured: {}.",
        span(duration),
        workload(setup, cpu),
        unmeasured(setup, cpu)
    );
}

fn faults(cpu: &CpuReport) -> Vec<String> {
    let mut faults = Vec::new();
    if let Some(worst) = cpu.unexpected_intruders().next() {
        let total = cpu.unexpected_intruders().map(|intruder| intruder.total_us.0).fold(0, Nanos::saturating_add);
        faults.push(format!(
            "other tasks ran {} for {} in all, {} the most",
            counted(cpu.intrusions(), "time"),
            span(total),
            worst.name
        ));
    }
    if cpu.throttles > 0 {
        faults.push(format!("the workload was throttled {}", counted(cpu.throttles, "time")));
    }
    if cpu.overruns > 0 {
        faults.push(format!("the workload overran its SCHED_DEADLINE runtime {}", counted(cpu.overruns, "time")));
    }
    faults
}

fn workload(setup: &WatchSetup, cpu: &CpuReport) -> String {
    let Some(workload) = &cpu.workload else {
        return match setup.workload {
            Workload::Longest => "No process was seen here, so there is no workload".into(),
            _ => "The workload was never seen on this CPU".into(),
        };
    };
    if let Some(probe) = &cpu.probe {
        let (what, held_pct) = (probe.describe(), workload.held_pct);
        return format!("pmctop loaded this CPU with a probe that {what}, which had {held_pct:.1}% of the time");
    }
    let origin = match (workload.chosen_by, workload.pid) {
        (ChosenBy::Longest, Some(pid)) => format!("pid {pid}, taken as the workload since it held the CPU longest"),
        (ChosenBy::RealTime, Some(pid)) => format!("pid {pid}, taken as the workload since it is a real-time process"),
        (_, Some(pid)) => format!("pid {pid}"),
        (ChosenBy::Thread, None) => "chosen by --thread".into(),
        (ChosenBy::Pid, None) => format!("{} processes", setup.workload.listed().len()),
        (_, None) => "the command".into(),
    };
    format!("{} ({origin}) had {:.1}% of the time", workload.name, workload.held_pct)
}

fn unmeasured(setup: &WatchSetup, cpu: &CpuReport) -> String {
    if cpu.noise().is_some() && setup.traces_handlers {
        return "what took the time that the kernel never saw".into();
    } else if cpu.noise().is_some() {
        return "how much of the noise is from interrupts (--trace-irqs)".into();
    }
    let handlers = if setup.traces_handlers { "" } else { "time spent in interrupts (--trace-irqs); " };
    let firmware = if cpu.smi.is_some() { "time spent in SMIs and NMIs" } else { "SMIs, and time spent in NMIs" };
    format!("{handlers}{firmware}")
}
