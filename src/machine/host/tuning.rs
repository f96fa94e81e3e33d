//! The settings that make machines of one model differ in speed.

use crate::machine::{
    cpuset::{CpuId, CpuSet},
    description::Machine,
    speed::cpufreq::Policy,
    sysdir::SysDir,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A setting that the machine does not state is `None`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tuning {
    pub smt: Option<String>,
    pub turbo: Option<String>,
    pub governor: Option<String>,
    pub frequency_cap: Option<String>,
    pub power_limits: Option<String>,
    /// What the kernel says of each vulnerability.
    pub mitigations: BTreeMap<String, String>,
}

fn on_or_off(is_on: bool) -> String {
    if is_on { "on".into() } else { "off".into() }
}

/// The value that every CPU has, or else each value with its CPUs.
fn by_cpu(machine: &Machine, value_of: impl Fn(CpuId) -> Option<String>) -> Option<String> {
    let mut values = BTreeMap::<String, Vec<CpuId>>::new();
    for cpu in &machine.cpus {
        if let Some(value) = value_of(cpu.id) {
            values.entry(value).or_default().push(cpu.id);
        }
    }
    if values.len() <= 1 {
        return values.into_keys().next();
    }
    let parts = values.into_iter().map(|(value, cpus)| format!("{value} on {}", CpuSet::from(cpus).phrase()));
    Some(parts.collect::<Vec<_>>().join("; "))
}

/// A CPU's own maximum differs between like chips, with their favoured cores, so only a lower cap is a setting.
fn frequency_cap(root: &SysDir, cpu: CpuId) -> Option<String> {
    let policy = Policy::of(root, cpu);
    let cap_khz: u64 = policy.dir.value("scaling_max_freq")?;
    let is_capped = cap_khz < policy.uncapped_khz()?;
    Some(if is_capped { format!("{:.2} GHz", cap_khz as f64 / 1e6) } else { "none".into() })
}

/// The long-term and short-term limits of each package. A read interrupts one of the package's CPUs.
fn power_limits(root: &SysDir) -> Option<String> {
    let powercap = root.join("sys/class/powercap");
    let mut packages = Vec::new();
    for number in powercap.numbered("intel-rapl:") {
        let zone = powercap.join(format!("intel-rapl:{number}"));
        if !zone.text("name").is_some_and(|name| name.starts_with("package")) {
            continue;
        }
        let microwatts = |constraint: u32| zone.value::<f64>(&format!("constraint_{constraint}_power_limit_uw"));
        let watts: Vec<_> = (0..2).filter_map(microwatts).map(|limit| format!("{:.0}", limit / 1e6)).collect();
        if !watts.is_empty() {
            // The kernel also shows a limit as disabled when the firmware has locked it in force.
            let doubt = if zone.value("enabled") == Some(0) { ", off or locked" } else { "" };
            packages.push(format!("{} W{doubt}", watts.join("/")));
        }
    }
    if packages.iter().all(|limits| *limits == packages[0]) { packages.pop() } else { Some(packages.join(", ")) }
}

impl Tuning {
    /// If any CPU must be `spared` interrupts, the power limits stay unknown.
    pub fn read(root: &SysDir, machine: &Machine, spared: &CpuSet) -> Self {
        let vulnerabilities = root.cpus_dir().join("vulnerabilities");
        let state_of = |name: String| Some((name.clone(), vulnerabilities.text(&name)?));
        Self {
            smt: Some(on_or_off(machine.cores.len() < machine.cpus.len())),
            turbo: machine.cpus.first().and_then(|cpu| Policy::of(root, cpu.id).allows_turbo()).map(on_or_off),
            governor: by_cpu(machine, |cpu| root.cpu_dir(cpu).text("cpufreq/scaling_governor")),
            frequency_cap: by_cpu(machine, |cpu| frequency_cap(root, cpu)),
            power_limits: if spared.overlaps(&machine.online()) { None } else { power_limits(root) },
            mitigations: vulnerabilities.names().into_iter().filter_map(state_of).collect(),
        }
    }

    /// The vulnerabilities against which the kernel does nothing.
    pub fn unmitigated(&self) -> Vec<&str> {
        let open = self.mitigations.iter().filter(|(_, state)| state.starts_with("Vulnerable"));
        open.map(|(name, _)| name.as_str()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    #[test]
    fn each_setting_is_read_and_a_spared_cpu_costs_the_power_limits() {
        let root = FakeRoot::nehalem(2, 2);
        for (cpu, cap) in ["3000000", "3000000", "3000000", "2100000"].into_iter().enumerate() {
            root.set_cpus(&format!("cpu{cpu}/cpufreq/scaling_governor"), "powersave");
            root.set_cpus(&format!("cpu{cpu}/cpufreq/cpuinfo_max_freq"), "3000000");
            root.set_cpus(&format!("cpu{cpu}/cpufreq/scaling_max_freq"), cap);
        }
        root.set_cpus("intel_pstate/no_turbo", "1");
        root.set_cpus("vulnerabilities/mds", "Vulnerable; SMT vulnerable");
        root.set_cpus("vulnerabilities/l1tf", "Not affected");
        for (zone, name) in [("0", "package-0"), ("0:0", "dram"), ("1", "psys")] {
            let set = |file: &str, text| root.set(&format!("sys/class/powercap/intel-rapl:{zone}/{file}"), text);
            set("name", name);
            set("constraint_0_power_limit_uw", "125000000");
            set("constraint_1_power_limit_uw", "150000000");
        }
        let tuning = Tuning::read(&root.dir(), &root.machine(), &CpuSet::default());
        assert_eq!(tuning.unmitigated(), ["mds"]);
        assert_eq!(
            [tuning.smt, tuning.turbo, tuning.governor, tuning.frequency_cap, tuning.power_limits].map(Option::unwrap),
            ["on", "off", "powersave", "2.10 GHz on cpu3; none on CPUs 0-2", "125/150 W"]
        );
        assert_eq!(Tuning::read(&root.dir(), &root.machine(), &CpuSet::one(3)).power_limits, None);
    }
}
