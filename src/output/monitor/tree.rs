//! The order in which people read the rows: the sum first, and siblings under their core.

use crate::metrics::{Evaluator, Scope};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Branch {
    /// The system, a package, a kind or a cache.
    Summary,
    /// A core, or a CPU that has its core to itself.
    Core,
    Thread,
    LastThread,
}

fn add_summary(order: &mut Vec<(usize, Branch)>, evaluator: &Evaluator, scope: Scope) {
    // Such rows come last.
    if let Some(row) = evaluator.rows.iter().rposition(|row| row.scope == scope) {
        order.push((row, Branch::Summary));
    }
}

fn add_core(order: &mut Vec<(usize, Branch)>, evaluator: &Evaluator, row: usize) {
    let members = &evaluator.rows[row].members;
    if let [only] = members[..] {
        return order.push((only, Branch::Core));
    }
    order.push((row, Branch::Core));
    let threads: Vec<usize> = members.iter().copied().filter(|&cpu| evaluator.rows[cpu].shown).collect();
    for cpu in &threads {
        order.push((*cpu, if Some(cpu) == threads.last() { Branch::LastThread } else { Branch::Thread }));
    }
}

/// Each shown row's index, with how it hangs in the tree.
pub fn order(evaluator: &Evaluator) -> Vec<(usize, Branch)> {
    let machine = &evaluator.context.machine;
    let mut order = Vec::new();
    add_summary(&mut order, evaluator, Scope::System);
    for (package, domain) in machine.packages.iter().enumerate() {
        if machine.packages.len() > 1 {
            add_summary(&mut order, evaluator, Scope::Package(package));
        }
        for (index, row) in evaluator.rows.iter().enumerate() {
            if matches!(row.scope, Scope::Cache(_)) && row.cpus.overlaps(&domain.cpus) {
                order.push((index, Branch::Summary));
            }
        }
        for kind in 0..machine.kinds.len() {
            add_summary(&mut order, evaluator, Scope::Kind { package, kind });
            for (index, row) in evaluator.rows.iter().enumerate() {
                if let Scope::Core(core) = row.scope
                    && machine.cores[core].package == domain.id
                    && machine.cores[core].kind == kind
                {
                    add_core(&mut order, evaluator, index);
                }
            }
        }
    }
    order
}
