//! pmctop on real kernels under emulation, where CPUs can be isolated, unplugged and hogged, and where the kernel's
//! own drivers run a PMU. Each module runs a script from this folder, which prints lines of a label and some JSON.
#![cfg(test)]

mod advice;
mod arm;
mod cgroups;
mod chips;
#[path = "../common/mod.rs"]
mod common;
mod cycles;
mod events;
mod gate;
mod harness;
mod hogged;
mod hotplug;
mod isolated;
mod latency;
mod probes;
mod profile;
mod rack;
mod sensors;
mod sharing;
mod topdown;
mod trails;
