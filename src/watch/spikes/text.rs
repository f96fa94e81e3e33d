//! A spike in a sentence, and what to do about it.

use super::worst::Spike;
use crate::{
    base::{
        text::{counted, listed},
        units::{compact, span},
    },
    watch::report::{Cause, Part, RunCounters, SpikeKind},
};
use std::cmp::Reverse;

/// The sentence names no more parts than these, and none below a hundredth of the whole.
const MOST_NAMED: usize = 4;

fn phrase(Part { cause, name, us }: &Part) -> String {
    match cause {
        Cause::Timer => format!("its timer fired {us} late"),
        Cause::Interrupt | Cause::Softirq => format!("{name} took {us}"),
        Cause::Task => format!("{name} ran for {us}"),
        Cause::Throttle => format!("it was throttled for {us} by {name}"),
        Cause::Blocked => format!("it waited {us} for {name}"),
        Cause::Own => format!("its own work took {us}"),
        Cause::IdleExit => format!("leaving {name} took up to {us}"),
        Cause::Unseen => format!("{us} went to nothing that the kernel saw"),
        Cause::Unknown => format!("{us} is unknown"),
    }
}

/// `typical` is the length of the thread's median run.
pub fn sentence(spike: &Spike, typical: Option<u64>) -> String {
    let name = &spike.task.name;
    let length = span(spike.length());
    let mut opening = match (spike.kind, spike.is_open) {
        (SpikeKind::Latency, false) => format!("{name} woke {length} late"),
        (SpikeKind::Latency, true) => format!("{name} is {length} late, and has not run"),
        (SpikeKind::Preemption, false) => format!("{name} was preempted for {length}"),
        (SpikeKind::Preemption, true) => format!("{name} has been preempted for {length} so far"),
        (SpikeKind::Interrupt, _) if spike.task.tid == 0 => format!("the idle CPU was interrupted for {length}"),
        (SpikeKind::Interrupt, _) => format!("{name} was interrupted for {length}"),
        (SpikeKind::Wait, _) => return format!("{name} had no work for {length}, as its waker was held up."),
        (SpikeKind::Noise, false) => format!("{name} lost {length}"),
        (SpikeKind::Noise, true) => format!("{name} has lost {length} so far"),
        (SpikeKind::Chain, _) => return of_chain(name, spike),
        (SpikeKind::Run, false) => format!("{name} took {length} for a run"),
        (SpikeKind::Run, true) => format!("{name} has taken {length} so far for a run"),
    };
    if let Some(typical) = typical {
        opening += &format!(" that typically takes {}", span(typical));
    }
    let phrase = |part: &Part| match part.cause {
        Cause::Task if part.name == *name => format!("another task named {}", phrase(part)),
        _ => phrase(part),
    };
    format!("{opening}: {}.", listed(largest_parts(spike).map(phrase), "and"))
}

/// Its parts are those of several threads, so each says whose work it was.
pub fn of_chain(name: &str, spike: &Spike) -> String {
    let length = span(spike.length());
    let took = if spike.is_open { format!("has taken {length} so far") } else { format!("took {length}") };
    let phrase = |part: &Part| match part.cause {
        Cause::Own => format!("the work of {} took {}", part.name, part.us),
        _ => phrase(part),
    };
    format!("the chain {name} {took}: {}.", listed(largest_parts(spike).map(phrase), "and"))
}

fn largest_parts(spike: &Spike) -> impl Iterator<Item = &Part> {
    let mut lengths: Vec<u64> = spike.parts.iter().map(|part| part.us.0).collect();
    lengths.sort_unstable_by_key(|&length| Reverse(length));
    let least = lengths.get(MOST_NAMED - 1).copied().unwrap_or(0).max(spike.length() / 100);
    spike.parts.iter().filter(move |part| part.us.0 >= least)
}

/// A figure and the typical one, if they differ by a tenth.
fn differing(own: Option<f64>, usual: Option<f64>) -> Option<[f64; 2]> {
    Some([own?, usual?]).filter(|[own, usual]| (own - usual).abs() > 0.1 * usual)
}

/// How a run's counters differ from those of the typical run.
pub fn comparison(own: RunCounters, usual: RunCounters) -> String {
    let float = |count: Option<u64>| count.map(|count| count as f64);
    let mut clauses = Vec::new();
    if let Some([own, usual]) = differing(float(own.instructions), float(usual.instructions)) {
        clauses.push(format!("{} instructions for {}", compact(own), compact(usual)));
    } else if let Some(count) = float(own.instructions) {
        clauses.push(format!("the same {} instructions", compact(count)));
    }
    if let Some([own, usual]) = differing(own.ipc, usual.ipc) {
        clauses.push(format!("at IPC {own:.2} for {usual:.2}"));
    }
    if let Some([own, usual]) = differing(own.ghz, usual.ghz) {
        clauses.push(format!("at {own:.2} GHz for {usual:.2}"));
    }
    match differing(own.cache_mpki, usual.cache_mpki) {
        Some([own, usual]) if usual > 0.0 && own >= 1.95 * usual => {
            clauses.push(format!("with {:.0} times the cache misses", own / usual));
        }
        Some([own, usual]) if own > usual => clauses.push(format!("with {own:.2} cache MPKI for {usual:.2}")),
        _ => {}
    }
    if let Some(faults) = own.page_faults.filter(|_| own.page_faults > usual.page_faults) {
        clauses.push(format!("with {} for {}", counted(faults, "page fault"), usual.page_faults.unwrap_or(0)));
    }
    if clauses.is_empty() { String::new() } else { format!(" It ran {}.", clauses.join(", ")) }
}
