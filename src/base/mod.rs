//! What every layer shares: errors, input files, untrusted text, units and times.

pub mod error;
pub mod file;
pub mod text;
pub mod typed_time;
pub mod units;
pub mod zone;

/// The version of the JSON that every command prints.
pub const SCHEMA: u32 = 2;
