//! The flags of `check`.

use super::common::FormatArg;
use crate::{base::units::parse_duration, machine::CpuChoice};
use clap::Args;
use std::time::Duration;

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
    pub format: FormatArg,
}
