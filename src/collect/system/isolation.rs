//! The settings that bear on a CPU's quiet and its clock. Reading them interrupts nothing.

use super::{governors, quota::Hierarchy};
use crate::{
    base::units::Nanos,
    machine::{CpuId, CpuList, CpuSet, Machine, SysDir},
    sample::{
        Settings,
        trace::{SystemIsolation, WatchedCpu},
    },
};
use std::{cell::LazyCell, fs::File, io::Read};

/// The value of a boot parameter; the last one wins.
pub fn boot_parameter(root: &SysDir, name: &str) -> Option<String> {
    let line = root.text("proc/cmdline")?;
    let mut is_quoted = false;
    let words = line.split(|c: char| {
        is_quoted ^= c == '"';
        c.is_whitespace() && !is_quoted
    });
    let mut found = None;
    // What follows `--` is for init.
    for word in words.take_while(|word| *word != "--") {
        // The kernel takes `-` and `_` alike in a name.
        if let Some((key, value)) = word.replace('"', "").split_once('=')
            && key.replace('-', "_") == name
        {
            found = Some(value.to_owned());
        }
    }
    found
}

/// The CPUs that `rcu_nocbs=` offloads. No file in sysfs lists them.
fn rcu_nocbs(root: &SysDir, machine: &Machine) -> CpuSet {
    let Some(text) = boot_parameter(root, "rcu_nocbs") else { return CpuSet::default() };
    // To the kernel, N is the last CPU that could ever be plugged in.
    let possible = root.cpus_dir().value::<CpuSet>("possible");
    let last_cpu = possible.and_then(|cpus| cpus.last()).unwrap_or(machine.last_cpu());
    let present = machine.online().union(&machine.offline);
    match text.parse::<CpuList>().and_then(|list| list.resolve(last_cpu)) {
        Ok(cpus) => cpus.intersection(&present),
        // `rcu_nocb_setup` offloads every CPU when it cannot read the list.
        Err(_) => present,
    }
}

pub fn settings(root: &SysDir, machine: &Machine, delay: Nanos) -> Settings {
    let idle_polls = boot_parameter(root, "idle").is_some_and(|idle| idle == "poll");
    let has_v1_quotas = Hierarchy::find(root).is_some_and(|hierarchy| hierarchy.is_version_1());
    Settings { delay, governors: governors::all(root, machine), idle_polls, has_v1_quotas }
}

/// The major and minor number of a release such as `6.12.3-rt`.
pub fn kernel_version(release: &str) -> Vec<u32> {
    release.split(|c: char| !c.is_ascii_digit()).take(2).filter_map(|part| part.parse().ok()).collect()
}

pub fn of_system(root: &SysDir, machine: &Machine) -> SystemIsolation {
    let sysctl = root.join("proc/sys/kernel");
    let online = machine.online();
    let mut watchdog = CpuSet::default();
    if sysctl.value("nmi_watchdog") == Some(1) {
        watchdog = sysctl.value("watchdog_cpumask").unwrap_or(online.clone());
    }
    // A runtime of -1 turns throttling off, and so does one as long as the period.
    let rt_throttle = match (sysctl.value("sched_rt_runtime_us"), sysctl.value("sched_rt_period_us")) {
        (Some(runtime), Some(period)) if runtime < period => Some((runtime, period)),
        _ => None,
    };
    let has_file = |name| root.cpus_dir().join(name).path().exists();
    SystemIsolation {
        isolated: machine.isolated.clone(),
        nohz_full: machine.nohz_full.clone(),
        // Where a container hides both files, nothing is known.
        lacks_nohz_full: has_file("isolated") && !has_file("nohz_full"),
        rcu_nocbs: rcu_nocbs(root, machine),
        workqueues: root.text("sys/devices/virtual/workqueue/cpumask").and_then(|mask| CpuSet::from_mask(&mask)),
        watchdog,
        rt_throttle,
        migrates_timers: sysctl.value("timer_migration") == Some(1),
        has_fair_server: kernel_version(&machine.kernel) >= vec![6, 12],
        online,
        // The watcher fills in what comes from its search of the tasks.
        ..SystemIsolation::default()
    }
}

pub struct IrqRoute {
    irq: u32,
    /// Where it may be delivered.
    cpus: CpuSet,
    is_fixed: bool,
}

/// The handlers of disk queues, whose interrupts the kernel spreads over the CPUs and manages itself.
fn is_named_like_a_managed_irq(handler: &str) -> bool {
    // Queue 0 of an NVMe drive is for administration, and can be moved.
    let is_nvme_queue = handler.starts_with("nvme") && handler.contains('q') && !handler.ends_with("q0");
    is_nvme_queue || (handler.starts_with("virtio") && handler.contains("-req"))
}

fn irq_route(root: &SysDir, irq: u32) -> Option<IrqRoute> {
    let dir = root.join(format!("proc/irq/{irq}"));
    // Each handler has a folder. An interrupt without one never fires.
    let handler = dir.names().into_iter().find(|name| dir.path().join(name).is_dir())?;
    let allowed: CpuSet = dir.value("smp_affinity_list")?;
    // On x86, a new affinity takes effect only when the interrupt next fires.
    let cpus = dir.value::<CpuSet>("effective_affinity_list").filter(|cpus| cpus.overlaps(&allowed)).unwrap_or(allowed);
    // Linux 6.12 makes the file read-only if it would refuse a write. Older kernels tell only in debugfs, if at all.
    let is_read_only = dir.path().join("smp_affinity_list").metadata().is_ok_and(|file| file.permissions().readonly());
    let is_managed = match root.text(&format!("sys/kernel/debug/irq/irqs/{irq}")) {
        Some(state) => state.contains("IRQD_AFFINITY_MANAGED"),
        None => is_named_like_a_managed_irq(&handler),
    };
    Some(IrqRoute { irq, cpus, is_fixed: is_read_only || is_managed })
}

pub fn irq_routes(root: &SysDir) -> Vec<IrqRoute> {
    root.join("proc/irq").numbered("").into_iter().filter_map(|irq| irq_route(root, irq)).collect()
}

/// The longest exit from an idle state that PM QoS allows, in microseconds. cyclictest and tuned set the bound for all CPUs.
fn allowed_exit_latency(root: &SysDir, cpu: CpuId) -> u64 {
    let mut bytes = [0; 4];
    let read = File::open(root.path().join("dev/cpu_dma_latency")).and_then(|mut file| file.read_exact(&mut bytes));
    let of_all = read.ok().map(|()| u32::from_ne_bytes(bytes).into());
    // In this file, 0 stands for no bound.
    let own = match root.cpu_dir(cpu).text("power/pm_qos_resume_latency_us").as_deref() {
        Some("n/a") => Some(0),
        text => text.and_then(|text| text.parse().ok()).filter(|&bound| bound > 0),
    };
    of_all.into_iter().chain(own).min().unwrap_or(u64::MAX)
}

fn add_idle_states(root: &SysDir, watched: &mut WatchedCpu) {
    let dir = root.cpu_dir(watched.cpu).join("cpuidle");
    let allowed = LazyCell::new(|| allowed_exit_latency(root, watched.cpu));
    for number in dir.numbered("state") {
        let state = dir.join(format!("state{number}"));
        let Some((name, latency)) = state.text("name").zip(state.value("latency")) else { continue };
        if state.value("disable") == Some(1) {
            watched.disabled_idle_states.push((number, latency));
        } else if latency <= *allowed {
            watched.idle_states.push((name, latency));
        }
    }
}

pub fn of_cpu(root: &SysDir, machine: &Machine, routes: &[IrqRoute], cpu: CpuId) -> WatchedCpu {
    let routed = routes.iter().filter(|route| route.cpus.contains(cpu));
    let mut watched = WatchedCpu {
        cpu,
        siblings: machine.siblings(cpu),
        governor: governors::of_cpu(root, cpu),
        routed_irqs: routed.clone().map(|route| route.irq).collect(),
        fixed_irqs: routed.filter(|route| route.is_fixed).map(|route| route.irq).collect(),
        fair_server: root.value(&format!("sys/kernel/debug/sched/fair_server/cpu{cpu}/runtime")),
        ..WatchedCpu::default()
    };
    add_idle_states(root, &mut watched);
    watched
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    #[test]
    fn an_irq_that_cannot_be_moved_is_known_on_any_kernel() {
        let root = FakeRoot::nehalem(2, 1);
        for (irq, handler) in [(1, "eth0"), (2, "read-only"), (3, "in-debugfs"), (4, "nvme0q2"), (5, "nvme0q0")] {
            root.set(&format!("proc/irq/{irq}/{handler}/file"), "");
            root.set(&format!("proc/irq/{irq}/smp_affinity_list"), "1");
        }
        let read_only = std::os::unix::fs::PermissionsExt::from_mode(0o444);
        std::fs::set_permissions(root.dir().path().join("proc/irq/2/smp_affinity_list"), read_only).unwrap();
        root.set("sys/kernel/debug/irq/irqs/3", "dstate: 0x31601200\n IRQD_AFFINITY_MANAGED");
        let cpu = of_cpu(&root.dir(), &root.machine(), &irq_routes(&root.dir()), 1);
        assert_eq!((cpu.routed_irqs, cpu.fixed_irqs), (vec![1, 2, 3, 4, 5], vec![2, 3, 4]));
    }

    #[test]
    fn an_irq_that_was_moved_counts_as_moved_before_it_fires_again() {
        let root = FakeRoot::nehalem(2, 1);
        for (irq, allowed, effective) in [(1, "0-1", "1"), (2, "0", "1"), (3, "1", "0"), (4, "0-1", "0")] {
            root.set(&format!("proc/irq/{irq}/eth0/file"), "");
            root.set(&format!("proc/irq/{irq}/smp_affinity_list"), allowed);
            root.set(&format!("proc/irq/{irq}/effective_affinity_list"), effective);
        }
        assert_eq!(of_cpu(&root.dir(), &root.machine(), &irq_routes(&root.dir()), 1).routed_irqs, [1, 3]);
    }

    #[test]
    fn a_cpu_enters_no_idle_state_that_is_disabled_or_that_a_latency_request_forbids() {
        let root = FakeRoot::nehalem(2, 1);
        for (number, latency) in ["0", "2", "70", "133"].into_iter().enumerate() {
            root.set_cpus(&format!("cpu1/cpuidle/state{number}/name"), "C");
            root.set_cpus(&format!("cpu1/cpuidle/state{number}/latency"), latency);
        }
        root.set_cpus("cpu1/cpuidle/state1/disable", "1");
        let latencies = |bound| {
            root.set_cpus("cpu1/power/pm_qos_resume_latency_us", bound);
            let cpu = of_cpu(&root.dir(), &root.machine(), &[], 1);
            assert_eq!(cpu.disabled_idle_states, [(1, 2)]);
            Vec::from_iter(cpu.idle_states.into_iter().map(|(_, latency)| latency))
        };
        assert_eq!(["0", "70", "n/a"].map(latencies), [vec![0, 70, 133], vec![0, 70], vec![0]]);
        root.set("dev/cpu_dma_latency", "");
        std::fs::write(root.dir().path().join("dev/cpu_dma_latency"), 100u32.to_ne_bytes()).unwrap();
        assert_eq!(latencies("0"), [0, 70]);
    }

    #[test]
    fn rcu_nocbs_is_read_as_the_kernel_reads_it() {
        let root = FakeRoot::nehalem(8, 1);
        root.set_online(&(0..7).collect());
        let cases = [
            ("ro rcu_nocbs=4-N:1/2", "4,6"),
            ("rcu_nocbs=N", "7"),
            ("rcu_nocbs=all", "0-7"),
            ("rcu_nocbs=1 rcu-nocbs=\"2 3\" -- rcu_nocbs=4", "2-3"),
            ("rcu_nocbs rcu_nocb_poll", ""),
            ("rcu_nocbs=3-1", "0-7"),
        ];
        for (line, expected) in cases {
            root.set("proc/cmdline", line);
            assert_eq!(of_system(&root.dir(), &root.machine()).rcu_nocbs.to_string(), expected, "{line}");
        }
    }
}
