//! Which of a probe's spikes are listed. The probe and the kernel's records each tell of the same delay, and its runs are
//! pmctop's own work.

use crate::{
    sample::trace::{Limits, ThreadFigure},
    watch::{report::SpikeKind, spikes::Spike},
};

/// The kind that says most about a delay comes first. Any other kind is listed only for a limit.
const LISTED: [SpikeKind; 4] = [SpikeKind::Noise, SpikeKind::Latency, SpikeKind::Preemption, SpikeKind::Interrupt];

fn breaks_limit(spike: &Spike, limits: &Limits) -> bool {
    let tightest = |figure| limits.tightest(figure, Some(&spike.task));
    let most = match spike.kind {
        SpikeKind::Noise => limits.noise,
        SpikeKind::Interrupt => limits.irq_time,
        SpikeKind::Chain => limits.chain,
        SpikeKind::Latency => tightest(ThreadFigure::Latency),
        SpikeKind::Preemption => tightest(ThreadFigure::Preemption),
        SpikeKind::Run => tightest(ThreadFigure::Run),
        SpikeKind::Wait => tightest(ThreadFigure::Period),
    };
    most.is_some_and(|most| spike.length() > most)
}

fn lies_mostly_in(spike: &Spike, other: &Spike) -> bool {
    spike.time.end.min(other.time.end).saturating_sub(spike.time.start.max(other.time.start)) > spike.length() / 2
}

/// Those that break a limit, and one for each other delay.
pub fn distinct<'a>(spikes: Vec<&'a Spike>, limits: &Limits) -> Vec<&'a Spike> {
    let (mut listed, others): (Vec<_>, Vec<_>) = spikes.into_iter().partition(|spike| breaks_limit(spike, limits));
    for kind in LISTED {
        for spike in others.iter().filter(|spike| spike.kind == kind) {
            if !listed.iter().any(|known| lies_mostly_in(spike, known)) {
                listed.push(spike);
            }
        }
    }
    listed
}
