//! Every core event that the vendors document: its name, code and counters, but not its description.
//!
//! `scripts/event-lists` derives the lists. Each stays packed until a name is looked for that the short lists lack.

mod index;
#[cfg(test)]
mod tests;

pub use index::{List, all as lists};

use crate::events::{
    core_pmu::{CorePmu, fixed_counter_event},
    info::{EventInfo, ListCredit, folded, same_name},
};
use std::collections::HashMap;

const SOURCE: &str = "built-in list";
/// The letters of a line's last field.
const FLAGS: [(char, &str); 3] = [
    ('d', "The vendor has deprecated this name."),
    ('p', "The vendor documents it for precise sampling only, so a plain count may be wrong or stay at zero."),
    ('a', "The vendor says that no other general counter should count beside it."),
];

/// One line of a list.
struct Line<'a> {
    name: &'a str,
    config: u64,
    config1: u64,
    /// `fixed`, or numbers such as `0-3`. Empty where the vendor names none.
    counters: &'a str,
    /// Empty unless they differ.
    counters_without_smt: &'a str,
    flags: &'a str,
}

impl<'a> Line<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let hex = |digits: &str| if digits.is_empty() { Some(0) } else { u64::from_str_radix(digits, 16).ok() };
        let mut fields = text.split('\t');
        Some(Self {
            name: fields.next()?,
            config: hex(fields.next()?)?,
            config1: hex(fields.next()?)?,
            counters: fields.next()?,
            counters_without_smt: fields.next()?,
            flags: fields.next()?,
        })
    }

    fn counter(&self) -> Option<String> {
        match (self.counters, self.counters_without_smt) {
            ("", _) => None,
            ("fixed", _) => Some("a fixed counter".into()),
            (counters, "") => Some(format!("general counter {counters}")),
            (counters, more) => Some(format!("general counter {counters}, or {more} with SMT off")),
        }
    }

    fn info(&self, core: &CorePmu, list: &'static List) -> EventInfo {
        let kernels_code = if self.counters == "fixed" { fixed_counter_event(self.name) } else { None };
        let mut info = EventInfo {
            counter: self.counter(),
            cautions: FLAGS.iter().filter(|(letter, _)| self.flags.contains(*letter)).map(|(_, text)| *text).collect(),
            source: SOURCE,
            list: Some(ListCredit { source: &list.source, path: &list.path }),
            ..EventInfo::default()
        };
        info.event.mnemonic = self.name.into();
        info.event.encoding = core.raw(kernels_code.unwrap_or(self.config));
        info.event.encoding.config[1] = self.config1;
        core.settle_scope(&mut info);
        info
    }
}

fn lines(unpacked: &str) -> impl Iterator<Item = Line<'_>> {
    unpacked.lines().skip(1).map(|text| Line::parse(text).expect("a test parses this asset"))
}

pub fn events(core: &CorePmu) -> Vec<EventInfo> {
    let Some(list) = List::of_core(core) else { return Vec::new() };
    lines(&list.unpack()).map(|line| line.info(core, list)).collect()
}

/// The lists, of any processor, that have this name.
pub fn lists_with(name: &str) -> impl Iterator<Item = &'static List> {
    lists().iter().filter(|list| lines(&list.unpack()).any(|line| same_name(line.name, name)))
}

/// Gives each documented event the description that libpfm4 has for its name, or else for its code. A name that both
/// have is left to the vendor's list, so that it has one code wherever it is shown.
pub fn merge_with_libpfm(documented: &mut [EventInfo], libpfm: &mut Vec<EventInfo>) {
    let places: HashMap<_, _> =
        documented.iter().enumerate().map(|(place, info)| (folded(&info.event.mnemonic), place)).collect();
    let describe = |info: &mut EventInfo, theirs: &EventInfo| {
        info.event.title.clone_from(&theirs.event.title);
        info.about.clone_from(&theirs.about);
    };
    libpfm.retain(|theirs| {
        let namesake = places.get(&folded(&theirs.event.mnemonic));
        if let Some(&place) = namesake {
            describe(&mut documented[place], theirs);
        }
        namesake.is_none()
    });
    let by_code: HashMap<_, _> = libpfm.iter().rev().map(|theirs| (theirs.event.encoding.config, theirs)).collect();
    for info in documented.iter_mut().filter(|info| info.about.is_empty()) {
        if let Some(theirs) = by_code.get(&info.event.encoding.config) {
            describe(info, theirs);
        }
    }
}
