//! What slows the CPU without interrupting it: its sibling, its clock, its idle states and the hypervisor.

use super::case::{Case, evidence};
use crate::{findings::advice, watch::advice::idle_states};

/// Leaving a deeper state than this is a noticeable part of a real-time budget.
const SHALLOW_IDLE_US: u64 = 10;
const SIBLING_BUSY_PCT: f64 = 5.0;

pub fn sibling_busy(case: &Case) -> Option<String> {
    let sibling = case.seen.siblings.iter().find(|sibling| sibling.busy_pct > Some(SIBLING_BUSY_PCT))?;
    let in_use = case.set_aside().union(case.shared).union(&case.system.workload_cpus);
    let fix = advice::offline_command(sibling.cpu, &case.system.online, &in_use).map_or(
        "That CPU is needed too, so give the workload a core whose other thread can stay idle.".into(),
        |command| format!("Keep it idle, or run {command}."),
    );
    Some(format!(
        "cpu{}'s sibling cpu{} was {:.0}% busy, and takes part of the core and its caches. {fix}",
        case.cpu, sibling.cpu, sibling.busy_pct?
    ))
}

pub fn governor(case: &Case) -> Option<String> {
    let governor = case.seen.governor.as_ref().filter(|governor| *governor != "performance")?;
    let cpu = case.cpu;
    let name = case.seen.vendor.clock_names().ratio();
    let seen = case.seen.thread_per_ref.map(|ratio| format!(" Seen: {name} of {ratio:.2}.")).unwrap_or_default();
    // With this governor the clock is whatever was last written to scaling_setspeed.
    let effect = if governor == "userspace" { "so a program sets its clock" } else { "so its clock varies" };
    Some(format!(
        "cpu{cpu}'s governor is {governor}, {effect}.{seen} Run 'cpupower -c {cpu} frequency-set -g performance'."
    ))
}

pub fn deep_idle(case: &Case) -> Option<String> {
    let (state, latency) = case.watched.idle_states.iter().max_by_key(|(_, latency)| *latency)?;
    if *latency <= SHALLOW_IDLE_US {
        return None;
    }
    let cpu = case.cpu;
    let seen = evidence(case.seen.idle.as_ref().map_or(0, |idle| idle.count), "idle period", "");
    Some(format!(
        "When idle, cpu{cpu} may enter {state}, which takes {latency} us to leave.{seen} Run '{}'.",
        idle_states::disabling_command(case.watched, SHALLOW_IDLE_US + 1)
    ))
}

pub fn steal(case: &Case) -> Option<String> {
    let steal = case.seen.steal_us.filter(|steal| steal.0 > 0)?;
    Some(format!("The hypervisor took {steal} from cpu{}. Pin this virtual CPU to an isolated host core.", case.cpu))
}
