//! Counts what a loop does on the calling thread.

use crate::{
    check::{
        report::{Check, CheckId, Grade},
        runner::Runner,
    },
    collect::{TaskCounters, perf::Target},
    machine::CpuId,
    sample::{Counter, Counts, Plan, Reason},
};

/// Counters on the calling thread, which is bound to `cpu`.
pub struct ThreadCounters<'a> {
    pub cpu: CpuId,
    plan: &'a Plan,
    kind: usize,
    counters: Option<TaskCounters>,
}

/// The counts of one run of a loop.
pub struct Measurement<'a> {
    plan: &'a Plan,
    kind: usize,
    /// Index into `Plan::groups`.
    group: usize,
    counts: Counts,
}

impl Measurement<'_> {
    pub fn of(&self, name: &str) -> Result<f64, Reason> {
        let index = self.plan.groups[self.group].position(name).ok_or_else(|| self.plan.why_absent(self.kind, name))?;
        self.counts.scaled(index).ok_or(Reason::NotCounted)
    }

    pub fn seconds(&self) -> f64 {
        self.counts.enabled as f64 / 1e9
    }
}

impl<'a> ThreadCounters<'a> {
    pub fn open(runner: &Runner, plan: &'a Plan, cpu: CpuId) -> Self {
        let counters = TaskCounters::open(runner.perf, Target::Thread(0), plan).ok();
        Self { cpu, plan, kind: runner.kind_of(cpu), counters }
    }

    fn planned(&self, name: &str) -> Option<&'a Counter> {
        let mut groups = self.plan.groups.iter().filter(|group| group.kind == Some(self.kind));
        groups.find_map(|group| group.counters.get(group.position(name)?))
    }

    /// `None` if the event is being counted.
    pub fn why_missing(&self, name: &str) -> Option<Reason> {
        match self.planned(name) {
            Some(_) if self.counters.is_some() => None,
            Some(_) => Some(Reason::Unreadable),
            None if !self.plan.access.has_pmu => Some(Reason::NoPmu),
            None => Some(self.plan.why_absent(self.kind, name)),
        }
    }

    pub fn unit(&self, name: &str) -> Option<&'a str> {
        self.planned(name)?.event.unit.as_deref()
    }

    /// Runs `work` in any case. `None` if it was not counted.
    pub fn count(&mut self, work: impl FnOnce()) -> Option<Measurement<'a>> {
        // A read gives the change since the read before it.
        if let Some(counters) = &mut self.counters {
            counters.read(self.plan);
        }
        work();
        for (group, reading) in self.counters.as_mut()?.read(self.plan) {
            if self.plan.groups[group].kind == Some(self.kind) {
                return Some(Measurement { plan: self.plan, kind: self.kind, group, counts: reading.ok()? });
            }
        }
        None
    }

    /// Counts `event` during `work` and grades the count, again if it does not pass.
    pub fn check(
        &mut self,
        id: CheckId,
        event: &str,
        mut work: impl FnMut(),
        grade: impl Fn(f64, &Measurement) -> Check,
    ) -> Check {
        let cpu = self.cpu;
        let skipped = |reason: Reason| Check::on(id, cpu, Grade::Skipped, reason.sentence());
        if let Some(reason) = self.why_missing(event) {
            return skipped(reason);
        }
        Check::best_of(|| {
            let Some(measurement) = self.count(&mut work) else { return skipped(Reason::NotCounted) };
            let mut check = match measurement.of(event) {
                Ok(count) => grade(count, &measurement),
                Err(reason) => return skipped(reason),
            };
            // Counts that had to be scaled prove nothing, so they never fail.
            if check.status != Grade::Pass && measurement.counts.coverage() < 1.0 {
                check.status = Grade::Warn;
                check.text =
                    "Another program took turns on the counters, so the count is scaled. Try again without it.".into();
            }
            check
        })
    }
}
