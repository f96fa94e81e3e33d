//! Starts one pmctop command on a host, in these steps:
//!
//! - `logins` lets a few connections open at a time.
//! - `connection` runs ssh, with a shell at its other end.
//! - `shell` has that shell find or receive pmctop, ask its version, and run it.

mod binary;
mod client;
mod connection;
mod failure;
mod logins;
mod shell;
mod stop;

pub use client::{Limits, Output, Ssh};
pub use connection::Connection;
pub use failure::Refused;
