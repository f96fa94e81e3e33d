//! The cpufreq settings that hold a clock down: the cap, the energy preference and the switch for turbo.

use crate::{
    collect::sources::{
        sensor::{read_within, why_missing},
        source::{Host, Listed, Refresh, Source},
    },
    machine::{CpuSet, ENERGY_PREFERENCES, Machine, Policy},
    sample::{
        ChannelInfo,
        ChannelScope::{Cpu, System},
        Reason, Value,
    },
};
use std::ops::RangeInclusive;

const FREQUENCY_CAP: ChannelInfo =
    ChannelInfo::gauge("scaling_max_khz", Cpu, "kHz", "The highest clock that cpufreq allows").on_need();
const TOP_FREQUENCY: ChannelInfo =
    ChannelInfo::gauge("cpuinfo_max_khz", Cpu, "kHz", "The highest clock that the CPU has").on_need();
/// An index into `ENERGY_PREFERENCES`.
const ENERGY_PREFERENCE: ChannelInfo =
    ChannelInfo::gauge("epp_rank", Cpu, "rank", "The energy preference, from 0 for performance to 3 for power")
        .on_need();
const TURBO: ChannelInfo =
    ChannelInfo::gauge("turbo_allowed", System, "flag", "1 if turbo is allowed, else 0").on_need();

const PLAUSIBLE_KHZ: RangeInclusive<f64> = 10e3..=10e6;
const CAP_FILE: &str = "scaling_max_freq";
const PREFERENCE_FILE: &str = "energy_performance_preference";
/// What the kernel writes to the register for each of `ENERGY_PREFERENCES`, on most processors.
const PREFERENCE_NUMBERS: [u8; 4] = [0, 128, 192, 255];

pub struct Cpufreq {
    /// For each CPU.
    policies: Vec<Policy>,
}

/// A preference that was set as a number reads as that number, and ranks with the nearest name.
fn preference_rank(text: &str) -> Option<usize> {
    match text.parse::<u8>() {
        Ok(number) => (0..PREFERENCE_NUMBERS.len()).min_by_key(|&rank| PREFERENCE_NUMBERS[rank].abs_diff(number)),
        Err(_) => ENERGY_PREFERENCES.iter().position(|name| *name == text),
    }
}

/// The highest clock that the policy allows.
fn cap_khz(policy: &Policy) -> Value {
    let stated = read_within(&policy.dir, CAP_FILE, PLAUSIBLE_KHZ)?;
    if policy.boosts_above(stated as u64) { top_khz(policy) } else { Ok(stated) }
}

fn top_khz(policy: &Policy) -> Value {
    let stated = read_within(&policy.dir, "cpuinfo_max_freq", PLAUSIBLE_KHZ)?;
    policy.top_khz().map(|_| stated).ok_or(Reason::NoCpufreq)
}

impl Cpufreq {
    fn turbo(&self) -> Value {
        self.policies[0].allows_turbo().map(f64::from).ok_or(Reason::Unreadable)
    }
}

inventory::submit!(Listed::of::<Cpufreq>());

impl Source for Cpufreq {
    fn channels() -> &'static [ChannelInfo] {
        &[FREQUENCY_CAP, TOP_FREQUENCY, ENERGY_PREFERENCE, TURBO]
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        let policies: Vec<_> = host.machine.cpus.iter().map(|cpu| Policy::of(host.root, cpu.id)).collect();
        if !policies.iter().any(|policy| policy.dir.has(CAP_FILE)) {
            return Err(why_missing(host.machine, Reason::NoCpufreq));
        }
        Ok(Self { policies })
    }

    fn places(&self, channel: &ChannelInfo, machine: &Machine) -> Result<Vec<CpuSet>, Reason> {
        let lacks_preference = channel.name == ENERGY_PREFERENCE.name && !self.policies[0].dir.has(PREFERENCE_FILE);
        let lacks_turbo = channel.name == TURBO.name && self.turbo().is_err();
        if lacks_preference || lacks_turbo { Err(Reason::NoCpufreq) } else { Ok(channel.scope.places(machine)) }
    }

    /// The drivers read the preference from the CPU's own register. The rest is in the kernel's memory.
    fn interrupts(&self, channel: &ChannelInfo, cpus: &CpuSet) -> CpuSet {
        if channel.name == ENERGY_PREFERENCE.name { cpus.clone() } else { CpuSet::default() }
    }

    fn read(&mut self, refresh: &mut Refresh) {
        refresh.fill(&FREQUENCY_CAP, |cpu| cap_khz(&self.policies[cpu]));
        refresh.fill(&TOP_FREQUENCY, |cpu| top_khz(&self.policies[cpu]));
        refresh.fill(&ENERGY_PREFERENCE, |cpu| {
            let rank = self.policies[cpu].dir.text(PREFERENCE_FILE).and_then(|text| preference_rank(&text));
            Ok(rank.ok_or(Reason::Unreadable)? as f64)
        });
        refresh.fill(&TURBO, |_| self.turbo());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        collect::sources::testing::Opened,
        machine::{CpuSet, Tuning},
        testing::FakeRoot,
    };

    fn with_policies(file: &str, texts: [&str; 4]) -> FakeRoot {
        let root = FakeRoot::nehalem(4, 1);
        for (cpu, text) in texts.iter().enumerate() {
            root.set_cpus(&format!("cpu{cpu}/cpufreq/scaling_max_freq"), "3000000");
            root.set_cpus(&format!("cpu{cpu}/cpufreq/{file}"), text);
        }
        root
    }

    #[test]
    fn the_cap_is_read_everywhere_and_must_be_a_clock() {
        let root = with_policies("scaling_max_freq", ["1200000", "2000000", "0", "<unknown>"]);
        let mut opened = Opened::of::<Cpufreq>(&root, "1");
        assert_eq!(opened.read(&FREQUENCY_CAP), "0=1200000 1=2000000 2=absurd_sensor 3=unreadable");
        assert_eq!([opened.read(&ENERGY_PREFERENCE), opened.read(&TURBO)], ["no_cpufreq"; 2]);
        assert_eq!(Opened::of::<Cpufreq>(&FakeRoot::nehalem(1, 1), "").read(&FREQUENCY_CAP), "no_cpufreq");
    }

    #[test]
    fn the_energy_preference_is_ranked_and_not_read_on_a_hands_off_cpu() {
        let root = with_policies("energy_performance_preference", ["power", "performance", "115", "default"]);
        assert_eq!(Opened::of::<Cpufreq>(&root, "1").read(&ENERGY_PREFERENCE), "0=3 1=hands_off 2=1 3=unreadable");
    }

    #[test]
    fn each_driver_has_its_own_switch_for_turbo() {
        for (file, expected) in [("intel_pstate/no_turbo", "0-3=0"), ("cpufreq/boost", "0-3=1")] {
            let root = with_policies("scaling_governor", ["performance"; 4]);
            root.set_cpus(file, "1");
            assert_eq!(Opened::of::<Cpufreq>(&root, "").read(&TURBO), expected);
        }
    }

    #[test]
    fn the_top_p_state_of_acpi_cpufreq_is_no_cap_while_the_processor_may_boost() {
        let root = with_policies("scaling_driver", ["acpi-cpufreq"; 4]);
        for (cpu, (cap, top)) in [(30, 48), (30, 30), (22, 48), (22, 30)].into_iter().enumerate() {
            root.set_cpus(&format!("cpu{cpu}/cpufreq/scaling_available_frequencies"), "3000000 2200000 ");
            root.set_cpus(&format!("cpu{cpu}/cpufreq/scaling_max_freq"), &format!("{cap}00000"));
            root.set_cpus(&format!("cpu{cpu}/cpufreq/cpuinfo_max_freq"), &format!("{top}00000"));
        }
        for (boost, caps) in [("1", "0=4800000 1=no_cpufreq"), ("0", "0=3000000 1=3000000")] {
            root.set_cpus("cpufreq/boost", boost);
            assert_eq!(Opened::of::<Cpufreq>(&root, "").read(&FREQUENCY_CAP), format!("{caps} 2=2200000 3=2200000"));
            let tuning = Tuning::read(&root.dir(), &root.machine(), &CpuSet::default());
            assert_eq!(tuning.frequency_cap.unwrap(), "2.20 GHz on CPUs 2-3; none on CPUs 0-1");
        }
    }
}
