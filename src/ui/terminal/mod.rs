//! The terminal: its modes, the bytes that go to it, and the keys and signals that come from it.

pub mod backend;
pub mod input;
pub mod modes;
