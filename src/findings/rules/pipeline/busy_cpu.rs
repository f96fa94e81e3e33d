//! What the rules about the pipeline ask of one busy CPU, and the sentence that they share.

use crate::{
    findings::{
        finding::{Finding, Severity},
        survey::{Affected, cpus_are},
    },
    metrics::{Scope, Snapshot},
    sample::Reason,
};

/// A CPU that is less busy has time to spare, and much of what it runs is waking up, with cold caches.
const LEAST_BUSY_PCT: f64 = 50.0;

#[derive(Clone, Copy)]
pub struct BusyCpu<'a> {
    snapshot: &'a Snapshot,
    cpu: usize,
}

impl<'a> BusyCpu<'a> {
    /// `None` unless the CPU is at work for much of the interval.
    pub fn new(snapshot: &'a Snapshot, cpu: usize) -> Option<Self> {
        (snapshot.busy(cpu).value()? >= LEAST_BUSY_PCT && !snapshot.polls(cpu)).then_some(Self { snapshot, cpu })
    }

    /// A built-in metric, shown or not. Where it cannot be divided between the threads, it is the core's.
    pub fn value(self, key: &str) -> Option<f64> {
        let evaluator = &self.snapshot.evaluator;
        let metric = evaluator.builtin(key)?;
        let own = self.snapshot.figure(self.cpu, metric);
        if own.missing() != Some(Reason::SharedCore) {
            return own.value();
        }
        let core = Scope::Core(evaluator.context.machine.cpus[self.cpu].core);
        self.snapshot.row(evaluator.rows.iter().position(|row| row.scope == core)?)[metric].value()
    }

    /// The cache whose misses `cache_mpki` counts here, such as `L3`.
    pub fn cache_level(self) -> Option<&'a str> {
        let evaluator = &self.snapshot.evaluator;
        let slot = evaluator.binding.slot_of(self.snapshot.cpus[self.cpu].kind, "cache_misses")?;
        evaluator.binding.event_at(slot)?.unit.as_deref()
    }
}

/// The words of a finding about the pipeline.
pub struct Wording {
    pub id: &'static str,
    /// What follows "cpu2 is".
    pub state: &'static str,
    /// What a profile would find, and by sampling which event.
    pub culprit: &'static str,
    pub event: &'static str,
}

impl Wording {
    /// `evidence` is that of the worst CPU.
    pub fn finding(&self, snapshot: &Snapshot, affected: &Affected, evidence: &str) -> Finding {
        let Self { id, state, culprit, event } = self;
        let Affected { cpus, worst, .. } = affected;
        let place = if cpus.len() > 1 {
            format!("on cpu{}, ", snapshot.context().machine.cpus[*worst].id)
        } else {
            String::new()
        };
        let text = format!(
            "{} {state}: {place}{evidence}. To find {culprit}, run 'pmctop profile -e {event} -C {cpus} --for 10'.",
            cpus_are(cpus)
        );
        // Half of the ordinary programs in a benchmark suite cross one of these thresholds.
        Finding::new(id, Severity::Notice, cpus.clone(), text)
    }
}
