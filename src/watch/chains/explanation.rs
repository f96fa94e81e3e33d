//! Works out what filled a cycle of a chain, from the latency and the run of each stage on its own CPU.

use super::{
    stages::{Cycle, STOP},
    steps::Schedule,
};
use crate::{
    base::units::Nanos,
    machine::CpuId,
    watch::{
        report::{Cause, Length, Part, SpikeEvent, SpikeKind},
        spikes::{Spike, add_part, explanation},
        trail::SchedulerLog,
    },
};

#[derive(Debug, Clone)]
pub struct ChainSpike {
    pub whole: Spike,
    /// The one that delayed it most, unless a stop or the time between two stages explains more.
    pub worst: Option<Segment>,
}

/// A latency or a run within a cycle.
#[derive(Debug, Clone)]
pub struct Segment {
    pub cpu: CpuId,
    pub spike: Spike,
    /// The length of the thread's median run, if it is a run.
    pub typical: Option<Nanos>,
}

impl Segment {
    fn excess(&self) -> Nanos {
        self.spike.length().saturating_sub(self.typical.unwrap_or(0))
    }

    /// A stage's usual work is to blame only if nothing added a twentieth to the cycle.
    fn worst(segments: Vec<Self>, cycle: Nanos) -> Option<Self> {
        if segments.iter().any(|own| own.excess() > cycle / 20) {
            return segments.into_iter().max_by_key(Self::excess);
        }
        segments.into_iter().max_by_key(|own| own.spike.length()).map(|own| Self { typical: None, ..own })
    }
}

impl ChainSpike {
    /// `None` if none of the cycle's legs was seen.
    pub fn of(cycle: &Cycle, until: Nanos, schedule: &dyn Schedule) -> Option<Self> {
        let task = cycle.legs.first()?.task.clone();
        let whole = Spike { kind: SpikeKind::Chain, task, time: cycle.due..cycle.due, ..Spike::default() };
        let mut spike = Self { whole, worst: None };
        let mut segments = Vec::new();
        for (stage, leg) in cycle.legs.iter().enumerate() {
            let ready = leg.wakeup.as_ref().map_or(leg.time.start, |wakeup| wakeup.due.min(leg.time.start));
            let what = if stage == 0 { "the earlier cycles" } else { "the next run" };
            spike.add_wait(ready, &format!("{what} of {}", leg.task.name));
            if let Some(wakeup) = leg.wakeup.as_ref().filter(|_| spike.whole.time.end < leg.time.start)
                && let Some(history) = schedule.history(wakeup.cpu)
            {
                let mut wakeup = wakeup.clone();
                wakeup.due = spike.whole.time.end;
                let latency = explanation::of_latency(history, &wakeup, leg.time.start);
                spike.add(&latency);
                segments.push(Segment { cpu: wakeup.cpu, spike: latency, typical: None });
            }
            let run = spike.whole.time.end..leg.time.end;
            if let Some(history) = schedule.history(leg.cpu).filter(|_| !run.is_empty()) {
                spike.note(run.start, format!("{} has the cycle, on cpu{}", leg.task.name, leg.cpu));
                let run = explanation::of_run(history, &leg.task, run, &leg.stalls);
                spike.add(&run);
                let typical = schedule.thread(&leg.task).map(|thread| thread.run_lengths.quantile(0.5));
                segments.push(Segment { cpu: leg.cpu, spike: run, typical });
            }
        }
        spike.add_wait(until, "the next stage to run");
        let longest = segments.iter().map(|own| own.spike.length()).max().unwrap_or(0);
        let largest = spike.whole.parts.iter().max_by_key(|part| part.us);
        if !largest.is_some_and(|part| part.name == STOP || (part.cause == Cause::Blocked && part.us.0 > longest)) {
            spike.worst = Segment::worst(segments, spike.whole.length());
            spike.whole.stacks = spike.worst.as_ref().and_then(|worst| worst.spike.stacks.clone());
        }
        Some(spike)
    }

    /// Finds the parties of its worst segment. The log's times are `warmup` ahead.
    pub fn follow(&mut self, log: &SchedulerLog, warmup: Nanos) {
        let Some(Segment { cpu, spike, .. }) = &mut self.worst else { return };
        let is_new_latency = spike.parties.is_none() && spike.kind == SpikeKind::Latency;
        spike.follow(log, *cpu, warmup);
        if let Some(parties) = spike.parties.as_ref().filter(|_| is_new_latency) {
            parties.reassign_delay(*cpu, &mut self.whole.parts);
        }
    }

    fn note(&mut self, at: Nanos, text: String) {
        self.whole.events.push(SpikeEvent { at_us: Length(at - self.whole.time.start), text });
    }

    fn add_wait(&mut self, until: Nanos, name: &str) {
        let since = self.whole.time.end;
        if since < until {
            self.note(since, format!("the cycle waits for {name}"));
            add_part(
                &mut self.whole.parts,
                Part { cause: Cause::Blocked, name: name.into(), us: Length(until - since) },
            );
            self.whole.time.end = until;
        }
    }

    /// Takes the latency or run that comes next.
    fn add(&mut self, next: &Spike) {
        for event in &next.events {
            self.note(next.time.start + event.at_us.0, event.text.clone());
        }
        for part in &next.parts {
            add_part(&mut self.whole.parts, part.clone());
        }
        self.whole.time.end = next.time.end;
    }
}
