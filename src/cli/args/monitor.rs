//! The flags of the monitor, and of `record` and `replay`.

use super::common::{DisplayArgs, SamplingArgs};
use crate::{cli::process_choice::ProcessChoice, metrics::Grouping};
use clap::{Args, value_parser};
use std::path::PathBuf;

#[derive(Debug, Clone, Default, Args)]
pub struct SharingArgs {
    /// Keep N general counters free for other programs, such as perf, and drop the least important columns [default: 0,
    /// and for serve 2 if IPC, the clock and the named columns leave them]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub leave_counters: Option<usize>,
}

#[derive(Debug, Clone, Default, Args)]
pub struct MonitorArgs {
    #[command(flatten)]
    pub sampling: SamplingArgs,
    /// Stop after this many reports
    #[arg(short = 'n', long, value_parser = value_parser!(u64).range(1..), allow_negative_numbers = true)]
    pub count: Option<u64>,
    /// List only these processes; a name is followed through a restart. One pid alone gives its threads, counted exactly
    #[arg(short, long, value_name = "PID|NAME", value_delimiter = ',')]
    pub pid: Vec<ProcessChoice>,
    /// List only the processes of this user
    #[arg(short, long, value_name = "USER")]
    pub user: Option<String>,
    /// Show the tasks behind the CPUs' counts
    #[arg(long)]
    pub tasks: bool,
    /// Show the tasks, added up by this
    #[arg(long, value_name = "WHAT", ignore_case = true)]
    pub group_by: Option<Grouping>,
    #[command(flatten)]
    pub sharing: SharingArgs,
    #[command(flatten)]
    pub display: DisplayArgs,
}

#[derive(Debug, Args)]
pub struct RecordArgs {
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Overwrite it if it exists
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub monitor: MonitorArgs,
}

#[derive(Debug, Default, Args)]
pub struct ReplayArgs {
    /// The recording
    pub file: PathBuf,
    /// Stop after this many reports
    #[arg(short = 'n', long, value_parser = value_parser!(u64).range(1..))]
    pub count: Option<u64>,
    /// For a recorded watch, print the monitor's reports in place of the watch's
    #[arg(long)]
    pub samples: bool,
    /// Show the recorded tasks, added up by this
    #[arg(long, value_name = "WHAT", ignore_case = true, conflicts_with = "trace")]
    pub group_by: Option<Grouping>,
    /// Write a recorded watch to this file as Chrome's trace-event JSON, which Perfetto opens
    #[arg(long, value_name = "OUT.json", conflicts_with = "samples")]
    pub trace: Option<PathBuf>,
    /// Overwrite that file even if it is another recording
    #[arg(long, requires = "trace")]
    pub force: bool,
    /// Take the theme and the first view from this file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub display: DisplayArgs,
}
