//! Keeps the keys of a table's columns apart.

use std::collections::HashSet;

/// Case does not tell two keys apart, since spreadsheets and SQL ignore it.
#[derive(Debug, Default)]
pub struct UniqueKeys(HashSet<String>);

impl UniqueKeys {
    /// The name itself if it is free, and otherwise the name in braces, which is how a formula spells an event.
    pub fn claim(&mut self, name: &str) -> String {
        let mut key = name.to_owned();
        while !self.0.insert(key.to_lowercase()) {
            key = format!("{{{key}}}");
        }
        key
    }
}
