//! What the sensors say of one CPU in one interval.

use crate::{
    base::units::{Nanos, seconds},
    machine::ENERGY_PREFERENCES,
    sample::{ChannelScope, Context, Value},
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
    /// `channels` are a sample's, and `index` is the CPU's in `Machine::cpus`.
    pub fn of(context: &Context, channels: &[Vec<Value>], interval: Nanos, index: usize) -> Self {
        let read = |name| sensor(context, channels, name, index);
        let per_second = |name| read(name).map(|total| total / seconds(interval));
        Self {
            celsius: read("temperature"),
            thermal_limit: read("thermal_limit"),
            throttles: read("core_throttles"),
            watts: per_second("package_energy"),
            power_limit: ["long_term_limit", "short_term_limit"].into_iter().filter_map(read).reduce(f64::min),
            rated_watts: read("rated_power"),
            power_limited_share: per_second("power_limited_seconds"),
            limit_reasons: read("limit_reasons").map(|bits| bits as u64),
            cap_ghz: read("scaling_max_khz").map(|khz| khz / 1e6),
            top_ghz: read("cpuinfo_max_khz").map(|khz| khz / 1e6),
            energy_preference: read("epp_rank").and_then(|rank| ENERGY_PREFERENCES.get(rank as usize).copied()),
            is_turbo_off: read("turbo_allowed") == Some(0.0),
        }
    }

    pub fn reports(&self, reasons: u64) -> bool {
        self.limit_reasons.is_some_and(|bits| bits & reasons != 0)
    }
}

/// A channel's value at the first place that covers the CPU at `index`.
pub fn sensor(context: &Context, channels: &[Vec<Value>], name: &str, index: usize) -> Option<f64> {
    let (channel, values) = context.channels.iter().zip(channels).find(|(channel, _)| channel.name == name)?;
    let cpu = &context.machine.cpus[index];
    let covers = |place: usize| channel.places.get(place).is_some_and(|cpus| cpus.contains(cpu.id));
    // The places are nearly always in the machine's own order, which spares a large machine the search.
    let usual = if channel.scope == ChannelScope::Cpu { index } else { cpu.core };
    let place = if covers(usual) { usual } else { (0..values.len()).find(|&place| covers(place))? };
    values.get(place)?.ok()
}
