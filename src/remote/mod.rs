//! Runs pmctop on other machines through the user's own ssh. What they send is untrusted, and bounded.

mod adjustment;
pub mod askpass;
mod controls;
mod follow;
mod heartbeat;
mod host;
mod rack;
mod ssh;

pub use controls::Controls;
pub use follow::{Monitoring, News};
pub use heartbeat::Heartbeat;
pub use host::Host;
pub use rack::Rack;
pub use ssh::{Limits, Output, Ssh};
