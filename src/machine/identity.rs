//! What tells one machine and its tuning from another, for a report that is read elsewhere or later.

use super::{Machine, SysDir};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HostIdentity {
    pub name: String,
    pub kernel: String,
    pub cmdline: Option<String>,
    pub processor: String,
    pub microcode: Option<String>,
    pub bios: Option<String>,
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
        }
    }
}
