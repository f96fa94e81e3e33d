//! The settings in which machines differ.

use super::summaries::summary::{Side, Summary};
use crate::machine::MemoryModule;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// The rest of a kernel's command line names disks and consoles, which differ between like machines.
const BOOT_PARAMETERS: [&str; 18] = [
    "amd_iommu",
    "amd_pstate",
    "clocksource",
    "hugepages",
    "idle",
    "intel_idle.max_cstate",
    "intel_iommu",
    "intel_pstate",
    "iommu",
    "isolcpus",
    "mitigations",
    "nohz_full",
    "nosmt",
    "numa_balancing",
    "preempt",
    "processor.max_cstate",
    "rcu_nocbs",
    "transparent_hugepage",
];

fn boot_parameter<'a>(cmdline: &'a str, name: &str) -> &'a str {
    let value_in = |word: &'a str| match word.split_once('=') {
        Some((key, value)) => (key.replace('-', "_") == name).then_some(value),
        None => (word == name).then_some("set"),
    };
    cmdline.split_whitespace().rev().find_map(value_in).unwrap_or("not set")
}

/// By the name that a sentence gives each. What a file does not state is left out, and differs from nothing.
fn settings_of(summary: &Summary) -> IndexMap<String, String> {
    let mut settings = IndexMap::new();
    let mut add = |name: &str, value: Option<&str>| {
        if let Some(value) = value {
            settings.insert(name.to_owned(), value.to_owned());
        }
    };
    add("command", summary.command.as_deref());
    add("number of CPUs", summary.cpu_count.map(|count| count.to_string()).as_deref());
    let Some(host) = &summary.host else { return settings };
    add("BIOS", host.bios.as_deref());
    add("microcode", host.microcode.as_deref());
    add("kernel", Some(&host.kernel));
    if let Some(tuning) = &host.settings {
        add("SMT", tuning.smt.as_deref());
        add("turbo", tuning.turbo.as_deref());
        add("governor", tuning.governor.as_deref());
        add("frequency cap", tuning.frequency_cap.as_deref());
        add("power limit", tuning.power_limits.as_deref());
        for (vulnerability, state) in &tuning.mitigations {
            add(&format!("{vulnerability} state"), Some(state));
        }
    }
    if let Some(inventory) = &host.inventory {
        add("product", inventory.product.as_deref());
        add("number of cores", Some(&inventory.cores.to_string()));
        add("number of NUMA nodes", Some(inventory.nodes.len().to_string()).filter(|count| count != "0").as_deref());
        add("memory", inventory.modules.as_deref().map(MemoryModule::summary).as_deref());
    }
    for name in BOOT_PARAMETERS {
        add(&format!("boot parameter {name}"), host.cmdline.as_deref().map(|cmdline| boot_parameter(cmdline, name)));
    }
    settings
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SettingChange {
    pub name: String,
    pub a: String,
    pub b: String,
}

pub fn changed_settings(a: &Summary, b: &Summary) -> Vec<SettingChange> {
    let mut of_b = settings_of(b);
    let mut changes = Vec::new();
    for (name, a) in settings_of(a) {
        if let Some(b) = of_b.swap_remove(&name).filter(|b| *b != a) {
            changes.push(SettingChange { name, a, b });
        }
    }
    changes
}

/// A setting in which one file differs from most of those with its processor.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct OddSetting {
    /// Index of the file.
    #[serde(skip)]
    pub side: usize,
    pub file: String,
    pub name: String,
    pub value: String,
    pub usual: String,
}

/// How often each setting has each value, by processor and setting.
type Tally<'a> = IndexMap<(&'a str, &'a str), IndexMap<&'a str, usize>>;

pub(super) fn odd_settings(sides: &[Side]) -> Vec<OddSetting> {
    let settings: Vec<_> = sides.iter().map(|side| settings_of(&side.summary)).collect();
    let mut tally = Tally::new();
    for (side, own) in sides.iter().zip(&settings) {
        for (name, value) in own {
            *tally.entry((&side.summary.processor, name)).or_default().entry(value).or_default() += 1;
        }
    }
    let mut odd = Vec::new();
    for (index, (side, own)) in sides.iter().zip(&settings).enumerate() {
        for (name, value) in own {
            let counts = &tally[&(side.summary.processor.as_str(), name.as_str())];
            // Of values that are equally common, the earliest file's is the usual one.
            if let Some((usual, _)) = counts.iter().rev().max_by_key(|(_, count)| **count)
                && usual != value
            {
                let (name, value, usual) = (name.clone(), value.clone(), (*usual).to_owned());
                odd.push(OddSetting { side: index, file: side.file.clone(), name, value, usual });
            }
        }
    }
    odd
}
