//! The kernel's own accounting of each CPU, and the channels that carry it. Much rests on these few channels, so
//! they have a typed view.

use super::{
    channel::{Channel, ChannelInfo, ChannelScope, Value},
    reason::Reason,
};
use crate::machine::Machine;
use serde::{Deserialize, Serialize};

const fn ticks(name: &'static str, about: &'static str) -> ChannelInfo {
    ChannelInfo::counter(name, ChannelScope::Cpu, "ticks", about).always()
}

/// In the order of `Ticks::to_array`.
pub const TICK_CHANNELS: [ChannelInfo; 5] = [
    ticks("user_ticks", "Ticks of 10 ms in programs"),
    ticks("system_ticks", "Ticks of 10 ms in the kernel"),
    ticks("interrupt_ticks", "Ticks of 10 ms in hard and soft interrupts"),
    ticks("idle_ticks", "Ticks of 10 ms idle"),
    ticks("steal_ticks", "Ticks of 10 ms that the hypervisor took"),
];

pub const INTERRUPTS_CHANNEL: ChannelInfo =
    ChannelInfo::counter("interrupts", ChannelScope::Cpu, "interrupts", "The CPU's column of /proc/interrupts");

/// What `/proc` says of one CPU over one interval.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Accounting {
    pub ticks: Result<Ticks, Reason>,
    pub interrupts: Value,
}

/// Where a context has the channels of `Accounting`, as indices into its channels.
#[derive(Debug, Clone, Copy)]
pub struct AccountingChannels {
    ticks: [Option<usize>; 5],
    interrupts: Option<usize>,
}

impl AccountingChannels {
    pub fn find(channels: &[Channel]) -> Self {
        let find = |info: ChannelInfo| channels.iter().position(|channel| channel.name == info.name);
        Self { ticks: TICK_CHANNELS.map(find), interrupts: find(INTERRUPTS_CHANNEL) }
    }

    pub fn is_of_ticks(&self, channel: usize) -> bool {
        self.ticks.contains(&Some(channel))
    }

    /// `values` are a sample's channels, and `cpu` is an index into `Machine::cpus`.
    pub fn of(&self, values: &[Vec<Value>], cpu: usize) -> Accounting {
        Accounting { ticks: self.ticks_of(values, cpu), interrupts: value(values, self.interrupts, cpu) }
    }

    fn ticks_of(&self, values: &[Vec<Value>], cpu: usize) -> Result<Ticks, Reason> {
        let mut ticks = [0; 5];
        for (count, channel) in ticks.iter_mut().zip(self.ticks) {
            *count = value(values, channel, cpu)? as u64;
        }
        Ok(Ticks::from_array(ticks))
    }
}

fn value(values: &[Vec<Value>], channel: Option<usize>, cpu: usize) -> Value {
    let found = channel.and_then(|channel| values.get(channel)?.get(cpu));
    found.copied().unwrap_or(Err(Reason::Unreadable))
}

/// Declares the channels of `Accounting` for a stream that no source made: a recording of format 1, or a test's.
pub fn declare_accounting(machine: &Machine) -> Vec<Channel> {
    let declare = |info: &ChannelInfo| info.declare(Ok(info.scope.places(machine)));
    TICK_CHANNELS.iter().chain([&INTERRUPTS_CHANNEL]).map(declare).collect()
}

/// The values of the channels that `declare_accounting` gives.
pub fn accounting_values(cpus: &[Accounting]) -> Vec<Vec<Value>> {
    let mut channels = Vec::new();
    for field in 0..TICK_CHANNELS.len() {
        channels.push(cpus.iter().map(|cpu| Ok(cpu.ticks?.to_array()[field] as f64)).collect());
    }
    channels.push(cpus.iter().map(|cpu| cpu.interrupts).collect());
    channels
}

/// The kernel's accounting, in its ticks of 10 ms.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticks {
    /// Includes `nice`.
    pub user: u64,
    pub system: u64,
    /// Hard and soft interrupts.
    pub interrupt: u64,
    /// Includes `iowait`.
    pub idle: u64,
    pub steal: u64,
}

impl Ticks {
    pub const PER_SECOND: f64 = 100.0;

    pub fn to_array(self) -> [u64; 5] {
        [self.user, self.system, self.interrupt, self.idle, self.steal]
    }

    pub fn from_array([user, system, interrupt, idle, steal]: [u64; 5]) -> Self {
        Self { user, system, interrupt, idle, steal }
    }

    pub fn plus(self, other: Self) -> Self {
        let mut sum = self.to_array();
        for (own, other) in sum.iter_mut().zip(other.to_array()) {
            *own = own.saturating_add(other);
        }
        Self::from_array(sum)
    }

    pub fn busy(self) -> f64 {
        self.user as f64 + self.system as f64 + self.interrupt as f64
    }

    pub fn total(self) -> f64 {
        self.busy() + self.idle as f64 + self.steal as f64
    }

    pub fn busy_share(self) -> Option<f64> {
        (self.total() > 0.0).then(|| self.busy() / self.total())
    }
}
