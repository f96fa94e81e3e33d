//! A name to an encoding and a description.
//!
//! `spelling` takes the user's text apart. The `Catalog` asks one `EventTable` for each kind of core, and a table asks
//! its sources in order: `builtin`, `sysfs`, `vendor`, `uncore`, `documented` and `libpfm`.

mod arch;
mod builtin;
mod catalog;
mod core_pmu;
mod documented;
mod encoding;
mod info;
mod libpfm;
mod masks;
#[cfg(test)]
mod modifier_tests;
mod modifiers;
mod search;
mod source;
pub mod spelling;
mod sysfs;
mod table;
mod terms;
#[cfg(test)]
mod tests;
mod tracepoint;
mod uncore;
mod vendor;

pub use arch::Arch;
pub use catalog::Catalog;
pub use encoding::{Encoding, Event, EventScope, Modes, PmuRole, unit_meaning};
pub use info::EventInfo;
pub use sysfs::sysfs_event;
pub use table::{EventTable, Lookup};
pub use vendor::VendorEvents;
