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

pub fn order(evaluator: &Evaluator) -> Vec<(usize, Branch)> {
    let (machine, rows) = (&evaluator.context.machine, &evaluator.rows);
    let find = |scope: Scope| rows.iter().rposition(|row| row.scope == scope).map(|row| (row, Branch::Summary));
    let mut order = Vec::from_iter(find(Scope::System));
    for (package, domain) in machine.packages.iter().enumerate() {
        order.extend(find(Scope::Package(package)).filter(|_| machine.packages.len() > 1));
        let caches = rows
            .iter()
            .enumerate()
            .filter(|(_, row)| matches!(row.scope, Scope::Cache(_)) && row.cpus.overlaps(&domain.cpus));
        order.extend(caches.map(|(row, _)| (row, Branch::Summary)));
        for kind in 0..machine.kinds.len() {
            order.extend(find(Scope::Kind { package, kind }));
            let is_here = |scope| matches!(scope, Scope::Core(core) if (machine.cores[core].package, machine.cores[core].kind) == (domain.id, kind));
            for (index, core) in rows.iter().enumerate().filter(|(_, row)| is_here(row.scope)) {
                if let [only] = core.members[..] {
                    order.push((only, Branch::Core));
                    continue;
                }
                order.push((index, Branch::Core));
                let threads: Vec<_> = core.members.iter().copied().filter(|&cpu| rows[cpu].shown).collect();
                order.extend(
                    threads.iter().map(|cpu| {
                        (*cpu, if Some(cpu) == threads.last() { Branch::LastThread } else { Branch::Thread })
                    }),
                );
            }
        }
    }
    order
}
