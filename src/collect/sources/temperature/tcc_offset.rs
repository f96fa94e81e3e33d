//! How far below TjMax an Intel processor throttles. Many laptops set such an offset, and coretemp's limit leaves it out.

use crate::{
    collect::sources::sensor::has_file,
    machine::{CpuId, SysDir},
};
use std::{fs::File, os::unix::fs::FileExt, path::PathBuf};

const MSR_TEMPERATURE_TARGET: u64 = 0x1a2;
const PCI_DEVICE: &str = "sys/bus/pci/devices/0000:00:04.0";
const PCI_FILE: &str = "tcc_offset_degree_celsius";

/// It is read anew each time, since thermal daemons change it.
#[derive(Clone)]
pub enum TccOffset {
    /// The kernel reads the register on the caller's own CPU, and anyone may ask.
    Sysfs(SysDir, &'static str),
    /// The device of the CPU that a read of the sensor interrupts anyway. It is for root only.
    Msr(PathBuf),
}

impl TccOffset {
    pub fn in_sysfs(root: &SysDir) -> Option<Self> {
        let class = root.join("sys/class/thermal");
        let mut devices = class.names().into_iter().map(|name| class.join(name));
        match devices.find(|device| device.text("type").as_deref() == Some("TCC Offset")) {
            Some(device) => Some(Self::Sysfs(device, "cur_state")),
            None => has_file(&root.join(PCI_DEVICE), PCI_FILE).then(|| Self::Sysfs(root.join(PCI_DEVICE), PCI_FILE)),
        }
    }

    /// Opening a device whose driver is not loaded would load it.
    pub fn in_register(root: &SysDir, cpu: CpuId) -> Option<Self> {
        has_file(root, "sys/class/msr").then(|| Self::Msr(root.path().join(format!("dev/cpu/{cpu}/msr"))))
    }

    pub fn celsius(&self) -> Option<f64> {
        match self {
            Self::Sysfs(dir, file) => dir.value::<u8>(file).map(f64::from),
            Self::Msr(device) => {
                let mut register = [0; 8];
                File::open(device).ok()?.read_exact_at(&mut register, MSR_TEMPERATURE_TARGET).ok()?;
                // Bits 29:24.
                Some(f64::from(register[3] & 0x3f))
            }
        }
    }
}
