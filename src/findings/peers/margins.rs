//! How far a figure may be from that of its like. The better the loads are known to be equal, the narrower the margin.

use crate::base::units::{PER_SECOND, compact};

#[derive(Debug, Clone, Copy)]
pub enum Margin {
    /// Of the usual value, in either direction.
    Percent(f64),
    /// The same, where more than usual is no fault.
    PercentBelow(f64),
    /// In the figure's own unit. Less than usual is no fault.
    Above(f64),
}

/// The clock of a core in the monitor or in `check`. Favoured cores and turbo steps differ by less.
pub const LAGGING: Margin = Margin::PercentBelow(15.0);
/// Other load can disturb the short loop of `check`, but not by this much.
pub const FAR_BEHIND: Margin = Margin::PercentBelow(40.0);
/// A soak gives every core the same load for a long time.
pub const LAGGING_IN_SOAK: Margin = Margin::PercentBelow(10.0);
pub const FAR_BEHIND_IN_SOAK: Margin = Margin::PercentBelow(20.0);
/// Cores under one heatsink differ by less.
pub const HOTTER: Margin = Margin::Above(20.0);
/// Like loads differ in IPC by no more than this.
pub const OTHER_LOAD: Margin = Margin::Percent(25.0);

impl Margin {
    pub fn is_exceeded(self, value: f64, usual: f64) -> bool {
        match self {
            Self::Percent(percent) => (value - usual).abs() > percent / 100.0 * usual.abs(),
            Self::PercentBelow(percent) => usual - value > percent / 100.0 * usual,
            Self::Above(amount) => value - usual > amount,
        }
    }
}

/// A figure is an outlier only beyond this many standard deviations of its like. A rack has thousands of cores.
const DEVIATIONS: f64 = 5.0;
/// The standard deviation of a normal distribution, in median absolute deviations.
const STDDEV_PER_MAD: f64 = 1.4826;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Level {
    Core,
    Package,
    Machine,
}

/// A figure that says how well a machine works, and by how much healthy machines differ in it. The rest, such as context
/// switches, follow whatever else happened to run.
#[derive(Clone, Copy)]
pub struct Tolerance {
    key: &'static str,
    /// Where it is judged, if the file has parts of that level. Otherwise the whole machine's figure is.
    pub level: Level,
    margin: Margin,
    /// `{}` stands for the value.
    wording: &'static str,
}

const fn tolerance(key: &'static str, level: Level, margin: Margin, wording: &'static str) -> Tolerance {
    Tolerance { key, level, margin, wording }
}

const TOLERANCES: [Tolerance; 14] = [
    tolerance("ghz", Level::Core, Margin::Percent(5.0), "{} GHz"),
    tolerance("ipc", Level::Core, Margin::Percent(10.0), "IPC {}"),
    tolerance("rounds_per_s", Level::Core, Margin::Percent(10.0), "{} rounds a second"),
    tolerance("celsius", Level::Core, Margin::Above(15.0), "{} C"),
    tolerance("thermal_throttles", Level::Core, Margin::Above(0.0), "{} thermal throttles"),
    tolerance("watts", Level::Package, Margin::Percent(15.0), "{} W"),
    tolerance("mem_read_gbs", Level::Package, Margin::Percent(10.0), "{} GB/s read from memory"),
    tolerance("mem_write_gbs", Level::Package, Margin::Percent(10.0), "{} GB/s written to memory"),
    tolerance("loop_gbs", Level::Package, Margin::Percent(10.0), "{} GB/s in the memory loop"),
    tolerance("elapsed_s", Level::Machine, Margin::Percent(5.0), "{} s elapsed"),
    tolerance("joules", Level::Package, Margin::Percent(15.0), "{} joules"),
    tolerance("smi", Level::Machine, Margin::Above(0.0), "{} SMIs"),
    tolerance("latency_p99_us", Level::Machine, Margin::Above(10.0), "a p99 latency of {} us"),
    tolerance("latency_max_us", Level::Machine, Margin::Above(50.0), "a worst latency of {} us"),
];

/// A machine that is like the others in these alone may still be slow.
pub fn is_only_a_symptom(key: &str) -> bool {
    ["celsius", "thermal_throttles", "smi"].contains(&key.trim_end_matches(PER_SECOND))
}

/// The middle of the values of some like parts.
#[derive(Debug, Clone, Copy)]
pub struct Norm {
    pub median: f64,
    /// Estimated so that the outliers themselves do not widen it.
    stddev: f64,
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

impl Norm {
    /// `values` is not empty.
    pub fn of(values: &[f64]) -> Self {
        let middle = median(values.to_vec());
        let distances = values.iter().map(|value| (value - middle).abs()).collect();
        Self { median: middle, stddev: STDDEV_PER_MAD * median(distances) }
    }

    /// Beyond how much the parts differ among themselves.
    pub fn is_far_from(self, value: f64) -> bool {
        (value - self.median).abs() > DEVIATIONS * self.stddev
    }

    pub fn exactly(value: f64) -> Self {
        Self { median: value, stddev: 0.0 }
    }
}

impl Tolerance {
    pub fn of(key: &str) -> Option<Self> {
        TOLERANCES.into_iter().find(|known| known.key == key.trim_end_matches(PER_SECOND))
    }

    /// `allowance` is a further share of the median that something else already explains.
    pub fn is_exceeded(&self, value: f64, norm: Norm, allowance: f64) -> bool {
        let margin = match self.margin {
            Margin::Percent(percent) => Margin::Percent(percent + 100.0 * allowance),
            margin => margin,
        };
        margin.is_exceeded(value, norm.median) && norm.is_far_from(value)
    }
}

/// A value with its unit or its key, such as `2.10 GHz`.
pub fn worded(key: &str, value: f64) -> String {
    let Some(tolerance) = Tolerance::of(key) else { return format!("{key} {}", compact(value)) };
    let rate = if key.ends_with(PER_SECOND) { PER_SECOND } else { "" };
    tolerance.wording.replace("{}", &compact(value)) + rate
}
