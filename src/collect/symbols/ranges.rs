//! Values at ranges of addresses. A new range hides what it overlaps, as a new mapping does.

use std::{collections::BTreeMap, ops::Range};

#[derive(Debug, Clone)]
pub struct Ranges<T>(BTreeMap<u64, Entry<T>>);

#[derive(Debug, Clone)]
struct Entry<T> {
    end: u64,
    value: T,
}

impl<T> Default for Ranges<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Clone> Ranges<T> {
    pub fn get(&self, address: u64) -> Option<&T> {
        let (_, entry) = self.0.range(..=address).next_back()?;
        (address < entry.end).then_some(&entry.value)
    }

    pub fn remove(&mut self, range: Range<u64>) {
        while !range.is_empty()
            && let Some((&start, entry)) = self.0.range_mut(..range.end).next_back()
            && entry.end > range.start
        {
            let rest = (entry.end > range.end).then(|| entry.clone());
            entry.end = range.start;
            if start >= range.start {
                self.0.remove(&start);
            }
            self.0.extend(rest.map(|rest| (range.end, rest)));
        }
    }

    pub fn insert(&mut self, range: Range<u64>, value: T) {
        if !range.is_empty() {
            self.remove(range.clone());
            self.0.insert(range.start, Entry { end: range.end, value });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn each_address_has_the_latest_value_that_covers_it(inserts in prop::collection::vec((0..20u64, 0..20u64), 0..8)) {
            let mut ranges = Ranges::default();
            for (index, &(start, end)) in inserts.iter().enumerate() {
                ranges.insert(start..end, index);
            }
            for address in 0..20 {
                let latest = inserts.iter().rposition(|&(start, end)| (start..end).contains(&address));
                prop_assert_eq!(ranges.get(address).copied(), latest);
            }
        }
    }
}
