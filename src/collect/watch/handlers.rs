//! How long each interrupt handler runs, from the kernel's tracepoints.

use super::{
    rings::{CpuRing, Source, TimedRecord, ring_bytes},
    trace_builder::TraceBuilder,
};
use crate::{
    base::{error::unmeasurable, units::Nanos},
    collect::{
        perf::{
            ring::{RingRecord, Stamp},
            ring_size::{RingScale, is_out_of_locked_memory},
            tracefs::{self, Hit, Tracepoint},
            tracepoint_ring::{self, Subscription, TracepointSample},
        },
        proc::interrupts::InterruptTable,
    },
    machine::{CpuId, CpuSet, SysDir},
    sample::trace::{EventKind, Handler},
};
use anyhow::Result;
use std::collections::BTreeMap;

/// In the kernel's order.
const SOFTIRQS: [&str; 10] =
    ["HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Interrupt {
    /// By its IRQ number.
    Device(u32),
    Softirq(u32),
    /// One of x86's own, by its label in `/proc/interrupts`.
    Vector(&'static str),
}

/// Each has an `_entry` and an `_exit` tracepoint. The field gives the interrupt its number.
const HANDLERS: [(&str, &[&str], Interrupt); 7] = [
    ("irq/irq_handler", &["irq"], Interrupt::Device(0)),
    ("irq/softirq", &["vec"], Interrupt::Softirq(0)),
    ("irq_vectors/local_timer", &[], Interrupt::Vector("LOC")),
    ("irq_vectors/reschedule", &[], Interrupt::Vector("RES")),
    ("irq_vectors/call_function", &[], Interrupt::Vector("CAL")),
    ("irq_vectors/call_function_single", &[], Interrupt::Vector("CAL")),
    ("irq_vectors/thermal_apic", &[], Interrupt::Vector("TRM")),
];

#[derive(Clone, Copy)]
enum Moment {
    Entry,
    Exit,
    /// The only tracepoint of a handler, whose field is the time that it took.
    TimedExit,
}

#[derive(Clone, Copy)]
struct Edge {
    interrupt: Interrupt,
    moment: Moment,
}

/// Those that this kernel has.
fn tracepoints(events: &SysDir) -> Vec<Tracepoint<Edge>> {
    let mut found = Vec::new();
    for (name, fields, interrupt) in HANDLERS {
        let read = |moment, end| Tracepoint::read(events, Edge { interrupt, moment }, &format!("{name}_{end}"), fields);
        if let (Some(entry), Some(exit)) = (read(Moment::Entry, "entry"), read(Moment::Exit, "exit")) {
            found.extend([entry, exit]);
        }
    }
    let nmi = Edge { interrupt: Interrupt::Vector("NMI"), moment: Moment::TimedExit };
    found.extend(Tracepoint::read(events, nmi, "nmi/nmi_handler", &["delta_ns"]));
    found
}

/// One CPU's handlers since the last refresh.
#[derive(Default)]
struct HandlerTimes {
    /// When each handler in progress began. There can be two, as a hard interrupt can break into a soft one.
    entered: BTreeMap<Interrupt, Nanos>,
    totals: BTreeMap<Interrupt, Handler>,
    lost_records: u64,
}

impl HandlerTimes {
    /// Returns the interrupt whose run this ends, if it does, and the length of the run.
    fn add_hit(&mut self, at: Nanos, hit: &Hit<Edge>) -> Option<(Interrupt, Nanos)> {
        let interrupt = match hit.kind.interrupt {
            Interrupt::Device(_) => Interrupt::Device(hit.values[0] as u32),
            Interrupt::Softirq(_) => Interrupt::Softirq(hit.values[0] as u32),
            vector => vector,
        };
        let length = match hit.kind.moment {
            Moment::Entry => {
                self.entered.insert(interrupt, at);
                return None;
            }
            Moment::Exit => at - self.entered.remove(&interrupt)?,
            Moment::TimedExit => hit.values[0],
        };
        let run = Handler { name: String::new(), count: 1, total: length, longest: length };
        self.totals.entry(interrupt).or_default().absorb(&run);
        Some((interrupt, length))
    }
}

/// On arm64, interrupts between CPUs have consecutive numbers like those of devices. `/proc/interrupts` hides these,
/// and lists the same interrupts as IPI0, IPI1 and so on.
fn ipi_label(root: &SysDir, number: u32) -> Option<String> {
    let is_ipi = |number: &u32| root.text(&format!("sys/kernel/irq/{number}/actions")).is_some_and(|own| own == "IPI");
    let first = (0..=number).rev().take_while(is_ipi).last()?;
    Some(format!("IPI{}", number - first))
}

fn name(root: &SysDir, interrupt: Interrupt, names: &InterruptTable) -> String {
    let label = match interrupt {
        Interrupt::Softirq(number) => return format!("softirq {}", SOFTIRQS.get(number as usize).unwrap_or(&"?")),
        Interrupt::Device(number) if names.name_of(&number.to_string()).is_some() => number.to_string(),
        Interrupt::Device(number) => ipi_label(root, number).unwrap_or_else(|| number.to_string()),
        Interrupt::Vector(label) => label.to_owned(),
    };
    names.name_of(&label).unwrap_or(&label).to_owned()
}

pub struct HandlerTracer {
    root: SysDir,
    tracepoints: Vec<Tracepoint<Edge>>,
    cpus: BTreeMap<CpuId, HandlerTimes>,
    /// Looked up once for each refresh.
    names: BTreeMap<Interrupt, String>,
}

impl HandlerTracer {
    pub fn is_possible(root: &SysDir) -> bool {
        tracefs::with_events(root, tracepoints).is_some_and(|found| !found.is_empty())
    }

    /// `with_nmis` is for a spinning probe, whose noise would otherwise have them as time that the kernel never saw.
    pub fn open(
        root: &SysDir,
        cpus: &CpuSet,
        with_nmis: bool,
        scale: RingScale,
        rings: &mut Vec<CpuRing>,
    ) -> Result<Self> {
        let mut tracepoints = tracefs::with_events(root, tracepoints).unwrap_or_default();
        tracepoints.retain(|own| with_nmis || own.kind.interrupt != Interrupt::Vector("NMI"));
        if tracepoints.is_empty() {
            return Err(unmeasurable("--trace-irqs needs to read tracefs: run with sudo, on a kernel that has it"));
        }
        let subscribe = |tracepoint: &Tracepoint<_>| Subscription { id: tracepoint.id, ..Subscription::default() };
        let subscriptions: Vec<_> = tracepoints.iter().map(subscribe).collect();
        for cpu in cpus.iter() {
            match tracepoint_ring::open(cpu, &subscriptions, Stamp::Time, scale.of(ring_bytes(cpus.len()) / 2)) {
                Ok(ring) => rings.push(CpuRing { cpu, source: Source::Handlers, ring }),
                Err(error) if is_out_of_locked_memory(&error) => return Err(error.into()),
                Err(error) => {
                    return Err(unmeasurable(format!("cannot open the interrupt tracepoints: {error}. Run with sudo")));
                }
            }
        }
        Ok(Self { root: root.clone(), tracepoints, cpus: BTreeMap::new(), names: BTreeMap::new() })
    }

    /// Takes its own records, in order of time.
    pub fn add_record(&mut self, record: TimedRecord, table: &InterruptTable, builder: &mut TraceBuilder) {
        let TimedRecord { at, cpu, record, .. } = record;
        let times = self.cpus.entry(cpu).or_default();
        match record {
            RingRecord::AnonymousSample(body) if builder.has_started(at) => {
                if let Some(sample) = TracepointSample::parse(&body)
                    && let Some(hit) = Tracepoint::decode(&self.tracepoints, sample.record)
                    && let Some((interrupt, length)) = times.add_hit(at, &hit)
                {
                    let look_up = || name(&self.root, interrupt, table);
                    let name = builder.name_index(self.names.entry(interrupt).or_insert_with(look_up));
                    let is_softirq = matches!(interrupt, Interrupt::Softirq(_));
                    builder.add_event(at, cpu, EventKind::Handled { name, length, is_softirq });
                }
            }
            RingRecord::Lost(records) => {
                // The exits of the handlers in progress may be among them.
                times.entered.clear();
                times.lost_records += records;
                builder.add_event(at, cpu, EventKind::TracepointsLost { records });
            }
            _ => {}
        }
    }

    /// The handlers that have run since the last call.
    pub fn take(&mut self, cpu: CpuId, names: &InterruptTable) -> Vec<Handler> {
        self.names.clear();
        let mut handlers = Vec::new();
        let times = self.cpus.entry(cpu).or_default();
        let lost = std::mem::take(&mut times.lost_records);
        if lost > 0 {
            handlers.push(Handler { name: "(records lost)".into(), count: lost, ..Handler::default() });
        }
        for (interrupt, handler) in std::mem::take(&mut times.totals) {
            handlers.push(Handler { name: name(&self.root, interrupt, names), ..handler });
        }
        handlers
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    #[test]
    fn an_nmi_has_the_length_that_its_one_record_gives() {
        let kind = Edge { interrupt: Interrupt::Vector("NMI"), moment: Moment::TimedExit };
        let run = HandlerTimes::default().add_hit(9000, &Hit { kind, flags: 0, tid: 0, values: [2500, 0, 0] });
        assert_eq!(run, Some((kind.interrupt, 2500)));
    }

    #[test]
    fn an_arm_ipi_is_named_as_proc_interrupts_lists_it() {
        let root = FakeRoot::empty();
        for (number, actions) in [(1, "IPI\n"), (2, "IPI\n"), (3, "IPI\n"), (11, "arch_timer\n")] {
            root.set(&format!("sys/kernel/irq/{number}/actions"), actions);
        }
        let table = InterruptTable::parse(
            b"  CPU0\n 11: 5  GICv3  27 Level     arch_timer\nIPI0: 7   Rescheduling interrupts\nIPI1: 9   Function call interrupts\n",
        );
        assert_eq!(
            [1, 2, 11, 12].map(|number| name(&root.dir(), Interrupt::Device(number), &table)),
            ["IPI0 (Rescheduling interrupts)", "IPI1 (Function call interrupts)", "11 (arch_timer)", "12"]
        );
    }
}
