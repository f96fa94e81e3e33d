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
    },
};

#[derive(Debug, Clone)]
pub struct ChainSpike {
    pub whole: Spike,
    /// The latency or run in it that took longest and its CPU, unless a stop or the time between two stages explains more.
    pub longest: Option<(CpuId, Spike)>,
}

impl ChainSpike {
    /// `None` if none of the cycle's legs was seen.
    pub fn of(cycle: &Cycle, until: Nanos, schedule: &dyn Schedule) -> Option<Self> {
        let task = cycle.legs.first()?.task.clone();
        let whole = Spike { kind: SpikeKind::Chain, task, time: cycle.due..cycle.due, ..Spike::default() };
        let mut spike = Self { whole, longest: None };
        for (stage, leg) in cycle.legs.iter().enumerate() {
            let ready = leg.wakeup.as_ref().map_or(leg.time.start, |wakeup| wakeup.due.min(leg.time.start));
            let what = if stage == 0 { "the earlier cycles" } else { "the next run" };
            spike.add_wait(ready, &format!("{what} of {}", leg.task.name));
            if let Some(wakeup) = leg.wakeup.as_ref().filter(|_| spike.whole.time.end < leg.time.start)
                && let Some(history) = schedule.history(wakeup.cpu)
            {
                let mut wakeup = wakeup.clone();
                wakeup.due = spike.whole.time.end;
                spike.add(wakeup.cpu, explanation::of_latency(history, &wakeup, leg.time.start));
            }
            let run = spike.whole.time.end..leg.time.end;
            if let Some(history) = schedule.history(leg.cpu).filter(|_| !run.is_empty()) {
                spike.note(run.start, format!("{} has the cycle, on cpu{}", leg.task.name, leg.cpu));
                spike.add(leg.cpu, explanation::of_run(history, &leg.task, run, &leg.stalls));
            }
        }
        spike.add_wait(until, "the next stage to run");
        let Self { whole, longest } = &mut spike;
        if let Some(largest) = whole.parts.iter().max_by_key(|part| part.us) {
            longest.take_if(|(_, longest)| {
                largest.name == STOP || (largest.cause == Cause::Blocked && largest.us.0 > longest.length())
            });
        }
        Some(spike)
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
    fn add(&mut self, cpu: CpuId, next: Spike) {
        for event in &next.events {
            self.note(next.time.start + event.at_us.0, event.text.clone());
        }
        for part in &next.parts {
            add_part(&mut self.whole.parts, part.clone());
        }
        self.whole.time.end = next.time.end;
        if self.longest.as_ref().is_none_or(|(_, longest)| longest.length() < next.length()) {
            self.longest = Some((cpu, next));
        }
    }
}
