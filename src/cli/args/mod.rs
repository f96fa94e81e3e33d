//! The flags. Help, the man page and the completions all come from here.

mod check;
mod command_line;
mod common;
mod demo;
mod diff;
mod hosts;
mod lookup;
mod monitor;
mod probe;
mod profile;
mod report;
mod serve;
mod stat;
mod watch;

pub use check::CheckArgs;
pub use common::{FormatArg, SamplingArgs, load_events};
pub use demo::DemoArgs;
pub use diff::DiffArgs;
pub use lookup::{EventsArgs, ExplainArgs, LookupArgs, TopologyArgs};
pub use monitor::{MonitorArgs, RecordArgs, ReplayArgs};
pub use profile::{ProfileArgs, ProfileFormat};
pub use report::{ReportArgs, ReportFormat};
pub use serve::ServeArgs;
pub use stat::StatArgs;
pub use watch::WatchArgs;

use clap::{Parser, Subcommand, ValueEnum};
use hosts::HostArgs;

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
    #[command(flatten)]
    pub hosts: HostArgs,
    /// End when standard input closes or falls silent. --host gives it to the pmctop on each host
    #[arg(long, global = true, hide = true)]
    pub heartbeat: bool,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Print the packages, cores, caches and PMUs
    Topology(TopologyArgs),
    /// Prove that a CPU is its workload's alone, or name what disturbs it
    Watch(Box<WatchArgs>),
    /// Search the events by name and description
    Events(EventsArgs),
    /// Explain an event, a metric or a raw value
    Explain(ExplainArgs),
    /// Test the machine and its counters with loops of known answer
    Check(CheckArgs),
    /// Count a command and its children, a running process, or whole CPUs
    Stat(StatArgs),
    /// Find the functions in which a command, a running process or whole CPUs spend their time
    Profile(ProfileArgs),
    /// Record the monitor's raw samples to a file
    Record(RecordArgs),
    /// Show a recording
    Replay(ReplayArgs),
    /// Show a built-in recording of an emulated machine; it needs no PMU and no privilege
    Demo(DemoArgs),
    /// Compare two recordings or results, or find the outliers among many
    Diff(DiffArgs),
    /// Show stored checks, soaks, watches, stat results and recordings again, as text or as one HTML page
    Report(ReportArgs),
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
