//! The hosts of one run, and the way to them.

use super::{host::Host, ssh::Ssh};

pub struct Rack {
    /// In the order in which they were given, each once.
    pub hosts: Vec<Host>,
    pub ssh: Ssh,
}
