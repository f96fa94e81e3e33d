//! What the hardware is: topology, processor, PMUs and isolation, read from files under a root.

mod cpulist;
mod cpuset;
mod description;
mod host;
mod pmu;
mod processor;
mod speed;
mod sysdir;
#[cfg(test)]
mod tests;
mod topology;

pub use cpulist::{CpuChoice, CpuList};
pub use cpuset::{CpuId, CpuSet, MAX_CPUS};
pub use description::Machine;
pub use host::{identity::HostIdentity, inventory::Inventory, modules::MemoryModule};
#[cfg(test)]
pub use host::{inventory::NodeMemory, tuning::Tuning};
pub use pmu::{Alias, CONFIG_WORDS, Pmu};
pub use processor::{
    design,
    kinds::{IntelClass, Kind},
    model::{ClockNames, Processor, VectorSlowdown, Vendor},
    topdown::TopdownMethod,
};
pub use speed::{
    cpufreq::{ENERGY_PREFERENCES, Policy},
    msr::{Msr, limit_reason},
    rating::Rating,
};
pub use sysdir::SysDir;
pub use topology::{Cache, Cpu};
