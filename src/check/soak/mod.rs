//! `check --soak`: a long load on every CPU at once, first of compute and then of memory.

mod gauges;
mod grades;
mod hardware_errors;
mod history;
mod load;
mod matrix;
mod memory;
mod parts;

pub use gauges::METRICS;

use super::{
    figures::PartFigures,
    loops::TscTimer,
    report::{Check, CheckReport, SoakLength},
    runner::Runner,
};
use crate::{
    base::{
        error::unmeasurable,
        text::counted,
        units::{Nanos, SECOND, seconds, span},
    },
    collect::{
        Collector, Poller,
        clock::{self, Woken},
    },
    findings::{Severity, peers::Peers},
    machine::{CpuId, CpuSet, Machine},
    metrics::{Scope, Snapshot, history::HistoryBuilder},
};
use anyhow::Result;
use gauges::{Gauges, HEAT_FINDING, LIMIT_FINDINGS};
use grades::Expected;
use hardware_errors::ErrorWatch;
use load::{Control, Stage};
use memory::Buffer;
use parts::Measured;
use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed};

const READING_PERIOD: Nanos = SECOND;
/// A thread that takes longer to fill its buffer joins late.
const PREPARE_WITHIN: Nanos = 30 * SECOND;

pub struct Soak {
    pub duration: Nanos,
    /// Open on the CPUs to be loaded, for `METRICS`.
    pub collector: Collector,
    /// Waking it ends the soak early.
    pub poller: Poller,
}

/// Moves the load from stage to stage, and takes the readings.
struct Timekeeper<'a> {
    duration: Nanos,
    poller: Poller,
    control: &'a Control,
    gauges: Gauges,
    errors: ErrorWatch,
    history: HistoryBuilder,
    progress: &'a mut dyn FnMut(f64, &str),
}

impl Timekeeper<'_> {
    /// Returns whether it got there without being woken.
    fn sleep_until(&self, until: Nanos) -> Result<bool> {
        loop {
            if self.poller.wait(Some(until), &[])? == Woken::ByWaker {
                return Ok(false);
            } else if clock::now() >= until {
                return Ok(true);
            }
        }
    }

    fn status_line(&self, stage: Stage, elapsed: Nanos, snapshot: &Snapshot) -> String {
        let load = if stage == Stage::Memory { "memory" } else { "compute" };
        let mut parts = vec![format!("{load}, {} left", span(self.duration.saturating_sub(elapsed)))];
        for (key, decimals, unit) in [("ghz", 2, "GHz"), ("celsius", 0, "C"), ("watts", 0, "W")] {
            let value = gauges::figure(snapshot, Scope::System, key).value();
            parts.extend(value.map(|value| format!("{value:.decimals$} {unit}")));
        }
        parts.push(counted(self.control.wrong_results.load(Relaxed), "wrong result"));
        parts.join(", ")
    }

    fn run(&mut self, threads: usize) -> Result<SoakLength> {
        let planned_s = seconds(self.duration);
        let length = |elapsed, complete| Ok(SoakLength { planned_s, duration_s: seconds(elapsed), complete });
        (self.progress)(0.0, "filling the buffers");
        let patience = clock::now() + PREPARE_WITHIN;
        while self.control.prepared.load(Relaxed) < threads && clock::now() < patience {
            if !self.sleep_until(clock::now() + SECOND / 100)? {
                return length(0, false);
            }
        }
        self.gauges.start();
        let started = clock::now();
        for (stage, share) in Stage::TIMED {
            self.control.enter(stage);
            // From now, so that a stall of this thread cannot leave a stage out.
            let stage_started = clock::now();
            let stage_length = (share * self.duration as f64) as Nanos;
            let readings = stage_length.div_ceil(READING_PERIOD);
            for reading in 1..=readings {
                let goes_on = self.sleep_until(stage_started + stage_length / readings * reading)?;
                let elapsed = clock::now() - started;
                self.errors.keep_up();
                if let Some(snapshot) = self.gauges.read(stage) {
                    self.history.advance(seconds(elapsed));
                    history::add(&mut self.history, &snapshot, &self.control.take_timed_ghz());
                    let line = self.status_line(stage, elapsed, &snapshot);
                    (self.progress)(elapsed as f64 / self.duration as f64, &line);
                }
                if !goes_on {
                    return length(elapsed, false);
                }
            }
        }
        length(clock::now() - started, true)
    }
}

/// The checks of clock and heat.
fn grade_cores(
    machine: &Machine,
    cores: &[PartFigures],
    packages: &[PartFigures],
    gauges: &Gauges,
    tsc_ghz: Option<f64>,
) -> Vec<Check> {
    let peers = Peers::of(machine);
    let medians = |key: &str| {
        let value_of = |core: &PartFigures| core.cpus.first().zip(core.value(key));
        peers.usual(&cores.iter().filter_map(value_of).collect())
    };
    let (usual_ghz, usual_celsius) = (medians("ghz"), medians("celsius"));
    let mut checks = Vec::new();
    for core in cores {
        let Some(cpu) = core.cpus.first().and_then(|first| machine.cpu(first)) else { continue };
        let finding = |id, least| gauges.finding_on(id, least, &core.cpus);
        let expected = Expected {
            ghz: usual_ghz.get(&cpu.id).copied(),
            celsius: usual_celsius.get(&cpu.id).copied(),
            base_ghz: machine.base_ghz(cpu, tsc_ghz).or(machine.nominal_ghz(cpu)),
            heat_finding: finding(HEAT_FINDING, Severity::Critical),
            was_at_thermal_limit: finding(HEAT_FINDING, Severity::Notice).is_some(),
            limit_finding: LIMIT_FINDINGS.into_iter().find_map(|id| finding(id, Severity::Warning)),
            slows_for_vectors: machine.processor.vector_slowdown().is_some(),
            is_guest: machine.processor.virtualised,
        };
        let package = packages.iter().find(|package| package.cpus.contains(cpu.id));
        checks.extend([grades::sustained(core, &expected), grades::thermal(core, package, &expected)]);
    }
    checks
}

impl Soak {
    pub(super) fn run(self, runner: &Runner, progress: &mut dyn FnMut(f64, &str)) -> Result<CheckReport> {
        let (machine, cpus) = (runner.machine, runner.cpus());
        if cpus.is_empty() {
            return Err(unmeasurable(
                "no CPU would run the soak: real-time tasks hold them, or a cpuset excludes them",
            ));
        }
        let budget = memory::budget(runner.root);
        let buffers: BTreeMap<CpuId, Buffer> =
            cpus.iter().map(|cpu| (cpu, Buffer::of(machine, &cpus, cpu, budget))).collect();
        let control = &Control::default();
        let Self { duration, collector, poller } = self;
        let (gauges, errors) = (Gauges::new(collector)?, ErrorWatch::start(runner.root));
        let mut timekeeper =
            Timekeeper { duration, poller, control, gauges, errors, history: HistoryBuilder::default(), progress };
        let keep_time = || {
            let length = timekeeper.run(cpus.len());
            control.enter(Stage::Over);
            length
        };
        let tsc = TscTimer::start();
        let (work, length) = runner.during(keep_time, |cpu| load::run(cpu, buffers[&cpu], control));
        let tsc_ghz = tsc.ticks_per_second().map(|rate| rate / 1e9);

        let measured = Measured::new(machine, &work, &timekeeper.gauges);
        let (cores, packages) = (measured.cores(), measured.packages());
        let asked: CpuSet = cpus.union(&runner.unreached());
        let mut checks: Vec<Check> = asked.iter().flat_map(|cpu| grades::results(cpu, work.get(&cpu))).collect();
        checks.extend(grade_cores(machine, &cores, &packages, &timekeeper.gauges, tsc_ghz));
        checks.extend(timekeeper.errors.finish(&machine.online()));
        Ok(CheckReport {
            cores,
            packages,
            soak: Some(length?),
            history: Some(timekeeper.history.history()),
            ..CheckReport::new(machine.title(), checks)
        })
    }
}
