//! Channels: what a sample holds beside the counts of its perf groups, such as the kernel's ticks or a temperature.

use super::reason::Reason;
use crate::machine::{CpuSet, Machine};
use serde::{Deserialize, Serialize};

/// What a channel gave at one place, in the channel's unit, or why it gave nothing.
pub type Value = Result<f64, Reason>;

/// The change between two reads of a running total.
pub fn change_of_total(earlier: Option<f64>, total: Option<f64>) -> Value {
    let change = total.ok_or(Reason::Unreadable)? - earlier.ok_or(Reason::NotRead)?;
    if change < 0.0 { Err(Reason::Reset) } else { Ok(change) }
}

/// A context declares a channel once, and each sample has a value for each of its places.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Channel {
    /// What a formula calls it.
    pub name: String,
    pub scope: ChannelScope,
    pub kind: ChannelKind,
    pub unit: String,
    pub about: String,
    /// The CPUs that each value covers. Empty for tasks and cgroups, which each sample lists for itself.
    pub places: Vec<CpuSet>,
    /// Why this machine gives no value at all.
    pub absent: Option<Reason>,
}

/// What one value of a channel describes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChannelScope {
    #[default]
    Cpu,
    Core,
    Cache,
    Node,
    Package,
    System,
    /// The values follow `Sample::tasks`.
    Task,
    /// The values follow `Sample::cgroups`.
    Cgroup,
    /// A scope that a newer pmctop recorded. The reader of a recording leaves such a channel out.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChannelKind {
    /// A change over the interval, such as a number of interrupts.
    #[default]
    Counter,
    /// A level at the end of the interval, such as a temperature.
    Gauge,
    /// A kind that a newer pmctop recorded. The reader of a recording leaves such a channel out.
    #[serde(other)]
    Unknown,
}

impl Channel {
    pub fn is_known(&self) -> bool {
        self.scope != ChannelScope::Unknown && self.kind != ChannelKind::Unknown
    }

    /// Whether its places come and go, so that each sample lists them.
    pub fn has_changing_places(&self) -> bool {
        matches!(self.scope, ChannelScope::Task | ChannelScope::Cgroup)
    }
}

impl ChannelScope {
    /// Every place of this scope on a machine, in the machine's order. A cache is one of the last level.
    pub fn places(self, machine: &Machine) -> Vec<CpuSet> {
        match self {
            Self::Cpu => machine.cpus.iter().map(|cpu| CpuSet::one(cpu.id)).collect(),
            Self::Core => machine.cores.iter().map(|core| core.cpus.clone()).collect(),
            Self::Cache => {
                let last_level = machine.caches.iter().map(|cache| cache.level).max();
                let caches = machine.caches.iter().filter(|cache| Some(cache.level) == last_level);
                caches.map(|cache| cache.cpus.clone()).collect()
            }
            Self::Node => machine.nodes.iter().map(|node| node.cpus.clone()).collect(),
            Self::Package => machine.packages.iter().map(|package| package.cpus.clone()).collect(),
            Self::System => vec![machine.online()],
            Self::Task | Self::Cgroup | Self::Unknown => Vec::new(),
        }
    }
}

impl ChannelKind {
    /// The value over two intervals together: a counter's sum, or a gauge's mean by time. `later_share` is the later
    /// interval's part of the whole time. A gap in either leaves the whole unknown.
    pub fn join(self, earlier: Value, later: Value, later_share: f64) -> Value {
        match self {
            Self::Counter => Ok(earlier? + later?),
            Self::Gauge | Self::Unknown => Ok(earlier? + (later? - earlier?) * later_share),
        }
    }
}

/// What a source says of one of its channels, before it has seen a machine.
#[derive(Debug, Clone, Copy)]
pub struct ChannelInfo {
    pub name: &'static str,
    pub scope: ChannelScope,
    pub kind: ChannelKind,
    pub unit: &'static str,
    pub about: &'static str,
    pub read: ReadWhen,
}

/// When a channel is read. One that a shown metric needs is read at each refresh, whatever this says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadWhen {
    /// Otherwise its source is not even opened.
    Shown,
    /// Findings rest on it, and it is cheap.
    Always,
    /// A read interrupts a CPU or is slow, so it is made only where a figure needs explaining.
    OnNeed,
}

impl ChannelInfo {
    pub const fn gauge(name: &'static str, scope: ChannelScope, unit: &'static str, about: &'static str) -> Self {
        Self { name, scope, kind: ChannelKind::Gauge, unit, about, read: ReadWhen::Shown }
    }

    pub const fn counter(name: &'static str, scope: ChannelScope, unit: &'static str, about: &'static str) -> Self {
        Self { kind: ChannelKind::Counter, ..Self::gauge(name, scope, unit, about) }
    }

    pub const fn on_need(self) -> Self {
        Self { read: ReadWhen::OnNeed, ..self }
    }

    pub const fn always(self) -> Self {
        Self { read: ReadWhen::Always, ..self }
    }

    /// The channel as a context declares it: with the places that it has on a machine, or why it has none.
    pub fn declare(&self, places: Result<Vec<CpuSet>, Reason>) -> Channel {
        Channel {
            name: self.name.into(),
            scope: self.scope,
            kind: self.kind,
            unit: self.unit.into(),
            about: self.about.into(),
            absent: places.as_ref().err().copied(),
            places: places.unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_or_restarted_total_has_no_change_yet() {
        let totals = [(Some(1.0), 1.5), (None, 1.5), (Some(2.0), 1.5)];
        let changes = totals.map(|(then, now)| change_of_total(then, Some(now)));
        assert_eq!(changes, [Ok(0.5), Err(Reason::NotRead), Err(Reason::Reset)]);
    }

    #[test]
    fn counters_add_up_and_gauges_average_by_time() {
        assert_eq!(ChannelKind::Counter.join(Ok(3.0), Ok(4.0), 0.25), Ok(7.0));
        assert_eq!(ChannelKind::Gauge.join(Ok(60.0), Ok(80.0), 0.25), Ok(65.0));
        assert_eq!(ChannelKind::Counter.join(Ok(3.0), Err(Reason::Offline), 0.5), Err(Reason::Offline));
    }
}
