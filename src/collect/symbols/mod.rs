//! From an address to the name of its function, or to no name. `symbolizer.rs` is the way in.
//!
//! The binaries are anyone's, and pmctop is often root. A file can be malformed, shrink while it is mapped, or lie on a
//! server that never answers. So a process of its own reads them, `helper.rs`, and its end costs one file's names.

mod binary;
pub mod caller_rule;
mod demangle;
mod files;
pub mod helper;
mod kernel;
pub mod mapping;
mod messages;
mod perf_map;
pub mod ranges;
pub mod symbolizer;
mod unwind_table;
mod vdso;
