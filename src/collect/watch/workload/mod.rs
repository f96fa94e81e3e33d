//! What a watch looks up about its workload, since the kernel's records do not say.

pub mod process;
pub mod quotas;
pub mod scheduling;
pub mod sleepers;
pub mod spinner;
pub mod whereabouts;
