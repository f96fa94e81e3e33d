//! The processor's identity, from `/proc/cpuinfo`.

use crate::machine::{cpuset::CpuId, sysdir::SysDir};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Vendor {
    Intel,
    Amd,
    /// Any implementer of the Arm architecture.
    Arm,
    #[default]
    Other,
}

/// A vendor's names for the two counters whose ratio is the true clock over the base clock.
#[derive(Debug, Clone, Copy)]
pub struct ClockNames {
    pub actual: &'static str,
    pub reference: &'static str,
}

impl ClockNames {
    pub fn ratio(self) -> String {
        format!("{}/{}", self.actual, self.reference)
    }
}

impl Vendor {
    pub fn clock_names(self) -> ClockNames {
        let (actual, reference) = match self {
            Self::Amd => ("APERF", "MPERF"),
            Self::Arm => ("CPU_CYCLES", "CNT_CYCLES"),
            Self::Intel | Self::Other => ("THREAD", "REF"),
        };
        ClockNames { actual, reference }
    }

    pub fn is_x86(self) -> bool {
        matches!(self, Self::Intel | Self::Amd)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Processor {
    pub vendor: Vendor,
    pub name: String,
    pub family: Option<u32>,
    pub model: Option<u32>,
    /// On Arm, the variant and the revision as two hex digits: 0x12 is r1p2.
    pub stepping: Option<u32>,
    pub virtualised: bool,
}

/// The implementer and part numbers of an Arm core's MIDR.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    pub implementer: u32,
    pub number: u32,
}

/// How far heavy vector code can lower the clock of a healthy core.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VectorSlowdown {
    /// The package lowers its clock to stay within its current and power. An EPYC 7502 runs at 81 % of its base.
    Package,
    /// Each core also has a lower clock for AVX-512. A Xeon Gold 6130 promises 62 % of its base.
    EachCore,
}

impl VectorSlowdown {
    /// Of the clock that other code would get.
    pub fn least_share(self) -> f64 {
        match self {
            Self::Package => 0.75,
            Self::EachCore => 0.6,
        }
    }
}

impl Processor {
    /// `None` for a processor that keeps its base clock under any code: Intel's before Haswell, and AMD's before Zen.
    pub fn vector_slowdown(&self) -> Option<VectorSlowdown> {
        const HASWELL: u32 = 0x3c;
        const IVY_BRIDGE_EP: u32 = 0x3e;
        /// From Skylake-SP to Granite Rapids.
        const AVX_512_SERVERS: [u32; 7] = [0x55, 0x6a, 0x6c, 0x8f, 0xcf, 0xad, 0xae];
        match (self.vendor, self.family?, self.model?) {
            (Vendor::Intel, 6, model) if AVX_512_SERVERS.contains(&model) => Some(VectorSlowdown::EachCore),
            (Vendor::Intel, 6, ..HASWELL | IVY_BRIDGE_EP) => None,
            (Vendor::Intel, 6 | 0x10.., _) | (Vendor::Amd, 0x17.., _) => Some(VectorSlowdown::Package),
            _ => None,
        }
    }

    /// The brand string without its trademarks, clock and core count.
    pub fn short_name(&self) -> String {
        let name = self.name.split('@').next().unwrap_or_default().replace("(R)", " ").replace("(TM)", " ");
        let noise = |word: &&str| matches!(*word, "CPU" | "Processor" | "Genuine") || word.ends_with("-Core");
        let words: Vec<_> = name.split_whitespace().filter(|word| !noise(word)).collect();
        match self.vendor {
            _ if !words.is_empty() => words.join(" "),
            Vendor::Arm => "Arm".into(),
            _ => "Processor".into(),
        }
    }
}

/// Words in the DMI vendor or product name of a virtual machine.
const HYPERVISOR_WORDS: [&str; 9] =
    ["QEMU", "KVM", "Virtual", "VMware", "Parallels", "OpenStack", "Amazon EC2", "Google Compute", "Alibaba Cloud ECS"];

/// Arm has no `hypervisor` flag, so only the firmware's tables tell.
fn is_arm_guest(root: &SysDir) -> bool {
    /// Where ACPI's FADT has its Arm boot flags, and the one that says PSCI calls go to a hypervisor.
    const ARM_BOOT_FLAGS: usize = 129;
    const PSCI_USE_HVC: u8 = 1 << 1;
    let text = |path: &str| root.text(path).unwrap_or_default();
    // A guest starts its CPUs by calling its hypervisor, with HVC. Real hardware calls its firmware, with SMC.
    let fadt = std::fs::read(root.path().join("sys/firmware/acpi/tables/FACP")).unwrap_or_default();
    if fadt.get(ARM_BOOT_FLAGS).is_some_and(|flags| flags & PSCI_USE_HVC != 0)
        || text("sys/firmware/devicetree/base/psci/method") == "hvc"
        || text("sys/firmware/devicetree/base/compatible").contains("dummy-virt")
    {
        return true;
    }
    // Only root may read the FADT, but anyone the DMI names. Clouds give whole servers their own name too.
    let names = text("sys/class/dmi/id/sys_vendor") + " " + &text("sys/class/dmi/id/product_name");
    HYPERVISOR_WORDS.iter().any(|word| names.contains(word)) && !names.contains("metal")
}

/// What `/proc/cpuinfo` says: the processor, and on Arm each CPU's part.
pub fn read(root: &SysDir) -> (Processor, BTreeMap<CpuId, Part>) {
    let mut processor = Processor { virtualised: root.text("sys/hypervisor/type").is_some(), ..Processor::default() };
    let mut parts = BTreeMap::<CpuId, Part>::new();
    let hex = |value: &str| u32::from_str_radix(value.trim_start_matches("0x"), 16).unwrap_or(0);
    let mut cpu = 0;
    for line in root.text("proc/cpuinfo").unwrap_or_default().lines() {
        let Some((key, value)) = line.split_once(':') else { continue };
        match (key.trim(), value.trim()) {
            // On x86 every CPU repeats the first, hybrid or not.
            ("processor", _) if processor.vendor.is_x86() => break,
            ("processor", value) => cpu = value.parse().unwrap_or(cpu),
            ("vendor_id", "GenuineIntel") => processor.vendor = Vendor::Intel,
            ("vendor_id", "AuthenticAMD" | "HygonGenuine") => processor.vendor = Vendor::Amd,
            ("model name" | "cpu", value) => value.clone_into(&mut processor.name),
            ("cpu family", value) => processor.family = value.parse().ok(),
            ("model", value) => processor.model = value.parse().ok(),
            ("stepping", value) => processor.stepping = value.parse().ok(),
            ("flags", value) => processor.virtualised |= value.split(' ').any(|flag| flag == "hypervisor"),
            ("CPU implementer", value) => {
                processor.vendor = Vendor::Arm;
                parts.entry(cpu).or_default().implementer = hex(value);
            }
            ("CPU variant", value) => processor.stepping = Some((hex(value) & 0xf) << 4),
            ("CPU revision", value) => {
                processor.stepping = processor.stepping.zip(value.parse::<u32>().ok()).map(|(high, low)| high | low);
            }
            ("CPU part", value) => parts.entry(cpu).or_default().number = hex(value),
            _ => {}
        }
    }
    processor.virtualised |= processor.vendor == Vendor::Arm && is_arm_guest(root);
    (processor, parts)
}
