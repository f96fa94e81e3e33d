//! Schedules with one planted breach, wherever it lies: no gate may pass them.

use super::*;
use crate::{
    sample::trace::{Sleeper, ThreadFigure, ThreadLimit},
    testing::seeded,
};
use proptest::prelude::*;

const VICTIM: Pid = LOOP_THREAD;
const HEALTHY: Pid = LOOP_THREAD + 1;
/// These are in milliseconds of a schedule, which begins before its watch does.
const START: Nanos = 200;
const LIMIT: Nanos = 50;
const PERIOD: Nanos = 10;

/// How the victim goes wrong.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Breach {
    Oversleep,
    Spin,
    Lock,
    Preemption,
    Latency,
    Idle,
}

/// The limit that must catch it.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Gate {
    OnAll(ThreadFigure),
    OnVictim(ThreadFigure),
    /// From the victim to the healthy thread.
    Chain,
    Idle,
}

impl Gate {
    fn all_that_catch(breach: Breach) -> Vec<Self> {
        let figure = match breach {
            Breach::Oversleep => ThreadFigure::Period,
            Breach::Spin | Breach::Lock => ThreadFigure::Run,
            Breach::Preemption => ThreadFigure::Preemption,
            Breach::Latency => ThreadFigure::Latency,
            Breach::Idle => return vec![Self::Idle],
        };
        let on_threads =
            [figure, ThreadFigure::Missed].into_iter().flat_map(|own| [Self::OnAll(own), Self::OnVictim(own)]);
        on_threads.chain((breach != Breach::Oversleep).then_some(Self::Chain)).collect()
    }

    fn set(self, limits: &mut Limits) {
        let most = |figure| if figure == ThreadFigure::Missed { 2 } else { LIMIT * MS };
        match self {
            Self::OnAll(figure) => {
                *match figure {
                    ThreadFigure::Latency => &mut limits.latency,
                    ThreadFigure::Run => &mut limits.run,
                    ThreadFigure::Period => &mut limits.period,
                    ThreadFigure::Preemption => &mut limits.preemption,
                    ThreadFigure::Missed => &mut limits.missed,
                } = Some(most(figure));
            }
            Self::OnVictim(figure) => {
                limits.of_threads.push(ThreadLimit { thread: VICTIM.to_string(), figure, most: most(figure) });
            }
            Self::Chain => {
                limits.chains.push(vec![VICTIM.to_string(), HEALTHY.to_string()]);
                limits.chain = Some(LIMIT * MS);
            }
            Self::Idle => limits.idle = Some(LIMIT * MS),
        }
    }

    /// A period is learnt sooner from a thread's own timer, and these schedules can be short.
    fn waker(self) -> Waker {
        match self {
            Self::OnAll(ThreadFigure::Missed) | Self::OnVictim(ThreadFigure::Missed) | Self::Chain => {
                Waker::Timer { delay: 0 }
            }
            _ => Waker::Interrupt,
        }
    }
}

#[derive(Debug, Clone)]
struct Plan {
    gate: Gate,
    breach: Breach,
    /// The victim's activation in which it begins.
    at: Nanos,
    length: Nanos,
    warmup: Nanos,
    end: Nanos,
    /// The victim exits at the end of its first run after this.
    exit: Option<Nanos>,
    /// The records of this time are lost.
    loss: Option<(Nanos, Nanos)>,
    names_threads: bool,
}

#[derive(Debug, Clone, Copy)]
enum Step {
    Wake(Pid),
    Block(Wait),
    Switch(Pid, Departure, Pid),
    Exit,
}

#[derive(Default)]
struct Schedule(Vec<(Nanos, Step)>);

impl Schedule {
    fn begin(&mut self, at: Nanos, tid: Pid) {
        self.0.extend([(at, Step::Wake(tid)), (at, Step::Switch(IDLE, Preempted, tid))]);
    }

    fn block(&mut self, at: Nanos, tid: Pid, wait: Wait) {
        self.0.extend([(at, Step::Block(wait)), (at, Step::Switch(tid, Blocked, IDLE))]);
    }

    /// The healthy thread has its turns, and takes the CPU for them from `occupant`.
    fn healthy_turns(&mut self, time: std::ops::Range<Nanos>, occupant: Pid) {
        for at in time.step_by(PERIOD as usize) {
            self.0.extend([(at + 5, Step::Wake(HEALTHY)), (at + 5, Step::Switch(occupant, Preempted, HEALTHY))]);
            self.0.extend([(at + 6, Step::Block(Wait::Clock)), (at + 6, Step::Switch(HEALTHY, Blocked, occupant))]);
        }
    }

    /// Leaves the victim on the CPU at `until`, which it has wanted or should have had since `at`.
    fn plant(&mut self, breach: Breach, at: Nanos, until: Nanos) {
        if matches!(breach, Breach::Spin | Breach::Lock | Breach::Preemption) {
            self.begin(at, VICTIM);
        }
        match breach {
            Breach::Lock => self.block(at, VICTIM, Wait::PiFutex),
            Breach::Preemption => self.0.push((at, Step::Switch(VICTIM, Preempted, OTHER))),
            Breach::Latency => self.0.extend([(at, Step::Switch(IDLE, Preempted, OTHER)), (at, Step::Wake(VICTIM))]),
            Breach::Oversleep | Breach::Spin | Breach::Idle => {}
        }
        let occupant = match breach {
            Breach::Spin => VICTIM,
            Breach::Preemption | Breach::Latency => OTHER,
            Breach::Oversleep | Breach::Lock | Breach::Idle => IDLE,
        };
        if breach != Breach::Idle {
            self.healthy_turns(at..until, occupant);
        }
        match occupant {
            IDLE => self.begin(until, VICTIM),
            OTHER => self.0.push((until, Step::Switch(OTHER, Blocked, VICTIM))),
            _ => {}
        }
    }

    fn of(plan: &Plan, has_breach: bool) -> Self {
        let mut schedule = Self::default();
        let mut is_alive = true;
        let mut at = 0;
        while at < plan.end {
            if has_breach && at == plan.at {
                schedule.plant(plan.breach, at, at + plan.length);
                at += plan.length;
            } else if is_alive {
                schedule.begin(at, VICTIM);
            }
            if is_alive && plan.exit.is_some_and(|exit| at >= exit) {
                schedule.0.extend([(at + 1, Step::Exit), (at + 1, Step::Switch(Task::EXITING, Blocked, IDLE))]);
                is_alive = false;
            } else if is_alive {
                schedule.block(at + 1, VICTIM, Wait::Clock);
            }
            schedule.healthy_turns(at..at + PERIOD, IDLE);
            at += PERIOD;
        }
        schedule
    }

    /// What `/proc` shows at the start.
    fn first_cpu(&self) -> WatchedCpu {
        let mut runnable = Vec::new();
        for (_, step) in self.0.iter().take_while(|(at, _)| *at < START) {
            match *step {
                Step::Wake(tid) => runnable.push(tid),
                Step::Switch(from, departure, to) => {
                    runnable.retain(|&tid| tid != to && (tid != from || departure == Preempted));
                    runnable.insert(0, to);
                    runnable.retain(|&tid| tid != IDLE);
                }
                Step::Block(_) | Step::Exit => {}
            }
        }
        let listed = |tid| Task { chosen: tid != OTHER, ..task(tid) };
        let asleep = [VICTIM, HEALTHY].into_iter().filter(|tid| !runnable.contains(tid));
        WatchedCpu {
            cpu: 3,
            asleep: asleep.map(|tid| Sleeper { task: listed(tid), wakeups: Some(10) }).collect(),
            runnable: runnable.iter().copied().map(listed).collect(),
            ..WatchedCpu::default()
        }
    }
}

fn status(plan: &Plan, has_breach: bool) -> Status {
    let schedule = Schedule::of(plan, has_breach);
    let mut scene = Scene::traced();
    scene.setup.cpus = vec![schedule.first_cpu()];
    scene.trace.ending = Some(Ending::TimeUp);
    let limits = &mut scene.setup.limits;
    limits.warmup = Some(plan.warmup * MS).filter(|&warmup| warmup > 0);
    if plan.names_threads {
        limits.threads = vec![VICTIM.to_string(), HEALTHY.to_string()];
    }
    plan.gate.set(limits);

    let function = scene.name("wait");
    let mut has_lost = false;
    for (at, step) in schedule.0.into_iter().filter(|(at, _)| (START..plan.end).contains(at)) {
        if plan.loss.is_some_and(|(from, length)| (from..from + length).contains(&at)) {
            has_lost = true;
            continue;
        }
        let ms = at - START;
        // The kernel tells of a loss with the next record that fits.
        if std::mem::take(&mut has_lost) {
            scene.note(ms, EventKind::Lost { records: 1 }).note(ms, EventKind::TracepointsLost { records: 1 });
        }
        match step {
            Step::Wake(tid) => scene.wake(ms, tid, plan.gate.waker()),
            Step::Block(wait) => scene.note(ms, EventKind::Blocking { wait, function, due_in: None, call: None }),
            Step::Switch(from, departure, to) => scene.switch(ms, from, departure, to),
            Step::Exit => scene.exit(ms, VICTIM),
        };
    }
    if has_lost {
        scene.note(plan.end - START, EventKind::Lost { records: 1 });
    }
    scene.status(plan.end - START)
}

/// More than the limit of each breach lies between the warm-up and the end. The rest lies on either side.
fn plans() -> impl Strategy<Value = Plan> {
    use Breach::*;
    let breach = prop::sample::select(vec![Oversleep, Spin, Lock, Preemption, Latency, Idle]);
    let breach = breach.prop_flat_map(|breach| (Just(breach), prop::sample::select(Gate::all_that_catch(breach))));
    let some = |most: Nanos| prop_oneof![Just(0), 0..most];
    let place = (some(150), some(20), some(15), some(30), some(300));
    let loss = prop::option::weighted(0.3, (START..START + 500, 1..40u64));
    (breach, place, prop::option::of(some(100)), loss, any::<bool>()).prop_map(
        |((breach, gate), (warmup, delay, before, after, rest), exit, loss, names_threads)| {
            let inside = (START + warmup).next_multiple_of(PERIOD) + delay * PERIOD;
            let at = inside - before * PERIOD;
            let end = inside + LIMIT + PERIOD + rest;
            let length = inside - at + LIMIT + (1 + after) * PERIOD;
            let exit = exit.map(|later| at + length + later);
            Plan { gate, breach, at, length, warmup, end, exit, loss, names_threads }
        },
    )
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn no_gate_passes_a_planted_breach(plan in plans()) {
        prop_assert_ne!(status(&plan, true), Status::FINE);

        let healthy = status(&plan, false);
        let names_victim = plan.names_threads || matches!(plan.gate, Gate::OnVictim(_) | Gate::Chain);
        let loses_named_thread = names_victim && plan.exit.is_some_and(|exit| exit < plan.end);
        if plan.loss.is_none() && !loses_named_thread {
            prop_assert_eq!(healthy, Status::FINE);
        }
        prop_assert_ne!(healthy, Status::FAILED);
    }
}
