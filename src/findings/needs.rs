//! What the rules draw on beyond the essential metrics. Every run measures it, whatever it shows.

/// In the order in which they get the counters that the columns leave.
pub const METRICS: [&str; 6] =
    ["cache_mpki", "memory_bound_pct", "frontend_bound_pct", "bad_speculation_pct", "backend_bound_pct", "branch_mpki"];

/// Beside those that are always read, or read on need.
pub const CHANNELS: [&str; 14] = [
    "cpu_stall_seconds",
    "quota_cpus",
    "throttled_seconds",
    "memory_stall_seconds",
    "io_stall_seconds",
    "mem_used_bytes",
    "mem_total_bytes",
    "cgroup_memory_stall_seconds",
    "cgroup_io_stall_seconds",
    "reached_memory_high_bytes",
    "reached_memory_max_bytes",
    "cgroup_io_bytes",
    "reached_io_max_bps",
    "reached_io_max_iops",
];
