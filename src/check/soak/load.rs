//! The thread that loads one CPU, and what it shares with the thread that keeps the time.

use super::{
    matrix::MatrixLoop,
    memory::{Buffer, MemoryLoop},
};
use crate::{
    check::loops,
    collect::{clock, process},
    machine::CpuId,
};
use nix::time::{ClockId, clock_gettime};
use std::{
    collections::BTreeMap,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// The chain of adds is timed this often, and then takes under a hundredth of the time.
const TIMING_PERIOD: Duration = Duration::from_millis(50);

/// In their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The buffers are being filled, and the time does not count yet.
    Preparing,
    /// The first half of the compute load, in which turbo budgets run out and heatsinks warm up.
    Heating,
    Sustained,
    Memory,
    Over,
}

impl Stage {
    const ALL: [Self; 5] = [Self::Preparing, Self::Heating, Self::Sustained, Self::Memory, Self::Over];

    /// With the share of the time that each takes.
    pub const TIMED: [(Self, f64); 3] = [(Self::Heating, 0.25), (Self::Sustained, 0.25), (Self::Memory, 0.5)];
}

#[derive(Default)]
pub struct Control {
    stage: AtomicUsize,
    /// How many threads have their buffer.
    pub prepared: AtomicUsize,
    pub wrong_results: AtomicU64,
    /// Each CPU's timings of the chain of adds, since they were last taken.
    timings: Mutex<BTreeMap<CpuId, Vec<f64>>>,
}

impl Control {
    pub fn stage(&self) -> Stage {
        Stage::ALL[self.stage.load(Relaxed)]
    }

    fn timings(&self) -> MutexGuard<'_, BTreeMap<CpuId, Vec<f64>>> {
        self.timings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The mean clock of each CPU that has timed it since the last call.
    pub fn take_timed_ghz(&self) -> BTreeMap<CpuId, f64> {
        let timings = std::mem::take(&mut *self.timings());
        timings.into_iter().map(|(cpu, own)| (cpu, own.iter().sum::<f64>() / own.len() as f64)).collect()
    }

    pub fn enter(&self, stage: Stage) {
        self.stage.store(stage as usize, Relaxed);
    }
}

/// The rounds of one loop in one stage.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rounds {
    pub count: u64,
    pub wrong: u64,
    pub seconds: f64,
    /// Less than `seconds` if other tasks shared the CPU.
    pub cpu_seconds: f64,
}

impl Rounds {
    pub fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            wrong: self.wrong + other.wrong,
            seconds: self.seconds + other.seconds,
            cpu_seconds: self.cpu_seconds + other.cpu_seconds,
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct ComputeStage {
    pub rounds: Rounds,
    /// The mean of the timings of the chain of adds.
    pub timed_ghz: Option<f64>,
}

/// What one CPU did.
#[derive(Debug, Clone, Copy, Default)]
pub struct Work {
    pub heating: ComputeStage,
    pub sustained: ComputeStage,
    /// `None` if there was no memory for a buffer.
    pub memory: Option<Rounds>,
    pub fits_cache: bool,
    /// The thread was taken off its CPU, as when that goes offline, and stopped there.
    pub was_moved: bool,
}

impl Work {
    /// An interrupted soak may not have got past the heating.
    pub fn latest_compute(&self) -> &ComputeStage {
        if self.sustained.rounds.count > 0 { &self.sustained } else { &self.heating }
    }
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default()
}

struct Loader<'a> {
    cpu: CpuId,
    control: &'a Control,
    was_moved: bool,
}

impl Loader<'_> {
    /// `round` says whether its result was right.
    fn repeat(&mut self, stage: Stage, mut round: impl FnMut() -> bool) -> Rounds {
        let (started, thread_started) = (Instant::now(), thread_time());
        let mut rounds = Rounds::default();
        while self.control.stage() == stage && !self.was_moved {
            rounds.count += 1;
            if !round() {
                rounds.wrong += 1;
                self.control.wrong_results.fetch_add(1, Relaxed);
            }
            self.was_moved = process::current_cpu().is_some_and(|cpu| cpu != self.cpu);
        }
        let cpu_seconds = thread_time().saturating_sub(thread_started).as_secs_f64();
        Rounds { seconds: started.elapsed().as_secs_f64(), cpu_seconds, ..rounds }
    }

    fn compute(&mut self, stage: Stage, matrices: &mut MatrixLoop) -> ComputeStage {
        let (mut sum, mut timings) = (0.0, 0.0);
        let mut due = Instant::now();
        let Self { cpu, control, .. } = *self;
        let rounds = self.repeat(stage, || {
            let now = Instant::now();
            if now >= due {
                let ghz = loops::timed_ghz(now);
                control.timings().entry(cpu).or_default().push(ghz);
                sum += ghz;
                timings += 1.0;
                due = Instant::now() + TIMING_PERIOD;
            }
            matrices.round()
        });
        ComputeStage { rounds, timed_ghz: (timings > 0.0).then(|| sum / timings) }
    }
}

/// Follows the stages on the calling thread, which is bound to `cpu`.
pub fn run(cpu: CpuId, size: Buffer, control: &Control) -> Work {
    let mut buffer = MemoryLoop::new(size.bytes);
    let mut matrices = MatrixLoop::new(clock::unix_time() ^ u64::from(cpu));
    control.prepared.fetch_add(1, Relaxed);
    while control.stage() == Stage::Preparing {
        std::thread::sleep(Duration::from_millis(5));
    }
    let mut loader = Loader { cpu, control, was_moved: false };
    Work {
        heating: loader.compute(Stage::Heating, &mut matrices),
        sustained: loader.compute(Stage::Sustained, &mut matrices),
        memory: buffer.as_mut().map(|buffer| loader.repeat(Stage::Memory, || buffer.step())),
        fits_cache: size.fits_cache,
        was_moved: loader.was_moved,
    }
}
