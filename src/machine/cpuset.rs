//! Sets of logical CPUs, in the kernel's list and mask notations.

use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// The kernel's number for a logical CPU. Never an index: the online list has holes.
pub type CpuId = u32;

/// The largest `NR_CPUS` that Linux offers.
pub const MAX_CPUS: CpuId = 8192;

/// In ascending order.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<CpuId>")]
pub struct CpuSet(Vec<CpuId>);

impl CpuSet {
    pub fn one(cpu: CpuId) -> Self {
        Self(vec![cpu])
    }

    /// Reads a hex mask such as `00000000,00000101`.
    pub fn from_mask(text: &str) -> Option<Self> {
        let mut cpus = Vec::new();
        // Each hex digit holds four CPUs, and the last digit holds the lowest.
        let digits = text.trim().chars().rev().filter(|&c| c != ',');
        for (digit, lowest_cpu) in digits.zip((0..MAX_CPUS).step_by(4)) {
            let bits = digit.to_digit(16)?;
            cpus.extend((0..4).filter(|bit| bits >> bit & 1 == 1).map(|bit| lowest_cpu + bit));
        }
        Some(cpus.into())
    }

    /// Hex in comma-separated words of 32 CPUs, highest first, as the kernel takes it.
    pub fn to_mask(&self) -> String {
        let mut words = vec![0u32; self.last().unwrap_or(0) as usize / 32 + 1];
        for cpu in self.iter() {
            words[cpu as usize / 32] |= 1 << (cpu % 32);
        }
        let mut text = format!("{:x}", words.pop().unwrap_or(0));
        for word in words.iter().rev() {
            text += &format!(",{word:08x}");
        }
        text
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

    pub fn last(&self) -> Option<CpuId> {
        self.0.last().copied()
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

pub(super) fn parse_cpu(word: &str) -> Result<CpuId, String> {
    match word.trim().parse::<CpuId>() {
        Ok(cpu) if cpu < MAX_CPUS => Ok(cpu),
        Ok(cpu) => Err(format!("CPU {cpu} is beyond the highest possible number, {}", MAX_CPUS - 1)),
        Err(_) => Err("expected CPUs such as 2 or 0-3,8".to_owned()),
    }
}

/// Reads a list as the kernel prints it. `CpuList` reads the richer form that the kernel accepts.
impl FromStr for CpuSet {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut ranges = Vec::new();
        for part in text.split(',').filter(|part| !part.trim().is_empty()) {
            let (low, high) = part.split_once('-').unwrap_or((part, part));
            let low = parse_cpu(low)?;
            let high = parse_cpu(high)?;
            if low > high {
                return Err(format!("the range {low}-{high} runs backwards"));
            }
            ranges.push((low, high));
        }
        // Overlaps are skipped, so that a long list of wide ranges stays cheap.
        ranges.sort_unstable();
        let mut cpus: Vec<CpuId> = Vec::new();
        for (low, high) in ranges {
            let first_new = cpus.last().map_or(low, |last| low.max(last + 1));
            cpus.extend(first_new..=high);
        }
        Ok(cpus.into())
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

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn lists_and_masks() {
        assert_eq!("8, 0-3,2".parse::<CpuSet>().unwrap().to_string(), "0-3,8");
        assert_eq!(CpuSet::from_mask("00000001,00000101").unwrap().to_string(), "0,8,32");
        for bad in ["3-1", "a", "1-", "-1", "0-4000000000", "1 2"] {
            assert!(bad.parse::<CpuSet>().is_err(), "{bad}");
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
