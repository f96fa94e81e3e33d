//! The readings and values of a sample, packed so that a CPU takes a few dozen bytes.

use super::{
    budget::{reserve, within_budget},
    packed::{of_differences, of_plain_columns, pack_tasks, unpack_tasks},
    wire::{FieldReader, FieldWriter, Wire, put_bytes, take_counted_bytes, unzigzag, zigzag},
};
use crate::{
    base::units::Nanos,
    sample::{Counts, Reading, Reason, Sample, Value},
};

/// The first number of a value is one of these, or `WHOLE` plus a whole value.
const REASON: u64 = 0;
const FLOAT: u64 = 1;
const THOUSANDTHS: u64 = 2;
const WHOLE: u64 = 3;

/// In place of a count: the count is too large to spare a bit, and follows on its own.
const TOO_LARGE: u64 = u64::MAX;
/// A few bytes can stand for any number of equal values, so a sample's values are limited.
const MOST_VALUES: usize = 4 << 20;

impl Wire for Sample {
    fn put(&self, out: &mut Vec<u8>) {
        put_sample(self, &[], out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        within_budget(|| take_sample(input))
    }
}

/// A sample whose tasks and processes take a fraction of the room, and are lost on a release that cannot unpack them.
pub struct Packed {
    rest: Sample,
    tasks: Vec<u8>,
}

impl Packed {
    /// `None` if its tasks are too many for any reader.
    pub fn new(mut sample: Sample) -> Option<Self> {
        Some(Self { tasks: pack_tasks(&mut sample)?, rest: sample })
    }
}

impl Wire for Packed {
    fn put(&self, out: &mut Vec<u8>) {
        put_sample(&self.rest, &self.tasks, out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Self::new(Sample::take(input)?)
    }
}

fn take_sample(input: &mut &[u8]) -> Option<Sample> {
    let mut fields = FieldReader::of_struct(input)?;
    let unix_time = fields.take()?;
    let interval = fields.take()?;
    let mut sample = Sample {
        unix_time,
        interval,
        readings: fields.take_with(|input| take_readings(input, interval))?,
        channels: fields.take_with(take_channels)?,
        tasks: fields.take()?,
        tasks_incomplete: fields.take()?,
        cgroups: fields.take()?,
        processes: fields.take()?,
        accounts: fields.take()?,
        process_table: fields.take()?,
        exited: fields.take()?,
    };
    for read in [of_plain_columns, of_differences] {
        // If they cannot be unpacked, the sample says that its tasks are incomplete.
        if let Some(packed) = fields.take_with(take_counted_bytes).filter(|packed| !packed.is_empty()) {
            unpack_tasks(packed, read, &mut sample);
        }
    }
    Some(sample)
}

/// Fields are added only at the end, as in `layout`.
fn put_sample(sample: &Sample, packed_tasks: &[u8], out: &mut Vec<u8>) {
    let Sample {
        unix_time,
        interval,
        readings,
        channels,
        tasks,
        tasks_incomplete,
        cgroups,
        processes,
        accounts,
        process_table,
        exited,
    } = sample;
    let mut fields = FieldWriter::new(out);
    fields.put(unix_time);
    fields.put(interval);
    fields.put_with(|out| put_readings(readings, *interval, out));
    fields.put_with(|out| put_channels(channels, out));
    fields.put(tasks);
    fields.put(tasks_incomplete);
    fields.put(cgroups);
    fields.put(processes);
    fields.put(accounts);
    fields.put(process_table);
    fields.put(exited);
    // The place of the plain columns.
    fields.put_with(|out| put_bytes(&[], out));
    fields.put_with(|out| put_bytes(packed_tasks, out));
    fields.finish_struct();
}

/// Writes a number as itself or as its difference from a number near it, whichever is smaller. The low bit says which.
fn put_near(value: u64, near: u64, out: &mut Vec<u8>) {
    let difference = zigzag(value.wrapping_sub(near) as i64);
    if value.min(difference) >= TOO_LARGE >> 1 {
        (TOO_LARGE, value).put(out);
    } else if value <= difference {
        (value << 1).put(out);
    } else {
        (difference << 1 | 1).put(out);
    }
}

fn take_near(input: &mut &[u8], near: u64) -> Option<u64> {
    match u64::take(input)? {
        TOO_LARGE => u64::take(input),
        number if number & 1 == 0 => Some(number >> 1),
        number => Some(near.wrapping_add_signed(unzigzag(number >> 1))),
    }
}

/// A reading starts with twice its number of values, or with twice the number of its reason plus 1.
fn put_readings(readings: &[Reading], interval: Nanos, out: &mut Vec<u8>) {
    readings.len().put(out);
    // The same group on the CPU before counts the same TSC, and often much the same of the rest.
    let mut previous: &[u64] = &[];
    for reading in readings {
        match reading {
            Err(reason) => (2 * *reason as u64 + 1).put(out),
            Ok(counts) => {
                (2 * counts.values.len()).put(out);
                put_near(counts.enabled, interval, out);
                put_near(counts.running, counts.enabled, out);
                for (index, value) in counts.values.iter().enumerate() {
                    put_near(*value, previous.get(index).copied().unwrap_or(0), out);
                }
                previous = &counts.values;
            }
        }
    }
}

fn take_readings(input: &mut &[u8], interval: Nanos) -> Option<Vec<Reading>> {
    let mut readings = Vec::new();
    let mut previous: Vec<u64> = Vec::new();
    for _ in 0..reserve::<Reading>(usize::take(input)?)? {
        let head = usize::take(input)?;
        if head % 2 == 1 {
            readings.push(Err(Reason::numbered(head as u64 / 2)));
            continue;
        }
        let enabled = take_near(input, interval)?;
        let running = take_near(input, enabled)?;
        let length = reserve::<u64>(head / 2)?;
        let mut values = Vec::with_capacity(length);
        for index in 0..length {
            values.push(take_near(input, previous.get(index).copied().unwrap_or(0))?);
        }
        previous.clone_from(&values);
        readings.push(Ok(Counts { enabled, running, values }));
    }
    Some(readings)
}

/// A channel starts with twice its number of values, plus 1 if they are all the same and one stands for all. That is
/// usual for steal time, and for a sensor that was not read.
fn put_channels(channels: &[Vec<Value>], out: &mut Vec<u8>) {
    channels.len().put(out);
    for values in channels {
        let is_uniform = values.len() > 1 && values.iter().all(|value| *value == values[0]);
        (2 * values.len() + usize::from(is_uniform)).put(out);
        for value in if is_uniform { &values[..1] } else { values } {
            put_value(*value, out);
        }
    }
}

fn take_channels(input: &mut &[u8]) -> Option<Vec<Vec<Value>>> {
    let mut channels = Vec::new();
    let mut room = MOST_VALUES;
    for _ in 0..reserve::<Vec<Value>>(usize::take(input)?)? {
        let head = usize::take(input)?;
        let length = reserve::<Value>(head / 2)?;
        room = room.checked_sub(length.max(1))?;
        if head % 2 == 1 {
            channels.push(vec![take_value(input)?; length]);
        } else {
            let mut values = Vec::with_capacity(length);
            for _ in 0..length {
                values.push(take_value(input)?);
            }
            channels.push(values);
        }
    }
    Some(channels)
}

/// Most values are small whole numbers, such as ticks, and take one byte. Most others were read as a few decimals.
fn put_value(value: Value, out: &mut Vec<u8>) {
    let value = match value {
        Ok(value) => value,
        Err(reason) => return (REASON, reason).put(out),
    };
    let thousandths = (value * 1000.0).round() as i32;
    if f64::from(value as u32) == value {
        (WHOLE + value as u64).put(out);
    } else if f64::from(thousandths) / 1000.0 == value {
        (THOUSANDTHS, thousandths).put(out);
    } else {
        (FLOAT, value).put(out);
    }
}

fn take_value(input: &mut &[u8]) -> Option<Value> {
    Some(match u64::take(input)? {
        REASON => Err(Reason::take(input)?),
        FLOAT => Some(f64::take(input)?).filter(|value| value.is_finite()).ok_or(Reason::Unreadable),
        THOUSANDTHS => Ok(f64::from(i32::take(input)?) / 1000.0),
        number => Ok((number - WHOLE) as f64),
    })
}
