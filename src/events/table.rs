//! The events of one kind of core, found by name, by code or by a search.

use super::{
    core_pmu::CorePmu,
    encoding::{ANY_THREAD, Encoding, Event, PmuRole},
    info::{EventInfo, folded, same_name},
    search::Query,
    sources::{documented, libpfm, uncore::Uncore},
    spelling::masks,
};
use anyhow::Result;
use std::{
    collections::HashSet,
    iter::once_with,
    sync::{Arc, OnceLock},
};

/// Where a name is looked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    /// For our own formulas: the uncore and the long lists are not loaded, and an unknown name is merely absent.
    Builtin,
    Everywhere,
}

#[derive(Debug)]
pub struct EventTable {
    pub core: CorePmu,
    /// Those of the short lists. Of several with one name, the first that can be counted wins.
    events: Vec<EventInfo>,
    /// All kinds of core share it.
    uncore: Arc<Uncore>,
    long_lists: OnceLock<LongLists>,
}

/// They come after the other sources. They are slow to load, so that is done only when those have no answer.
#[derive(Debug)]
struct LongLists {
    documented: Vec<EventInfo>,
    libpfm: Vec<EventInfo>,
}

impl EventTable {
    pub(super) fn new(core: CorePmu, events: Vec<EventInfo>, uncore: Arc<Uncore>) -> Self {
        Self { core, events, uncore, long_lists: OnceLock::new() }
    }

    fn long_lists(&self) -> &LongLists {
        self.long_lists.get_or_init(|| {
            let mut documented = documented::events(&self.core);
            let mut libpfm = libpfm::events(&self.core);
            documented::merge_with_libpfm(&mut documented, &mut libpfm);
            LongLists { documented, libpfm }
        })
    }

    /// Those of every source. The uncore and the long lists are loaded only if the caller gets that far.
    fn all_events(&self) -> impl Iterator<Item = &EventInfo> {
        let uncore = once_with(|| self.uncore.events()).flatten();
        let long_lists = once_with(|| self.long_lists()).flat_map(|lists| lists.documented.iter().chain(&lists.libpfm));
        self.events.iter().chain(uncore).chain(long_lists)
    }

    /// The event of exactly this name, leaving the uncore and the long lists aside.
    fn named(&self, name: &str) -> Option<&EventInfo> {
        best_named(&self.events, name)
    }

    /// The same, with the uncore if the lookup reaches it.
    pub(super) fn named_or_uncore(&self, name: &str, lookup: Lookup) -> Option<&EventInfo> {
        match self.named(name) {
            None if lookup == Lookup::Everywhere => best_named(self.uncore.events(), name),
            named => named,
        }
    }

    /// Whether the name, or its combination of masks, means something on this core without the long lists.
    pub(super) fn has(&self, name: &str) -> bool {
        self.named(name).is_some_and(EventInfo::exists_on_core)
            || matches!(masks::select(&|name| self.named(name), name), Ok(Some(_)))
    }

    /// Whether a source lists exactly this name.
    pub(super) fn lists(&self, name: &str, lookup: Lookup) -> bool {
        match lookup {
            Lookup::Builtin => self.named(name).is_some(),
            Lookup::Everywhere => self.all_events().any(|info| info.is_named(name)),
        }
    }

    /// The names and aliases of the countable events, from which to suggest one.
    pub(super) fn names(&self) -> Vec<&str> {
        self.all_events().filter(|info| info.is_countable()).flat_map(EventInfo::names).collect()
    }

    /// `None` if the name means nothing here, and an error if its masks break the event's rules.
    pub(super) fn by_name(&self, name: &str, lookup: Lookup) -> Result<Option<EventInfo>> {
        // libpfm4 users put its name for the PMU first, as in `skl::INST_RETIRED`.
        let name = match name.split_once("::") {
            Some((pmu, rest)) if self.core.libpfm_name.is_some_and(|own| same_name(own, pmu)) => rest,
            _ => name,
        };
        let named = self.named_or_uncore(name, lookup);
        // A code that this machine cannot count is no better for being in the vendor's list too.
        if lookup == Lookup::Builtin || named.is_some_and(EventInfo::has_encoding) {
            return Ok(named.cloned());
        }
        if let Some(info) = self.long_lists().documented.iter().find(|info| info.is_named(name)).or(named) {
            return Ok(Some(info.clone()));
        }
        let found = match masks::select(&|name| self.named(name), name) {
            Ok(Some(info)) => Some(info),
            Ok(None) => libpfm::look_up(&self.core, name)?,
            // libpfm4 has modifiers, such as `:c=1`, that look like stray masks.
            Err(broken_rule) => match libpfm::look_up(&self.core, name) {
                Ok(Some(info)) => Some(info),
                _ => return Err(broken_rule),
            },
        };
        if found.is_none() {
            masks::refuse_alternatives(&|name| self.named(name), name)?;
        }
        Ok(found)
    }

    fn with_config(&self, type_id: u32, config: [u64; 4]) -> Option<EventInfo> {
        let mut encoded = self.all_events().filter(|info| info.has_encoding());
        encoded.find(|info| info.event.encoding.type_id == type_id && info.event.encoding.config == config).cloned()
    }

    /// The description of these bits, if a source has one.
    fn description_of(&self, encoding: &Encoding) -> Option<EventInfo> {
        if let Some(info) = self.with_config(encoding.type_id, encoding.config) {
            // A family of PMUs has the type of its first member, and each has its own entry for the event.
            if encoding.role == PmuRole::Shared && info.event.encoding.pmu != encoding.pmu {
                let name = format!("{}/{}/", encoding.pmu, info.aliases.first()?);
                return self.named_or_uncore(&name, Lookup::Everywhere).cloned();
            }
            return Some(info);
        }
        // The sources list most events only without the AnyThread bit.
        let mut per_thread = encoding.config;
        per_thread[0] &= !ANY_THREAD;
        let mut info = self.with_config(encoding.type_id, per_thread)?;
        info.event.mnemonic += ":any";
        info.event.title += ", both threads";
        Some(info)
    }

    /// Gives an event that was spelt as bits the name and description that those bits have in a source.
    pub(super) fn identify(&self, mut bits: EventInfo) -> EventInfo {
        self.core.settle_scope(&mut bits);
        let mut info = self.description_of(&bits.event.encoding).unwrap_or_else(|| undescribed(&bits.event.encoding));
        info.event.encoding = bits.event.encoding;
        info.event.scope = bits.event.scope;
        info.uncountable = bits.uncountable.or(info.uncountable);
        info
    }

    /// The events that have every word of the query, those with it in their name first.
    pub fn search(&self, query: &str) -> Vec<&EventInfo> {
        self.find(query).into_iter().map(|(_, info)| info).collect()
    }

    pub(super) fn event_at(&self, place: usize) -> Option<&EventInfo> {
        self.all_events().nth(place)
    }

    /// As `search`, with the place of each event.
    pub(super) fn find(&self, query: &str) -> Vec<(usize, &EventInfo)> {
        let query = Query::new(query);
        let mut listed = HashSet::new();
        let mut by_name = Vec::new();
        let mut by_description = Vec::new();
        for (place, info) in self.all_events().enumerate().filter(|(_, info)| info.exists_on_core()) {
            let found = if query.is_in_names(info) {
                &mut by_name
            } else if query.is_anywhere_in(info) {
                &mut by_description
            } else {
                continue;
            };
            // A name that several sources have is listed once, from the first.
            if listed.insert(folded(&info.event.mnemonic)) {
                found.push((place, info));
            }
        }
        by_name.extend(by_description);
        by_name
    }
}

/// The first event of this name that can be counted, or else the first.
fn best_named<'a>(events: &'a [EventInfo], name: &str) -> Option<&'a EventInfo> {
    let named = || events.iter().filter(|info| info.is_named(name));
    named().find(|info| info.is_countable()).or_else(|| named().next())
}

fn undescribed(encoding: &Encoding) -> EventInfo {
    let mnemonic = format!("{}/config={:#x}/", encoding.pmu, encoding.config[0]);
    EventInfo {
        event: Event { mnemonic, title: "Raw event".into(), ..Event::default() },
        about:
            "No catalogue describes this code. The processor accepts any code, so check it against the vendor's manual."
                .into(),
        source: "raw",
        ..EventInfo::default()
    }
}
