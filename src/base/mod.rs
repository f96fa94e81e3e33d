//! What every layer shares: errors, input files, untrusted text and units.

pub mod error;
pub mod file;
pub mod text;
pub mod units;

/// The version of the JSON that every command prints.
pub const SCHEMA: u32 = 2;
