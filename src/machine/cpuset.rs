//! Sets of logical CPUs, in the kernel's list and mask notations.

use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// The kernel's number for a logical CPU. Never an index: the online list has holes.
pub type CpuId = u32;

/// The largest `NR_CPUS` that Linux offers.
pub const MAX_CPUS: CpuId = 8192;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<CpuId>")]
pub struct CpuSet(Vec<CpuId>);

impl CpuSet {
    pub fn one(cpu: CpuId) -> Self {
        Self(vec![cpu])
    }

    /// Reads a hex mask such as `00000000,00000101`.
    pub fn from_mask(text: &str) -> Option<Self> {
        let digits: Vec<u32> =
            text.trim().chars().rev().filter(|&c| c != ',').map(|c| c.to_digit(16)).collect::<Option<_>>()?;
        let bits = 0..(digits.len() as CpuId * 4).min(MAX_CPUS);
        Some(bits.filter(|bit| digits[(bit / 4) as usize] >> (bit % 4) & 1 == 1).collect())
    }

    pub fn to_mask(&self) -> String {
        let mut words = vec![0u32; self.0.last().map_or(0, |last| *last as usize / 32) + 1];
        self.iter().for_each(|cpu| words[cpu as usize / 32] |= 1 << (cpu % 32));
        let word = |(index, word): (usize, &u32)| format!("{word:0width$x}", width = if index == 0 { 1 } else { 8 });
        words.iter().rev().enumerate().map(word).collect::<Vec<_>>().join(",")
    }

    pub fn iter(&self) -> impl Iterator<Item = CpuId> + Clone + '_ {
        self.0.iter().copied()
    }

    pub fn contains(&self, cpu: CpuId) -> bool {
        self.0.binary_search(&cpu).is_ok()
    }

    pub fn first(&self) -> Option<CpuId> {
        self.0.first().copied()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.iter().any(|cpu| other.contains(cpu))
    }

    pub fn union(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).collect()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.iter().filter(|&cpu| other.contains(cpu)).collect()
    }

    pub fn without(&self, other: &Self) -> Self {
        self.iter().filter(|&cpu| !other.contains(cpu)).collect()
    }

    /// For a sentence: `cpu2`, `CPUs 0-3,8`, or `40 CPUs` when the list would drown it.
    pub fn phrase(&self) -> String {
        match (self.len(), self.to_string()) {
            (1, list) => format!("cpu{list}"),
            (_, list) if list.len() <= 24 => format!("CPUs {list}"),
            (count, _) => format!("{count} CPUs"),
        }
    }
}

impl From<Vec<CpuId>> for CpuSet {
    fn from(mut cpus: Vec<CpuId>) -> Self {
        cpus.retain(|&cpu| cpu < MAX_CPUS);
        cpus.sort_unstable();
        cpus.dedup();
        Self(cpus)
    }
}

impl FromIterator<CpuId> for CpuSet {
    fn from_iter<I: IntoIterator<Item = CpuId>>(cpus: I) -> Self {
        Vec::from_iter(cpus).into()
    }
}

impl FromStr for CpuSet {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |word: &str| match word.trim().parse::<CpuId>() {
            Ok(cpu) if cpu < MAX_CPUS => Ok(cpu),
            Ok(cpu) => Err(format!("CPU {cpu} is beyond the highest possible number, {}", MAX_CPUS - 1)),
            Err(_) => Err("expected CPUs such as 2 or 0-3,8".to_owned()),
        };
        let mut ranges = Vec::new();
        for part in text.split(',').filter(|part| !part.trim().is_empty()) {
            let (low, high) = part.split_once('-').unwrap_or((part, part));
            let (low, high) = (number(low)?, number(high)?);
            if low > high {
                return Err(format!("the range {low}-{high} runs backwards"));
            }
            ranges.push((low, high));
        }
        // Overlaps are skipped, so that a long list of wide ranges stays cheap.
        ranges.sort_unstable();
        let mut cpus: Vec<CpuId> = Vec::new();
        for (low, high) in ranges {
            cpus.extend(cpus.last().map_or(low, |last| low.max(last + 1))..=high);
        }
        Ok(Self(cpus))
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, run) in self.0.chunk_by(|a, b| a + 1 == *b).enumerate() {
            write!(f, "{}{}", if index > 0 { "," } else { "" }, run[0])?;
            if let [_, .., last] = run {
                write!(f, "-{last}")?;
            }
        }
        Ok(())
    }
}

/// CPUs as a user names them, before the machine is known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CpuChoice {
    All,
    None,
    Isolated,
    List(CpuSet),
}

impl FromStr for CpuChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "all" => Ok(Self::All),
            "none" => Ok(Self::None),
            "isolated" => Ok(Self::Isolated),
            list => match list.parse::<CpuSet>()? {
                cpus if cpus.is_empty() => Err("expected CPUs such as 2, 0-3,8, isolated, all or none".into()),
                cpus => Ok(Self::List(cpus)),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn lists_and_masks() {
        assert_eq!("8, 0-3,2".parse::<CpuSet>().unwrap().to_string(), "0-3,8");
        assert_eq!(CpuSet::from_mask("00000001,00000101").unwrap().to_string(), "0,8,32");
        for bad in ["3-1", "a", "1-", "-1", "0-4000000000", "1 2", ","] {
            assert!(bad.parse::<CpuChoice>().is_err(), "{bad}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]
        #[test]
        fn both_notations_round_trip(cpus in prop::collection::vec(0..300u32, 0..40)) {
            let set = CpuSet::from(cpus);
            prop_assert_eq!(&set.to_string().parse::<CpuSet>().unwrap(), &set);
            prop_assert_eq!(CpuSet::from_mask(&set.to_mask()).unwrap(), set);
        }

        #[test]
        fn what_parses_is_sorted(text in "[0-9, -]{0,20}") {
            if let Ok(set) = text.parse::<CpuSet>() {
                prop_assert_eq!(set.iter().collect::<CpuSet>(), set);
            }
        }
    }
}
