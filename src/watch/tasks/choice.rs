//! Which process is a CPU's workload, if the user named none.

use super::process::Process;
use crate::{base::units::Nanos, watch::report::GapKind};

/// A real-time process is only a passing visitor unless it sleeps this often, or wants this part of the time.
const LEAST_SLEEPS: u64 = 3;
const LEAST_SHARE: f64 = 0.01;

/// For how long it wanted the CPU, whether it got it or not.
fn demand(process: &Process, until: Nanos) -> Nanos {
    let waits = process.open_gaps(GapKind::Preemption).map(|gap| gap.length(until));
    waits.fold(process.held.saturating_add(process.preemptions.lengths.total), Nanos::saturating_add)
}

fn sleeps(process: &Process) -> u64 {
    process.sleeps.lengths.count
}

/// A loop that is woken while a hog runs just wakes late, with no preemption on record. The hog shows by running for
/// longer at a stretch than the loop usually sleeps.
fn holds_up(hog: &Process, periodic: &Process) -> bool {
    hog.real_time_rank >= periodic.real_time_rank
        && sleeps(periodic) >= LEAST_SLEEPS
        && hog.held / (sleeps(hog) + 1) > periodic.sleeps.lengths.quantile(0.5)
}

pub fn longest<'a>(processes: impl Iterator<Item = &'a Process>) -> Option<&'a Process> {
    processes.max_by_key(|process| (process.held, process.key))
}

/// Someone gave a real-time process its policy on purpose, so it comes before any that merely runs longer.
pub fn real_time<'a>(processes: impl Iterator<Item = &'a Process>, until: Nanos) -> Option<&'a Process> {
    let mut candidates = Vec::new();
    for process in processes.filter(|process| process.real_time_rank.is_some()) {
        let was_loop = || process.threads.iter().any(|thread| thread.origin.is_some_and(|origin| origin.was_regular));
        if sleeps(process) >= LEAST_SLEEPS || was_loop() || demand(process, until) as f64 >= LEAST_SHARE * until as f64
        {
            candidates.push(process);
        }
    }
    let busiest = *candidates.iter().max_by_key(|process| (demand(process, until), process.key))?;
    let held_up = candidates.into_iter().filter(|process| process.key != busiest.key && holds_up(busiest, process));
    Some(held_up.max_by_key(|process| (sleeps(process), process.key)).unwrap_or(busiest))
}
