//! The lists in which a name is looked for. Each is an `EventSource`, apart from the tracepoints.

pub mod builtin;
pub mod documented;
pub mod libpfm;
pub mod source;
pub mod sysfs;
pub mod tracepoint;
pub mod uncore;
pub mod vendor;
