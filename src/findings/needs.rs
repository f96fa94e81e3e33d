//! What the rules draw on beyond the essential metrics. Every run measures it, whatever it shows.

/// In the order in which they get the counters that the columns leave.
pub const METRICS: [&str; 6] =
    ["cache_mpki", "memory_bound_pct", "frontend_bound_pct", "bad_speculation_pct", "backend_bound_pct", "branch_mpki"];

/// Beside those that are always read, or read on need.
pub const CHANNELS: [&str; 3] = ["cpu_stall_seconds", "quota_cpus", "throttled_seconds"];
