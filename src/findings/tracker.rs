//! Follows symptoms from one interval to the next, so that a finding neither flickers nor rests on one odd interval.
//!
//! It sees nothing but the snapshots, and takes the time from them, so a replay gives the findings of the live run.

use super::{
    culprits,
    facts::Facts,
    finding::{Finding, Strength},
    rule::Rule,
    rules::{RULES, clock::below_base, counting::reduced_mode::shortcomings},
    survey::{Affected, Symptom},
};
use crate::{
    base::units::{Nanos, SECOND},
    machine::{CpuId, CpuSet},
    metrics::Snapshot,
};
use std::collections::BTreeMap;

/// A symptom becomes a finding when it has held for this many intervals in a row, and ends when it has been gone for
/// as many.
const LEAST_INTERVALS: u32 = 3;
/// With a very short delay, those intervals must also add up to this.
const LEAST_TIME: Nanos = SECOND * 45 / 100;
/// With a long delay, fewer intervals do if they add up to this. Each is then a mean that no odd moment decides.
const ENOUGH_TIME: Nanos = SECOND * 9 / 2;

/// A stream that begins in the midst of a recording first takes so many samples, to have the findings of the live run.
pub const WARM_UP_SAMPLES: usize = 16;

/// Some intervals in a row.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Streak {
    intervals: u32,
    time: Nanos,
}

impl Streak {
    fn extend(&mut self, interval: Nanos) {
        self.intervals = self.intervals.saturating_add(1);
        self.time = self.time.saturating_add(interval);
    }

    fn is_long(self) -> bool {
        (self.intervals >= LEAST_INTERVALS && self.time >= LEAST_TIME) || self.time >= ENOUGH_TIME
    }
}

/// How one symptom has gone on one CPU.
#[derive(Debug, Default)]
struct Course {
    held: Streak,
    gone: Streak,
    has_lasted: bool,
}

impl Course {
    fn add(&mut self, holds: bool, interval: Nanos) {
        if holds {
            self.held.extend(interval);
            self.gone = Streak::default();
        } else {
            self.gone.extend(interval);
            self.held = Streak::default();
        }
        self.has_lasted = self.held.is_long() || (self.has_lasted && !self.gone.is_long());
    }

    /// A run of one or two intervals must say what it saw, so a symptom that has held all along counts early.
    fn is_reported(&self, whole_stream: Streak) -> bool {
        self.has_lasted || (self.held == whole_stream && self.held.time >= LEAST_TIME)
    }
}

/// What is remembered for one lasting rule.
#[derive(Debug, Default)]
struct RuleState {
    /// By id, since a CPU's index changes with hotplug.
    courses: BTreeMap<CpuId, Course>,
    latest: Option<Finding>,
}

impl RuleState {
    /// Returns the CPUs on which the symptom is to be reported.
    fn advance(&mut self, snapshot: &Snapshot, symptoms: &[Symptom], whole_stream: Streak) -> CpuSet {
        let machine = &snapshot.context().machine;
        let present: CpuSet = symptoms.iter().map(|symptom| machine.cpus[symptom.cpu].id).collect();
        for cpu in present.iter() {
            self.courses.entry(cpu).or_default();
        }
        self.courses.retain(|&cpu, course| {
            course.add(present.contains(cpu), snapshot.interval);
            present.contains(cpu) || (course.has_lasted && machine.index_of(cpu).is_some())
        });
        self.courses.iter().filter(|(_, course)| course.is_reported(whole_stream)).map(|(&cpu, _)| cpu).collect()
    }

    fn longest_held(&self) -> Nanos {
        self.courses.values().map(|course| course.held.time).max().unwrap_or(0)
    }
}

/// It outlives a change of context.
#[derive(Debug, Default)]
pub struct Tracker {
    whole_stream: Streak,
    /// By the rule's place in the list.
    states: BTreeMap<usize, RuleState>,
}

impl Tracker {
    /// The findings of the stream's next snapshot.
    pub fn findings(&mut self, snapshot: &Snapshot) -> Vec<Finding> {
        let mut findings = shortcomings(snapshot.context());
        findings.extend(self.apply(RULES, snapshot));
        below_base::mark_if_repeated(&mut findings);
        findings
    }

    fn apply(&mut self, rules: &[Rule], snapshot: &Snapshot) -> Vec<Finding> {
        self.whole_stream.extend(snapshot.interval);
        let machine = &snapshot.context().machine;
        let facts = &Facts::of(snapshot);
        let completed = |finding, strength| Finding { strength, ..culprits::name_in(finding, snapshot) };
        let mut findings: Vec<Finding> = Vec::new();
        for (index, rule) in rules.iter().enumerate() {
            match rule {
                Rule::Instant(check) => {
                    if let Some(finding) = check(facts) {
                        let strength = Strength { held: snapshot.interval, ..finding.strength };
                        findings.push(completed(finding, strength));
                    }
                }
                Rule::Lasting { symptoms, describe } => {
                    let state = self.states.entry(index).or_default();
                    let mut symptoms = symptoms(facts);
                    let cpus = state.advance(snapshot, &symptoms, self.whole_stream);
                    symptoms.retain(|symptom| cpus.contains(machine.cpus[symptom.cpu].id));
                    // While the symptom pauses, the sentence of the last interval that showed it stands.
                    if let Some(affected) = Affected::of(snapshot, &symptoms) {
                        let strength = Strength { held: state.longest_held(), degree: affected.degree };
                        state.latest =
                            describe(facts, &Affected { cpus, ..affected }).map(|new| completed(new, strength));
                    } else if cpus.is_empty() {
                        state.latest = None;
                    } else if let Some(latest) = &mut state.latest {
                        latest.strength.held = 0;
                    }
                    let is_new = |latest: &Finding| findings.iter().all(|earlier| earlier.id != latest.id);
                    findings.extend(state.latest.clone().filter(is_new));
                }
            }
        }
        findings
    }
}

/// Judges a snapshot as a stream of that interval alone.
pub fn of_one_interval(snapshot: &Snapshot) -> Vec<Finding> {
    Tracker::default().findings(snapshot)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        findings::{finding::Severity, survey},
        testing::{FakeRoot, Load, ScriptedPmu, sample, snapshot},
    };

    const BUSY: Rule = Rule::Lasting {
        symptoms: |snapshot| survey::symptoms(snapshot, |cpu| snapshot.busy(cpu).value().filter(|&pct| pct > 50.0)),
        describe: |_, busy| Some(Finding::new("busy", Severity::Notice, busy.cpus.clone(), "")),
    };

    /// Each word is an interval, and names the busy CPUs. Each word of the result is the CPUs of the finding.
    fn reported(intervals: &str, interval: Nanos) -> String {
        let context = FakeRoot::nehalem(4, 1).context(&ScriptedPmu::with(4), &[], &[]);
        let mut tracker = Tracker::default();
        let mut words = Vec::new();
        for word in intervals.split(' ') {
            let busy = |cpu: CpuId| if word.contains(&cpu.to_string()) { 1.0 } else { 0.1 };
            let mut snapshot =
                snapshot(&context, &sample(&context, |cpu| Load { busy: busy(cpu), ghz: 2.0, ipc: 1.0 }));
            snapshot.interval = interval;
            words.push(tracker.apply(&[BUSY], &snapshot).first().map_or("-".into(), |found| found.cpus.to_string()));
        }
        words.join(" ")
    }

    #[test]
    fn a_symptom_begins_and_ends_after_three_intervals() {
        assert_eq!(reported("- 1 1 - 1 1 1 - 1 - - 1 - - - 1", SECOND), "- - - - - - 1 1 1 1 1 1 1 1 - -");
    }

    #[test]
    fn one_long_interval_is_enough() {
        assert_eq!(reported("- 1 - 1 1 -", 10 * SECOND), "- 1 - 1 1 -");
        assert_eq!(reported("- 1 - 1 1 - -", 3 * SECOND), "- - - - 1 1 -");
    }

    #[test]
    fn many_cpus_make_one_finding_and_passing_symptoms_do_not_add_up() {
        assert_eq!(reported("- 0 1 2 3 0", SECOND), "- - - - - -");
        assert_eq!(reported("- 01 012 012 012 02", SECOND), "- - - 0-1 0-2 0-2");
    }

    #[test]
    fn a_short_run_reports_what_held_all_along() {
        assert_eq!(reported("12 1 -", SECOND), "1-2 1 -");
        assert_eq!(reported("1 1 1 1 1 1", SECOND / 10), "- - - - 1 1");
    }
}
