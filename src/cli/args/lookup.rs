//! The flags of `topology`, `events` and `explain`.

use super::common::{FileArgs, FormatArg};
use clap::Args;
use std::path::PathBuf;

#[derive(Debug, Args)]
pub struct TopologyArgs {
    /// Read a saved copy of /sys and /proc
    #[arg(long, value_name = "DIR")]
    pub sysroot: Option<PathBuf>,
    #[command(flatten)]
    pub format: FormatArg,
}

#[derive(Debug, Args)]
pub struct LookupArgs {
    /// Answer for another processor: nehalem, zen3, cascadelake, 'EPYC 9654', graviton3, ...
    #[arg(long, value_name = "NAME")]
    pub arch: Option<String>,
    #[command(flatten)]
    pub files: FileArgs,
    #[command(flatten)]
    pub format: FormatArg,
}

#[derive(Debug, Args)]
pub struct EventsArgs {
    #[command(flatten)]
    pub lookup: LookupArgs,
    /// Words that must all appear
    pub query: Vec<String>,
}

#[derive(Debug, Args)]
pub struct ExplainArgs {
    #[command(flatten)]
    pub lookup: LookupArgs,
    /// Events in any spelling, metrics' keys or presets
    #[arg(required = true)]
    pub name: Vec<String>,
}
