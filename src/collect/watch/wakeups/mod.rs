//! Traces the sleeps and wake-ups of the watched CPUs' threads. A waker or a timer can run on any CPU, so each has a ring.

mod dependencies;
mod lower_threads;
mod remote;
#[cfg(test)]
mod tests;
mod timers;
mod tracepoints;
mod waits;

use super::{
    rings::{CpuRing, LARGEST_RING, Source, TimedRecord, ring_bytes},
    trace_builder::TraceBuilder,
};
use crate::{
    base::units::Nanos,
    collect::{
        cpu_roles::CpuRoles,
        perf::{
            ring::{RingRecord, Stamp},
            ring_size::{RingScale, is_out_of_locked_memory, shrink_to_fit},
            tracefs::{self, Hit, Tracepoint},
            tracepoint_ring::{self, TracepointSample},
        },
        system::kallsyms::Symbols,
    },
    machine::{CpuId, SysDir},
    sample::{
        Pid,
        trace::{Departure, EventKind, Wait, Waker, WakeupTracing},
    },
};
use remote::RemoteTracer;
use std::io;
use timers::{ClockOffsets, Running, Timers};
use tracepoints::{Kind, Role, WAKING_TIMERS};
use waits::WaitSites;

const TASK_UNINTERRUPTIBLE: u64 = 2;
/// A task that leaves its CPU with none of these states still wants it.
const TASK_BLOCKED: u64 = 0xff;
const TRACE_FLAG_HARDIRQ: u64 = 0x08;
const TRACE_FLAG_SOFTIRQ: u64 = 0x10;

pub struct WakeupTracer {
    tracepoints: Vec<Tracepoint<Kind>>,
    symbols: Symbols,
    timers: Timers,
    wait_sites: WaitSites,
    remote: RemoteTracer,
}

fn open_rings(
    tracepoints: &[Tracepoint<Kind>],
    waking_timers: &[u64],
    roles: &CpuRoles,
    scale: RingScale,
) -> io::Result<Vec<CpuRing>> {
    let mut rings = Vec::new();
    for cpu in roles.online.iter() {
        let mut role = if roles.housekeeping.contains(cpu) { Role::Housekeeping } else { Role::SetAside };
        let mut size = ring_bytes(roles.online.len()) / 2;
        if roles.watched.contains(cpu) {
            role = Role::Watched;
            size = ring_bytes(roles.watched.len());
        }
        let subscriptions = tracepoints::subscriptions(tracepoints, role, &roles.watched, waking_timers);
        let ring = tracepoint_ring::open(cpu, &subscriptions, Stamp::Time, scale.of(size))?;
        rings.push(CpuRing { cpu, source: Source::Wakeups, ring });
    }
    Ok(rings)
}

impl WakeupTracer {
    /// This interrupts every CPU some dozens of times. The error says why the watch must go without.
    pub fn open(root: &SysDir, roles: &CpuRoles, rings: &mut Vec<CpuRing>) -> Result<Self, WakeupTracing> {
        let tracepoints = tracefs::with_events(root, tracepoints::read).flatten().ok_or(WakeupTracing::NoTracefs)?;
        let symbols = Symbols::read(root);
        let waking_timers = symbols.addresses_of(&WAKING_TIMERS);
        let open = |scale| open_rings(&tracepoints, &waking_timers, roles, scale);
        match shrink_to_fit(LARGEST_RING, open, |opened| opened.as_ref().is_err_and(is_out_of_locked_memory)) {
            Ok(opened) => rings.extend(opened),
            Err(error) if is_out_of_locked_memory(&error) => {
                return Err(WakeupTracing::Refused { error: "too little locked memory".into() });
            }
            Err(error) => return Err(WakeupTracing::Refused { error: error.to_string() }),
        }
        let remote = RemoteTracer::new(root, roles);
        Ok(Self { tracepoints, symbols, remote, timers: Timers::default(), wait_sites: WaitSites::default() })
    }

    /// Call with each drain, since the wall clock can be set.
    pub fn read_clocks(&mut self) {
        self.timers.offsets = ClockOffsets::read();
    }

    /// Call after each drain, with the time up to which it took the records. Rings that are closed leave theirs in
    /// `held_back`.
    pub fn follow_wakers(
        &mut self,
        now: Nanos,
        rings: &mut Vec<CpuRing>,
        held_back: &mut Vec<TimedRecord>,
        builder: &mut TraceBuilder,
    ) {
        self.remote.announce(now, builder);
        self.remote.plan(now, &self.tracepoints, rings, held_back);
    }

    pub fn may_follow_wakers(&self) -> bool {
        self.remote.may_trace_any()
    }

    /// A watched CPU writes all the wakings and moves that it makes, of which few matter. A task that comes onto a
    /// watched CPU is in the filters of two rings, and so is one on a traced CPU.
    fn is_wanted(&self, cpu: CpuId, source: Source, hit: &Hit<Kind>) -> bool {
        match (source, hit.kind, hit.values) {
            (Source::Wakeups, Kind::Waking | Kind::Migration, [tid, task_cpu, _]) => {
                self.remote.is_watched(task_cpu as CpuId) || self.remote.wants_wakings_of(tid as Pid)
            }
            (Source::Wakeups, ..) => true,
            (_, Kind::Block, _) => source == self.remote.source_of_switches(cpu),
            (.., [_, task_cpu, _]) => !self.remote.is_watched(task_cpu as CpuId),
        }
    }

    /// Takes its own records, in order of time.
    pub fn add_record(&mut self, TimedRecord { at, cpu, source, record }: TimedRecord, builder: &mut TraceBuilder) {
        self.remote.announce(at, builder);
        match record {
            RingRecord::AnonymousSample(body) => {
                if let Some(sample) = TracepointSample::parse(&body)
                    && let Some(hit) = Tracepoint::decode(&self.tracepoints, sample.record)
                    && self.is_wanted(cpu, source, &hit)
                {
                    self.add_hit(at, cpu, &hit, &sample, builder);
                }
            }
            _ if source != Source::Wakeups => self.remote.add_record(at, cpu, &record, builder),
            RingRecord::Lost(records @ 1..) => {
                self.timers.forget();
                if builder.has_started(at) {
                    builder.add_event(at, cpu, EventKind::TracepointsLost { records });
                }
            }
            _ => {}
        }
    }

    fn add_hit(
        &mut self,
        at: Nanos,
        cpu: CpuId,
        hit: &Hit<Kind>,
        sample: &TracepointSample,
        builder: &mut TraceBuilder,
    ) {
        let in_hardirq = hit.flags & TRACE_FLAG_HARDIRQ != 0;
        let running = Running { tid: hit.tid, in_hardirq, in_softirq: hit.flags & TRACE_FLAG_SOFTIRQ != 0 };
        let is_by_task = !running.in_hardirq && !running.in_softirq && hit.tid != 0;
        match (hit.kind, hit.values) {
            (Kind::TimerStart, [address, expiry, _]) => self.timers.start(at, running, address, expiry),
            (Kind::TimerExpiry, [address, now, _]) => self.timers.expire(at, cpu, running, address, now),
            (Kind::TimerDone, _) => self.timers.end_firing(cpu),
            // A timer from before the start may wake a thread after it. Nothing else from then matters.
            _ if !builder.has_started(at) => {}
            // It has not slept here, but has been moved while it waited for its new affinity to take effect.
            (Kind::Waking, [tid, ..]) if builder.is_newborn(tid as Pid) => {}
            (Kind::Waking, [tid, target, _]) => {
                let task = builder.index_of_thread(tid as Pid);
                // An interrupt wakes these on its way out, where the flags already speak of the task that it broke into.
                let is_own_work = !builder.listed(task).is_softirq_thread()
                    && (is_by_task || (!running.in_hardirq && builder.runs_softirqs(hit.tid)));
                let thread = is_own_work.then(|| builder.index_of_thread(hit.tid));
                let waker = match self.timers.waker_of(at, cpu, running, tid as Pid) {
                    Some(Waker::SoftTimer { delay, .. }) => Waker::SoftTimer { delay, thread },
                    Some(timer) => timer,
                    None => thread.map_or(Waker::Interrupt, |task| Waker::Task { task }),
                };
                let woken = builder.listed(task);
                let is_workload = builder.is_likely_workload(woken) && self.remote.is_watched(target as CpuId);
                self.remote.note_waking(at, cpu, woken, is_workload, thread.map(|index| builder.listed(index)));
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
                    let sender = is_by_task.then(|| builder.index_of_thread(hit.tid));
                    builder.add_event(at, target as CpuId, EventKind::Called { sender, on: cpu, function });
                }
            }
            (Kind::Block, [state, next, _]) if !self.remote.is_watched(cpu) => {
                let departure = if state & TASK_BLOCKED == 0 { Departure::Preempted } else { Departure::Blocked };
                let (from, to) = (builder.index_of_thread(hit.tid), builder.index_of_thread(next as Pid));
                builder.add_event(at, cpu, EventKind::Switch { from, to, departure });
            }
            (Kind::Block, [state, ..]) => {
                let mut site = self.wait_sites.of(sample.stack, state & TASK_UNINTERRUPTIBLE != 0, &self.symbols);
                let call = sample.registers.and_then(|registers| site.add_call(registers));
                // Any other wait may have been entered after its timer was cancelled.
                let due_in = self.timers.due_in(at, hit.tid).filter(|_| site.wait == Wait::Clock);
                let function = builder.name_index(&site.function);
                builder.add_event(at, cpu, EventKind::Blocking { wait: site.wait, function, due_in, call });
            }
        }
    }
}
