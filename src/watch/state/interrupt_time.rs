//! The time that interrupt handlers took from one CPU.

use super::occupancy::Occupancy;
use crate::{
    base::units::Nanos,
    watch::{
        distribution::Distribution,
        report::{Intruder, SpikeKind},
        schedule::{HandlerRun, Occupant},
        spikes::{Spikes, explanation},
        tasks::Process,
    },
};

#[derive(Debug, Clone, Default)]
pub struct InterruptTime {
    /// Each handler's own time, so that none is counted twice.
    pub lengths: Distribution,
    /// Of that, what fell in idle time.
    in_idle: Nanos,
    /// A softirq with the interrupts that broke into it.
    pub longest: Nanos,
    pub spikes: Spikes,
}

impl InterruptTime {
    pub fn add(&mut self, mut run: HandlerRun, occupancy: &mut Occupancy) {
        // Under PREEMPT_RT a softirq can be preempted, and the time before the last switch is then not all its own.
        run.time.start = run.time.start.max(occupancy.history.since).min(run.time.end);
        let time = run.time.clone();
        let own_time = occupancy.history.add_handler(run);
        self.lengths.record(own_time);
        self.longest = self.longest.max(time.end - time.start);
        match &occupancy.history.occupant {
            Occupant::Task(task) => occupancy.processes.get_or_add(task).interrupted += own_time,
            Occupant::Unseen { cannot_be_idle: true } => {}
            _ => self.in_idle += own_time,
        }
        self.spikes
            .offer(SpikeKind::Interrupt, time.end - time.start, || explanation::of_interrupt(&occupancy.history, time));
    }

    /// The share of the time that neither interrupts nor other tasks took, as `rtla osnoise` gives it.
    pub fn available_pct(&self, workload: &Process, intruders: &[Intruder], duration: Nanos) -> Option<f64> {
        // An intruder's time includes the interrupts that it met.
        let intruded: f64 = intruders.iter().map(|intruder| intruder.total_us.0 as f64).sum();
        let noise = intruded + self.in_idle as f64 + workload.interrupted as f64;
        (duration > 0).then(|| (100.0 * (1.0 - noise / duration as f64)).max(0.0))
    }
}
