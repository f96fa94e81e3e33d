//! Each CPU's frequency governor, and notice of a change, so that advice about it is never out of date.

use crate::machine::{CpuId, CpuSet, Machine, SysDir};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use std::collections::BTreeMap;

const GOVERNOR_FILE: &str = "cpufreq/scaling_governor";

pub fn of_cpu(root: &SysDir, cpu: CpuId) -> Option<String> {
    root.cpu_dir(cpu).text(GOVERNOR_FILE)
}

/// Each governor in use, with its CPUs.
pub fn all(root: &SysDir, machine: &Machine) -> Vec<(String, CpuSet)> {
    let mut governors = BTreeMap::<String, Vec<CpuId>>::new();
    for cpu in &machine.cpus {
        if let Some(name) = of_cpu(root, cpu.id) {
            governors.entry(name).or_default().push(cpu.id);
        }
    }
    governors.into_iter().map(|(name, cpus)| (name, cpus.into())).collect()
}

/// Tells of writes to the governors' files. Asking costs one system call, and reading them four for each CPU.
#[derive(Default)]
pub struct GovernorChanges(Option<Inotify>);

impl GovernorChanges {
    /// Adds the CPUs that have a governor. If the kernel refuses, a change goes unnoticed until the next full read.
    pub fn follow(&mut self, root: &SysDir, governors: &[(String, CpuSet)]) {
        if self.0.is_none() && !governors.is_empty() {
            self.0 = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok();
        }
        let Some(inotify) = &self.0 else { return };
        for cpu in governors.iter().flat_map(|(_, cpus)| cpus.iter()) {
            let _ = inotify.add_watch(root.cpu_dir(cpu).join(GOVERNOR_FILE).path(), AddWatchFlags::IN_MODIFY);
        }
    }

    /// Whether there was a write since the last call.
    pub fn happened(&self) -> bool {
        let Some(inotify) = &self.0 else { return false };
        let mut any = false;
        while inotify.read_events().is_ok_and(|events| !events.is_empty()) {
            any = true;
        }
        any
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        collect::{Collector, Options, Poller},
        sample::Record,
        testing::{FakeRoot, ScriptedPmu},
    };
    use std::sync::Arc;

    #[test]
    fn a_new_governor_is_known_by_the_next_sample() {
        let root = FakeRoot::nehalem(2, 1);
        root.set_cpus("cpu0/cpufreq/scaling_governor", "powersave");
        root.set_cpus("cpu1/cpufreq/scaling_governor", "powersave");
        let options = Options { delay: 1_000_000, ..Options::default() };
        let pmu = Arc::new(ScriptedPmu::with(4));
        let mut collector = Collector::start(pmu, root.dir(), root.machine(), options, None).unwrap();
        assert!(matches!(collector.next_ready(), Some(Record::Context(_))));

        root.set_cpus("cpu1/cpufreq/scaling_governor", "performance");
        let Some(Record::Context(context)) = collector.next(&Poller::new().unwrap().0).unwrap() else {
            panic!("the sample came first");
        };
        assert_eq!([0, 1].map(|cpu| context.settings.governor(cpu)), [Some("powersave"), Some("performance")]);
    }
}
