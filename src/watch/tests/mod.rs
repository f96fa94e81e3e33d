//! Scripted traces, and what a watch must make of them.

mod explanations;
mod figures;
mod gates;

use super::{report::*, *};
use crate::{
    base::{error::Status, units::Nanos},
    sample::{
        Pid,
        trace::{
            CpuRefresh, Departure, Departure::*, Ending, Event, EventKind, Limits, PlannedLength, Scheduling, Task,
            Trace, Wait, Waker, WakeupTracing, WatchSetup, WatchedCpu, Workload,
        },
    },
};
use std::{collections::HashMap, sync::Arc};

const MS: Nanos = 1_000_000;
const IDLE: Pid = 0;
const LOOP: Pid = 10;
const OTHER: Pid = 20;
const MIGRATION: Pid = 21;
/// From here up, the ids are those of threads of `LOOP`.
const LOOP_THREAD: Pid = 1_000_000;

fn task(tid: Pid) -> Task {
    let name = match tid {
        IDLE => "",
        LOOP => "loop",
        OTHER => "other",
        MIGRATION => "migration/3",
        _ => "blip",
    };
    let pid = if tid >= LOOP_THREAD { LOOP } else { tid };
    Task { pid, tid, name: name.into(), ..Task::default() }
}

#[derive(Default)]
struct Scene {
    setup: WatchSetup,
    trace: Trace,
    refresh: CpuRefresh,
    scheduling: HashMap<Pid, Scheduling>,
}

impl Scene {
    fn new(runnable: &[Pid]) -> Self {
        let cpus = vec![WatchedCpu {
            cpu: 3,
            runnable: runnable.iter().copied().map(task).collect(),
            ..WatchedCpu::default()
        }];
        Self {
            setup: WatchSetup { cpus, planned_length: PlannedLength::Open, ..WatchSetup::default() },
            trace: Trace { ending: Some(Ending::Quit), ..Trace::default() },
            ..Self::default()
        }
    }

    fn index(&mut self, tid: Pid) -> u32 {
        let chosen = task(tid).pid == LOOP && self.setup.workload != Workload::Longest;
        let scheduling = self.scheduling.get(&tid).cloned().unwrap_or_default();
        self.trace.tasks.push(Task { chosen, scheduling, ..task(tid) });
        self.trace.tasks.len() as u32 - 1
    }

    fn note(&mut self, ms: Nanos, what: EventKind) -> &mut Self {
        self.trace.events.push(Event { at: ms * MS, cpu: 3, what });
        self
    }

    fn switch(&mut self, ms: Nanos, from: Pid, departure: Departure, to: Pid) -> &mut Self {
        let what = EventKind::Switch { from: self.index(from), to: self.index(to), departure };
        self.note(ms, what)
    }

    /// The thread has an otherwise idle CPU for 1 ms, and sleeps.
    fn activate(&mut self, ms: Nanos, tid: Pid) -> &mut Self {
        self.switch(ms, IDLE, Preempted, tid).switch(ms + 1, tid, Blocked, IDLE)
    }

    /// The loop is the workload, and wake-ups are traced.
    fn traced() -> Self {
        let mut scene = Self::new(&[]).naming_the_loop();
        scene.setup.wakeups = WakeupTracing::On;
        scene
    }

    fn name(&mut self, name: &str) -> u32 {
        self.trace.names.push(name.into());
        self.trace.names.len() as u32 - 1
    }

    fn wake(&mut self, ms: Nanos, tid: Pid, waker: Waker) -> &mut Self {
        let task = self.index(tid);
        self.note(ms, EventKind::Woken { task, on: 3, waker })
    }

    /// The loop blocks, and the CPU idles.
    fn block(&mut self, ms: Nanos, wait: Wait, due_in: Option<Nanos>) -> &mut Self {
        let function = self.name(&format!("in_{wait:?}").to_lowercase());
        self.note(ms, EventKind::Blocking { wait, function, due_in, call: None }).switch(ms, LOOP, Blocked, IDLE)
    }

    /// The loop's timer wakes it on time.
    fn tick(&mut self, ms: Nanos) -> &mut Self {
        self.wake(ms, LOOP, Waker::Timer { delay: 0 }).switch(ms, IDLE, Preempted, LOOP)
    }

    /// Four activations of 1 ms, after which the loop is due at 50 ms.
    fn paced() -> Self {
        let mut scene = Self::traced();
        for ms in [10, 20, 30, 40] {
            scene.tick(ms).block(ms + 1, Wait::Clock, Some(9 * MS));
        }
        scene
    }

    fn status(&self, ms: Nanos) -> Status {
        self.watch(ms).report().status()
    }

    fn exit(&mut self, ms: Nanos, tid: Pid) -> &mut Self {
        let task = self.index(tid);
        self.note(ms, EventKind::Exit { task })
    }

    fn naming_the_loop(mut self) -> Self {
        self.setup.workload = Workload::Process { pid: LOOP, name: "loop".into() };
        for task in &mut self.setup.cpus[0].runnable {
            task.chosen = task.pid == LOOP;
        }
        self
    }

    fn watch(&self, ms: Nanos) -> Watch {
        let mut watch = Watch::new(Arc::new(self.setup.clone()));
        watch.apply(Trace {
            until: ms * MS,
            refreshes: vec![CpuRefresh { cpu: 3, ..self.refresh.clone() }],
            ..self.trace.clone()
        });
        watch
    }

    fn until(&self, ms: Nanos) -> CpuReport {
        self.watch(ms).report().cpus.remove(0)
    }
}

fn ms(gaps: &Gaps) -> (u64, Nanos, Nanos) {
    (gaps.count, gaps.total_us.0 / MS, gaps.max_us.0 / MS)
}

#[test]
fn the_audit_ties_advice_to_what_was_seen() {
    let mut scene = Scene::new(&[LOOP]);
    scene.setup.system.online = (0..4).collect();
    scene.setup.system.workqueues = Some((0..4).collect());
    scene.setup.cpus[0].governor = Some("powersave".into());
    let audit = scene.switch(1, LOOP, Preempted, OTHER).switch(2, OTHER, Blocked, LOOP).watch(100).report().audit;
    assert_eq!(
        audit.iter().map(|finding| finding.id).collect::<Vec<_>>(),
        ["not_isolated", "no_nohz_full", "no_rcu_nocbs", "workqueue_affinity", "governor"]
    );
    assert!(audit[0].text.contains("Seen: 1 run of other tasks") && audit[3].text.contains("echo 7 >"));
}

#[test]
fn the_audit_judges_the_latest_governor() {
    let mut scene = Scene::new(&[LOOP]);
    scene.setup.cpus[0].governor = Some("powersave".into());
    scene.refresh.governor = Some("performance".into());
    assert!(scene.watch(100).report().audit.iter().all(|finding| finding.id != "governor"));
}
