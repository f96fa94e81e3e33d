//! The kernel's PMUs and their sysfs grammar.

use super::{cpuset::CpuSet, sysdir::SysDir};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, ops::RangeInclusive, path::PathBuf, str::FromStr};

pub const CONFIG_WORDS: [&str; 4] = ["config", "config1", "config2", "config3"];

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
    /// The folder of an uncore PMU whose two tables are still empty. `with_tables` reads them.
    #[serde(skip)]
    pub unread: Option<PathBuf>,
}

/// An event that sysfs names.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Alias {
    pub terms: String,
    pub scale: Option<f64>,
    pub unit: Option<String>,
    /// It reads as a level, so the difference of two readings means nothing.
    pub snapshot: bool,
    /// It belongs to a family whose PMUs do not all define it alike, so it has no sum.
    pub varies: bool,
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
        if value.checked_shr(self.width()).unwrap_or(0) != 0 {
            return None;
        }
        let mut word = 0;
        for (from, to) in self.positions().enumerate() {
            word |= (value >> from & 1) << to;
        }
        Some(word)
    }

    pub fn decode(&self, word: u64) -> u64 {
        let mut value = 0;
        for (to, from) in self.positions().enumerate() {
            value |= (word >> from & 1) << to;
        }
        value
    }
}

impl FromStr for Field {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (word, ranges) = text.split_once(':').ok_or(())?;
        let word = CONFIG_WORDS.iter().position(|name| *name == word).ok_or(())?;
        let range = |part: &str| {
            let (low, high) = part.split_once('-').unwrap_or((part, part));
            let low: u32 = low.parse().ok()?;
            let high: u32 = high.parse().ok()?;
            (low <= high && high < 64).then_some(low..=high)
        };
        Ok(Self { word, bits: ranges.split(',').map(range).collect::<Option<_>>().ok_or(())? })
    }
}

impl Pmu {
    pub fn is_arm_core(&self) -> bool {
        self.name.starts_with("armv") || self.name.starts_with("apple_")
    }

    pub fn is_core(&self) -> bool {
        self.is_arm_core() || matches!(self.name.as_str(), "cpu" | "cpu_core" | "cpu_atom" | "cpu_lowpower")
    }

    /// The name that it shares with like PMUs, such as `uncore_imc` for the memory controller `uncore_imc_3`.
    pub fn family(&self) -> Option<String> {
        if self.cpumask.is_none() || self.is_core() {
            return None;
        }
        // HiSilicon numbers both the die and the device, as in `hisi_sccl1_ddrc0`. The 3 of `l3c` is no such number.
        if self.name.starts_with("hisi_") {
            let words = self.name.split('_').map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit()));
            return Some(words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_"));
        }
        // The suffix is a number, or on Arm an address. `df` in `amd_df` is neither.
        let (stem, suffix) = self.name.rsplit_once('_')?;
        let is_address = suffix.len() > 3 && u64::from_str_radix(suffix, 16).is_ok();
        (suffix.parse::<u32>().is_ok() || is_address).then(|| stem.to_owned())
    }

    /// The PMU with this name, or else every PMU of the family with this name.
    pub fn all_named<'a>(pmus: &'a [Self], name: &str) -> Vec<&'a Self> {
        match pmus.iter().find(|pmu| pmu.name == name) {
            Some(pmu) => vec![pmu],
            None => pmus.iter().filter(|pmu| pmu.family().as_deref() == Some(name)).collect(),
        }
    }

    /// Whether a user means this PMU. As in perf, `uncore_` may be left out, and a family may end in `_*`.
    pub fn answers_to(&self, typed: &str) -> bool {
        let typed = typed.strip_suffix("_*").or(typed.strip_suffix('*')).unwrap_or(typed);
        let short_name = self.name.strip_prefix("uncore_").unwrap_or(&self.name);
        typed.eq_ignore_ascii_case(&self.name) || typed.eq_ignore_ascii_case(short_name)
    }

    /// Whether it is outside the cores, and none of the energy and sleep meters that the built-in formulas name.
    fn is_uncore(&self) -> bool {
        self.cpumask.is_some() && !self.is_core() && !["power", "cstate_"].iter().any(|own| self.name.starts_with(own))
    }

    /// A server has hundreds of uncore PMUs with thousands of files, so their tables wait until someone needs them.
    fn read(name: String, dir: &SysDir) -> Option<Self> {
        let (type_id, cpus, cpumask) = (dir.value("type")?, dir.value("cpus"), dir.value("cpumask"));
        let pmu = Self { name, type_id, cpus, cpumask, unread: Some(dir.path().into()), ..Self::default() };
        Some(if pmu.is_uncore() { pmu } else { pmu.with_tables() })
    }

    pub fn with_tables(&self) -> Self {
        let Some(dir) = self.unread.as_ref().map(SysDir::new) else { return self.clone() };
        let format = dir.join("format");
        let events = dir.join("events");
        let extra = |name: &str, suffix: &str| events.text(&format!("{name}.{suffix}"));
        let alias = |name: &String| {
            let alias = Alias {
                terms: events.text(name)?,
                scale: extra(name, "scale")
                    .and_then(|scale| scale.parse().ok())
                    .filter(|scale: &f64| scale.is_finite()),
                unit: extra(name, "unit"),
                snapshot: extra(name, "snapshot").is_some_and(|flag| flag == "1"),
                varies: false,
            };
            Some((name.clone(), alias))
        };
        Self {
            formats: format.names().into_iter().filter_map(|name| Some((name.clone(), format.value(&name)?))).collect(),
            aliases: events.names().iter().filter(|name| !name.contains('.')).filter_map(alias).collect(),
            unread: None,
            ..self.clone()
        }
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
    fn like_pmus_share_a_family() {
        let family = |name: &str| Pmu { name: name.into(), cpumask: Some(CpuSet::one(0)), ..Pmu::default() }.family();
        assert_eq!(family("uncore_imc_10").unwrap(), "uncore_imc");
        assert_eq!(family("uncore_imc_free_running_0").unwrap(), "uncore_imc_free_running");
        assert_eq!(family("mrvl_ddr_pmu_87e1b0000000").unwrap(), "mrvl_ddr_pmu");
        assert_eq!(family("hisi_sccl3_l3c12").unwrap(), "hisi_sccl_l3c");
        assert_eq!([family("amd_df"), family("amd_l3"), family("power")], [None, None, None]);
    }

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
