//! What several rules ask of the CPUs.

use crate::{
    machine::{CpuId, CpuSet},
    metrics::Snapshot,
};

/// One CPU breaks a rule in one interval.
pub struct Symptom {
    /// Index into `Machine::cpus`, which is also the CPU's row.
    pub cpu: usize,
    /// By how much, in the rule's own unit.
    pub degree: f64,
}

/// The CPUs that break a rule.
pub struct Affected {
    pub cpus: CpuSet,
    /// The index of the first that breaks it most, and by how much.
    pub worst: usize,
    pub degree: f64,
}

impl Affected {
    pub fn of(snapshot: &Snapshot, symptoms: &[Symptom]) -> Option<Self> {
        let worst = symptoms.iter().reduce(|worst, next| if next.degree > worst.degree { next } else { worst })?;
        let cpus = symptoms.iter().map(|symptom| snapshot.context().machine.cpus[symptom.cpu].id).collect();
        Some(Self { cpus, worst: worst.cpu, degree: worst.degree })
    }
}

/// The shown CPUs for which `degree` gives a number.
pub fn symptoms(snapshot: &Snapshot, degree: impl Fn(usize) -> Option<f64>) -> Vec<Symptom> {
    let shown = (0..snapshot.cpus.len()).filter(|&cpu| snapshot.evaluator.rows[cpu].shown);
    shown.filter_map(|cpu| Some(Symptom { cpu, degree: degree(cpu)? })).collect()
}

/// The same CPUs together, if there are any.
pub fn affected(snapshot: &Snapshot, degree: impl Fn(usize) -> Option<f64>) -> Option<Affected> {
    Affected::of(snapshot, &symptoms(snapshot, degree))
}

/// The shown CPUs that pass a test, if there are any.
pub fn cpus_where(snapshot: &Snapshot, test: impl Fn(usize) -> bool) -> Option<CpuSet> {
    affected(snapshot, |cpu| if test(cpu) { Some(0.0) } else { None }).map(|affected| affected.cpus)
}

/// `cpu2 is`, or `CPUs 2-3 are`.
pub fn cpus_are(cpus: &CpuSet) -> String {
    format!("{} {}", cpus.phrase(), if cpus.len() == 1 { "is" } else { "are" })
}

/// ` CPUs 3-5 are also capped.`, or nothing if `named` is the only one.
pub fn others_are(cpus: &CpuSet, named: CpuId, state: &str) -> String {
    let others = cpus.without(&CpuSet::one(named));
    if others.is_empty() { String::new() } else { format!(" {} also {state}.", cpus_are(&others)) }
}
