//! The advice for the part of a spike that cost most.

use super::{
    case::Case,
    idle_states,
    isolation::Isolation,
    remedy::{Remedy, shell_word},
    rivals::{self, Contest},
    wakers,
};
use crate::{
    base::{text::listed, units::Nanos},
    sample::trace::Policy,
    watch::{
        report::{Cause, Part, SpikeKind},
        trail::Lock,
    },
};

/// Of the thread's own work, only what goes beyond its typical run counts.
pub fn of(case: &Case) -> Option<Remedy> {
    let usual = |part: &Part| if part.cause == Cause::Own { case.typical.unwrap_or(0) } else { 0 };
    // In a run, the firmware's time passes for the thread's own. What is unknown had too many switches to be kept.
    let parts =
        case.spike.parts.iter().filter(|part| part.cause != Cause::Unknown || case.spike.kind != SpikeKind::Run);
    if parts.clone().map(|part| part.us.0).fold(0, Nanos::saturating_add) < case.spike.length() / 10 {
        return None;
    }
    let part = parts.max_by_key(|part| part.us.0.saturating_sub(usual(part)))?;
    if let Some(trail) = &case.parties.trail {
        let is_most_of_latency = case.spike.kind == SpikeKind::Latency
            && trail.steps.first().is_some_and(|first| first.wait > case.spike.length() / 2);
        // A page fault is best not taken at all, whoever serves it.
        let is_wait = part.cause == Cause::Blocked && !part.name.starts_with("a page fault");
        if (is_most_of_latency || is_wait)
            && let Some(remedy) = wakers::remedy(case, trail)
        {
            return Some(remedy);
        }
    }
    Some(for_part(case, part))
}

fn for_part(case: &Case, Part { cause, name, .. }: &Part) -> Remedy {
    let thread = &case.thread().name;
    let look_closer =
        if case.setup.traces_handlers { "" } else { " --trace-irqs shows whether interrupts took the time." };
    Remedy::new(match cause {
        Cause::Task => return for_task(case, name),
        Cause::Interrupt => return for_interrupt(case, name),
        Cause::Throttle => return for_throttle(case, name),
        Cause::Softirq if name.ends_with("RCU") || name.ends_with("TIMER") || name.ends_with("SCHED") => isolate(case),
        Cause::Softirq => format!("Route the device interrupts that raise it away from cpu{}.", case.cpu),
        Cause::Blocked if name.starts_with("a page fault") => {
            "Lock the program's memory with mlockall, and touch it all before the loop starts.".into()
        }
        Cause::Blocked => match case.parties.trail.as_ref().and_then(|trail| trail.lock) {
            Some(Lock::Plain) if case.thread().scheduling.is_real_time() => {
                "Share no lock with a slower thread, or give the lock priority inheritance.".into()
            }
            Some(_) => "Share no lock with a slower thread.".into(),
            None => format!("Move the call that waits for {name} out of the loop."),
        },
        // A probe does the same few steps in each run.
        Cause::Own if case.setup.probe.is_some() => format!("Look at the firmware and any hypervisor.{look_closer}"),
        Cause::Own if case.spike.counters.is_none() => {
            format!("--counters shows whether {thread} did more work or the same work slower.{look_closer}")
        }
        Cause::Own => format!("Look at what {thread} did in this run.{look_closer}"),
        Cause::IdleExit => return idle_states::remedy(case, name),
        Cause::Unseen => "Look at the firmware's SMIs, at the hypervisor, and at the NMI watchdog.".into(),
        Cause::Timer | Cause::Unknown => format!("Look at {}.{look_closer}", listed(suspects(case, *cause), "and")),
    })
}

/// What can delay a thread here without a record.
fn suspects(case: &Case, cause: Cause) -> Vec<String> {
    let mut suspects = Vec::new();
    if case.watched().is_some_and(|watched| watched.idle_states.iter().any(|(_, latency)| *latency > 0)) {
        suspects.push(format!("the idle states of cpu{}", case.cpu));
    }
    if cause == Cause::Timer && !case.thread().scheduling.is_real_time() {
        suspects.push(format!("the timer slack of {}", case.thread().name));
    }
    suspects.extend(["the firmware".into(), "any hypervisor".into()]);
    suspects
}

/// `name` may have a kworker's function after the task's own.
fn for_task(case: &Case, name: &str) -> Remedy {
    let rivals = &case.parties.rivals;
    let is_named = |own: &str| name.strip_prefix(own).is_some_and(|rest| rest.is_empty() || rest.starts_with(" ("));
    match rivals.iter().find(|rival| is_named(&rival.task.name)) {
        Some(worst) => Contest { case, task: case.thread(), leaves_room: case.leaves_room, rivals, worst }.remedy(),
        None => Remedy::new(format!("Find what gives {name} work while {} is due.", case.thread().name)),
    }
}

fn for_interrupt(case: &Case, name: &str) -> Remedy {
    // On Arm, each CPU's own timer has a number too.
    let device = name.strip_prefix("IRQ ").filter(|_| !name.ends_with("(arch_timer)"));
    if let Some(irq) = device.and_then(|rest| rest.split(' ').next()?.parse().ok()) {
        let fixed = || Remedy::new(format!("{name} cannot be routed elsewhere. Do that device's I/O from other CPUs."));
        return rivals::reroute(case, irq, case.cpu).unwrap_or_else(fixed);
    }
    Remedy::new(if name.starts_with("a call of") {
        "Stop the sender from making that call to this CPU.".into()
    } else if name.starts_with("irq/") {
        format!("Look at what the driver behind {name} does for each interrupt.")
    } else {
        isolate(case)
    })
}

fn isolate(case: &Case) -> String {
    let (name, cpu) = (&case.thread().name, case.cpu);
    match Isolation::of(&case.setup.system, cpu) {
        Isolation::Complete => {
            format!("Keep other tasks and their timers off cpu{cpu}: a second runnable task starts its tick.")
        }
        Isolation::Lacks(missing) if !case.setup.limits.follows_workload || case.pinned.contains(cpu) => {
            format!("Boot with {missing}, and keep other tasks and timers off cpu{cpu}.")
        }
        _ => format!("The system shares cpu{cpu}. Pin {name} to a CPU that is isolated."),
    }
}

fn for_throttle(case: &Case, allowance: &str) -> Remedy {
    let thread = case.thread();
    let name = &thread.name;
    let quota_file = thread.scheduling.quota.as_ref().and_then(|quota| shell_word(&quota.file));
    match (thread.scheduling.policy, quota_file) {
        (Policy::Normal, Some(file)) => {
            let unlimited = if file.contains("cpu.cfs_quota_us") { "-1" } else { "max" };
            Remedy::run(&format!("Lift the quota of the cgroup of {name}"), format!("echo {unlimited} > {file}"))
        }
        (Policy::RealTime { .. }, _) => {
            let unless = match Isolation::of(&case.setup.system, case.cpu) {
                Isolation::Complete => {
                    let command = "sysctl kernel.sched_rt_runtime_us=-1".into();
                    return Remedy::run("Lift the limit on real-time tasks", command);
                }
                Isolation::Lacks(missing) => format!(", unless you boot with {missing}"),
                Isolation::Impossible => String::new(),
            };
            Remedy::new(format!(
                "Make {name} sleep more. Without the limit it would starve the kernel's threads on cpu{}{unless}.",
                case.cpu
            ))
        }
        _ => Remedy::new(format!("Raise {allowance}, or make {name} do less.")),
    }
}
