//! How far below TjMax an Intel processor throttles. Many laptops set such an offset, and coretemp's limit leaves it out.

use crate::machine::{CpuId, Msr, SysDir};

const MSR_TEMPERATURE_TARGET: u64 = 0x1a2;
const PCI_FILE: &str = "sys/bus/pci/devices/0000:00:04.0/tcc_offset_degree_celsius";

/// It is read anew each time, since thermal daemons change it.
#[derive(Clone)]
pub enum TccOffset {
    /// The kernel reads the register on the caller's own CPU, and anyone may ask.
    Sysfs(SysDir, &'static str),
    /// The device of the CPU that a read of the sensor interrupts anyway. It is for root only.
    Register(SysDir, CpuId),
}

impl TccOffset {
    pub fn in_sysfs(root: &SysDir) -> Option<Self> {
        let class = root.join("sys/class/thermal");
        let mut devices = class.names().into_iter().map(|name| class.join(name));
        match devices.find(|device| device.text("type").as_deref() == Some("TCC Offset")) {
            Some(device) => Some(Self::Sysfs(device, "cur_state")),
            None => root.has(PCI_FILE).then(|| Self::Sysfs(root.clone(), PCI_FILE)),
        }
    }

    pub fn celsius(&self) -> Option<f64> {
        match self {
            Self::Sysfs(dir, file) => dir.value::<u8>(file).map(f64::from),
            // Bits 29:24.
            Self::Register(root, cpu) => {
                Some((Msr::open(root, *cpu)?.read(MSR_TEMPERATURE_TARGET)? >> 24 & 0x3f) as f64)
            }
        }
    }
}
