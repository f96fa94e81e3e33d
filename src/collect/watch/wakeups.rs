//! Traces the sleeps and wake-ups of the watched CPUs' threads. A waker or a timer can run on any CPU, so each has a ring.

use super::{
    rings::{LARGEST_RING, Source, TimedRecord, ring_bytes},
    symbols::Symbols,
    timers::{ClockOffsets, Timers},
    trace_builder::TraceBuilder,
    tracefs,
    tracepoint_ring::{TracepointRing, TracepointSample},
    waits::WaitSites,
    wakeup_tracepoints::{Hit, Kind, Role, WAKING_TIMERS, WakeupTracepoints},
};
use crate::{
    base::units::Nanos,
    collect::{
        cpu_roles::CpuRoles,
        ring::{RingRecord, TaskId},
        ring_size::{RingScale, is_out_of_locked_memory},
    },
    machine::{CpuId, SysDir},
    sample::{
        Pid,
        trace::{EventKind, Wait, Waker, WakeupTracing},
    },
};
use std::{io, os::fd::BorrowedFd};

const TASK_UNINTERRUPTIBLE: u64 = 2;

pub struct WakeupTracer {
    tracepoints: WakeupTracepoints,
    symbols: Symbols,
    rings: Vec<TracepointRing>,
    timers: Timers,
    wait_sites: WaitSites,
}

fn open_rings(
    tracepoints: &WakeupTracepoints,
    waking_timers: &[u64],
    roles: &CpuRoles,
    scale: RingScale,
) -> io::Result<Vec<TracepointRing>> {
    let mut rings = Vec::new();
    for cpu in roles.online.iter() {
        let mut role = if roles.housekeeping.contains(cpu) { Role::Housekeeping } else { Role::SetAside };
        let mut size = ring_bytes(roles.online.len()) / 2;
        if roles.watched.contains(cpu) {
            role = Role::Watched;
            size = ring_bytes(roles.watched.len());
        }
        let subscriptions = tracepoints.subscriptions(role, &roles.watched, waking_timers);
        rings.push(TracepointRing::open(cpu, &subscriptions, scale.of(size))?);
    }
    Ok(rings)
}

impl WakeupTracer {
    /// This interrupts every CPU some dozens of times. The error says why the watch must go without.
    pub fn open(root: &SysDir, roles: &CpuRoles) -> Result<Self, WakeupTracing> {
        let tracepoints =
            tracefs::with_events(root, WakeupTracepoints::read).flatten().ok_or(WakeupTracing::NoTracefs)?;
        let symbols = Symbols::read(root);
        let waking_timers = symbols.addresses_of(&WAKING_TIMERS);
        for scale in RingScale::down_from(LARGEST_RING) {
            match open_rings(&tracepoints, &waking_timers, roles, scale) {
                Ok(rings) => {
                    let timers = Timers::default();
                    return Ok(Self { tracepoints, symbols, rings, timers, wait_sites: WaitSites::default() });
                }
                Err(error) if is_out_of_locked_memory(&error) => {}
                Err(error) => return Err(WakeupTracing::Refused { error: error.to_string() }),
            }
        }
        Err(WakeupTracing::Refused { error: "too little locked memory".into() })
    }

    pub fn fds(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.rings.iter().map(|events| events.ring.fd())
    }

    pub fn ring_wakeups(&self, cpu: CpuId) -> u64 {
        self.rings.iter().find(|events| events.cpu == cpu).map_or(0, |events| events.ring.wakeups())
    }

    pub fn drain(&mut self, records: &mut Vec<TimedRecord>) {
        self.timers.offsets = ClockOffsets::read();
        for TracepointRing { cpu, ring, .. } in &mut self.rings {
            ring.drain(|at, record| records.push(TimedRecord { at, cpu: *cpu, source: Source::Wakeups, record }));
        }
    }

    /// Takes its own records, in order of time.
    pub fn add_record(&mut self, TimedRecord { at, cpu, record, .. }: TimedRecord, builder: &mut TraceBuilder) {
        match record {
            RingRecord::Sample { task, body } => {
                if let Some(sample) = TracepointSample::parse(&body)
                    && let Some(hit) = self.tracepoints.decode(task.tid, &sample)
                {
                    self.add_hit(at, cpu, task, &hit, &sample, builder);
                }
            }
            RingRecord::Lost(records @ 1..) => {
                self.timers.forget();
                if builder.has_started(at) {
                    builder.add_event(at, cpu, EventKind::TracepointsLost { records });
                }
            }
            _ => {}
        }
    }

    /// `current` is the task that had the CPU.
    fn add_hit(
        &mut self,
        at: Nanos,
        cpu: CpuId,
        current: TaskId,
        hit: &Hit,
        sample: &TracepointSample,
        builder: &mut TraceBuilder,
    ) {
        let running = hit.running;
        let is_by_task = !running.in_hardirq && !running.in_softirq && current.tid != 0;
        match (hit.kind, hit.values) {
            (Kind::TimerStart, [address, expiry, _]) => self.timers.start(at, running, address, expiry),
            (Kind::TimerExpiry, [address, now, _]) => self.timers.expire(at, cpu, running, address, now),
            (Kind::TimerDone, _) => self.timers.end_firing(cpu),
            // A timer from before the start may wake a thread after it. Nothing else from then matters.
            _ if !builder.has_started(at) => {}
            // It has not slept here, but has been moved while it waited for its new affinity to take effect.
            (Kind::Waking, [tid, ..]) if builder.is_newborn(tid as Pid) => {}
            (Kind::Waking, [tid, target, _]) => {
                let waker = match self.timers.waker_of(at, cpu, running, tid as Pid) {
                    Some(timer) => timer,
                    None if !is_by_task => Waker::Interrupt,
                    None => Waker::Task { task: builder.index(current) },
                };
                let task = builder.index_of_thread(tid as Pid);
                builder.add_event(at, target as CpuId, EventKind::Woken { task, on: cpu, waker });
            }
            (Kind::Migration, [tid, from, to]) => {
                let task = builder.index_of_thread(tid as Pid);
                builder.add_event(at, from as CpuId, EventKind::Migrated { task, to: to as CpuId });
            }
            (Kind::Work, [address, ..]) => {
                if let Some(name) = self.symbols.function_at(address) {
                    let function = builder.name_index(name);
                    builder.add_event(at, cpu, EventKind::WorkStarted { function });
                }
            }
            (Kind::Call, [target, address, _]) => {
                let name = self.symbols.function_at(address).unwrap_or("a function");
                // This call only delivers a wake-up, which has its own event.
                if name != "sched_ttwu_pending" {
                    let function = builder.name_index(name);
                    let sender = is_by_task.then(|| builder.index(current));
                    builder.add_event(at, target as CpuId, EventKind::Called { sender, on: cpu, function });
                }
            }
            (Kind::Block, [state, ..]) => {
                let mut site = self.wait_sites.of(sample.stack, state & TASK_UNINTERRUPTIBLE != 0, &self.symbols);
                let call = sample.registers.and_then(|registers| site.add_call(registers));
                // Any other wait may have been entered after its timer was cancelled.
                let due_in = self.timers.due_in(at, current.tid).filter(|_| site.wait == Wait::Clock);
                let function = builder.name_index(&site.function);
                builder.add_event(at, cpu, EventKind::Blocking { wait: site.wait, function, due_in, call });
            }
        }
    }
}
