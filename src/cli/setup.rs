//! From flags and the config file to what the collector needs.

use super::args::SamplingArgs;
use crate::{
    base::units::{SECOND, nanos},
    collect::{Collector, Options, WatchRequest, perf::Kernel},
    config::Config,
    machine::{CpuChoice, Machine, SysDir},
};
use anyhow::Result;
use std::sync::Arc;

pub struct Setup {
    pub config: Config,
    pub machine: Machine,
    pub options: Options,
}

impl Setup {
    pub fn new(args: &SamplingArgs) -> Result<Self> {
        let (config, vendor_events) = args.columns.load()?;
        let options = Options {
            delay: args.delay.or(config.delay).map_or(SECOND, nanos),
            duration: args.duration.map(nanos),
            cpus: args.cpus.clone().unwrap_or(CpuChoice::All),
            hands_off: args.hands_off.clone(),
            selection: config.selection.clone(),
            vendor_events: Arc::new(vendor_events),
            ..Options::default()
        };
        Ok(Self { config, machine: Machine::read(&SysDir::live())?, options })
    }

    pub fn start(self, watch: Option<WatchRequest>) -> Result<Collector> {
        Collector::start(Arc::new(Kernel), SysDir::live(), self.machine, self.options, watch)
    }
}
