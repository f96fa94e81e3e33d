use crate::{
    machine::CpuSet,
    sample::trace::{WatchSetup, WatchedCpu},
    watch::{
        Watch,
        report::{CpuReport, Named, Sibling},
    },
};
use std::sync::Arc;

fn set(list: &str) -> CpuSet {
    list.parse().unwrap()
}

struct Audit {
    setup: WatchSetup,
    reports: Vec<CpuReport>,
}

impl Audit {
    fn of(watched: &str, online: &str) -> Self {
        let cpus = set(watched).iter().map(|cpu| WatchedCpu { cpu, ..WatchedCpu::default() }).collect();
        let mut setup = WatchSetup { cpus, ..WatchSetup::default() };
        setup.system.online = set(online);
        Self { reports: Watch::new(Arc::new(setup.clone())).report().cpus, setup }
    }

    /// Empty if there is no such finding.
    fn text(&self, id: &str, cpu: u32) -> String {
        let findings = super::of(&self.setup, &self.reports, &self.setup.system.workload_pins);
        let found = findings.into_iter().find(|finding| finding.id == id && finding.cpus.contains(cpu));
        found.map(|finding| finding.text).unwrap_or_default()
    }

    #[track_caller]
    fn says(&self, id: &str, cpu: u32, words: &str) {
        let text = self.text(id, cpu);
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn the_system_is_always_left_a_cpu() {
    let mut audit = Audit::of("0-3", "0-3");
    audit.says("not_isolated", 1, "isolcpus=managed_irq,domain,1-3,");
    audit.says("no_nohz_full", 3, "nohz_full=1-3.");
    audit.says("not_isolated", 0, "leave it cpu0");
    audit = Audit::of("1", "0-3");
    audit.setup.system.isolated = set("0,2-3");
    audit.says("not_isolated", 1, "leave it cpu1");
    Audit::of("0", "0").says("not_isolated", 0, "the only CPU");
}

#[test]
fn boot_advice_is_what_the_kernel_would_accept() {
    Audit::of("0", "0-3").says("no_nohz_full", 0, "The boot CPU always does");
    Audit::of("0-1", "0-3").says("no_nohz_full", 1, "nohz_full=1.");
    let mut audit = Audit::of("2", "0-3");
    audit.setup.system.isolated = set("3");
    audit.setup.system.nohz_full = set("3");
    audit.says("not_isolated", 2, "isolcpus=managed_irq,domain,2-3,");
    audit.says("no_nohz_full", 2, "nohz_full=2-3.");
    audit.setup.system.lacks_nohz_full = true;
    audit.says("no_nohz_full", 2, "CONFIG_NO_HZ_FULL");
}

#[test]
fn a_managed_irq_is_never_to_be_moved() {
    let mut audit = Audit::of("3", "0-3");
    audit.setup.cpus[0].routed_irqs = vec![11, 40, 50];
    audit.setup.cpus[0].fixed_irqs = vec![11, 40];
    audit.says(
        "irq_affinity",
        3,
        "1 device interrupt can be delivered to cpu3. Move each with 'echo 0-2 > /proc/irq/50/",
    );
    assert_eq!(audit.text("managed_irq", 3), "");
    audit.reports[0].interrupts =
        vec![Named { name: "11 arch_timer".into(), count: 900 }, Named { name: "40 nvme0q4".into(), count: 7 }];
    audit.says("irq_affinity", 3, "/proc/irq/50/");
    audit.says("managed_irq", 3, "7 interrupts from IRQ 40 nvme0q4");
    audit.setup.cpus[0].routed_irqs.pop();
    assert_eq!(audit.text("irq_affinity", 3), "");
    audit.setup.cpus[0].fixed_irqs.clear();
    audit.says("irq_affinity", 3, "2 device interrupts (11, 40) can");
}

#[test]
fn a_sibling_that_is_needed_is_never_to_go_offline() {
    let advises_offline = |watched: &str, online: &str, sibling: u32, workload: &str| {
        let mut audit = Audit::of(watched, online);
        audit.setup.system.workload_cpus = set(workload);
        audit.reports[0].siblings = vec![Sibling { cpu: sibling, busy_pct: Some(90.0) }];
        audit.says("sibling_busy", audit.reports[0].cpu, "90% busy");
        audit.text("sibling_busy", audit.reports[0].cpu).contains("/online")
    };
    assert!(advises_offline("2", "0-3", 3, ""));
    assert!(!advises_offline("2-3", "0-3", 3, ""), "it is watched");
    assert!(!advises_offline("2", "0-3", 3, "2-3"), "the workload runs there too");
    assert!(!advises_offline("1", "0-3", 0, ""), "it is the boot CPU");
    assert!(!advises_offline("2", "2-3", 3, ""), "it is the system's last CPU");
}

#[test]
fn the_limit_on_real_time_tasks_is_lifted_only_where_the_kernel_cannot_starve() {
    let says = |cpu: u32, online: &str, [isolated, nohz_full, rcu_nocbs]: [&str; 3], words: &str| {
        let mut audit = Audit::of(&cpu.to_string(), online);
        let system = &mut audit.setup.system;
        (system.isolated, system.nohz_full, system.rcu_nocbs) = (set(isolated), set(nohz_full), set(rcu_nocbs));
        (system.real_time, system.rt_throttle) = (CpuSet::one(cpu), Some((950_000, 1_000_000)));
        audit.says("rt_throttling", cpu, words);
    };
    says(3, "0-3", ["3", "3", ""], "Run 'sysctl");
    says(0, "0-3", ["0", "", "0"], "Run 'sysctl");
    says(3, "0-3", ["3", "", ""], "Isolate the CPU first");
    says(0, "0", ["", "", ""], "let them sleep");
    says(0, "0-3", ["1-3", "1-3", "0-3"], "let them sleep");
}

#[test]
fn only_the_cpus_to_which_a_followed_workload_is_pinned_are_to_be_cleared() {
    let mut audit = Audit::of("0-2", "0-3");
    audit.setup.limits.follows_workload = true;
    audit.setup.system.workqueues = Some(set("0-3"));
    audit.setup.system.workload_pins = set("2-3");
    audit.says("not_pinned", 1, "shares CPUs 0-1 with");
    assert_eq!(audit.text("not_isolated", 1) + &audit.text("workqueue_affinity", 1), "");
    audit.says("not_isolated", 2, "domain,2,");
    audit.says("workqueue_affinity", 2, "'echo 3 >");
}
