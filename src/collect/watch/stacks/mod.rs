//! With `--stacks`, takes the stack of each task as it leaves a watched CPU, and of the one that has it when a timer
//! fires. Both happen anyway, so no stack costs an interrupt.

mod kernel;
mod namer;
mod unwind;
mod user;

use super::{
    rings::{CpuRing, Source, TimedRecord, ring_bytes},
    trace_builder::TraceBuilder,
};
use crate::{
    base::error::unmeasurable,
    collect::perf::{
        call_chain::Addresses,
        ring::{RingRecord, Stamp},
        tracefs::{self, Tracepoint},
        tracepoint_ring::{self, Subscription, TracepointSample},
        user_state::UserState,
    },
    machine::{CpuId, CpuSet, SysDir},
    sample::{
        Pid,
        trace::{Departure, Event, EventKind, Task, Trace},
    },
};
use anyhow::Result;
use kernel::KernelStacks;
use namer::NamedStack;
use std::collections::HashMap;
use user::UserStacks;

/// An interruptible or an uninterruptible sleep.
const SLEEPING: u64 = 3;

#[derive(Clone, Copy)]
enum Occasion {
    Switch,
    Timer,
}

fn tracepoints(events: &SysDir) -> Option<[Tracepoint<Occasion>; 2]> {
    Some([
        Tracepoint::read(events, Occasion::Switch, "sched/sched_switch", &["prev_state"])?,
        Tracepoint::read(events, Occasion::Timer, "timer/hrtimer_expire_entry", &[])?,
    ])
}

pub struct StackTracer {
    tracepoints: [Tracepoint<Occasion>; 2],
    kernel: KernelStacks,
    user: UserStacks,
    /// Every event needs one, though the names of a stack belong to none.
    any_cpu: CpuId,
}

impl StackTracer {
    pub fn open(root: &SysDir, cpus: &CpuSet, rings: &mut Vec<CpuRing>) -> Result<Self> {
        let tracepoints = tracefs::with_events(root, tracepoints)
            .flatten()
            .ok_or_else(|| unmeasurable("--stacks needs to read tracefs: run with sudo, on a kernel that has it"))?;
        let [switch, timer] = &tracepoints;
        let subscribe = |id, condition: String, with_user_state| Subscription {
            id,
            filter: Some(format!("common_pid != 0{condition}")),
            with_whole_stack: true,
            with_user_state,
            ..Subscription::default()
        };
        let subscriptions = [
            subscribe(switch.id, format!(" && prev_state & {SLEEPING}"), true),
            subscribe(switch.id, format!(" && !(prev_state & {SLEEPING})"), false),
            subscribe(timer.id, String::new(), false),
        ];
        for cpu in cpus.iter() {
            let ring = tracepoint_ring::open(cpu, &subscriptions, Stamp::TaskAndTime, ring_bytes(cpus.len())).map_err(
                |error| unmeasurable(format!("cannot open the tracepoints of --stacks: {error}. Run with sudo")),
            )?;
            rings.push(CpuRing { cpu, source: Source::Stacks, ring });
        }
        Ok(Self {
            tracepoints,
            kernel: KernelStacks::new(),
            user: UserStacks::start()?,
            any_cpu: cpus.last().unwrap_or(0),
        })
    }

    /// Call it as soon as the watch has started a command.
    pub fn follow_start(&self, command: Pid) {
        self.user.follow_start(command);
    }

    /// A lost record costs its stack and no figure, so losses are not reported.
    pub fn add_record(&mut self, TimedRecord { at, cpu, record, .. }: TimedRecord, builder: &mut TraceBuilder) {
        if let RingRecord::Sample { task, body } = record
            && builder.has_started(at)
            && ![0, Task::EXITING].contains(&task.tid)
            && let Some(sample) = TracepointSample::parse(&body)
            && let Some(hit) = Tracepoint::decode(&self.tracepoints, sample.record)
        {
            let addresses =
                Addresses::of_call_chain(sample.stack.as_chunks().0.iter().copied().map(u64::from_ne_bytes));
            let departure = match hit.kind {
                Occasion::Timer => None,
                Occasion::Switch if hit.values[0] & SLEEPING != 0 => Some(Departure::Blocked),
                Occasion::Switch => Some(Departure::Preempted),
            };
            let state = UserState::parse(sample.rest).filter(|_| builder.may_be_workload(task));
            let user = state.and_then(|state| self.user.id_of(at, task, state));
            let kernel = builder.name_index(self.kernel.lines(addresses.kernel));
            let task = builder.index(task);
            builder.add_event(at, cpu, EventKind::Stack { task, departure, kernel, user });
        }
    }

    /// Adds the names that have been found since the trace before. The last trace waits a while for the rest.
    pub fn add_names(&mut self, trace: &mut Trace) {
        let mut indices = HashMap::new();
        for NamedStack { id, lines, .. } in self.user.take_named(trace.ending.is_some()) {
            let functions = *indices.entry(lines).or_insert_with_key(|lines| {
                trace.names.push(lines.clone());
                trace.names.len() as u32 - 1
            });
            let what = EventKind::UserStack { id, functions };
            trace.events.push(Event { at: trace.until, cpu: self.any_cpu, what });
        }
    }
}
