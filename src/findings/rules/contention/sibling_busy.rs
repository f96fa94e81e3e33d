//! An isolated CPU shares its core with a busy one.

use crate::{
    findings::{
        advice, culprits,
        facts::Facts,
        finding::{Finding, Severity},
        survey::affected,
    },
    machine::CpuId,
};

const BUSY_PCT: f64 = 5.0;

struct Sibling {
    id: CpuId,
    busy_pct: f64,
}

fn busiest_sibling(facts: &Facts, cpu: usize) -> Option<Sibling> {
    let machine = &facts.context().machine;
    let sibling = |id| Some(Sibling { id, busy_pct: facts.busy(machine.index_of(id)?).value()? });
    machine.siblings(machine.cpus[cpu].id).iter().filter_map(sibling).max_by(|a, b| a.busy_pct.total_cmp(&b.busy_pct))
}

pub fn check(facts: &Facts) -> Option<Finding> {
    let machine = &facts.context().machine;
    let reserved = machine.reserved();
    let disturbed = affected(facts, |cpu| {
        if !reserved.contains(machine.cpus[cpu].id) {
            return None;
        }
        let busy_pct = busiest_sibling(facts, cpu)?.busy_pct;
        if busy_pct > BUSY_PCT { Some(busy_pct) } else { None }
    })?;
    let id = machine.cpus[disturbed.worst].id;
    let Sibling { id: sibling, busy_pct } = busiest_sibling(facts, disturbed.worst)?;
    // Taking a sibling offline is no remedy if it was set aside for a workload too.
    let remedy = if reserved.contains(sibling) {
        format!("cpu{sibling} is isolated too: give each workload a core of its own.")
    } else if let Some(command) = advice::offline_command(sibling, &machine.online(), &reserved) {
        format!("Keep the sibling idle, or take it offline: {command}.")
    } else {
        format!("The system needs cpu{sibling}: isolate a core whose other thread can stay idle.")
    };
    let [own, mut tasks] = [id, sibling].map(|cpu| culprits::among(facts, |task| task.known_cpu() == Some(cpu)));
    let text = format!(
        "cpu{id}{} is isolated, but its sibling cpu{sibling}{} is {busy_pct:.0}% busy and takes part of the core and its \
         caches. {remedy}",
        culprits::aside(&own),
        culprits::aside(&tasks),
    );
    tasks.extend(own);
    Some(Finding::new("sibling_busy", Severity::Warning, disturbed.cpus, text).with_tasks(tasks).of_degree(busy_pct))
}
