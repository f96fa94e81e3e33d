//! Every judgement of whether a count or a result can be true.
//!
//! A virtual PMU can count next to nothing and report perfect times, and a raw code can be dead on some model. What
//! fails here is withheld.

use super::{evaluator::Evaluator, values::Values};
use crate::{
    events::PmuRole,
    metrics::{
        define::{inputs::Input, set::GHZ},
        figure::Figure,
    },
    sample::{Reading, Reason},
};

/// No core runs this slowly, even throttled.
const SLOWEST_HZ: f64 = 50e6;
const FASTEST_HZ: f64 = 7e9;
/// Some drivers state a maximum that leaves out turbo.
const BOOST_ALLOWANCE: f64 = 1.7;
/// The kernel's ticks can miss this many seconds of short bursts of work.
const ACCOUNTING_SLACK: f64 = 0.05;
/// No core retires this many instructions in a cycle.
const HIGHEST_IPC: f64 = 20.0;
/// Enough of an event that a companion which reads zero must be broken.
const PLENTY: f64 = 1e7;
/// A group that ran for less of the interval than this may have missed the busy part.
const LEAST_COVERAGE: f64 = 0.2;
/// Counters of one group are read a moment apart, so a full share can come out a little over 100, but not this far.
const HIGHEST_PERCENT: f64 = 110.0;
/// A share that is the difference of two counts can likewise come out a little below zero.
const LOWEST_PERCENT: f64 = -10.0;

/// The kernel's busy time, if there was enough of it to hold counts against.
fn telling_busy_seconds(values: &Values) -> Option<f64> {
    let busy = values.input(Input::BusySeconds).value()?;
    let interval = values.input(Input::Interval).value()?;
    let is_telling = busy >= ACCOUNTING_SLACK && 2.0 * busy >= interval && values.coverage()? > LEAST_COVERAGE;
    if is_telling { Some(busy) } else { None }
}

fn is_too_slow(cycles: Option<f64>, busy_seconds: Option<f64>) -> bool {
    matches!((cycles, busy_seconds), (Some(cycles), Some(busy)) if cycles < SLOWEST_HZ * busy)
}

fn is_dead(count: Option<f64>, companion: Option<f64>) -> bool {
    count == Some(0.0) && companion.is_some_and(|companion| companion > PLENTY)
}

/// Withholds the counts that contradict each other or the kernel's busy time.
pub fn check_counts(evaluator: &Evaluator, values: &mut Values) {
    let slots = evaluator.binding.key_counters[values.kind];
    let busy = telling_busy_seconds(values);
    let cycles = values.count(slots.cycles);
    let instructions = values.count(slots.instructions);
    let reference = values.count(slots.reference);
    let tsc = values.count(slots.tsc);

    let mut broken = Vec::new();
    if is_dead(values.count(slots.uops), instructions) {
        broken.extend(slots.uops);
    }
    let outruns_tsc = matches!((reference, tsc), (Some(reference), Some(tsc)) if reference > 1.1 * tsc + PLENTY);
    if is_dead(reference, cycles) || outruns_tsc || is_too_slow(reference, busy) {
        broken.extend(slots.reference);
    }
    // If even cycles and instructions are wrong, nothing that the core's PMU counts can be believed.
    let too_fast =
        matches!((cycles, instructions), (Some(cycles), Some(done)) if done > PLENTY.max(HIGHEST_IPC * cycles));
    if is_too_slow(cycles, busy) || is_dead(instructions, cycles) || too_fast {
        for slot in 0..values.figures.len() {
            if evaluator.binding.event_at(slot).is_some_and(|event| event.encoding.role == PmuRole::Core) {
                broken.push(slot);
            }
        }
    }
    values.implausible = !broken.is_empty();
    for slot in broken {
        values.figures[slot] = Figure::absent(Reason::Implausible);
    }
}

/// The slots of the events that a hypervisor may not be counting, and that are 0 in all these readings. Each reading
/// comes with its index into the plan's groups. A count anywhere shows that the zeros elsewhere are true.
pub fn dead_slots<'a>(evaluator: &Evaluator, readings: impl Iterator<Item = (usize, &'a Reading)>) -> Vec<usize> {
    let mut dead = evaluator.doubtful_slots.clone();
    for (group, reading) in readings.filter(|(group, _)| *group < evaluator.context.plan.groups.len()) {
        if dead.is_empty() {
            break;
        }
        let Ok(counts) = reading else { continue };
        for (slot, _) in evaluator.binding.slots.of_group(group).zip(&counts.values).filter(|(_, count)| **count > 0) {
            dead.retain(|own| *own != slot);
        }
    }
    dead
}

pub fn withhold_dead(values: &mut Values, dead_slots: &[usize]) {
    for &slot in dead_slots {
        if values.figures[slot].value().is_some() {
            values.figures[slot] = Figure::absent(Reason::DeadEvent);
        }
    }
}

/// Without reference cycles, a CPU's busy time stands for its time awake, unless it counted too many cycles for that.
pub fn check_awake_time(evaluator: &Evaluator, cpu: &mut Values) {
    let fastest_hz = match evaluator.context.machine.kinds[cpu.kind].max_khz {
        Some(khz) => khz as f64 * 1e3 * BOOST_ALLOWANCE,
        None => FASTEST_HZ,
    };
    let busy = cpu.input(Input::BusySeconds);
    if let Some(cycles) = cpu.count(evaluator.binding.key_counters[cpu.kind].cycles)
        && let Some(busy) = busy.value()
    {
        cpu.cycles_while_idle = cycles > fastest_hz * (busy + ACCOUNTING_SLACK);
    }
    cpu.set(Input::AwakeSeconds, if cpu.cycles_while_idle { Figure::absent(Reason::Implausible) } else { busy });
}

/// Withholds a row's `max_ghz` if its CPUs ran faster. cpufreq's cap does not bind a CPU that shares its clock with an
/// uncapped one, or that the firmware overclocks.
pub fn check_cap(evaluator: &Evaluator, row: &mut [Figure]) {
    /// Of a clock that is counted against the TSC.
    const CLOCK_ERROR: f64 = 1.01;
    if let Some(ghz) = row[GHZ].value().filter(|_| !row[GHZ].is_approximate())
        && let Some(cap) = evaluator.max_ghz
        && row[cap].value().is_some_and(|cap| ghz > CLOCK_ERROR * cap)
    {
        row[cap] = Figure::absent(Reason::Implausible);
    }
}

/// A core is active for at least its busiest thread's cycles, and at most their sum. In a guest the "siblings" may
/// run on different cores of the host, and then the count lies outside that range.
pub fn fits_threads(core_cycles: f64, busiest_thread: f64, all_threads: f64) -> bool {
    core_cycles >= 0.95 * busiest_thread && core_cycles <= 1.05 * all_threads
}

/// A formula's result, if it is no more than the highest that the metric table allows. A share is kept in 0 to 100.
pub fn check_result(value: f64, highest: Option<f64>, is_share: bool) -> Figure {
    if highest.is_some_and(|highest| value > highest)
        || (is_share && !(LOWEST_PERCENT..HIGHEST_PERCENT).contains(&value))
    {
        Figure::absent(Reason::Implausible)
    } else if is_share {
        // `clamp` keeps a negative zero, which would be shown with its sign.
        Figure::exact(value.clamp(0.0, 100.0).abs())
    } else {
        Figure::exact(value)
    }
}
