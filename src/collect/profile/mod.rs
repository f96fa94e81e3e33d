//! Samples the running code and names it, beside any plan. `profiler.rs` is the way in.

mod events;
mod namer;
mod processes;
pub mod profiler;
mod records;
pub mod request;
mod rings;
mod sites;
