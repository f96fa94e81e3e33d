//! What the rules judge: a snapshot, with the diagnosis of each CPU's clock, which several of them share.

use super::{
    rules::clock::diagnosis::{Cause, Diagnosis, diagnose},
    survey::{self, Symptom},
};
use crate::metrics::Snapshot;
use std::ops::Deref;

pub struct Facts<'a> {
    snapshot: &'a Snapshot,
    clocks: Vec<Option<Diagnosis>>,
}

impl Deref for Facts<'_> {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        self.snapshot
    }
}

impl<'a> Facts<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        Self { snapshot, clocks: diagnose(snapshot) }
    }

    /// `None` for a CPU that is not busy, or whose clock is not known.
    pub fn clock(&self, cpu: usize) -> Option<&Diagnosis> {
        self.clocks[cpu].as_ref()
    }

    /// The CPUs whose diagnosis passes a test. The slowest is the worst.
    pub fn clocks_where(&self, test: impl Fn(&Diagnosis) -> bool) -> Vec<Symptom> {
        survey::symptoms(self, |cpu| self.clock(cpu).filter(|own| test(own)).map(Diagnosis::rank))
    }

    /// The CPUs that one cause holds down further than it would on a healthy machine.
    pub fn clock_faults(&self, cause: Cause) -> Vec<Symptom> {
        self.clocks_where(|own| own.cause == Some(cause) && own.is_fault())
    }

    /// The other CPUs that it holds down. They are followed apart, so that one odd interval turns no notice into a warning.
    pub fn clock_notices(&self, cause: Cause) -> Vec<Symptom> {
        self.clocks_where(|own| own.cause == Some(cause) && !own.is_fault())
    }
}
