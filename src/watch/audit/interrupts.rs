//! What interrupts the CPU: devices, the NMI watchdog and firmware.

use super::case::{Case, evidence};
use crate::{base::text::counted, watch::report::Named};

/// Each CPU's own timer, PMU and cross-CPU calls have a number on Arm. They are no device's.
const PER_CPU_SOURCES: [&str; 4] = ["timer", "arm-pmu", "IPI", "vgic"];

/// A device interrupt's name starts with its number.
fn irq_of(source: &Named) -> Option<u32> {
    source.name.split(' ').next()?.parse().ok()
}

/// Those of `irqs` that fired, the most frequent first.
fn fired<'a>(case: &Case<'a>, irqs: &[u32]) -> Vec<&'a Named> {
    case.seen.interrupts.iter().filter(|source| irq_of(source).is_some_and(|irq| irqs.contains(&irq))).collect()
}

fn seen_from(source: &Named) -> String {
    evidence(source.count, "interrupt", &format!(" from IRQ {}", source.name))
}

pub fn movable_irqs(case: &Case) -> Option<String> {
    let mut movable = case.watched.routed_irqs.clone();
    movable.retain(|irq| !case.watched.fixed_irqs.contains(irq));
    let others = case.housekeeping()?;
    let loudest = fired(case, &movable).first().copied();
    let example = loudest.and_then(irq_of).or(movable.first().copied())?;
    let numbers = Vec::from_iter(movable.iter().map(u32::to_string));
    let which = if numbers.len() > 1 { format!(" ({})", numbers.join(", ")) } else { String::new() };
    Some(format!(
        "{}{which} can be delivered to cpu{}.{} Move each with 'echo {others} > /proc/irq/{example}/smp_affinity_list', boot \
         with irqaffinity={others}, and ban the CPU in irqbalance.",
        counted(movable.len() as u64, "device interrupt"),
        case.cpu,
        loudest.map(seen_from).unwrap_or_default()
    ))
}

/// Nearly every CPU has a queue of some disk, so only one that fired is worth a word.
pub fn managed_irqs(case: &Case) -> Option<String> {
    let is_device = |source: &&Named| !PER_CPU_SOURCES.iter().any(|name| source.name.contains(name));
    let loudest = fired(case, &case.watched.fixed_irqs).into_iter().find(is_device)?;
    Some(format!(
        "The kernel ties a device queue's interrupt to cpu{}, and does not let it be moved.{} It fires for I/O from \
         the CPUs that share the queue: do that I/O from others. The managed_irq flag of isolcpus helps if one of \
         those CPUs is not isolated.",
        case.cpu,
        seen_from(loudest)
    ))
}

pub fn nmi_watchdog(case: &Case) -> Option<String> {
    if !case.system.watchdog.contains(case.cpu) {
        return None;
    }
    let fix = match case.housekeeping() {
        Some(others) => format!("watchdog_cpumask={others}"),
        None => "nmi_watchdog=0".into(),
    };
    let seen = evidence(case.interrupts(|name| name.starts_with("NMI")), "NMI", "");
    Some(format!("The NMI watchdog interrupts cpu{} every few seconds.{seen} Run 'sysctl kernel.{fix}'.", case.cpu))
}

pub fn smi(case: &Case) -> Option<String> {
    let count = case.seen.smi.filter(|&count| count > 0)?;
    Some(format!(
        "Firmware stopped cpu{}.{} Turn off legacy USB, power capping and memory error polling in its settings.",
        case.cpu,
        evidence(count, "SMI", "")
    ))
}
