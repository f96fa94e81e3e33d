//! Everything that is open for one context, and the sample that it gives.

use super::{
    clock,
    counters::starvation::Starvation,
    perf::Perf,
    ring::Ring,
    sources::{self, Host, PerfGroups, Refresh, Source, Sources},
    tasks::{attribution::Attribution, threads::ProcessThreads},
};
use crate::{
    base::units::Nanos,
    machine::SysDir,
    metrics::Triage,
    sample::{Context, INTERRUPTS_CHANNEL, Sample, Subject},
};
use std::os::fd::BorrowedFd;

pub struct Session {
    /// Apart from the other sources, because the tasks' counts come from its rings.
    groups: PerfGroups,
    pub sources: Sources,
    attribution: Option<Attribution>,
    threads: Option<ProcessThreads>,
    read_at: Nanos,
    starvation: Starvation,
    /// Made for the first sample, on a machine that has sensors.
    triage: Option<Triage>,
    /// The machine has changed under the descriptors, so they must be reopened.
    pub is_stale: bool,
}

impl Session {
    /// `shown_channels` are those that the formulas of the plan's columns name.
    pub fn open(host: &Host, mut shown_channels: Vec<String>) -> Self {
        let Host { perf, root, plan, .. } = *host;
        if plan.reads_interrupts {
            shown_channels.push(INTERRUPTS_CHANNEL.name.into());
        }
        let starvation = Starvation::new(perf, plan);
        // All is opened before any baseline is read, so that the first interval starts together for all.
        let mut sources = Sources::open(sources::ALL, host, &shown_channels);
        let mut groups = PerfGroups::new(host);
        let read_at = clock::now();
        sources.read_baseline();
        let attribution = match plan.subject {
            Subject::CpusAndTasks => Some(Attribution::new(root, plan, &mut groups.counters)),
            _ => None,
        };
        let threads = match plan.subject {
            Subject::Process(pid) => Some(ProcessThreads::new(perf, root, plan, pid)),
            _ => None,
        };
        Self { groups, sources, attribution, threads, read_at, starvation, triage: None, is_stale: false }
    }

    /// The rings that must be drained when they fill between two refreshes.
    pub fn lacks_locked_memory(&self) -> bool {
        self.groups.counters.lack_locked_memory()
    }

    pub fn ring_fds(&mut self) -> Vec<BorrowedFd<'_>> {
        let mut fds = Vec::new();
        if self.attribution.is_some() {
            for group in self.groups.counters.readers.iter_mut().flatten() {
                if let Some(ring) = group.ring() {
                    fds.push(Ring::fd(ring));
                }
            }
        }
        fds
    }

    pub fn drain(&mut self) {
        if let Some(attribution) = &mut self.attribution {
            attribution.drain(&mut self.groups.counters);
        }
    }

    pub fn process_has_exited(&self) -> bool {
        self.threads.as_ref().is_some_and(ProcessThreads::has_exited)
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
        let mut sample = Sample { unix_time: clock::unix_time(), ..Sample::default() };
        self.groups.read(&mut Refresh::of(&mut sample));
        let now = clock::now();
        sample.interval = now - self.read_at;
        self.read_at = now;
        // The counts are held against /proc/stat, so it is read before the tasks, which can take a while.
        self.sources.read_machine(&mut sample);
        self.explain_slow_cpus(context, &mut sample);
        if let Some(attribution) = &mut self.attribution {
            attribution.finish(&mut self.groups.counters, began, &mut sample);
        }
        if let Some(threads) = &mut self.threads {
            threads.sample(perf, root, &context.plan, &mut sample);
        }
        self.sources.read_tasks(&mut sample);
        let is_starved = self.starvation.calls_for_new_plan(perf, &context.plan, &sample);
        self.is_stale = is_starved || self.groups.is_stale() || self.sources.is_stale();
        sample
    }
}
