//! Runs one source on made-up sysfs trees that follow the kernel's drivers.

use super::{
    Host, Sources, Wanted,
    source::{Listed, Source},
};
use crate::{
    base::units::SECOND,
    sample::{ChannelInfo, Plan, Sample},
    testing::{FakeRoot, ScriptedPmu},
};

/// Two packages of two cores. CPUs 0, 1, 4 and 5 are the first, and 0 and 4 are siblings.
pub fn two_packages(vendor: &str, family: u32, model: u32) -> FakeRoot {
    let root = FakeRoot::x86(vendor, family, model, 4, 2);
    root.set("proc/sys/kernel/osrelease", "6.12.0");
    for cpu in 0..8 {
        root.set_cpus(&format!("cpu{cpu}/topology/physical_package_id"), &(cpu % 4 / 2).to_string());
        root.set_cpus(&format!("cpu{cpu}/topology/core_id"), &(cpu % 2 * 8).to_string());
    }
    root
}

pub fn skylake_sp() -> FakeRoot {
    two_packages("GenuineIntel", 6, 0x55)
}

/// One source, open with all its channels shown.
pub struct Opened {
    pub sources: Sources,
    pub pmu: ScriptedPmu,
}

impl Opened {
    pub fn of<S: Source + 'static>(root: &FakeRoot, hands_off: &str) -> Self {
        Self::with_pmu::<S>(root, hands_off, ScriptedPmu::with(4))
    }

    pub fn with_pmu<S: Source + 'static>(root: &FakeRoot, hands_off: &str, pmu: ScriptedPmu) -> Self {
        let machine = root.machine();
        let plan = Plan { shown: machine.online(), hands_off: hands_off.parse().unwrap(), ..Plan::default() };
        let host = Host { perf: &pmu, root: &root.dir(), machine: &machine, plan: &plan };
        let shown: Vec<String> = S::channels().iter().map(|channel| channel.name.into()).collect();
        let mut sources = Sources::open(&[Listed::of::<S>()], &host, &Wanted { shown, each_second: Vec::new() });
        sources.read_baseline();
        Self { sources, pmu }
    }

    /// Takes a sample, and gives each place's CPUs with its value or reason; or only the reason, if the channel is absent.
    pub fn read(&mut self, info: &ChannelInfo) -> String {
        self.read_named(info.name)
    }

    pub fn read_named(&mut self, name: &str) -> String {
        let mut sample = Sample { interval: SECOND, ..Sample::default() };
        self.sources.read_machine(&mut sample);
        let index = self.sources.channels.iter().position(|channel| channel.name == name).unwrap();
        let channel = &self.sources.channels[index];
        if let Some(reason) = channel.absent {
            return reason.id().into();
        }
        let values = channel.places.iter().zip(&sample.channels[index]).map(|(cpus, value)| match value {
            Ok(number) => format!("{cpus}={number}"),
            Err(reason) => format!("{cpus}={}", reason.id()),
        });
        values.collect::<Vec<_>>().join(" ")
    }
}
