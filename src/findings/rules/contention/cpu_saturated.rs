//! Tasks wait because the CPUs that they may use are full.

use crate::{
    base::{
        text::{counted, listed},
        units::seconds,
    },
    findings::{
        culprits,
        facts::Facts,
        finding::{Finding, Severity},
        rule::Rule,
        survey::{self, Affected, Symptom, cpus_are},
    },
    machine::CpuSet,
    metrics::Input,
};

pub const RULE: Rule = Rule::Lasting { symptoms, describe };

/// A CPU is full if it is idle for no more than this, and may be running a task unless it is busy for no more.
const SLIVER_PCT: f64 = 10.0;
/// A build with a job or two more than there are CPUs is no trouble.
const WAITING_PER_FULL_CPU: f64 = 0.5;
/// The tasks are counted at one instant, so one that waits is believed only with the kernel's pressure as a witness.
const LEAST_WAITING_UNWITNESSED: f64 = 2.0;
const PRESSURE_PCT: f64 = 25.0;
/// With less pressure than this, even a long queue was only there for that instant, as when tasks wake by one clock.
const LEAST_PRESSURE_PCT: f64 = 10.0;
/// CPUs that are idle for this much on average have room for the tasks that wait elsewhere.
const ROOM_PCT: f64 = 25.0;

struct Queue {
    runnable: f64,
    /// At least so many of them have no CPU.
    waiting: f64,
    pressure_pct: Option<f64>,
    full_cpus: usize,
    idle_cpus: usize,
}

fn idle_pct(facts: &Facts, cpu: usize) -> Option<f64> {
    facts.accounted_pct(cpu, Input::IdleSeconds)
}

fn queue(facts: &Facts) -> Option<Queue> {
    let runnable = facts.of_machine("runnable")?;
    let cpus = facts.cpus.len();
    let count = |test: fn(f64) -> bool| (0..cpus).filter(|&cpu| idle_pct(facts, cpu).is_some_and(test)).count();
    let idle_cpus = count(|idle| idle >= 100.0 - SLIVER_PCT);
    Some(Queue {
        runnable,
        waiting: runnable - (cpus - idle_cpus) as f64,
        pressure_pct: facts
            .of_machine("cpu_stall_seconds")
            .map(|stalled| (100.0 * stalled / seconds(facts.interval)).min(100.0)),
        full_cpus: count(|idle| idle <= SLIVER_PCT),
        idle_cpus,
    })
}

impl Queue {
    fn is_long(&self) -> bool {
        let is_witnessed = self.pressure_pct.is_some_and(|pressure| pressure >= PRESSURE_PCT);
        let is_refuted = self.pressure_pct.is_some_and(|pressure| pressure < LEAST_PRESSURE_PCT);
        self.waiting >= WAITING_PER_FULL_CPU * self.full_cpus as f64
            && !is_refuted
            && (is_witnessed || self.waiting >= LEAST_WAITING_UNWITNESSED)
    }
}

/// The mean of the other CPUs, if they have room. An isolated one is not there for other work.
fn idle_pct_beside(facts: &Facts, full: &CpuSet) -> Option<f64> {
    let machine = &facts.context().machine;
    let others = machine.online().without(full).without(&machine.reserved());
    let sum: Option<f64> = others.iter().map(|cpu| idle_pct(facts, machine.index_of(cpu)?)).sum();
    Some(sum? / others.len() as f64).filter(|&idle| idle >= ROOM_PCT)
}

/// The machine's count and pressure hide a queue at a few CPUs among many that are partly busy. The waits of the
/// processes show it, unless `-C` hides where else they ran.
fn is_queue_at(facts: &Facts, full: &CpuSet) -> bool {
    let waiting = || culprits::waiting_on(facts, full).iter().map(|(_, pct)| pct / 100.0).sum::<f64>();
    facts.context().plan.shown.len() == facts.cpus.len()
        && idle_pct_beside(facts, full).is_some()
        && waiting() >= WAITING_PER_FULL_CPU * full.len() as f64
}

fn symptoms(facts: &Facts) -> Vec<Symptom> {
    let mut full = survey::symptoms(facts, |cpu| idle_pct(facts, cpu).filter(|&idle| idle <= SLIVER_PCT));
    // An isolated CPU is meant to be full, so the queue is taken to be there only if no other is.
    let machine = &facts.context().machine;
    let reserved = machine.reserved();
    let is_shared = |symptom: &Symptom| !reserved.contains(machine.cpus[symptom.cpu].id);
    if full.iter().any(is_shared) {
        full.retain(is_shared);
    }
    let Some((queue, affected)) = queue(facts).zip(Affected::of(facts, &full)) else { return Vec::new() };
    if queue.is_long() || is_queue_at(facts, &affected.cpus) { full } else { Vec::new() }
}

/// A process's wait is the sum of its threads', so well past 100 % it reads better as a number of threads.
fn how_much(wait_pct: f64) -> String {
    if wait_pct < 110.0 {
        format!("for {wait_pct:.0}%")
    } else {
        format!("with {:.1} threads on average", wait_pct / 100.0)
    }
}

fn describe(facts: &Facts, full: &Affected) -> Option<Finding> {
    let queue = queue(facts)?;
    let pressure = queue.pressure_pct.map(|pct| format!(", and some waited for {pct:.0}% of the time"));
    let remedy = match (queue.idle_cpus, idle_pct_beside(facts, &full.cpus)) {
        (0, None) => "Run fewer at once, or give the machine more CPUs.".into(),
        (0, Some(idle)) => format!("With the rest of the machine {idle:.0}% idle, look at their affinity or cpuset."),
        (idle, _) => format!("With {} idle, look at their affinity or cpuset.", counted(idle as u64, "CPU")),
    };
    let mut waiting = culprits::waiting_on(facts, &full.cpus);
    waiting.truncate(culprits::MOST_NAMED);
    let names = listed(waiting.iter().map(|(task, pct)| format!("{} {}", culprits::name(task), how_much(*pct))), "and");
    let names = if waiting.is_empty() { names } else { format!(" Waiting: {names}.") };
    let text = format!(
        "{} full: {:.0} tasks want to run{}.{names} {remedy}",
        cpus_are(&full.cpus),
        queue.runnable,
        pressure.unwrap_or_default()
    );
    let finding = culprits::name_in(Finding::new("cpu_saturated", Severity::Warning, full.cpus.clone(), text), facts);
    Some(finding.with_tasks(waiting.into_iter().map(|(task, _)| task).collect()))
}
