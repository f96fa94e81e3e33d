//! What every list of named events offers: the built-in ones, sysfs, vendors' files and libpfm4.

use crate::events::info::{EventInfo, same_name};
use std::fmt::Debug;

/// A numbered list of the events of one kind of core. A search reads only the summaries, so a long list can stay in a
/// compact form, and build an `EventInfo` just for the events that are found.
pub trait EventSource: Debug + Send + Sync {
    fn count(&self) -> usize;

    fn summary(&self, index: usize) -> Summary<'_>;

    fn event(&self, index: usize) -> &EventInfo;
}

/// The parts of an event by which it is looked for.
pub struct Summary<'a> {
    pub name: &'a str,
    pub aliases: &'a [String],
    pub title: &'a str,
    pub about: &'a str,
    /// `config` to `config3`.
    pub config: [u64; 4],
    pub is_countable: bool,
}

impl<'a> Summary<'a> {
    pub fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        std::iter::once(self.name).chain(self.aliases.iter().map(String::as_str))
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.names().any(|own| same_name(own, name))
    }
}

impl EventSource for Vec<EventInfo> {
    fn count(&self) -> usize {
        self.len()
    }

    fn summary(&self, index: usize) -> Summary<'_> {
        let info = &self[index];
        Summary {
            name: &info.event.mnemonic,
            aliases: &info.aliases,
            title: &info.event.title,
            about: &info.about,
            config: info.event.encoding.config,
            is_countable: info.is_countable(),
        }
    }

    fn event(&self, index: usize) -> &EventInfo {
        &self[index]
    }
}

/// The events of `source` whose summary is wanted, in the source's order.
pub fn select(source: &dyn EventSource, wanted: impl Fn(&Summary) -> bool) -> impl Iterator<Item = &EventInfo> {
    (0..source.count()).filter(move |&index| wanted(&source.summary(index))).map(move |index| source.event(index))
}
