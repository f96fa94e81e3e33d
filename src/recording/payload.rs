//! What is inside a frame. Every payload starts with the number of the description that it belongs to.

use super::frame::LARGEST_PAYLOAD;
use crate::sample::{Accounting, Context, Counts, Reason, Sample, TaskSample, Ticks, trace::Trace};
use anyhow::Result;
use miniz_oxide::{deflate::compress_to_vec, inflate::decompress_to_vec_with_limit};
use serde::{Serialize, de::DeserializeOwned};

/// Numbers the contexts and watches of a file.
pub type DescriptionId = u32;

const HAS_TICKS: u64 = 1;
const HAS_INTERRUPTS: u64 = 2;

pub fn description_id(payload: &[u8]) -> Option<(DescriptionId, &[u8])> {
    postcard::take_from_bytes(payload).ok()
}

/// As JSON, so that a later release can add to it.
pub fn pack_description(id: DescriptionId, description: &impl Serialize) -> Result<Vec<u8>> {
    Ok([postcard::to_stdvec(&id)?, compress_to_vec(&serde_json::to_vec(description)?, 6)].concat())
}

pub fn unpack_description<T: DeserializeOwned>(body: &[u8]) -> Option<T> {
    serde_json::from_slice(&decompress_to_vec_with_limit(body, LARGEST_PAYLOAD / 2).ok()?).ok()
}

/// Writes a value as itself or as its difference from a neighbour, whichever is smaller. The low bits say which; a
/// value too large to spare them follows in a word of its own.
fn push_near(words: &mut Vec<u64>, value: u64, neighbour: u64) {
    let difference = value.wrapping_sub(neighbour) as i64;
    let zigzag = ((difference << 1) ^ (difference >> 63)) as u64;
    match (value, zigzag) {
        _ if value.min(zigzag) >= 1 << 62 => words.extend([2, value]),
        _ if value <= zigzag => words.push(value << 2),
        _ => words.push(zigzag << 2 | 1),
    }
}

fn take_near(words: &mut impl Iterator<Item = u64>, neighbour: u64) -> Option<u64> {
    match words.next()? {
        2 => words.next(),
        word if word & 1 == 0 => Some(word >> 2),
        word => Some(neighbour.wrapping_add((word >> 3) ^ (word >> 2 & 1).wrapping_neg())),
    }
}

pub fn pack_sample(id: DescriptionId, sample: &Sample) -> Result<Vec<u8>> {
    let mut words = Vec::new();
    for cpu in &sample.cpus {
        words.push(cpu.ticks.map_or(0, |_| HAS_TICKS) | cpu.interrupts.map_or(0, |_| HAS_INTERRUPTS));
        words.extend(cpu.ticks.into_iter().flat_map(Ticks::to_array).chain(cpu.interrupts));
    }
    let mut neighbour: &[u64] = &[];
    for reading in &sample.readings {
        match reading {
            Err(reason) => words.push(*reason as u64 + 1),
            Ok(counts) => {
                words.push(0);
                push_near(&mut words, counts.enabled, sample.interval);
                push_near(&mut words, counts.running, counts.enabled);
                for (index, value) in counts.values.iter().enumerate() {
                    push_near(&mut words, *value, neighbour.get(index).copied().unwrap_or(0));
                }
                neighbour = &counts.values;
            }
        }
    }
    Ok(postcard::to_stdvec(&(id, sample.unix_time, sample.interval, words, &sample.tasks, sample.tasks_incomplete))?)
}

pub fn unpack_sample(body: &[u8], context: &Context) -> Option<Sample> {
    let (unix_time, interval, words, tasks, tasks_incomplete): (u64, u64, Vec<u64>, Vec<TaskSample>, bool) =
        postcard::from_bytes(body).ok()?;
    let mut sample = Sample { unix_time, interval, tasks, tasks_incomplete, ..Sample::default() };
    let words = &mut words.into_iter();
    for _ in &context.machine.cpus {
        let (flags, mut cpu) = (words.next()?, Accounting::default());
        if flags & HAS_TICKS != 0 {
            cpu.ticks =
                Some(Ticks::from_array([words.next()?, words.next()?, words.next()?, words.next()?, words.next()?]));
        }
        if flags & HAS_INTERRUPTS != 0 {
            cpu.interrupts = Some(words.next()?);
        }
        sample.cpus.push(cpu);
    }
    let mut neighbour: Vec<u64> = Vec::new();
    for (_, group, _) in context.plan.placements() {
        if let Some(reason) = words.next()?.checked_sub(1) {
            sample.readings.push(Err(*Reason::ALL.get(usize::try_from(reason).ok()?)?));
            continue;
        }
        let enabled = take_near(words, interval)?;
        let running = take_near(words, enabled)?;
        let values: Vec<u64> = (0..group.counters.len())
            .map(|index| take_near(words, neighbour.get(index).copied().unwrap_or(0)))
            .collect::<Option<_>>()?;
        neighbour.clone_from(&values);
        sample.readings.push(Ok(Counts { enabled, running, values }));
    }
    words.next().is_none().then_some(sample)
}

/// Each event's time is stored as the step from the one before.
pub fn pack_trace(id: DescriptionId, trace: &Trace) -> Result<Vec<u8>> {
    let (mut trace, mut previous) = (trace.clone(), 0);
    trace
        .events
        .iter_mut()
        .for_each(|event| event.at = event.at.wrapping_sub(std::mem::replace(&mut previous, event.at)));
    Ok(postcard::to_stdvec(&(id, trace))?)
}

pub fn unpack_trace(body: &[u8]) -> Option<Trace> {
    let (mut trace, mut at): (Trace, u64) = (postcard::from_bytes(body).ok()?, 0);
    for event in &mut trace.events {
        at = at.wrapping_add(event.at);
        event.at = at;
    }
    // No watch lasts a century, and the sums of such times would overflow.
    trace.events.iter().map(|event| event.at).chain([trace.until]).all(|time| time < 1 << 61).then_some(trace)
}
