//! The rows of a snapshot: which CPUs each one covers.

use crate::{
    events::EventScope,
    machine::{Cache, CpuSet, Machine},
    sample::Context,
};

/// Each index points into the matching list of `Machine`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scope {
    Cpu(usize),
    Core(usize),
    Cache(usize),
    /// The cores of one kind in one package.
    Kind {
        package: usize,
        kind: usize,
    },
    Package(usize),
    System,
}

#[derive(Debug, Clone)]
pub struct Row {
    pub scope: Scope,
    pub cpus: CpuSet,
    /// Indices into `Machine::cpus`.
    pub members: Vec<usize>,
    /// A sibling that `-C` leaves out still has a row, since its core needs it.
    pub shown: bool,
    /// The widest counter that belongs to this row as a whole.
    pub event_scope: EventScope,
}

impl Row {
    pub fn label(&self, machine: &Machine) -> String {
        match self.scope {
            Scope::Cpu(index) => format!("cpu{}", machine.cpus[index].id),
            Scope::Core(index) => format!("core {index}"),
            Scope::Cache(index) => format!("{} {}", machine.caches[index].name(), self.cpus),
            Scope::Kind { kind, .. } => machine.kinds[kind].title().split(" (").next().unwrap_or_default().to_owned(),
            Scope::Package(index) => format!("package {}", machine.packages[index].id),
            Scope::System => "all".into(),
        }
    }

    fn new(context: &Context, scope: Scope, cpus: CpuSet, event_scope: EventScope) -> Self {
        let members = cpus.iter().filter_map(|cpu| context.machine.index_of(cpu)).collect();
        Self { scope, members, shown: scope == Scope::System || cpus.overlaps(&context.plan.shown), cpus, event_scope }
    }
}

/// A data cache that several cores share is worth a row.
fn is_shared(machine: &Machine, cache: &Cache) -> bool {
    let spans_cores = cache.cpus.first().is_some_and(|first| machine.siblings(first).len() + 1 < cache.cpus.len());
    spans_cores && cache.holds != "Instruction"
}

/// The CPUs come first and in order, so that a CPU's index is also its row. The system comes last.
pub fn of(context: &Context) -> Vec<Row> {
    let machine = &context.machine;
    let shown = context.plan.shown.intersection(&machine.online());
    let mut rows = Vec::new();
    for (index, cpu) in machine.cpus.iter().enumerate() {
        let has_core_to_itself = machine.cores[cpu.core].cpus.len() == 1;
        let event_scope = if has_core_to_itself { EventScope::Core } else { EventScope::Thread };
        rows.push(Row::new(context, Scope::Cpu(index), CpuSet::one(cpu.id), event_scope));
    }
    for (index, core) in machine.cores.iter().enumerate() {
        rows.push(Row::new(context, Scope::Core(index), core.cpus.clone(), EventScope::Core));
    }
    if context.plan.columns.presets.iter().any(|preset| preset == "cache") {
        for (index, cache) in machine.caches.iter().enumerate().filter(|(_, cache)| is_shared(machine, cache)) {
            rows.push(Row::new(context, Scope::Cache(index), cache.cpus.intersection(&shown), EventScope::L2));
        }
    }
    for (package, domain) in machine.packages.iter().enumerate() {
        let cpus = domain.cpus.intersection(&shown);
        if machine.kinds.len() > 1 {
            for (kind, own) in machine.kinds.iter().enumerate() {
                rows.push(Row::new(
                    context,
                    Scope::Kind { package, kind },
                    cpus.intersection(&own.cpus),
                    EventScope::L2,
                ));
            }
        }
        rows.push(Row::new(context, Scope::Package(package), cpus, EventScope::Package));
    }
    rows.push(Row::new(context, Scope::System, shown, EventScope::Package));
    rows.retain(|row| row.shown || matches!(row.scope, Scope::Cpu(_)));
    rows
}
