//! Reads format 1. Its samples and traces are frozen in `types`. Its descriptions are those of format 2 with fewer
//! fields, so they need no types of their own.

mod ending;
mod types;
mod upgrade;

use crate::sample::{
    Accounting, Context, Counts, Reading, Reason, Sample, Ticks, accounting_values, declare_accounting, trace::Trace,
};

const HAS_TICKS: u64 = 1;
const HAS_INTERRUPTS: u64 = 2;

type Words = std::vec::IntoIter<u64>;

pub fn context(json: &[u8]) -> serde_json::Result<Context> {
    let context: Context = serde_json::from_slice(json)?;
    Ok(Context { channels: declare_accounting(&context.machine), ..context })
}

pub fn trace(body: &[u8]) -> Option<Trace> {
    postcard::from_bytes(body).ok().map(upgrade::trace)
}

pub fn sample(body: &[u8], context: &Context) -> Option<Sample> {
    let old: types::Sample = postcard::from_bytes(body).ok()?;
    let mut words = old.words.into_iter();
    let mut cpus = Vec::new();
    for _ in &context.machine.cpus {
        cpus.push(take_accounting(&mut words)?);
    }
    let readings = take_readings(&mut words, old.interval, context)?;
    if words.next().is_some() {
        return None;
    }
    Some(Sample {
        unix_time: old.unix_time,
        interval: old.interval,
        channels: accounting_values(&cpus),
        readings,
        tasks: old.tasks.into_iter().map(upgrade::task_sample).collect(),
        tasks_incomplete: old.tasks_incomplete,
        ..Sample::default()
    })
}

fn take_accounting(words: &mut Words) -> Option<Accounting> {
    let flags = words.next()?;
    let mut cpu = Accounting { ticks: Err(Reason::Offline), interrupts: Err(Reason::Unreadable) };
    if flags & HAS_TICKS != 0 {
        cpu.ticks = Ok(Ticks {
            user: words.next()?,
            system: words.next()?,
            interrupt: words.next()?,
            idle: words.next()?,
            steal: words.next()?,
        });
    }
    if flags & HAS_INTERRUPTS != 0 {
        cpu.interrupts = Ok(words.next()? as f64);
    }
    Some(cpu)
}

fn take_readings(words: &mut Words, interval: u64, context: &Context) -> Option<Vec<Reading>> {
    let mut readings = Vec::new();
    let mut previous: Vec<u64> = Vec::new();
    for (_, group, _) in context.plan.placements() {
        // The first word is 0 before counts, or 1 plus the number of a reason.
        if let Some(number) = words.next()?.checked_sub(1) {
            readings.push(Err(Reason::numbered(number)));
            continue;
        }
        let enabled = take_near(words, interval)?;
        let running = take_near(words, enabled)?;
        let mut values = Vec::new();
        for index in 0..group.counters.len() {
            values.push(take_near(words, previous.get(index).copied().unwrap_or(0))?);
        }
        previous.clone_from(&values);
        readings.push(Ok(Counts { enabled, running, values }));
    }
    Some(readings)
}

/// A number is `value << 2`, or `zigzag(value - near) << 2 | 1`, or 2 and then the value.
fn take_near(words: &mut Words, near: u64) -> Option<u64> {
    match words.next()? {
        2 => words.next(),
        word if word & 1 == 0 => Some(word >> 2),
        word => Some(near.wrapping_add((word >> 3) ^ (word >> 2 & 1).wrapping_neg())),
    }
}
