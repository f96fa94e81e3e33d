//! The lists in which a name is looked for. Each gives `EventInfo`s.

pub mod builtin;
pub mod documented;
pub mod libpfm;
pub mod sysfs;
pub mod tracepoint;
pub mod uncore;
pub mod vendor;
