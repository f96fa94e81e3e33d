//! Everything that is open for one context, and the sample that it gives.

use super::{
    clock,
    counters::starvation::Starvation,
    perf::{Perf, ring::Ring},
    sources::{self, Host, PerfGroups, Sources, Wanted},
    tasks::{accounting::detail::ThreadDetail, following::Following},
};
use crate::{
    base::units::Nanos,
    findings::Triage,
    machine::SysDir,
    sample::{Context, Sample},
};
use std::os::fd::BorrowedFd;

pub struct Session {
    /// Apart from the other sources, because the tasks' counts come from its rings.
    groups: PerfGroups,
    pub sources: Sources,
    tasks: Following,
    read_at: Nanos,
    starvation: Starvation,
    /// Made for the first sample, on a machine that has sensors.
    triage: Option<Triage>,
    /// The machine has changed under the descriptors, so they must be reopened.
    pub is_stale: bool,
}

impl Session {
    pub fn open(host: &Host, wanted: &Wanted) -> Self {
        let Host { perf, plan, .. } = *host;
        let starvation = Starvation::new(perf, plan);
        // All is opened before any baseline is read, so that the first interval starts together for all.
        let mut sources = Sources::open(&sources::ALL, host, wanted);
        let mut groups = PerfGroups::new(host);
        let read_at = clock::now();
        sources.read_baseline();
        let tasks = Following::new(host, &mut groups.counters);
        Self { groups, sources, tasks, read_at, starvation, triage: None, is_stale: false }
    }

    /// Call before each wait. It does the part of the start that need not come before a screen's first frame.
    pub fn begin(&mut self, root: &SysDir, context: &Context, detail: &ThreadDetail) {
        self.tasks.detail.clone_from(detail);
        self.tasks.start_or_stop(root, &context.machine, &context.plan, &mut self.groups.counters);
    }

    pub fn lacks_locked_memory(&self) -> bool {
        self.tasks.lacks_locked_memory()
    }

    pub fn rings_rest_until(&self) -> Option<Nanos> {
        self.tasks.rings_rest_until()
    }

    /// When `drain` must be called even if no ring fills.
    pub fn drain_due(&self) -> Option<Nanos> {
        self.tasks.drain_due()
    }

    /// The rings that must be drained when they fill between two refreshes.
    pub fn ring_fds(&mut self) -> Vec<BorrowedFd<'_>> {
        let rings = self.groups.counters.readers.iter_mut().flatten().filter_map(|group| group.ring());
        rings.map(|ring| Ring::fd(ring)).collect()
    }

    pub fn drain(&mut self) {
        self.tasks.drain(&mut self.groups.counters);
    }

    pub fn process_has_exited(&self) -> bool {
        self.tasks.process_has_exited()
    }

    /// Reads the sensors of the CPUs that this very sample shows to be slow, so that one interval is enough to say why.
    fn explain_slow_cpus(&mut self, context: &Context, sample: &mut Sample) {
        if self.triage.is_none() && self.sources.can_explain() {
            self.triage = Triage::new(context).ok();
        }
        if let Some(triage) = &mut self.triage {
            self.sources.explain(&triage.cpus_to_explain(sample), sample);
            triage.review(sample);
        }
    }

    pub fn sample(&mut self, perf: &dyn Perf, root: &SysDir, context: &Context) -> Sample {
        let began = clock::now();
        let readings = self.groups.read();
        // The two clocks are read together, since a replay takes any difference between them for a hole.
        let (now, unix_time) = (clock::now(), clock::unix_time());
        let mut sample = Sample { unix_time, interval: now - self.read_at, readings, ..Sample::default() };
        self.read_at = now;
        // The counts are held against /proc/stat, so it is read before the tasks, which can take a while.
        self.sources.read_machine(&mut sample);
        self.explain_slow_cpus(context, &mut sample);
        self.tasks.finish(perf, root, context, &mut self.groups.counters, began, &mut sample);
        self.sources.read_tasks(&mut sample);
        let is_starved = self.starvation.calls_for_new_plan(perf, &context.plan, &sample);
        self.is_stale = is_starved || self.groups.is_stale() || self.sources.is_stale();
        sample
    }
}
