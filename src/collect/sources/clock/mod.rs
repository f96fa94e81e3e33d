//! The sensors that explain a slow clock.

mod cpufreq;
mod limit_reasons;
mod powercap;
mod thermal_throttle;
