//! The tracepoints that the kernel passes on entering and leaving an interrupt handler.

use super::{
    tracefs::{Field, Format},
    tracepoint_ring::TracepointSample,
};
use crate::machine::SysDir;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interrupt {
    /// By its IRQ number.
    Device(u32),
    Softirq(u32),
    /// One of x86's own, by its label in `/proc/interrupts`.
    Vector(&'static str),
}

#[derive(Debug, Clone, Copy)]
enum Class {
    Device,
    Softirq,
    Vector(&'static str),
}

/// Each has an `_entry` and an `_exit` tracepoint.
const HANDLERS: [(&str, Class); 7] = [
    ("irq/irq_handler", Class::Device),
    ("irq/softirq", Class::Softirq),
    ("irq_vectors/local_timer", Class::Vector("LOC")),
    ("irq_vectors/reschedule", Class::Vector("RES")),
    ("irq_vectors/call_function", Class::Vector("CAL")),
    ("irq_vectors/call_function_single", Class::Vector("CAL")),
    ("irq_vectors/thermal_apic", Class::Vector("TRM")),
];

#[derive(Debug, Clone, Copy)]
pub struct Tracepoint {
    pub id: u16,
    pub is_entry: bool,
    class: Class,
    /// Where its record holds the number of a device's interrupt or a softirq.
    number: Field,
}

impl Tracepoint {
    fn read(events: &SysDir, name: &str, class: Class, is_entry: bool) -> Option<Self> {
        let format = Format::read(events, name)?;
        let number = match class {
            Class::Device => format.field("irq")?,
            Class::Softirq => format.field("vec")?,
            Class::Vector(_) => Field::default(),
        };
        Some(Self { id: format.id, is_entry, class, number })
    }

    /// Those that this kernel has, from the `events` folder of tracefs.
    pub fn all(events: &SysDir) -> Vec<Self> {
        let mut found = Vec::new();
        for (name, class) in HANDLERS {
            if let Some(entry) = Self::read(events, &format!("{name}_entry"), class, true)
                && let Some(exit) = Self::read(events, &format!("{name}_exit"), class, false)
            {
                found.extend([entry, exit]);
            }
        }
        found
    }

    /// The interrupt that a sample is about, if it is a sample of this tracepoint.
    pub fn interrupt_in(&self, sample: &TracepointSample) -> Option<Interrupt> {
        if !sample.is_of(self.id) {
            return None;
        }
        Some(match self.class {
            Class::Device => Interrupt::Device(self.number.read(sample.record)? as u32),
            Class::Softirq => Interrupt::Softirq(self.number.read(sample.record)? as u32),
            Class::Vector(label) => Interrupt::Vector(label),
        })
    }
}
