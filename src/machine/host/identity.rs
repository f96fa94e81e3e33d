//! What tells one machine and its tuning from another, for a report that is read elsewhere or later.

use super::{inventory::Inventory, tuning::Tuning};
use crate::machine::{cpuset::CpuSet, description::Machine, sysdir::SysDir};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HostIdentity {
    pub name: String,
    pub kernel: String,
    pub cmdline: Option<String>,
    pub processor: String,
    pub microcode: Option<String>,
    pub bios: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Tuning>,
    /// Only a result of `check` has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inventory: Option<Inventory>,
}

impl HostIdentity {
    /// None of these files interrupts a CPU.
    pub fn read(root: &SysDir, machine: &Machine) -> Self {
        Self {
            name: machine.host.clone(),
            kernel: machine.kernel.clone(),
            cmdline: root.text("proc/cmdline"),
            processor: machine.processor.name.clone(),
            microcode: machine.online().iter().find_map(|cpu| root.cpu_dir(cpu).text("microcode/version")),
            bios: root.text("sys/class/dmi/id/bios_version"),
            settings: None,
            inventory: None,
        }
    }

    /// With the settings that can be read without interrupting a `spared` CPU.
    pub fn with_tuning(root: &SysDir, machine: &Machine, spared: &CpuSet) -> Self {
        Self { settings: Some(Tuning::read(root, machine, spared)), ..Self::read(root, machine) }
    }
}
