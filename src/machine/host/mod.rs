//! What tells one machine from another of its model.

pub mod identity;
pub mod inventory;
pub mod modules;
pub mod names;
pub mod tuning;
