//! Whether the kernel's own work is kept off a CPU, without which a real-time task must not have all of it.

use crate::{
    machine::{CpuId, CpuSet},
    sample::trace::SystemIsolation,
};

/// It keeps time for the others, so the kernel takes it out of any `nohz_full` list.
pub const BOOT_CPU: CpuId = 0;

pub enum Isolation {
    Complete,
    /// The boot parameters that are not in effect.
    Lacks(String),
    /// The system has no other CPU.
    Impossible,
}

impl Isolation {
    pub fn of(system: &SystemIsolation, cpu: CpuId) -> Self {
        let with_this = |cpus: &CpuSet| cpus.union(&CpuSet::one(cpu));
        if with_this(&system.isolated.union(&system.nohz_full)) == system.online {
            return Self::Impossible;
        }
        let mut missing = Vec::new();
        if !system.isolated.contains(cpu) {
            missing.push(format!("isolcpus=managed_irq,domain,{}", with_this(&system.isolated)));
        }
        // nohz_full offloads RCU's callbacks too.
        let can_stop_tick = cpu != BOOT_CPU && !system.lacks_nohz_full;
        let (name, cpus) =
            if can_stop_tick { ("nohz_full", &system.nohz_full) } else { ("rcu_nocbs", &system.rcu_nocbs) };
        if !cpus.contains(cpu) {
            missing.push(format!("{name}={}", with_this(cpus)));
        }
        if missing.is_empty() { Self::Complete } else { Self::Lacks(missing.join(" ")) }
    }
}
