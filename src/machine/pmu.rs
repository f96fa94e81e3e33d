//! The kernel's PMUs and their sysfs grammar.

use super::{CpuSet, SysDir};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, ops::RangeInclusive, str::FromStr};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pmu {
    pub name: String,
    #[serde(rename = "type")]
    pub type_id: u32,
    /// The CPUs that a core PMU serves, where a machine has several.
    pub cpus: Option<CpuSet>,
    /// Where to open a PMU that counts for a whole core or package: one CPU for each.
    pub cpumask: Option<CpuSet>,
    // A recording holds the resolved events, so it needs neither table.
    #[serde(skip)]
    pub formats: BTreeMap<String, Field>,
    #[serde(skip)]
    pub aliases: BTreeMap<String, Alias>,
}

/// An event that sysfs names.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Alias {
    pub terms: String,
    pub scale: Option<f64>,
    pub unit: Option<String>,
    /// It reads as a level, so the difference of two readings means nothing.
    pub snapshot: bool,
}

/// Where a term such as `umask` lives: `config:8-15,40-47`.
#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    /// 0 for `config`, 1 for `config1`, and so on.
    pub word: usize,
    bits: Vec<RangeInclusive<u32>>,
}

impl Field {
    fn positions(&self) -> impl Iterator<Item = u32> + '_ {
        self.bits.iter().cloned().flatten().take(64)
    }

    pub fn width(&self) -> u32 {
        self.positions().count() as u32
    }

    pub fn mask(&self) -> u64 {
        self.positions().fold(0, |mask, bit| mask | 1 << bit)
    }

    /// Spreads a value over the field, low bits first. `None` if it does not fit.
    pub fn encode(&self, value: u64) -> Option<u64> {
        let spread = self.positions().enumerate().fold(0, |word, (from, to)| word | (value >> from & 1) << to);
        (value.checked_shr(self.width()).unwrap_or(0) == 0).then_some(spread)
    }

    pub fn decode(&self, word: u64) -> u64 {
        self.positions().enumerate().fold(0, |value, (to, from)| value | (word >> from & 1) << to)
    }
}

impl FromStr for Field {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (word, ranges) = text.split_once(':').ok_or(())?;
        let word = ["config", "config1", "config2", "config3"].iter().position(|name| *name == word).ok_or(())?;
        let range = |part: &str| {
            let (low, high) = part.split_once('-').unwrap_or((part, part));
            let (low, high) = (low.parse().ok()?, high.parse().ok()?);
            (low <= high && high < 64).then_some(low..=high)
        };
        Ok(Self { word, bits: ranges.split(',').map(range).collect::<Option<_>>().ok_or(())? })
    }
}

impl Pmu {
    pub fn is_core(&self) -> bool {
        let arm = ["armv", "apple_"].iter().any(|prefix| self.name.starts_with(prefix));
        arm || matches!(self.name.as_str(), "cpu" | "cpu_core" | "cpu_atom" | "cpu_lowpower")
    }

    fn read(name: String, dir: &SysDir) -> Option<Self> {
        let (format, events) = (dir.join("format"), dir.join("events"));
        let files = events.names();
        let extra = |name: &str, suffix: &str| {
            let file = format!("{name}.{suffix}");
            files.contains(&file).then(|| events.text(&file)).flatten()
        };
        let alias = |name: &String| {
            let alias = Alias {
                terms: events.text(name)?,
                scale: extra(name, "scale")
                    .and_then(|scale| scale.parse().ok())
                    .filter(|scale: &f64| scale.is_finite()),
                unit: extra(name, "unit"),
                snapshot: extra(name, "snapshot").is_some_and(|flag| flag == "1"),
            };
            Some((name.clone(), alias))
        };
        Some(Self {
            name,
            type_id: dir.value("type")?,
            cpus: dir.value("cpus"),
            cpumask: dir.value("cpumask"),
            formats: format.names().into_iter().filter_map(|name| Some((name.clone(), format.value(&name)?))).collect(),
            aliases: files.iter().filter(|name| !name.contains('.')).filter_map(alias).collect(),
        })
    }
}

pub fn read_all(root: &SysDir) -> Vec<Pmu> {
    let dir = root.join("sys/bus/event_source/devices");
    dir.names().into_iter().filter_map(|name| Pmu::read(name.clone(), &dir.join(name))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_field_fills_from_its_low_bits() {
        let event: Field = "config:0-7,32-35".parse().unwrap();
        assert_eq!(event.encode(0x1a0), Some(0x1_0000_00a0));
        assert_eq!(event.decode(0x1_0000_01a0), 0x1a0);
        assert_eq!(event.encode(0x1000), None);
        assert_eq!("config3:0-63".parse::<Field>().unwrap().encode(u64::MAX), Some(u64::MAX));
        assert!("config:0-64".parse::<Field>().is_err());
    }
}
