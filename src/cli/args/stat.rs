//! The flags of `stat`.

use super::{
    command_line::{self, CommandLine},
    common::{ColumnArgs, FormatArg, parse_length},
};
use crate::{compare::ChangeLimit, machine::CpuChoice, sample::Pid};
use clap::{Args, builder::ArgPredicate, value_parser};
use std::{ffi::OsString, path::PathBuf, time::Duration};

#[derive(Debug, Args)]
pub struct StatArgs {
    /// Count all that every CPU does, in place of the command alone
    #[arg(short, long)]
    pub all_cpus: bool,
    /// Count all that these CPUs do, in place of the command alone
    #[arg(short = 'C', long, alias = "cpu", value_name = "CPUS")]
    pub cpus: Option<CpuChoice>,
    /// Count this running process, and whatever it starts, in place of the command
    #[arg(short, long, conflicts_with_all = ["all_cpus", "cpus"], value_parser = value_parser!(Pid).range(1..=i64::from(i32::MAX)))]
    pub pid: Option<Pid>,
    /// Count for this long, in place of a command: 30, 10m [default: until Ctrl-C]
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_length, conflicts_with = "command")]
    pub duration: Option<Duration>,
    /// Run it this many times, and give the spread [default: 1, or 10 with --vs]
    #[arg(short, long = "repeat", value_name = "RUNS", default_value_t = 1, hide_default_value = true, default_value_if("vs", ArgPredicate::IsPresent, "10"), value_parser = value_parser!(u32).range(1..=100_000))]
    pub runs: u32,
    /// First run it this many times without keeping the counts
    #[arg(long, value_name = "RUNS", default_value_t = 0, value_parser = value_parser!(u32).range(..=100_000))]
    pub warmup: u32,
    /// Run this command too, in turn with the other, and say how it differs
    #[arg(long, value_name = "COMMAND", requires = "command", conflicts_with = "duration", value_parser = command_line::parse)]
    pub vs: Option<CommandLine>,
    /// With --vs, fail if a figure changes by more than this: ipc=3, or elapsed_s=+3 for a rise only; repeatable
    #[arg(long = "max-change", value_name = "KEY=PERCENT", requires = "vs")]
    pub limits: Vec<ChangeLimit>,
    /// Write the result here in place of standard error
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Overwrite that file even if it is a recording
    #[arg(long, requires = "output")]
    pub force: bool,
    #[command(flatten)]
    pub columns: ColumnArgs,
    #[command(flatten)]
    pub format: FormatArg,
    /// The command and its arguments
    #[arg(required_unless_present_any = ["all_cpus", "cpus", "pid", "duration"], trailing_var_arg = true)]
    pub command: Vec<OsString>,
}
