//! The flags of `check`.

use super::{common::FormatArg, hosts::HostArgs};
use crate::{base::units::parse_duration, compare::ChangeLimit, machine::CpuChoice};
use clap::Args;
use std::{path::PathBuf, time::Duration};

fn parse_soak(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?).filter(|length| length.as_secs() >= 1).ok_or("a soak lasts at least 1s".into())
}

#[derive(Debug, Args)]
pub struct CheckArgs {
    /// The CPUs to put load on [default: all but the isolated ones]
    #[arg(short = 'C', long, value_name = "CPUS")]
    pub cpus: Option<CpuChoice>,
    /// Instead, load them all for this long, such as 10m, and check their results, clocks and heat
    #[arg(long, value_name = "DURATION", value_parser = parse_soak, allow_hyphen_values = true)]
    pub soak: Option<Duration>,
    #[command(flatten)]
    pub hosts: HostArgs,
    /// Keep each host's result in this folder, as HOST.json
    #[arg(long, value_name = "DIR")]
    pub dir: Option<PathBuf>,
    /// Fail a host whose figure is further than this from the median of the hosts: ghz=3; repeatable
    #[arg(long = "max-change", value_name = "KEY=PERCENT")]
    pub limits: Vec<ChangeLimit>,
    #[command(flatten)]
    pub format: FormatArg,
}
