//! The flags. Help, the man page and the completions all come from here.

use crate::{
    base::units::{nanos, parse_delay, parse_duration},
    config::ThemeName,
    machine::CpuChoice,
    output::Format,
    sample::{Pid, trace::Limits},
};
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use std::{ffi::OsString, path::PathBuf, time::Duration};

const EXIT_STATUS: &str =
    "Exit status: 0 fine; 1 a check or limit failed; 2 bad usage or input; 3 it could not be measured.";

/// top for CPU performance counters
///
/// Shows, live, the IPC, uops per instruction and true clock of each CPU and each core. Press ? for the keys, and e
/// for what a figure means.
#[derive(Debug, Parser)]
#[command(name = "pmctop", version, args_conflicts_with_subcommands = true, after_help = EXIT_STATUS)]
pub struct Cli {
    #[command(flatten)]
    pub monitor: MonitorArgs,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Print the packages, cores, caches and PMUs
    Topology(TopologyArgs),
    /// Prove that a CPU is its workload's alone, or name what disturbs it
    Watch(WatchArgs),
    /// Search the events by name and description
    Events(EventsArgs),
    /// Explain an event, a metric or a raw value
    Explain(ExplainArgs),
    /// Test the machine and its counters with loops of known answer
    Check(CheckArgs),
    /// Count a command and its children
    Stat(StatArgs),
    /// Record the monitor's raw samples to a file
    Record(RecordArgs),
    /// Show a recording
    Replay(ReplayArgs),
    /// Compare two recordings, or two JSON results of stat
    Diff(DiffArgs),
    /// Offer /metrics to Prometheus
    Serve(ServeArgs),
    /// Print the man page, shell completions or a reference page
    Generate {
        /// What to print
        what: Generated,
    },
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Generated {
    Man,
    Bash,
    Zsh,
    Fish,
    /// docs/metrics.md
    Metrics,
    /// docs/usage.md
    Usage,
}

fn parse_length(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?).filter(|length| !length.is_zero()).ok_or("a duration must be longer than 0".into())
}

fn parse_rate(text: &str) -> Result<f64, String> {
    text.trim()
        .parse()
        .ok()
        .filter(|rate: &f64| rate.is_finite() && *rate >= 0.0)
        .ok_or("expected a number, 0 or more".into())
}

#[derive(Debug, Clone, Default, Args)]
pub struct FormatArg {
    /// The form of the output
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    pub format: Option<Format>,
}

#[derive(Debug, Clone, Default, Args)]
pub struct FileArgs {
    /// Read this in place of pmctop/config.toml in the XDG config folder
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Add the events of an intel/perfmon or pmu-events JSON file, or folder
    #[arg(long = "event-file", value_name = "FILE")]
    pub event_files: Vec<PathBuf>,
}

#[derive(Debug, Clone, Default, Args)]
pub struct ColumnArgs {
    /// Metric keys, presets (default, uops, cache, branch, topdown, power) or 'key = formula'
    #[arg(short, long, value_name = "METRICS")]
    pub metrics: Vec<String>,
    /// Add an event as a column; repeatable, or a comma list
    #[arg(short, long = "event", value_name = "EVENT")]
    pub events: Vec<String>,
    #[command(flatten)]
    pub files: FileArgs,
}

#[derive(Debug, Clone, Default, Args)]
pub struct SamplingArgs {
    /// Time between refreshes: 0.5 (seconds) or 500ms [default: 1]
    #[arg(short, long, value_parser = parse_delay, allow_hyphen_values = true)]
    pub delay: Option<Duration>,
    /// The CPUs: 2, 0-3,8, isolated or all
    #[arg(short = 'C', long, value_name = "CPUS", allow_hyphen_values = true)]
    pub cpus: Option<CpuChoice>,
    /// CPUs whose counters are not read, since a read interrupts; or none [default: the nohz_full CPUs]
    #[arg(long, value_name = "CPUS")]
    pub hands_off: Option<CpuChoice>,
    /// Stop after this long: 30, 10m
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_length, allow_hyphen_values = true)]
    pub duration: Option<Duration>,
    #[command(flatten)]
    pub columns: ColumnArgs,
}

#[derive(Debug, Clone, Default, Args)]
pub struct DisplayArgs {
    /// Print reports in place of the screen
    #[arg(short, long)]
    pub batch: bool,
    #[command(flatten)]
    pub format: FormatArg,
    /// Draw with ASCII characters only
    #[arg(long)]
    pub ascii: bool,
    /// The colours of the screen
    #[arg(long, ignore_case = true)]
    pub theme: Option<ThemeName>,
}

#[derive(Debug, Clone, Default, Args)]
pub struct MonitorArgs {
    #[command(flatten)]
    pub sampling: SamplingArgs,
    /// Stop after this many reports
    #[arg(short = 'n', long, value_parser = value_parser!(u64).range(1..), allow_negative_numbers = true)]
    pub count: Option<u64>,
    /// Follow the threads of one process
    #[arg(short, long, value_parser = value_parser!(Pid).range(1..=i64::from(i32::MAX)))]
    pub pid: Option<Pid>,
    /// Show the tasks behind the CPUs' counts
    #[arg(long, conflicts_with = "pid")]
    pub tasks: bool,
    #[command(flatten)]
    pub display: DisplayArgs,
}

#[derive(Debug, Args)]
pub struct TopologyArgs {
    /// Read a saved copy of /sys and /proc
    #[arg(long, value_name = "DIR")]
    pub sysroot: Option<PathBuf>,
    #[command(flatten)]
    pub format: FormatArg,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Limits, each of which makes the watch a gate")]
pub struct LimitArgs {
    /// Most runs of other tasks
    #[arg(long, value_name = "N")]
    max_intrusions: Option<u64>,
    /// Longest preemption of the workload
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    max_preemption: Option<Duration>,
    /// Longest stretch of idle time
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    max_idle: Option<Duration>,
    /// Longest time between two activations of a workload's thread
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    max_period: Option<Duration>,
    /// Most system management interrupts
    #[arg(long, value_name = "N")]
    max_smi: Option<u64>,
    /// Most interrupts a second, over the whole watch
    #[arg(long, value_name = "N", value_parser = parse_rate)]
    max_irq_rate: Option<f64>,
}

impl LimitArgs {
    pub fn limits(&self) -> Limits {
        let [preemption, idle, period] =
            [self.max_preemption, self.max_idle, self.max_period].map(|limit| limit.map(nanos));
        Limits {
            intrusions: self.max_intrusions,
            preemption,
            idle,
            period,
            smi: self.max_smi,
            irq_rate: self.max_irq_rate,
        }
    }
}

#[derive(Debug, Args)]
#[command(
    mut_arg("cpus", |arg| arg.help("The CPUs to watch [default: isolated]")),
    mut_arg("hands_off", |arg| arg.help("With none, read the watched CPUs' counters at every refresh, not only at both ends")),
)]
pub struct WatchArgs {
    #[command(flatten)]
    pub sampling: SamplingArgs,
    /// The workload is this process [default: whichever holds each CPU longest]
    #[arg(short, long, conflicts_with = "command", value_parser = value_parser!(Pid).range(1..=i64::from(i32::MAX)))]
    pub pid: Option<Pid>,
    /// Also record the watch
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Overwrite the recording if it exists
    #[arg(long, requires = "record")]
    pub force: bool,
    /// Time each interrupt handler, which costs the CPU a microsecond or two for each
    #[arg(long)]
    pub trace_irqs: bool,
    #[command(flatten)]
    pub display: DisplayArgs,
    /// Start this on the CPUs as the workload
    #[arg(last = true)]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub limits: LimitArgs,
}

#[derive(Debug, Args)]
pub struct LookupArgs {
    /// Answer for another processor: core2, nehalem, skylake, zen3, ...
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
    /// An event in any spelling, a metric's key or a preset
    #[arg(required = true)]
    pub name: Vec<String>,
}

#[derive(Debug, Args)]
pub struct CheckArgs {
    /// The CPUs to put load on [default: all but the isolated ones]
    #[arg(short = 'C', long, value_name = "CPUS")]
    pub cpus: Option<CpuChoice>,
    #[command(flatten)]
    pub format: FormatArg,
}

#[derive(Debug, Args)]
pub struct StatArgs {
    /// Run it this many times, and give the spread
    #[arg(short, long = "repeat", value_name = "RUNS", default_value_t = 1, value_parser = value_parser!(u32).range(1..=100_000))]
    pub runs: u32,
    /// Write the result here in place of standard error
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub columns: ColumnArgs,
    #[command(flatten)]
    pub format: FormatArg,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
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

#[derive(Debug, Args)]
pub struct ReplayArgs {
    /// The recording
    pub file: PathBuf,
    /// Stop after this many reports
    #[arg(short = 'n', long, value_parser = value_parser!(u64).range(1..))]
    pub count: Option<u64>,
    /// For a recorded watch, print the monitor's reports in place of the watch's
    #[arg(long)]
    pub samples: bool,
    /// Take the theme from this file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub display: DisplayArgs,
}

#[derive(Debug, Args)]
pub struct DiffArgs {
    /// The earlier run, or the old machine
    pub a: PathBuf,
    /// The one to hold against it
    pub b: PathBuf,
    #[command(flatten)]
    pub format: FormatArg,
}

#[derive(Debug, Args)]
pub struct ServeArgs {
    /// An address and port; a port alone means loopback, and :PORT every address
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9761")]
    pub listen: String,
    #[command(flatten)]
    pub sampling: SamplingArgs,
}
