//! What a probe has measured on one CPU by its own readings of the clock.

use super::{occupancy::Occupancy, progress::Progress};
use crate::{
    base::units::Nanos,
    sample::trace::{Probe, Task, WakeupTracing, WatchSetup},
    watch::{
        distribution::Distribution,
        report::{Cause, NoiseSource, SpikeKind},
        spikes::{Spike, Spikes, explanation},
    },
};
use std::{collections::BTreeMap, ops::Range, sync::Arc};

/// Entering and leaving the kernel takes no longer than this many of the least noise that the probe can measure.
const LONGEST_ENTRY_IN_THRESHOLDS: Nanos = 20;

#[derive(Debug, Clone, Default)]
pub struct ProbeState {
    /// The latencies of a probe that ticks, or the noise of one that spins.
    pub delays: Distribution,
    pub sources: BTreeMap<NoiseSource, Distribution>,
    pub spikes: Spikes,
    pub lost_records: u64,
    /// When a probe that ticks is to wake, at the latest.
    due: Option<Nanos>,
}

fn source_of(cause: Cause) -> NoiseSource {
    match cause {
        Cause::Task => NoiseSource::Tasks,
        Cause::Interrupt => NoiseSource::Interrupts,
        Cause::Softirq => NoiseSource::Softirqs,
        Cause::Unseen => NoiseSource::Unseen,
        _ => NoiseSource::Unknown,
    }
}

fn probe_task(occupancy: &Occupancy, now: Nanos) -> Option<Arc<Task>> {
    Some(occupancy.processes.workload(now)?.threads.iter().next()?.task.clone())
}

impl ProbeState {
    pub fn new(setup: &WatchSetup) -> Self {
        let due = if let Some(Probe::Tick { period, .. }) = setup.probe { Some(period) } else { None };
        Self { due, ..Self::default() }
    }

    /// One with no figures, whose time begins at `at`.
    pub fn restarted(&self, at: Nanos) -> Self {
        Self { due: self.due.map(|due| due.saturating_sub(at)), ..Self::default() }
    }

    pub fn tick(&mut self, late: Range<Nanos>, due_in: Nanos, progress: &Progress, occupancy: &mut Occupancy) {
        self.due = Some(late.end.saturating_add(due_in));
        self.end_delay(late, progress, occupancy);
    }

    pub fn end_delay(&mut self, time: Range<Nanos>, progress: &Progress, occupancy: &mut Occupancy) {
        if let Some(task) = probe_task(occupancy, time.end) {
            let process = occupancy.processes.get_or_add(&task);
            process.worst_in_slice = process.worst_in_slice.max(time.end - time.start);
        }
        self.add_delay(time, false, progress, occupancy);
    }

    fn add_delay(&mut self, time: Range<Nanos>, is_open: bool, progress: &Progress, occupancy: &Occupancy) {
        let length = time.end - time.start;
        self.delays.record(length);
        let task = probe_task(occupancy, time.end).unwrap_or_default();
        let history = &occupancy.history;
        if let Some(Probe::Spin { threshold }) = progress.setup.probe {
            let has_handlers = progress.setup.lists_handlers && progress.lost_tracepoints == 0;
            let longest_entry = has_handlers.then(|| threshold.saturating_mul(LONGEST_ENTRY_IN_THRESHOLDS));
            let spike = Spike { is_open, ..explanation::of_noise(history, &task, time, longest_entry) };
            self.add_sources(&spike);
            self.spikes.offer(SpikeKind::Noise, length, || spike);
        } else if progress.setup.wakeups != WakeupTracing::On {
            // With wake-ups, the probe has the spikes of any workload, which say more.
            let explain = || Spike { is_open, ..explanation::of_untraced_latency(history, &task, time) };
            self.spikes.offer(SpikeKind::Latency, length, explain);
        }
    }

    fn add_sources(&mut self, spike: &Spike) {
        let mut shares = BTreeMap::<NoiseSource, Nanos>::new();
        for part in &spike.parts {
            *shares.entry(source_of(part.cause)).or_default() += part.us.0;
        }
        for (source, time) in shares {
            self.sources.entry(source).or_default().record(time);
        }
    }

    /// A probe cannot report a delay that has not ended, so that one counts as far as it has come.
    pub fn with_open_delay(&self, progress: &Progress, occupancy: &Occupancy) -> Self {
        let mut whole = self.clone();
        let workload = occupancy.processes.workload(progress.until).filter(|process| process.is_alive());
        let since = match self.due {
            Some(due) => workload.map(|_| due),
            None if progress.setup.probe.is_none() => None,
            None => workload.and_then(|process| process.threads.open_gaps().next()).map(|gap| gap.since),
        };
        if let Some(since) = since.filter(|&since| since < progress.until) {
            whole.add_delay(since..progress.until, true, progress, occupancy);
        }
        whole
    }
}
