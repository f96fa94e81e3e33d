//! The events of a trace. A busy watch has tens of thousands each second, so each is only a few bytes.

use super::wire::{FieldReader, Variants, Wire};
use crate::sample::trace::{Event, EventKind};

/// A list of events has a packing of its own: each time is stored as the step from the one before.
impl Wire for Vec<Event> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        let mut previous = 0;
        for event in self {
            // It wraps where time steps back from one CPU to another.
            event.at.wrapping_sub(previous).put(out);
            event.cpu.put(out);
            event.what.put(out);
            previous = event.at;
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let mut events = Self::new();
        let mut at = 0u64;
        for _ in 0..usize::take(input)? {
            at = at.wrapping_add(u64::take(input)?);
            let cpu = u32::take(input)?;
            let mut whole = *input;
            let (number, _) = FieldReader::of_variant(input)?;
            if number <= EventKind::LAST {
                events.push(Event { at, cpu, what: EventKind::take(&mut whole)? });
            }
        }
        Some(events)
    }
}
