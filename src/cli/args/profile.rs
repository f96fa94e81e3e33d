//! The flags of `profile`.

use super::common::parse_length;
use crate::machine::CpuChoice;
use clap::{Args, ValueEnum, value_parser};
use std::{ffi::OsString, path::PathBuf, time::Duration};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum ProfileFormat {
    #[default]
    Table,
    Csv,
    Json,
    /// One stack on each line, for flame graph tools; implies -g
    Folded,
}

#[derive(Debug, Args)]
pub struct ProfileArgs {
    /// Sample all that every CPU runs, also while a command runs [default when nothing else is named]
    #[arg(short, long, conflicts_with = "cpus")]
    pub all_cpus: bool,
    /// Sample all that these CPUs run
    #[arg(short = 'C', long, alias = "cpu", value_name = "CPUS")]
    pub cpus: Option<CpuChoice>,
    /// Sample these running processes, and whatever they start
    #[arg(short, long = "pid", value_name = "PID|NAME", value_delimiter = ',', conflicts_with_all = ["all_cpus", "cpus", "command"])]
    pub processes: Vec<String>,
    /// Sample the tasks of this cgroup, such as /system.slice/redis.service
    #[arg(short = 'G', long, value_name = "PATH", conflicts_with_all = ["all_cpus", "cpus", "processes"])]
    pub cgroup: Option<String>,
    /// Stop after this long: 30, 10m [default: at Ctrl-C, or when the command or the processes end]
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_length, allow_hyphen_values = true)]
    pub duration: Option<Duration>,
    /// The event that the shares are of, such as cache-misses [default: cycles, or without a PMU cpu-clock]
    #[arg(short, long, value_name = "EVENT")]
    pub event: Option<String>,
    /// Samples in a second on each busy CPU [default: 397, and fewer on more than 40 CPUs]
    #[arg(short = 'F', long, alias = "freq", value_name = "HZ", value_parser = value_parser!(u64).range(1..=100_000))]
    pub frequency: Option<u64>,
    /// Also take each sample's call stack, by its frame pointers
    #[arg(short = 'g', long)]
    pub stacks: bool,
    /// CPUs that are not sampled, since each sample interrupts; or none [default: the nohz_full CPUs]
    #[arg(long, value_name = "CPUS")]
    pub hands_off: Option<CpuChoice>,
    /// Write the result here in place of standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Overwrite that file even if it is a recording
    #[arg(long, requires = "output")]
    pub force: bool,
    /// The form of the output
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    pub format: Option<ProfileFormat>,
    /// Add the events of an intel/perfmon or pmu-events JSON file, or folder
    #[arg(long = "event-file", value_name = "FILE")]
    pub event_files: Vec<PathBuf>,
    /// The command and its arguments
    #[arg(trailing_var_arg = true)]
    pub command: Vec<OsString>,
}
