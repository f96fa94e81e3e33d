//! All the events that one machine knows, and what a spelling means on each of its kinds of core.

use super::{
    arch::Arch,
    core_pmu::CorePmu,
    encoding::EventScope,
    info::{EventInfo, same_name},
    listing::{LastSearch, ListedEvent},
    sources::{
        builtin, libpfm,
        sysfs::{self, OtherPmu},
        tracepoint::{self, Tracepoints},
        uncore::Uncore,
        vendor::VendorEvents,
    },
    spelling::{self, Body, Term},
    table::{EventTable, Lookup},
    terms,
};
use crate::{
    base::text::{listed, nearest},
    machine::{
        Machine, SysDir,
        design::{self, Design},
    },
};
use anyhow::{Result, anyhow, bail};
use std::sync::Arc;

#[derive(Debug)]
pub struct Catalog {
    /// In the order of `Machine::kinds`.
    pub tables: Vec<EventTable>,
    others: OtherPmus,
    /// Where tracefs is looked for; `None` for a processor that need not be this one.
    root: Option<SysDir>,
    last_search: LastSearch,
}

/// The PMUs that belong to no core.
#[derive(Debug, Default)]
struct OtherPmus {
    /// The few whose events the built-in formulas may name.
    known: Vec<OtherPmu>,
    uncore: Arc<Uncore>,
}

impl OtherPmus {
    fn of(machine: &Machine) -> Self {
        let (unread, known): (Vec<_>, Vec<_>) = machine.pmus.iter().cloned().partition(|pmu| pmu.unread.is_some());
        Self { known: sysfs::other_pmus(&known), uncore: Arc::new(Uncore::new(unread)) }
    }

    fn find(&self, typed: &str, lookup: Lookup) -> Option<&OtherPmu> {
        let is_meant = |other: &&OtherPmu| other.pmu.answers_to(typed);
        match self.known.iter().find(is_meant) {
            None if lookup == Lookup::Everywhere => self.uncore.pmus().iter().find(is_meant),
            found => found,
        }
    }
}

/// Whether some machine's kernel offers an event of this name in sysfs.
fn is_kernel_event(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["slots", "aperf", "mperf", "smi", "tsc", "irperf"].contains(&name.as_str())
        || name.starts_with("topdown-")
        || name.starts_with("energy-")
        || name.ends_with("-residency")
}

impl Catalog {
    fn new(cores: Vec<CorePmu>, others: OtherPmus, vendor: &VendorEvents, root: Option<SysDir>) -> Self {
        let mut tables = Vec::new();
        for (kind, core) in cores.into_iter().enumerate() {
            // In the order in which names are looked for. A new source of events is one more line here.
            let mut events = builtin::events(&core);
            events.extend(sysfs::events(&core, &others.known));
            events.extend(vendor.events(&core, kind == 0));
            tables.push(EventTable::new(core, events, others.uncore.clone()));
        }
        Self { tables, others, root, last_search: LastSearch::default() }
    }

    pub fn for_machine(machine: &Machine, vendor: &VendorEvents) -> Self {
        let cores = machine.kinds.iter().map(|kind| CorePmu::of_kind(machine, kind)).collect();
        Self::new(cores, OtherPmus::of(machine), vendor, Some(SysDir::live()))
    }

    #[cfg(test)]
    pub fn with_root(self, root: SysDir) -> Self {
        Self { root: Some(root), ..self }
    }

    /// For a processor that need not be this one.
    pub fn for_arch(arch: &Arch, vendor: &VendorEvents) -> Self {
        Self::new(arch.cores(), OtherPmus::default(), vendor, None)
    }

    pub fn for_design(design: &'static Design, vendor: &VendorEvents) -> Self {
        Self::for_arch(&Arch::of_design(design), vendor)
    }

    /// Fails if one of the event files was written for another processor.
    pub fn require_fit(&self, vendor: &VendorEvents) -> Result<()> {
        vendor.require_fit(&self.tables.iter().map(|table| &table.core).collect::<Vec<_>>())
    }

    /// An event that several kinds of core have is listed once.
    pub fn search(&self, query: &str) -> Vec<ListedEvent<'_>> {
        self.last_search.list(&self.tables, query)
    }

    /// The designs whose own events include this name, or else the products whose vendor documents it.
    pub fn archs_with(name: &str) -> Vec<Arch> {
        let no_files = VendorEvents::default();
        let has_name = |design: &&'static Design| Self::for_design(design, &no_files).tables[0].has(name);
        let archs: Vec<_> = design::all().iter().filter(has_name).map(Arch::of_design).collect();
        if archs.is_empty() { Arch::with_documented_event(name) } else { archs }
    }

    /// One answer for each kind of core. Fails only for a spelling that means nothing anywhere: one that this machine
    /// cannot count resolves, with the reason.
    pub fn resolve(&self, text: &str, lookup: Lookup) -> Result<Vec<EventInfo>> {
        let spelling = spelling::parse(text, |name| {
            self.tracepoint(name).is_some() || self.tables.iter().any(|table| table.lists(name, lookup))
        })?;
        // A spelling may be a mistake on one kind of core and right on another.
        let mut found = Vec::new();
        let mut mistake = None;
        for table in &self.tables {
            match self.in_table(table, &spelling.body, lookup) {
                Ok(info) => found.push(info),
                Err(error) => {
                    mistake.get_or_insert(error);
                    found.push(None);
                }
            }
        }
        let mut reason = None;
        if lookup == Lookup::Everywhere && found.iter().all(Option::is_none) {
            if let Some(mistake) = mistake {
                return Err(mistake);
            }
            reason = Some(self.why_not_here(&spelling.body)?);
        }
        let mut answers = Vec::new();
        for (info, table) in found.into_iter().zip(&self.tables) {
            let missing = || EventInfo::refused(text, reason.clone().unwrap_or_else(|| table.core.why_missing()));
            let mut info = info.unwrap_or_else(missing);
            table.core.refuse_dropped_bits(&mut info);
            spelling.modifiers.apply(&mut info);
            answers.push(info);
        }
        Ok(answers)
    }

    fn in_table(&self, table: &EventTable, body: &Body, lookup: Lookup) -> Result<Option<EventInfo>> {
        match body {
            Body::Name(name) => match self.tracepoint(name) {
                Some(info) => Ok(Some(info)),
                None => table.by_name(name, lookup),
            },
            Body::Raw(value) => Ok(Some(table.identify(table.core.decode(*value)))),
            Body::Terms { pmu, terms } if same_name(pmu, "cpu") || same_name(pmu, &table.core.pmu.name) => {
                terms::encode(table, &table.core.pmu, EventScope::Thread, terms, lookup).map(Some)
            }
            Body::Terms { pmu, terms } => match self.others.find(pmu, lookup) {
                Some(other) => terms::encode(table, &other.pmu, other.scope, terms, lookup).map(Some),
                None => self.event_with_terms(table, pmu, terms, lookup),
            },
        }
    }

    /// `cycles/period=1000/`, or `None` if `name` is no event either.
    fn event_with_terms(
        &self,
        table: &EventTable,
        name: &str,
        terms: &[Term],
        lookup: Lookup,
    ) -> Result<Option<EventInfo>> {
        let body = spelling::parse_raw(name)?.map_or(Body::Name(name.into()), Body::Raw);
        match self.in_table(table, &body, lookup)? {
            Some(info) => terms::add_to(table, info, terms).map(Some),
            None => Ok(None),
        }
    }

    fn tracepoints(&self) -> Option<Tracepoints> {
        Tracepoints::open(self.root.as_ref()?)
    }

    fn tracepoint(&self, name: &str) -> Option<EventInfo> {
        // Most names have no colon, and need no look at tracefs.
        if name.contains(':') { self.tracepoints()?.find(name) } else { None }
    }

    /// The tracepoints that a pattern such as `sched:sched_wak*` stands for. Any other text stands for itself.
    pub fn expand(&self, text: &str) -> Vec<String> {
        if text.contains('*')
            && let Some((subsystem, rest)) = text.split_once(':')
            && let Some(tracepoints) = self.tracepoints()
        {
            let (name, modifiers) = rest.split_at(rest.find([':', '/']).unwrap_or(rest.len()));
            let names = tracepoints.matching(subsystem, name);
            if !names.is_empty() {
                return names.into_iter().map(|name| name + modifiers).collect();
            }
        }
        vec![text.into()]
    }

    /// Why a real event is not on this machine, or an error if it is no event at all.
    fn why_not_here(&self, body: &Body) -> Result<String> {
        let name = match body {
            Body::Name(name) => name,
            Body::Terms { pmu, .. } => return Ok(format!("this machine has no PMU named {pmu}")),
            Body::Raw(_) => bail!("this machine has no kind of core"),
        };
        let archs = Self::archs_with(name);
        if let Some(first) = archs.first() {
            let titles = listed(archs.iter().take(3).map(Arch::title), "and");
            return Ok(format!(
                "it is an event of other processors, such as {titles} (see pmctop explain --arch {} {name})",
                first.name
            ));
        }
        if is_kernel_event(name) {
            return Ok("the kernel does not offer it on this machine".into());
        }
        let mut names: Vec<_> = self.tables.iter().flat_map(EventTable::names).collect();
        let mut in_subsystem = Vec::new();
        if self.root.is_some() && tracepoint::looks_like_one(name) {
            let subsystem = name.split(':').next().unwrap_or(name);
            let has_base = |known: &&str| known.split([':', '.']).next().is_some_and(|base| same_name(base, subsystem));
            match self.tracepoints() {
                Some(tracepoints) => in_subsystem = tracepoints.matching(subsystem, "*"),
                None if !names.iter().any(has_base) => {
                    return Ok("tracepoints are listed in tracefs, which cannot be read: run with sudo, after \
                               'mount -t tracefs tracefs /sys/kernel/tracing'"
                        .into());
                }
                None => {}
            }
        }
        names.extend(in_subsystem.iter().map(String::as_str));
        let hint = terms::suggestion(&nearest(name, names));
        let stop = if hint.is_empty() { "." } else { "" };
        Err(anyhow!("unknown event '{name}'{hint}{stop} {}", libpfm::more_names()))
    }
}
