//! Where the scheduler lets other work run ahead of the workload.

use super::case::{Case, evidence};
use crate::{
    base::units::span,
    watch::{advice::isolation::Isolation, report::Throttle},
};

pub fn workqueue_affinity(case: &Case) -> Option<String> {
    if !case.system.workqueues.as_ref()?.contains(case.cpu) {
        return None;
    }
    Some(format!(
        "Unbound kernel work may run on cpu{}.{} Run 'echo {} > /sys/devices/virtual/workqueue/cpumask'.",
        case.cpu,
        evidence(case.runs_of("kworker/u"), "run", " of kworker/u threads"),
        case.housekeeping()?.to_mask()
    ))
}

fn is_real_time(case: &Case) -> bool {
    case.system.real_time.contains(case.cpu)
}

pub fn rt_throttling(case: &Case) -> Option<String> {
    let count = |cause| case.seen.throttled_by(cause).map_or(0, |report| report.count);
    // A stop of a thread whose policy is unknown may have been this.
    let stops = count(Throttle::RealTime) + count(Throttle::Unknown);
    let (runtime, period) =
        case.system.rt_throttle.filter(|_| stops > 0 || (is_real_time(case) && !case.system.has_fair_server))?;
    let otherwise = if is_real_time(case) || count(Throttle::Unknown) == 0 {
        ""
    } else {
        " If the workload is not real-time, raise its cgroup's CPU quota instead."
    };
    let command = "'sysctl kernel.sched_rt_runtime_us=-1'";
    let fix = match Isolation::of(case.system, case.cpu) {
        Isolation::Complete => format!("Run {command}."),
        Isolation::Lacks(_) => {
            format!("Isolate the CPU first, or its kernel threads can starve, and then run {command}.")
        }
        Isolation::Impossible => "The system needs that time, so let them sleep for it.".into(),
    };
    Some(format!(
        "Real-time tasks on cpu{} are stopped for {} of every {}.{} {fix}{otherwise}",
        case.cpu,
        span(period.saturating_sub(runtime).saturating_mul(1000)),
        span(period.saturating_mul(1000)),
        evidence(stops, "stop", "")
    ))
}

pub fn quota_throttle(case: &Case) -> Option<String> {
    let report = case.seen.throttled_by(Throttle::Quota)?;
    let seen = evidence(report.count, "stop", "");
    Some(match (&report.file, report.runtime_us, report.period_us) {
        (Some(file), Some(runtime), Some(period)) => format!(
            "The workload's cgroup may run for {runtime} of every {period}, and is then stopped.{seen} Raise the quota in \
             {file}, or lift it."
        ),
        _ => format!(
            "The workload was stopped while cpu{} idled, which is what a cgroup's quota does.{seen} None could be read \
             from here: look at cpu.max or cpu.cfs_quota_us in its cgroup and in those above it.",
            case.cpu
        ),
    })
}

pub fn deadline_overrun(case: &Case) -> Option<String> {
    let seen = evidence(case.seen.throttled_by(Throttle::Deadline)?.count, "stop", "");
    Some(format!(
        "A SCHED_DEADLINE thread on cpu{} used up its runtime, and was stopped until its next period.{seen} Give it a \
         longer runtime, or less work.",
        case.cpu
    ))
}

pub fn fair_server(case: &Case) -> Option<String> {
    if !case.system.has_fair_server || !is_real_time(case) || case.watched.fair_server == Some(0) {
        return None;
    }
    let cpu = case.cpu;
    let share = case.watched.fair_server.map_or("by default 50 ms".into(), span);
    // On an isolated CPU, the kernel's admission test for deadline tasks can refuse even a smaller share.
    let if_busy =
        case.system.rt_throttle.map(|_| " If that fails as busy, first run 'sysctl kernel.sched_rt_runtime_us=-1'.");
    Some(format!(
        "When ordinary tasks wait on cpu{cpu}, the fair server gives them {share} of each second ahead of real-time \
         ones.{} Run 'echo 0 > /sys/kernel/debug/sched/fair_server/cpu{cpu}/runtime', once nothing else needs this CPU.{}",
        evidence(case.seen.preemptions.count, "preemption", ""),
        if_busy.unwrap_or_default()
    ))
}
