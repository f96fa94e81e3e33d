//! Runs pmctop on other machines through the user's own ssh. What they send is untrusted, and bounded.

pub mod askpass;
mod follow;
pub mod heartbeat;
mod host;
mod rack;
mod ssh;

pub use follow::{Monitoring, News};
pub use host::Host;
pub use rack::Rack;
pub use ssh::{Limits, Output, Ssh};
