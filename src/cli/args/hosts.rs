//! The flags that run a command on other machines.

use crate::remote::{Host, Rack, Ssh};
use anyhow::{Result, ensure};
use clap::Args;
use std::path::PathBuf;

#[derive(Debug, Clone, Default, Args)]
pub struct HostArgs {
    /// Run on these hosts, through your own ssh and its config
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    pub host: Vec<Host>,
    /// Run on the hosts of this file, which has one on each line
    #[arg(long, value_name = "FILE")]
    pub hosts: Option<PathBuf>,
    /// Run pmctop on the hosts with sudo -n
    #[arg(long)]
    pub sudo: bool,
    /// Send this static binary to the hosts for the run, and remove it afterwards
    #[arg(long)]
    pub copy: bool,
}

impl HostArgs {
    /// `None` for this machine. It opens no connection yet.
    pub fn connect(&self) -> Result<Option<Rack>> {
        let hosts = Host::list(&self.host, self.hosts.as_deref())?;
        if hosts.is_empty() {
            ensure!(!self.sudo && !self.copy, "--sudo and --copy are for other machines: add --host or --hosts");
            return Ok(None);
        }
        Ok(Some(Rack { hosts, ssh: Ssh::new(self.sudo, self.copy)? }))
    }
}
