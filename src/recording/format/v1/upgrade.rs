//! From format 1's types to the working types. A field that format 1 lacks gets its default.

use super::{ending, types as v1};
use crate::sample::{
    Counts, Reading, Reason, TaskSample, Ticks,
    trace::{CpuRefresh, Departure, Event, EventKind, Handler, Task, Trace},
};

pub fn task_sample(old: v1::TaskSample) -> TaskSample {
    let v1::TaskSample { pid, tid, name, process_name, cpu, run_time, switches, readings } = old;
    let readings = readings.into_iter().map(|(group, old)| (group, reading(old))).collect();
    let (name, process_name) = (name.into(), process_name.into());
    TaskSample { pid, tid, name, process_name, cpu, run_time, switches, readings, ..Default::default() }
}

fn reading(old: Result<v1::Counts, u64>) -> Reading {
    let v1::Counts { enabled, running, values } = old.map_err(Reason::numbered)?;
    Ok(Counts { enabled, running, values })
}

fn task(v1::Task { pid, tid, name, chosen }: v1::Task) -> Task {
    Task { pid, tid, name, chosen, ..Default::default() }
}

fn handler(v1::Handler { name, count, total, longest }: v1::Handler) -> Handler {
    Handler { name, count, total, longest }
}

fn refresh(old: v1::Tally) -> CpuRefresh {
    let v1::Tally { cpu, ticks, sibling_ticks, interrupts, softirqs, handlers, counts, own_interrupts } = old;
    CpuRefresh {
        cpu,
        ticks: Some(Ticks::from_array(ticks)),
        sibling_ticks: sibling_ticks.into_iter().map(|(cpu, ticks)| (cpu, Ticks::from_array(ticks))).collect(),
        interrupts,
        softirqs,
        handlers: handlers.into_iter().map(handler).collect(),
        counts,
        own_interrupts,
        ..Default::default()
    }
}

fn departure(old: v1::Departure) -> Departure {
    match old {
        v1::Departure::Preempted => Departure::Preempted,
        v1::Departure::Blocked => Departure::Blocked,
        v1::Departure::Unrecorded => Departure::Unrecorded,
    }
}

pub fn trace(old: v1::Trace) -> Trace {
    let mut events = Vec::with_capacity(old.events.len());
    let mut at = 0u64;
    for event in old.events {
        at = at.wrapping_add(event.step);
        let what = match event.what {
            v1::TraceEventKind::Switch { from, to, how } => EventKind::Switch { from, to, departure: departure(how) },
            v1::TraceEventKind::Exit { task } => EventKind::Exit { task },
            v1::TraceEventKind::Moved { task } => EventKind::Moved { task },
            v1::TraceEventKind::Lost { records } => EventKind::Lost { records },
        };
        events.push(Event { at, cpu: event.cpu, what });
    }
    Trace {
        sequence: old.sequence,
        until: old.until,
        tasks: old.tasks.into_iter().map(task).collect(),
        events,
        refreshes: old.tallies.into_iter().map(refresh).collect(),
        ending: old.ending.map(ending::parse),
        ..Default::default()
    }
}
