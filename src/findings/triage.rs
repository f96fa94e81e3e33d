//! Decides, while a sample is being taken, whose sensors are worth the interrupts that reading them costs.

use super::{
    facts::Facts,
    rules::clock::{diagnosis::Cause, readings::Sensor},
};
use crate::{
    machine::CpuSet,
    metrics::{Evaluator, Snapshot},
    sample::{Columns, Context, Sample},
};
use anyhow::Result;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub struct Triage {
    /// It has only the few metrics that every evaluator has.
    evaluator: Arc<Evaluator>,
    /// For each package, its episodes of throttling as last seen.
    throttles: BTreeMap<u32, f64>,
    /// A core can throttle and still run above base. These packages may have such a core.
    hot_packages: BTreeSet<u32>,
}

impl Triage {
    pub fn new(context: &Context) -> Result<Self> {
        let mut context = context.clone();
        context.plan.columns = Columns::default();
        let evaluator = Arc::new(Evaluator::new(Arc::new(context))?);
        Ok(Self { evaluator, throttles: BTreeMap::new(), hot_packages: BTreeSet::new() })
    }

    /// The kernel counts an episode only when it begins, so one from before the start may still be going on.
    fn note_new_episodes(&mut self, sample: &Sample) {
        let context = &self.evaluator.context;
        let Some(throttles) = Sensor::find(context, &sample.channels, "package_throttles_since_boot") else { return };
        for package in &context.machine.packages {
            if let Some(index) = package.cpus.first().and_then(|cpu| context.machine.index_of(cpu))
                && let Some(total) = throttles.at(index)
                && total > self.throttles.insert(package.id, total).unwrap_or(0.0)
            {
                self.hot_packages.insert(package.id);
            }
        }
    }

    /// The busy CPUs that are slow, or whose package has throttled. `sample` has its counts and the kernel's accounting.
    pub fn cpus_to_explain(&mut self, sample: &Sample) -> CpuSet {
        self.note_new_episodes(sample);
        let snapshot = Snapshot::new(&self.evaluator, sample.clone());
        let facts = Facts::of(&snapshot);
        let mut cpus = Vec::new();
        for (index, cpu) in snapshot.context().machine.cpus.iter().enumerate() {
            if facts.clock(index).is_some_and(|own| own.is_slow() || self.hot_packages.contains(&cpu.package)) {
                cpus.push(cpu.id);
            }
        }
        cpus.into()
    }

    /// Takes the same sample with its sensors. A package stays under watch for as long as they show heat.
    pub fn review(&mut self, sample: &Sample) {
        if self.hot_packages.is_empty() {
            return;
        }
        let snapshot = Snapshot::new(&self.evaluator, sample.clone());
        let facts = Facts::of(&snapshot);
        let cpus = &snapshot.context().machine.cpus;
        self.hot_packages =
            facts.clocks_where(|own| own.cause == Some(Cause::Heat)).iter().map(|hot| cpus[hot.cpu].package).collect();
    }
}
