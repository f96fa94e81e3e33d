//! An event with its names and its description.

use super::encoding::Event;
use serde::Deserialize;

#[derive(Debug, Clone, Default)]
pub struct EventInfo {
    pub event: Event,
    /// Why the encoding must not be used on this core.
    pub uncountable: Option<String>,
    pub aliases: Vec<String>,
    pub about: String,
    /// How it differs from its look-alikes.
    pub unlike: Option<String>,
    /// Which counters can count it, in words.
    pub counter: Option<String>,
    /// What its vendor warns of, in sentences.
    pub cautions: Vec<&'static str>,
    pub mask_fields: &'static [MaskField],
    /// Its unit mask is a flag that may be joined with others of the same event.
    pub combines: bool,
    pub source: &'static str,
    /// For an event of the built-in lists, whose description is libpfm4's or else empty.
    pub list: Option<ListCredit>,
}

/// The published list that an event's name and code were taken from.
#[derive(Debug, Clone, Copy)]
pub struct ListCredit {
    /// The project and its revision.
    pub source: &'static str,
    pub path: &'static str,
}

/// A part of a unit mask that takes exactly one of its values; the first is the default.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MaskField {
    pub name: String,
    pub values: Vec<MaskValue>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MaskValue {
    pub name: String,
    alias: Option<String>,
    pub mask: u64,
    pub about: String,
}

/// Names match in any letter case, and with Intel's `.` or libpfm's `:`.
pub fn same_name(a: &str, b: &str) -> bool {
    let fold = |byte: u8| if byte == b':' { b'.' } else { byte.to_ascii_lowercase() };
    a.len() == b.len() && a.bytes().map(fold).eq(b.bytes().map(fold))
}

/// The one spelling of all names that are the `same_name`.
pub fn folded(name: &str) -> String {
    name.to_ascii_lowercase().replace(':', ".")
}

impl MaskValue {
    pub fn is_named(&self, name: &str) -> bool {
        same_name(&self.name, name) || self.alias.as_ref().is_some_and(|alias| same_name(alias, name))
    }
}

impl EventInfo {
    /// A name that has no encoding on this core.
    pub fn refused(name: &str, reason: String) -> Self {
        Self {
            event: Event { mnemonic: name.into(), ..Event::default() },
            uncountable: Some(reason),
            ..Self::default()
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.event.mnemonic).chain(&self.aliases).map(String::as_str)
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.names().any(|own| same_name(own, name))
    }

    pub fn is_countable(&self) -> bool {
        self.uncountable.is_none()
    }

    pub fn has_encoding(&self) -> bool {
        !self.event.encoding.pmu.is_empty()
    }

    /// Whether there is anything to say of it on this core.
    pub fn is_known(&self) -> bool {
        self.is_countable() || self.has_encoding() || !self.about.is_empty()
    }

    /// False for a role, such as `uops`, behind which this core has no event at all.
    pub fn exists_on_core(&self) -> bool {
        self.is_countable() || self.event.unit.is_some() || self.has_encoding()
    }
}
