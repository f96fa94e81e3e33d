//! How long each interrupt handler runs, from the kernel's tracepoints.

use super::{
    rings::{Source, TimedRecord, ring_bytes},
    trace_builder::TraceBuilder,
    tracefs,
    tracepoint_ring::{Subscription, TracepointRing, TracepointSample},
    tracepoints::{Interrupt, Tracepoint},
};
use crate::{
    base::{error::unmeasurable, units::Nanos},
    collect::{
        proc::interrupts::InterruptTable,
        ring::RingRecord,
        ring_size::{RingScale, is_out_of_locked_memory},
    },
    machine::{CpuId, CpuSet, SysDir},
    sample::trace::{EventKind, Handler},
};
use anyhow::Result;
use std::{collections::BTreeMap, io, os::fd::BorrowedFd};

/// In the kernel's order.
const SOFTIRQS: [&str; 10] =
    ["HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU"];

/// One CPU's handlers since the last refresh.
#[derive(Default)]
struct HandlerTimes {
    /// When each handler in progress began. There can be two, as a hard interrupt can break into a soft one.
    entered: BTreeMap<Interrupt, Nanos>,
    totals: BTreeMap<Interrupt, Handler>,
    lost_records: u64,
}

struct HandlerRun {
    interrupt: Interrupt,
    length: Nanos,
}

impl HandlerTimes {
    /// Returns the run that the sample ends, if it does.
    fn add_sample(&mut self, at: Nanos, body: &[u8], tracepoints: &[Tracepoint]) -> Option<HandlerRun> {
        let sample = TracepointSample::parse(body)?;
        for tracepoint in tracepoints {
            let Some(interrupt) = tracepoint.interrupt_in(&sample) else { continue };
            if tracepoint.is_entry {
                self.entered.insert(interrupt, at);
            } else if let Some(entered) = self.entered.remove(&interrupt) {
                let length = at - entered;
                let run = Handler { name: String::new(), count: 1, total: length, longest: length };
                self.totals.entry(interrupt).or_default().absorb(&run);
                return Some(HandlerRun { interrupt, length });
            }
        }
        None
    }
}

struct TracedCpu {
    events: TracepointRing,
    times: HandlerTimes,
}

impl TracedCpu {
    fn open(cpu: CpuId, tracepoints: &[Tracepoint], ring_bytes: usize) -> io::Result<Self> {
        let subscribe = |tracepoint: &Tracepoint| Subscription { id: tracepoint.id, ..Subscription::default() };
        let subscriptions: Vec<_> = tracepoints.iter().map(subscribe).collect();
        let events = TracepointRing::open(cpu, &subscriptions, ring_bytes)?;
        Ok(Self { events, times: HandlerTimes::default() })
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
    tracepoints: Vec<Tracepoint>,
    cpus: Vec<TracedCpu>,
    /// Looked up once for each refresh.
    names: BTreeMap<Interrupt, String>,
}

impl HandlerTracer {
    pub fn open(root: &SysDir, cpus: &CpuSet, scale: RingScale) -> Result<Self> {
        let tracepoints = tracefs::with_events(root, Tracepoint::all).unwrap_or_default();
        if tracepoints.is_empty() {
            return Err(unmeasurable("--trace-irqs needs to read tracefs: run with sudo, on a kernel that has it"));
        }
        match cpus.iter().map(|cpu| TracedCpu::open(cpu, &tracepoints, scale.of(ring_bytes(cpus.len()) / 2))).collect()
        {
            Ok(cpus) => Ok(Self { root: root.clone(), tracepoints, cpus, names: BTreeMap::new() }),
            Err(error) => Err(if is_out_of_locked_memory(&error) {
                error.into()
            } else {
                unmeasurable(format!("cannot open the interrupt tracepoints: {error}. Run with sudo"))
            }),
        }
    }

    pub fn fds(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.cpus.iter().map(|traced| traced.events.ring.fd())
    }

    pub fn wakeups(&self, cpu: CpuId) -> u64 {
        self.cpus.iter().find(|traced| traced.events.cpu == cpu).map_or(0, |traced| traced.events.ring.wakeups())
    }

    pub fn drain(&mut self, records: &mut Vec<TimedRecord>) {
        for TracedCpu { events: TracepointRing { cpu, ring, .. }, .. } in &mut self.cpus {
            ring.drain(|at, record| records.push(TimedRecord { at, cpu: *cpu, source: Source::Handlers, record }));
        }
    }

    /// Takes its own records, in order of time.
    pub fn add_record(&mut self, record: TimedRecord, table: &InterruptTable, builder: &mut TraceBuilder) {
        let TimedRecord { at, cpu, record, .. } = record;
        let Some(TracedCpu { times, .. }) = self.cpus.iter_mut().find(|own| own.events.cpu == cpu) else { return };
        match record {
            RingRecord::Sample { body, .. } if builder.has_started(at) => {
                if let Some(HandlerRun { interrupt, length }) = times.add_sample(at, &body, &self.tracepoints) {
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
        let Some(traced) = self.cpus.iter_mut().find(|traced| traced.events.cpu == cpu) else { return handlers };
        let lost = std::mem::take(&mut traced.times.lost_records);
        if lost > 0 {
            handlers.push(Handler { name: "(records lost)".into(), count: lost, ..Handler::default() });
        }
        for (interrupt, handler) in std::mem::take(&mut traced.times.totals) {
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
