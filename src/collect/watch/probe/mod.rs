//! The measuring threads of `--probe`. Each is a process of its own, since a thread of pmctop's would be interrupted
//! whenever pmctop unmapped memory.

mod log;
pub mod measuring;
pub mod probes;
pub mod request;
