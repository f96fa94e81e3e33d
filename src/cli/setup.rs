//! From flags and the config file to what the collector and the screen need.

use super::args::{ColumnArgs, DisplayArgs, SamplingArgs};
use crate::{
    base::units::{SECOND, nanos},
    collect::{Collector, Options, WatchRequest, perf::Kernel},
    config::{Config, View},
    events::{Catalog, VendorEvents},
    machine::{CpuChoice, Machine, SysDir},
    ui::Theme,
};
use anyhow::Result;
use std::{
    io::{self, IsTerminal},
    sync::Arc,
};

impl ColumnArgs {
    pub fn load(&self) -> Result<(Config, VendorEvents)> {
        let mut config = Config::load(self.files.config.as_deref())?;
        config.selection.apply_flags(&self.metrics, &self.events)?;
        let vendor_events = VendorEvents::load(&self.files.event_files)?;
        if !self.files.event_files.is_empty() {
            Catalog::for_machine(&Machine::read(&SysDir::live())?, &vendor_events).require_fit(&vendor_events)?;
        }
        Ok((config, vendor_events))
    }
}

impl DisplayArgs {
    pub fn is_batch(&self) -> bool {
        self.batch || self.format.format.is_some()
    }

    pub fn wants_screen(&self) -> bool {
        !self.is_batch() && io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }

    /// `implied` is the view that the command is about, if it is about one.
    pub fn view(&self, implied: Option<View>, config: &Config) -> View {
        self.view.or(implied).or(config.view).unwrap_or_default()
    }

    pub fn theme(&self, config: &Config) -> Theme {
        Theme::for_environment(self.theme.or(config.theme), self.ascii)
    }
}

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
