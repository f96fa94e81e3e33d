//! The rules that turn a snapshot into findings. Each has a file with its id, its thresholds and its sentence.

pub mod clock;
mod contention;
pub mod counting;
mod pipeline;
mod pressure;

use super::rule::Rule;

/// In the order in which their findings are shown. Where two rules give one id, the first stands.
pub const RULES: &[Rule] = &[
    Rule::Instant(counting::implausible::check),
    clock::thermal_throttle::RULE,
    clock::power_limit::RULE,
    clock::frequency_cap::RULE,
    clock::slow_core::RULE,
    clock::thermal_throttle::NOTICE,
    clock::power_limit::NOTICE,
    clock::slow_core::NOTICE,
    Rule::Instant(clock::below_base::check),
    pressure::memory::RULE,
    pressure::io::RULE,
    pressure::io::NOTICE,
    contention::quota_throttle::RULE,
    contention::cpu_saturated::RULE,
    contention::smt_contention::RULE,
    contention::irq_storm::RULE,
    Rule::Instant(contention::sibling_busy::check),
    Rule::Instant(counting::idle_polling::check),
    Rule::Instant(contention::smi::check),
    Rule::Instant(contention::steal::check),
    pipeline::memory_bound::RULE,
    pipeline::frontend_bound::RULE,
    pipeline::bad_speculation::RULE,
    Rule::Instant(counting::multiplexed::check),
    Rule::Instant(counting::counters_held::check),
];
