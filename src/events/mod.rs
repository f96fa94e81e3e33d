//! A name to an encoding and a description.
//!
//! `spelling` takes the user's text apart. The `Catalog` asks one `EventTable` for each kind of core, and a table searches
//! the `sources` in order: `builtin`, `sysfs`, `vendor`, `uncore`, `documented` and `libpfm`.

mod arch;
mod catalog;
mod core_pmu;
mod encoding;
mod info;
mod listing;
mod search;
mod sources;
pub mod spelling;
mod table;
mod terms;
#[cfg(test)]
mod tests;

pub use arch::Arch;
pub use catalog::Catalog;
pub use encoding::{Encoding, Event, EventScope, Modes, PmuRole, unit_meaning};
pub use info::EventInfo;
pub use listing::ListedEvent;
pub use sources::sysfs::sysfs_event;
pub use sources::vendor::VendorEvents;
pub use table::{EventTable, Lookup};
