//! A watch as Chrome's trace-event JSON, which Perfetto opens. Each CPU is a process, and each lane a thread of it.

use crate::{
    base::units::{Nanos, span},
    machine::CpuId,
    sample::trace::{EventKind, RemoteTracing, Task, Trace, WatchSetup},
    watch::Report,
};
use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use std::{collections::BTreeMap, io::Write};

const TASKS_LANE: u32 = 1;
const INTERRUPTS_LANE: u32 = 2;
const EVENTS_LANE: u32 = 3;
/// Slices in one lane must nest, so each spike has its own.
const FIRST_SPIKE_LANE: u32 = 10;

#[derive(Serialize)]
struct TraceEvent<'a> {
    name: &'a str,
    /// `X` for a slice, `i` for an instant, and `M` to name a lane.
    ph: &'static str,
    pid: CpuId,
    tid: u32,
    ts: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<f64>,
    #[serde(skip_serializing_if = "Value::is_null")]
    args: Value,
}

impl<'a> TraceEvent<'a> {
    fn instant(cpu: CpuId, lane: u32, name: &'a str, at: Nanos) -> Self {
        Self { name, ph: "i", pid: cpu, tid: lane, ts: at as f64 / 1e3, dur: None, args: Value::Null }
    }

    fn slice(cpu: CpuId, lane: u32, name: &'a str, start: Nanos, length: Nanos) -> Self {
        Self { ph: "X", dur: Some(length as f64 / 1e3), ..Self::instant(cpu, lane, name, start) }
    }

    /// `what` is `process_name` or `thread_name`.
    fn title(cpu: CpuId, lane: u32, what: &'a str, title: &str) -> Self {
        Self { ph: "M", args: json!({ "name": title }), ..Self::instant(cpu, lane, what, 0) }
    }
}

struct OpenRun {
    task: Task,
    since: Nanos,
}

pub struct ChromeTrace<W> {
    out: W,
    is_empty: bool,
    runs: BTreeMap<CpuId, OpenRun>,
    next_sequence: u64,
    until: Nanos,
}

impl<W: Write> ChromeTrace<W> {
    pub fn begin(mut out: W) -> Result<Self> {
        out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
        Ok(Self { out, is_empty: true, runs: BTreeMap::new(), next_sequence: 0, until: 0 })
    }

    fn write(&mut self, event: TraceEvent) -> Result<()> {
        self.out.write_all(if std::mem::take(&mut self.is_empty) { b"\n" } else { b",\n" })?;
        Ok(self.out.write_all(&serde_json::to_vec(&event)?)?)
    }

    /// Idle time is left blank.
    fn write_run(&mut self, cpu: CpuId, task: &Task, since: Nanos, until: Nanos) -> Result<()> {
        if task.tid == 0 {
            return Ok(());
        }
        let slice = TraceEvent::slice(cpu, TASKS_LANE, &task.name, since, until.saturating_sub(since));
        self.write(TraceEvent { args: json!({ "pid": task.pid, "tid": task.tid }), ..slice })
    }

    pub fn add(&mut self, setup: &WatchSetup, trace: &Trace) -> Result<()> {
        if trace.sequence != self.next_sequence {
            self.runs.clear();
        } else if trace.sequence == 0 {
            for watched in &setup.cpus {
                let task = watched.runnable.first().cloned().unwrap_or_default();
                self.runs.insert(watched.cpu, OpenRun { task, since: 0 });
            }
        }
        self.next_sequence = trace.sequence.wrapping_add(1);
        self.until = trace.until;
        let task_at = |index: u32| trace.tasks.get(index as usize).cloned().unwrap_or_default();
        let name_at = |index: u32| trace.names.get(index as usize).map_or("", String::as_str);
        for event in &trace.events {
            let text = match event.what {
                EventKind::Switch { from, to, .. } => {
                    if let Some(run) = self.runs.insert(event.cpu, OpenRun { task: task_at(to), since: event.at }) {
                        // An exiting task has lost its id and name.
                        let task = Some(task_at(from)).filter(|task| task.tid != Task::EXITING).unwrap_or(run.task);
                        self.write_run(event.cpu, &task, run.since, event.at)?;
                    }
                    continue;
                }
                EventKind::Handled { name, length, .. } => {
                    let start = event.at.saturating_sub(length);
                    self.write(TraceEvent::slice(event.cpu, INTERRUPTS_LANE, name_at(name), start, length))?;
                    continue;
                }
                EventKind::Woken { task, .. } => format!("{} is woken", task_at(task).name),
                EventKind::Noise { length } => format!("the probe has lost {}", span(length)),
                EventKind::IdleEntered { state, .. } => format!("idle state {}", name_at(state)),
                EventKind::WorkStarted { function } => format!("work {}", name_at(function)),
                EventKind::Called { on, function, .. } => format!("cpu{on} calls {}", name_at(function)),
                EventKind::Remote { tracing: RemoteTracing::Ended, .. } => {
                    if let Some(run) = self.runs.remove(&event.cpu) {
                        self.write_run(event.cpu, &run.task, run.since, event.at)?;
                    }
                    "the tracing ends".into()
                }
                EventKind::Remote { tracing: RemoteTracing::Begun, .. } => {
                    self.write(TraceEvent::title(event.cpu, 0, "process_name", &format!("cpu{}", event.cpu)))?;
                    "the tracing begins".into()
                }
                EventKind::Lost { .. } | EventKind::Offline => {
                    self.runs.remove(&event.cpu);
                    "records are lost".into()
                }
                _ => continue,
            };
            self.write(TraceEvent::instant(event.cpu, EVENTS_LANE, &text, event.at))?;
        }
        Ok(())
    }

    /// Adds the spikes, which a recording keeps even where it has no traces.
    pub fn finish(mut self, report: &Report) -> Result<()> {
        for (cpu, run) in std::mem::take(&mut self.runs) {
            self.write_run(cpu, &run.task, run.since, self.until)?;
        }
        for figures in &report.cpus {
            let cpu = figures.cpu;
            self.write(TraceEvent::title(cpu, 0, "process_name", &format!("cpu{cpu}")))?;
            for (lane, title) in [(TASKS_LANE, "tasks"), (INTERRUPTS_LANE, "interrupts"), (EVENTS_LANE, "events")] {
                self.write(TraceEvent::title(cpu, lane, "thread_name", title))?;
            }
            for (lane, spike) in (FIRST_SPIKE_LANE..).zip(&figures.spikes) {
                let title = format!("{} spike of {}", spike.kind.into_str(), spike.duration_us);
                let start = ((spike.at_s + report.warmup_s.unwrap_or(0.0)) * 1e9).round() as Nanos;
                self.write(TraceEvent::title(cpu, lane, "thread_name", &title))?;
                let args = json!({ "text": spike.text, "parts": spike.parts });
                self.write(TraceEvent { args, ..TraceEvent::slice(cpu, lane, &title, start, spike.duration_us.0) })?;
                for event in &spike.events {
                    self.write(TraceEvent::instant(cpu, lane, &event.text, start.saturating_add(event.at_us.0)))?;
                }
            }
        }
        self.out.write_all(b"\n]}\n")?;
        Ok(self.out.flush()?)
    }
}
