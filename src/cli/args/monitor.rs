//! The flags of the monitor, and of `record` and `replay`.

use super::common::{DisplayArgs, SamplingArgs, parse_length, parse_size};
use crate::{
    base::{
        typed_time::{Reference, TypedTime, resolve_range},
        units::{Nanos, nanos},
        zone::Zone,
    },
    cli::process_choice::ProcessChoice,
    collect::{LeaveCounters, clock},
    metrics::Grouping,
    recording::{Bounds, Timeline},
};
use anyhow::Result;
use clap::{ArgGroup, Args, value_parser};
use std::{
    ops::RangeInclusive,
    path::{Path, PathBuf},
    time::Duration,
};

/// Where packaging/pmctop-record.service records.
const SERVICE_FOLDER: &str = "/var/lib/pmctop";
const DEFAULT_KEEP: Duration = Duration::from_secs(7 * 86_400);
const DEFAULT_FOLDER_SIZE: u64 = 2_000_000_000;

/// A bound that is read as less than was meant deletes a history at once, so no unit is guessed.
fn parse_keep(text: &str) -> Result<Duration, String> {
    let length = parse_length(text)?;
    let text = text.trim();
    if text.parse::<f64>().is_ok() {
        return Err(format!("it needs a unit, such as {text}d for days or {text}h for hours"));
    }
    match text.strip_suffix(['m', 'M']).map(str::trim_end).filter(|number| number.parse::<f64>().is_ok()) {
        Some(number) => Err(format!("m may mean minutes or months: write {number}min, or days such as 30d")),
        None => Ok(length),
    }
}

fn parse_size_with_unit(text: &str) -> Result<u64, String> {
    match text.trim().parse::<f64>() {
        Ok(_) => Err("it needs a unit, such as 500M or 8G, or B for bytes".into()),
        Err(_) => parse_size(text.trim()),
    }
}

#[derive(Debug, Clone, Default, Args)]
pub struct SharingArgs {
    /// Keep N general counters free for other programs, such as perf, and drop the least important columns [default: 0,
    /// and for serve and record --dir 2 if IPC, the clock and the named columns leave them]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub leave_counters: Option<usize>,
}

impl SharingArgs {
    /// A service runs for months, and `perf stat` on a command gets only the counters that it leaves.
    pub fn for_service(&self) -> LeaveCounters {
        self.leave_counters.map_or(LeaveCounters::IfSpare(2), LeaveCounters::from_flag)
    }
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
#[command(group = ArgGroup::new("destination").required(true))]
pub struct RecordArgs {
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE", group = "destination")]
    pub output: Option<PathBuf>,
    /// Overwrite it if it exists
    #[arg(long, conflicts_with = "dir")]
    pub force: bool,
    /// Write a series of recordings into this folder, and delete its oldest
    #[arg(long, value_name = "DIR", group = "destination")]
    pub dir: Option<PathBuf>,
    /// How far back that series reaches, such as 12h or 30d [default: 7d]
    #[arg(long, value_name = "DURATION", conflicts_with = "output", value_parser = parse_keep, allow_hyphen_values = true)]
    pub keep: Option<Duration>,
    /// Keep the series within this size, such as 500M [default: 2G]; or stop when the file reaches it
    #[arg(long, value_name = "SIZE", value_parser = parse_size_with_unit)]
    pub max_size: Option<u64>,
    /// Also record each package's temperature and power, though a read may interrupt one of its CPUs
    #[arg(long)]
    pub sensors: bool,
    /// Leave out the processes, which are most of a busy machine's recording
    #[arg(long, conflicts_with_all = ["tasks", "group_by", "pid", "user"])]
    pub no_tasks: bool,
    #[command(flatten)]
    pub monitor: MonitorArgs,
}

impl RecordArgs {
    pub fn bounds(&self) -> Bounds {
        Bounds {
            keep: nanos(self.keep.unwrap_or(DEFAULT_KEEP)),
            max_size: self.max_size.unwrap_or(DEFAULT_FOLDER_SIZE),
        }
    }
}

#[derive(Debug, Default, Args)]
pub struct ReplayArgs {
    /// A recording, or a folder of them [default: /var/lib/pmctop, that of pmctop-record.service]
    #[arg(value_name = "FILE|DIR")]
    pub file: Option<PathBuf>,
    /// Begin at this local time: 03:00, '2026-12-30 03:00', yesterday, -2h, '10m ago' or RFC 3339
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub from: Option<TypedTime>,
    /// End at this time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub to: Option<TypedTime>,
    /// List what happened: each finding with its times and processes, and the reboots and holes
    #[arg(long, conflicts_with_all = ["count", "group_by", "follow"])]
    pub summary: bool,
    /// Print reports, and wait for more as the recording grows
    #[arg(short, long, conflicts_with = "to")]
    pub follow: bool,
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
    #[arg(long, value_name = "OUT.json", conflicts_with_all = ["samples", "from", "to", "summary", "follow"])]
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

impl ReplayArgs {
    pub fn path(&self) -> &Path {
        self.file.as_deref().unwrap_or(SERVICE_FOLDER.as_ref())
    }

    /// Those at which the samples end that `--from` and `--to` choose.
    pub fn times(&self, timeline: &Timeline) -> Result<RangeInclusive<Nanos>> {
        let span = timeline.span().unwrap_or_default();
        let reference = Reference { zone: Zone::local(), now: clock::unix_time(), recorded: span.from..=span.to };
        let (from, to) = resolve_range(self.from.as_ref(), self.to.as_ref(), &reference)?.into_inner();
        // A report's time is printed to the millisecond, and as `--to` it must include that report.
        Ok(from..=to.saturating_add(999_999))
    }

    pub fn why_no_sample(&self, timeline: &Timeline) -> String {
        let name = self.path().display();
        match timeline.span().filter(|_| self.from.is_some() || self.to.is_some()) {
            Some(span) => {
                let [from, to] = [span.from, span.to].map(|time| Zone::local().date_time(time));
                format!("{name} has no sample that ends at these times: it runs from {from} to {to}")
            }
            None => format!("{name} holds no sample that can be read"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_that_deletes_needs_a_unit_with_one_meaning() {
        for text in ["30", " 7 ", "0.5", "1e2"] {
            assert!(parse_keep(text).unwrap_err().contains("needs a unit"), "{text}");
        }
        for text in ["1m", "1M", "6 m ", "1.5m"] {
            assert!(parse_keep(text).unwrap_err().contains("minutes or months"), "{text}");
        }
        let seconds = ["1s", "1min", "1h 30m", "30d", "1month"].map(|text| parse_keep(text).unwrap().as_secs());
        assert_eq!(seconds, [1, 60, 5400, 2_592_000, 2_630_016]);
        for text in ["8", "50000", "50000 "] {
            assert!(parse_size_with_unit(text).unwrap_err().contains("needs a unit"), "{text}");
        }
        assert_eq!(["48000B", "500M "].map(parse_size_with_unit), [Ok(48_000), Ok(500_000_000)]);
    }
}
