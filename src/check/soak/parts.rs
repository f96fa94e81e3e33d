//! The figures of each core and package over a soak.

use super::{
    gauges::{Gauges, figure},
    load::{Rounds, Stage, Work},
    memory::TRAFFIC_PER_STEP,
};
use crate::{
    check::figures::PartFigures,
    machine::{CpuId, CpuSet, Machine},
    metrics::{Figure, Mark, Scope, Snapshot},
    sample::Reason,
};
use std::collections::BTreeMap;

pub struct Measured<'a> {
    machine: &'a Machine,
    work: &'a BTreeMap<CpuId, Work>,
    gauges: &'a Gauges,
    compute: Option<Snapshot>,
    memory: Option<Snapshot>,
}

/// A stage that was not reached has no snapshot.
fn in_stage(stage: Option<&Snapshot>, scope: Scope, key: &str) -> Figure {
    stage.map_or(Figure::absent(Reason::NotRead), |snapshot| figure(snapshot, scope, key))
}

/// A core's clock. Each of its threads delays the other's adds, so of their timings the faster one stands.
pub fn counted_or_timed(counted: Figure, timed_ghz: impl Iterator<Item = f64>) -> Figure {
    match timed_ghz.reduce(f64::max) {
        Some(timed) if counted.value().is_none() => Figure::exact(timed).with_mark(Mark::Estimated),
        _ => counted,
    }
}

impl<'a> Measured<'a> {
    pub fn new(machine: &'a Machine, work: &'a BTreeMap<CpuId, Work>, gauges: &'a Gauges) -> Self {
        let compute = gauges.total(Stage::Sustained).or_else(|| gauges.total(Stage::Heating));
        Self { machine, work, gauges, compute, memory: gauges.total(Stage::Memory) }
    }

    fn loaded(&self, cpus: &CpuSet) -> CpuSet {
        cpus.iter().filter(|cpu| self.work.contains_key(cpu)).collect()
    }

    /// The sum over some CPUs, if each has a rate.
    fn rate(&self, cpus: &CpuSet, of: impl Fn(&Work) -> Option<f64>) -> Figure {
        let rates = cpus.iter().map(|cpu| of(&self.work[&cpu]).filter(|&rate| rate.is_finite() && rate > 0.0));
        Figure::or_absent(rates.sum(), Reason::NotRead)
    }

    fn clock(&self, scope: Scope, cpus: &CpuSet) -> Figure {
        let timed = cpus.iter().filter_map(|cpu| self.work[&cpu].latest_compute().timed_ghz);
        counted_or_timed(in_stage(self.compute.as_ref(), scope, "ghz"), timed)
    }

    fn add_heat(&self, figures: &mut PartFigures, scope: Scope) {
        if let Some(heat) = self.gauges.heat(scope) {
            figures.set("celsius", heat.peak_celsius);
            figures.set("thermal_throttles", heat.throttles);
        }
    }

    pub fn cores(&self) -> Vec<PartFigures> {
        let mut cores = Vec::new();
        for (id, core) in self.machine.cores.iter().enumerate() {
            let (scope, cpus) = (Scope::Core(id), self.loaded(&core.cpus));
            if cpus.is_empty() {
                continue;
            }
            let mut figures = PartFigures::of_core(self.machine, id, cpus.clone());
            figures.set("ghz", self.clock(scope, &cpus));
            let per_second = |Rounds { count, cpu_seconds, .. }| count as f64 / cpu_seconds;
            figures.set("rounds_per_s", self.rate(&cpus, |work| Some(per_second(work.latest_compute().rounds))));
            self.add_heat(&mut figures, scope);
            cores.push(figures);
        }
        cores
    }

    pub fn packages(&self) -> Vec<PartFigures> {
        let mut packages = Vec::new();
        for (id, package) in self.machine.packages.iter().enumerate() {
            let (scope, cpus) = (Scope::Package(id), self.loaded(&package.cpus));
            if cpus.is_empty() {
                continue;
            }
            let mut figures = PartFigures { id, cpus: cpus.clone(), ..PartFigures::default() };
            figures.set("watts", in_stage(self.compute.as_ref(), scope, "watts"));
            self.add_heat(&mut figures, scope);
            for key in ["mem_read_gbs", "mem_write_gbs"] {
                figures.set(key, in_stage(self.memory.as_ref(), scope, key));
            }
            let gigabytes_per_second = |Rounds { count, seconds, .. }| count as f64 * TRAFFIC_PER_STEP / seconds / 1e9;
            figures.set("loop_gbs", self.rate(&cpus, |work| work.memory.map(gigabytes_per_second)));
            packages.push(figures);
        }
        packages
    }
}
