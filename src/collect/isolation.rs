//! The settings that bear on a CPU's quiet and its clock. Reading them interrupts nothing.

use crate::{
    base::units::Nanos,
    machine::{CpuId, CpuSet, Machine, SysDir},
    sample::{
        Settings,
        trace::{SystemIsolation, WatchedCpu},
    },
};
use std::collections::BTreeMap;

/// The value of a boot parameter; the last one wins.
pub fn boot_parameter(root: &SysDir, name: &str) -> Option<String> {
    root.text("proc/cmdline")?
        .split_whitespace()
        .rev()
        .find_map(|word| Some(word.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
}

fn governor(root: &SysDir, cpu: CpuId) -> Option<String> {
    root.cpu_dir(cpu).text("cpufreq/scaling_governor")
}

pub fn settings(root: &SysDir, machine: &Machine, delay: Nanos) -> Settings {
    let mut governors = BTreeMap::<String, Vec<CpuId>>::new();
    for (name, cpu) in machine.cpus.iter().filter_map(|cpu| Some((governor(root, cpu.id)?, cpu.id))) {
        governors.entry(name).or_default().push(cpu);
    }
    let governors = governors.into_iter().map(|(name, cpus)| (name, cpus.into())).collect();
    Settings { delay, governors, idle_polls: boot_parameter(root, "idle").is_some_and(|idle| idle == "poll") }
}

pub fn of_system(root: &SysDir, machine: &Machine) -> SystemIsolation {
    let (kernel, online) = (root.join("proc/sys/kernel"), machine.online());
    // `N` stands for the last CPU.
    let last = online.iter().last().unwrap_or(0).to_string();
    let nocbs = boot_parameter(root, "rcu_nocbs")
        .map(|list| if list == "all" { online.clone() } else { list.replace('N', &last).parse().unwrap_or_default() });
    let release: Vec<u32> =
        machine.kernel.split(|c: char| !c.is_ascii_digit()).take(2).filter_map(|part| part.parse().ok()).collect();
    let watchdog =
        (kernel.value("nmi_watchdog") == Some(1)).then(|| kernel.value("watchdog_cpumask").unwrap_or(online.clone()));
    SystemIsolation {
        isolated: machine.isolated.clone(),
        nohz_full: machine.nohz_full.clone(),
        rcu_nocbs: nocbs.unwrap_or_default(),
        workqueues: root.text("sys/devices/virtual/workqueue/cpumask").and_then(|mask| CpuSet::from_mask(&mask)),
        watchdog: watchdog.unwrap_or_default(),
        rt_throttle: kernel
            .value("sched_rt_runtime_us")
            .zip(kernel.value("sched_rt_period_us"))
            .filter(|(runtime, period)| runtime < period),
        has_fair_server: release >= vec![6, 12],
        real_time: CpuSet::default(),
        online,
    }
}

/// Where each device interrupt may go. One without a handler never fires.
pub fn irq_routes(root: &SysDir) -> Vec<(u32, CpuSet)> {
    let irqs = root.join("proc/irq");
    let route = |irq: u32| {
        let dir = irqs.join(irq.to_string());
        dir.names().iter().find(|name| dir.path().join(name).is_dir())?;
        let effective = dir.value::<CpuSet>("effective_affinity_list").filter(|cpus| !cpus.is_empty());
        Some((irq, effective.or_else(|| dir.value("smp_affinity_list"))?))
    };
    irqs.numbered("").into_iter().filter_map(route).collect()
}

pub fn of_cpu(root: &SysDir, machine: &Machine, routes: &[(u32, CpuSet)], cpu: CpuId) -> WatchedCpu {
    let idle = root.cpu_dir(cpu).join("cpuidle");
    let state = |number| {
        let state = idle.join(format!("state{number}"));
        state.text("name").zip(state.value("latency")).filter(|_| state.value("disable") != Some(1))
    };
    WatchedCpu {
        cpu,
        siblings: machine.siblings(cpu),
        runnable: Vec::new(),
        governor: governor(root, cpu),
        routed_irqs: routes.iter().filter(|(_, cpus)| cpus.contains(cpu)).map(|(irq, _)| *irq).collect(),
        idle_states: idle.numbered("state").into_iter().filter_map(state).collect(),
        fair_server: root.value(&format!("sys/kernel/debug/sched/fair_server/cpu{cpu}/runtime")),
    }
}
