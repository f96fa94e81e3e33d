//! The channels that tell of tasks that wait. Sources fill them and rules read them, so both name them from here.

use super::channel::{ChannelInfo, ChannelKind, ChannelScope, ReadWhen};

pub const RUNNABLE: ChannelInfo = ChannelInfo {
    name: "runnable",
    scope: ChannelScope::System,
    kind: ChannelKind::Gauge,
    unit: "tasks",
    about: "The tasks, other than pmctop, that run or wait for a CPU",
    read: ReadWhen::Always,
};

const fn stall(name: &'static str, about: &'static str) -> ChannelInfo {
    ChannelInfo { name, about, kind: ChannelKind::Counter, unit: "seconds", read: ReadWhen::Shown, ..RUNNABLE }
}

pub const CPU_STALL: ChannelInfo = stall("cpu_stall_seconds", "Time in which some task waited for a CPU");
pub const MEMORY_STALL: ChannelInfo = stall("memory_stall_seconds", "Time in which some task waited for memory");
pub const IO_STALL: ChannelInfo = stall("io_stall_seconds", "Time in which some task waited for I/O");

pub const THROTTLED: ChannelInfo = ChannelInfo {
    scope: ChannelScope::Cgroup,
    ..stall("throttled_seconds", "Time for which the cgroup's quota kept it off a CPU, added up over the CPUs")
};

pub const QUOTA: ChannelInfo = ChannelInfo {
    name: "quota_cpus",
    kind: ChannelKind::Gauge,
    unit: "CPUs",
    about: "The cgroup's quota divided by its period",
    ..THROTTLED
};
