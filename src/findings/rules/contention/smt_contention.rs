//! Two busy processes share a core while a whole core is idle.

use crate::{
    findings::{
        culprits,
        facts::Facts,
        finding::{Finding, FindingTask, Severity},
        rule::Rule,
        survey::{self, Affected, Symptom},
    },
    machine::{CpuId, CpuSet},
    metrics::Input,
};

pub const RULE: Rule = Rule::Lasting { symptoms, describe };

/// A process that took this much of a busy CPU has it to itself.
const BUSY_PCT: f64 = 80.0;
const IDLE_PCT: f64 = 90.0;

fn idle_pct(facts: &Facts, cpu: CpuId) -> Option<f64> {
    facts.accounted_pct(facts.context().machine.index_of(cpu)?, Input::IdleSeconds)
}

/// The CPUs of the idle cores that work could move to. A core of another kind may be slower than half of this one.
fn idle_cores(facts: &Facts, kind: usize) -> CpuSet {
    let machine = &facts.context().machine;
    let reserved = machine.reserved();
    let is_free = |cpu| !reserved.contains(cpu) && idle_pct(facts, cpu).is_some_and(|idle| idle >= IDLE_PCT);
    let idle = machine.cores.iter().filter(|core| core.kind == kind && core.cpus.iter().all(is_free));
    idle.flat_map(|core| core.cpus.iter()).collect()
}

/// The first two CPUs of a core that different processes fill. Threads of one process may share a core on purpose.
fn rivals(facts: &Facts, cpus: &CpuSet) -> Option<[(CpuId, FindingTask); 2]> {
    let busy =
        Vec::from_iter(cpus.iter().filter(|&cpu| idle_pct(facts, cpu).is_some_and(|idle| idle <= 100.0 - BUSY_PCT)));
    if busy.len() < 2 {
        return None;
    }
    let mut holders = busy.into_iter().filter_map(|cpu| {
        let busiest = facts.tasks.running_on(&CpuSet::one(cpu)).into_iter().next()?;
        (busiest.share_pct >= BUSY_PCT).then(|| (cpu, FindingTask { pid: busiest.pid, name: busiest.name.into() }))
    });
    let first = holders.next()?;
    let second = holders.find(|(_, task)| task.pid != first.1.pid)?;
    Some([first, second])
}

fn symptoms(facts: &Facts) -> Vec<Symptom> {
    let machine = &facts.context().machine;
    let reserved = machine.reserved();
    let has_idle_core = Vec::from_iter((0..machine.kinds.len()).map(|kind| !idle_cores(facts, kind).is_empty()));
    // `sibling_busy` speaks for the cores of isolated CPUs.
    let cores = machine.cores.iter().filter(|core| has_idle_core[core.kind] && !core.cpus.overlaps(&reserved));
    let shared: CpuSet = cores.filter_map(|core| rivals(facts, &core.cpus)).flatten().map(|(cpu, _)| cpu).collect();
    survey::symptoms(facts, |cpu| shared.contains(machine.cpus[cpu].id).then_some(0.0))
}

fn describe(facts: &Facts, shared: &Affected) -> Option<Finding> {
    let machine = &facts.context().machine;
    let core = &machine.cores[machine.cpus[shared.worst].core];
    let rivals = rivals(facts, &core.cpus)?;
    let [first, second] = rivals.each_ref().map(|(cpu, task)| format!("{} on cpu{cpu}", culprits::name(task)));
    let mut text = format!(
        "{first} and {second} share one core and slow each other, while the whole cores of {} are idle. Look at their \
         affinity or cpuset, and give each a core of its own.",
        idle_cores(facts, core.kind).phrase()
    );
    let others = shared.cpus.without(&core.cpus);
    if !others.is_empty() {
        text += &format!(" The same goes for {}.", others.phrase());
    }
    let finding = Finding::new("smt_contention", Severity::Warning, shared.cpus.clone(), text);
    Some(finding.with_tasks(rivals.map(|(_, task)| task).into()))
}
