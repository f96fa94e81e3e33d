//! What the sensors say of one CPU in one interval.

use crate::{
    base::units::{Nanos, seconds},
    machine::{ENERGY_PREFERENCES, Machine},
    sample::{Channel, ChannelScope, Context, Value},
};

/// Each is `None` where the machine lacks it, or it was not read.
#[derive(Debug, Clone, Default)]
pub struct Readings {
    pub celsius: Option<f64>,
    pub thermal_limit: Option<f64>,
    /// Episodes of throttling that began on the core.
    pub throttles: Option<f64>,
    pub watts: Option<f64>,
    /// The lower of the package's two limits.
    pub power_limit: Option<f64>,
    pub rated_watts: Option<f64>,
    /// The share of the interval for which, by the processor's own count, a power limit held it back.
    pub power_limited_share: Option<f64>,
    /// Bits of `limit_reason`.
    pub limit_reasons: Option<u64>,
    pub cap_ghz: Option<f64>,
    pub top_ghz: Option<f64>,
    pub energy_preference: Option<&'static str>,
    pub is_turbo_off: bool,
}

impl Readings {
    /// Gives those of any CPU. `channels` are a sample's, and are searched only once.
    pub fn of_cpus<'a>(context: &'a Context, channels: &'a [Vec<Value>], interval: Nanos) -> impl Fn(usize) -> Self {
        let find = |name| Sensor::find(context, channels, name);
        let [celsius, thermal_limit, throttles] = ["temperature", "thermal_limit", "core_throttles"].map(find);
        let [joules, rated_watts, limited] = ["package_energy", "rated_power", "power_limited_seconds"].map(find);
        let power_limits = ["long_term_limit", "short_term_limit"].map(find);
        let [limit_reasons, cap_khz, top_khz] = ["limit_reasons", "scaling_max_khz", "cpuinfo_max_khz"].map(find);
        let [epp_rank, turbo_allowed] = ["epp_rank", "turbo_allowed"].map(find);
        move |index| {
            let read = |sensor: Option<Sensor>| sensor?.at(index);
            let per_second = |sensor| read(sensor).map(|total| total / seconds(interval));
            Self {
                celsius: read(celsius),
                thermal_limit: read(thermal_limit),
                throttles: read(throttles),
                watts: per_second(joules),
                power_limit: power_limits.into_iter().filter_map(read).reduce(f64::min),
                rated_watts: read(rated_watts),
                power_limited_share: per_second(limited),
                limit_reasons: read(limit_reasons).map(|bits| bits as u64),
                cap_ghz: read(cap_khz).map(|khz| khz / 1e6),
                top_ghz: read(top_khz).map(|khz| khz / 1e6),
                energy_preference: read(epp_rank).and_then(|rank| ENERGY_PREFERENCES.get(rank as usize).copied()),
                is_turbo_off: read(turbo_allowed) == Some(0.0),
            }
        }
    }

    pub fn reports(&self, reasons: u64) -> bool {
        self.limit_reasons.is_some_and(|bits| bits & reasons != 0)
    }
}

/// One channel of one sample.
#[derive(Clone, Copy)]
pub struct Sensor<'a> {
    machine: &'a Machine,
    channel: &'a Channel,
    values: &'a [Value],
}

impl<'a> Sensor<'a> {
    /// `None` if it has no value anywhere, as is usual for one that is read on need.
    pub fn find(context: &'a Context, channels: &'a [Vec<Value>], name: &str) -> Option<Self> {
        let (channel, values) = context.channels.iter().zip(channels).find(|(channel, _)| channel.name == name)?;
        values.iter().any(Value::is_ok).then_some(Self { machine: &context.machine, channel, values })
    }

    /// Its value at the first place that covers the CPU at `index` of `Machine::cpus`.
    pub fn at(self, index: usize) -> Option<f64> {
        let Self { machine, channel, values } = self;
        let cpu = &machine.cpus[index];
        let covers = |place: usize| channel.places.get(place).is_some_and(|cpus| cpus.contains(cpu.id));
        // The places are nearly always in the machine's own order, which spares a large machine the search.
        let usual = if channel.scope == ChannelScope::Cpu { index } else { cpu.core };
        let place = if covers(usual) { usual } else { (0..values.len()).find(|&place| covers(place))? };
        values.get(place)?.ok()
    }
}
