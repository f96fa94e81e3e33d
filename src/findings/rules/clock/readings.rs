//! What the sensors say of one CPU in one interval.

use crate::{
    base::units::seconds,
    machine::Cpu,
    metrics::Snapshot,
    sample::{Channel, ChannelInfo, ChannelScope, Context, Sample, Value, sensors::*},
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
    pub fn reports(&self, reasons: u64) -> bool {
        self.limit_reasons.is_some_and(|bits| bits & reasons != 0)
    }
}

/// A channel with its values in one sample. It has none if no place was read.
#[derive(Clone, Copy)]
pub struct Sensor<'a>(Option<(&'a Channel, &'a [Value])>);

impl<'a> Sensor<'a> {
    fn among(context: &'a Context, channels: &'a [Vec<Value>], info: &ChannelInfo) -> Self {
        let found = context.channels.iter().zip(channels).find(|(channel, _)| channel.name == info.name);
        Self(
            found
                .filter(|(_, values)| values.iter().any(Result::is_ok))
                .map(|(channel, values)| (channel, &values[..])),
        )
    }

    pub fn in_sample(context: &'a Context, sample: &'a Sample, info: &ChannelInfo) -> Self {
        Self::among(context, &sample.channels, info)
    }

    pub fn in_snapshot(snapshot: &'a Snapshot, info: &ChannelInfo) -> Self {
        Self::among(snapshot.context(), &snapshot.channel_values, info)
    }

    /// The value at the first place that covers a CPU. `index` is the CPU's in `Machine::cpus`.
    pub fn at(self, index: usize, cpu: &Cpu) -> Option<f64> {
        let (channel, values) = self.0?;
        let covers = |place: usize| channel.places.get(place).is_some_and(|cpus| cpus.contains(cpu.id));
        // The places are nearly always in the machine's own order, which spares a large machine the search.
        let usual = if channel.scope == ChannelScope::Cpu { index } else { cpu.core };
        let place = if covers(usual) { usual } else { (0..values.len()).find(|&place| covers(place))? };
        values.get(place)?.ok()
    }
}

/// Gives the readings of a CPU, by its index.
pub fn of_cpus(snapshot: &Snapshot) -> impl Fn(usize) -> Readings {
    let sensor = |info| Sensor::in_snapshot(snapshot, &info);
    let temperature = sensor(TEMPERATURE);
    let thermal_limit = sensor(THERMAL_LIMIT);
    let throttles = sensor(CORE_THROTTLES);
    let energy = sensor(PACKAGE_ENERGY);
    let power_limits = [sensor(LONG_TERM_LIMIT), sensor(SHORT_TERM_LIMIT)];
    let rated_power = sensor(RATED_POWER);
    let power_limited_time = sensor(POWER_LIMITED_TIME);
    let limit_reasons = sensor(LIMIT_REASONS);
    let cap = sensor(FREQUENCY_CAP);
    let top = sensor(TOP_FREQUENCY);
    let preference = sensor(ENERGY_PREFERENCE);
    let turbo = sensor(TURBO);
    move |index| {
        let read = |sensor: Sensor| sensor.at(index, &snapshot.context().machine.cpus[index]);
        let per_second = |sensor| read(sensor).map(|total| total / seconds(snapshot.interval));
        Readings {
            celsius: read(temperature),
            thermal_limit: read(thermal_limit),
            throttles: read(throttles),
            watts: per_second(energy),
            power_limit: power_limits.into_iter().filter_map(read).reduce(f64::min),
            rated_watts: read(rated_power),
            power_limited_share: per_second(power_limited_time),
            limit_reasons: read(limit_reasons).map(|bits| bits as u64),
            cap_ghz: read(cap).map(|khz| khz / 1e6),
            top_ghz: read(top).map(|khz| khz / 1e6),
            energy_preference: read(preference).and_then(|rank| ENERGY_PREFERENCES.get(rank as usize).copied()),
            is_turbo_off: read(turbo) == Some(0.0),
        }
    }
}
