//! Remedies that more than one command gives: above all, why the counters cannot be had and what would give them.

use crate::{
    machine::{CpuId, CpuSet, Machine},
    sample::Denial,
};

pub const NO_LOCKED_MEMORY: &str = "Out of locked memory, even for the smallest ring buffers. Raise 'ulimit -l' or \
    'sysctl kernel.perf_event_mlock_kb', which all of a user's perf programs share, or choose fewer CPUs with -C.";

pub fn no_pmu(machine: &Machine) -> &'static str {
    if machine.processor.virtualised {
        "No hardware counters: this virtual machine has no PMU. Turn on the hypervisor's vPMU (QEMU: -cpu host,pmu=on; \
         VMware: vpmc.enable; Hyper-V: Set-VMProcessor -Perfmon pmu), or pick a cloud instance that has one."
    } else {
        "No hardware counters: the kernel found no PMU. In a virtual machine, turn on the hypervisor's vPMU (QEMU: \
         -cpu host,pmu=on); otherwise see 'dmesg | grep -i pmu' for a firmware setting or a kernel that is too old."
    }
}

/// `whole_cpus` is false for counting one's own tasks, which a laxer setting allows.
pub fn denied(denial: Denial, whole_cpus: bool) -> String {
    let sysctl = format!("'sysctl kernel.perf_event_paranoid={}'", if whole_cpus { 0 } else { 2 });
    let setcap = "'sudo setcap cap_perfmon+ep $(command -v pmctop)'";
    match denial {
        Denial::Paranoid(Some(level @ 3..)) => format!(
            "No permission for perf events: perf_event_paranoid is {level}, where even cap_perfmon is not enough. \
             Run with sudo, or {sysctl}{}.",
            if whole_cpus { "; with cap_perfmon, as pmctop's services have it, 2 will do" } else { "" }
        ),
        Denial::Paranoid(Some(level)) if level > 0 && whole_cpus => format!(
            "No permission for perf events: perf_event_paranoid is {level}. Run with sudo, or {setcap}, or {sysctl}; \
             Docker needs --cap-add PERFMON."
        ),
        Denial::Paranoid(_) => format!(
            "No permission for perf events: the kernel refused them, as it does for another user's tasks or under a \
             security module. Run with sudo, or {setcap}."
        ),
        Denial::Filtered => {
            "No permission for perf events: a seccomp filter blocks perf_event_open, as containers do. \
             Start Docker with --cap-add PERFMON (SYS_ADMIN on Debian and Ubuntu hosts)."
                .into()
        }
        Denial::Unsupported => {
            "No perf events: this kernel or sandbox lacks perf_event_open (CONFIG_PERF_EVENTS).".into()
        }
        Denial::Descriptors { needed, limit } => format!(
            "The counters need {needed} open files and the hard limit is {limit}. Raise it ('ulimit -n {needed}' as \
             root, or LimitNOFILE=), or choose fewer CPUs with -C."
        ),
    }
}

/// The command that takes `cpu` offline, unless that cannot work or would harm. `in_use` are the CPUs of workloads.
pub fn offline_command(cpu: CpuId, online: &CpuSet, in_use: &CpuSet) -> Option<String> {
    let is_boot_cpu = cpu == 0;
    let is_last_for_the_system = online.without(in_use) == CpuSet::one(cpu);
    if is_boot_cpu || is_last_for_the_system || in_use.contains(cpu) {
        return None;
    }
    Some(format!("'echo 0 > /sys/devices/system/cpu/cpu{cpu}/online'"))
}
