//! The flags of `watch`.

use super::common::{DisplayArgs, SamplingArgs};
use crate::{
    base::units::{Nanos, nanos, parse_duration, span},
    recording::SMALLEST_MAX_SIZE,
    sample::{Pid, trace::Limits},
};
use clap::{Args, builder::NonEmptyStringValueParser, value_parser};
use std::{ffi::OsString, path::PathBuf, time::Duration};

#[derive(Debug, Clone, Copy)]
struct TimeLimit {
    length: Nanos,
    has_unit: bool,
}

fn parse_time_limit(text: &str) -> Result<TimeLimit, String> {
    Ok(TimeLimit { length: nanos(parse_duration(text)?), has_unit: text.trim().parse::<f64>().is_err() })
}

/// `10M` and `10MB` count in powers of 1000, and `10MiB` in powers of 1024.
fn parse_size(text: &str) -> Result<u64, String> {
    let text = text.to_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit: f64 = match text[number.len()..].trim_end_matches('b') {
        "" => 1.0,
        "k" => 1e3,
        "m" => 1e6,
        "g" => 1e9,
        "ki" => 1024.0,
        "mi" => 1024.0 * 1024.0,
        "gi" => 1024.0 * 1024.0 * 1024.0,
        _ => f64::NAN,
    };
    match number.trim().parse::<f64>().map(|count| count * unit) {
        Ok(bytes) if bytes >= SMALLEST_MAX_SIZE as f64 => Ok(bytes as u64),
        Ok(bytes) if bytes >= 0.0 => Err(format!("the smallest size is {}k", SMALLEST_MAX_SIZE / 1000)),
        _ => Err("expected a size, such as 500k, 10M or 1G".into()),
    }
}

fn parse_rate(text: &str) -> Result<f64, String> {
    text.trim()
        .parse()
        .ok()
        .filter(|rate: &f64| rate.is_finite() && *rate >= 0.0)
        .ok_or("expected a number, 0 or more".into())
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Limits, each of which makes the watch a gate")]
pub struct LimitArgs {
    /// Longest time from when a workload's thread was due until it ran
    #[arg(long, value_name = "DURATION", value_parser = parse_time_limit)]
    max_latency: Option<TimeLimit>,
    /// Longest activation of a workload's thread, which is its deadline
    #[arg(long, value_name = "DURATION", value_parser = parse_time_limit)]
    max_run: Option<TimeLimit>,
    /// Most runs of other tasks
    #[arg(long, value_name = "N")]
    max_intrusions: Option<u64>,
    /// Longest preemption of the workload
    #[arg(long, value_name = "DURATION", value_parser = parse_time_limit)]
    max_preemption: Option<TimeLimit>,
    /// Longest stretch of idle time
    #[arg(long, value_name = "DURATION", value_parser = parse_time_limit)]
    max_idle: Option<TimeLimit>,
    /// Longest time between two activations of a workload's thread
    #[arg(long, value_name = "DURATION", value_parser = parse_time_limit)]
    max_period: Option<TimeLimit>,
    /// Most system management interrupts
    #[arg(long, value_name = "N")]
    max_smi: Option<u64>,
    /// Longest run of an interrupt handler; it implies --trace-irqs
    #[arg(long, value_name = "DURATION", value_parser = parse_time_limit)]
    max_irq_time: Option<TimeLimit>,
    /// Most interrupts a second, over the whole watch
    #[arg(long, value_name = "N", value_parser = parse_rate)]
    max_irq_rate: Option<f64>,
}

impl LimitArgs {
    pub fn limits(&self) -> Limits {
        let length = |limit: Option<TimeLimit>| limit.map(|limit| limit.length);
        Limits {
            intrusions: self.max_intrusions,
            preemption: length(self.max_preemption),
            idle: length(self.max_idle),
            period: length(self.max_period),
            smi: self.max_smi,
            irq_rate: self.max_irq_rate,
            latency: length(self.max_latency),
            run: length(self.max_run),
            irq_time: length(self.max_irq_time),
            ..Limits::default()
        }
    }

    /// A bare number is seconds, as everywhere. Whoever meant microseconds has a gate that cannot fail.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (flag, limit) in [
            ("--max-preemption", self.max_preemption),
            ("--max-latency", self.max_latency),
            ("--max-run", self.max_run),
            ("--max-irq-time", self.max_irq_time),
            ("--max-idle", self.max_idle),
            ("--max-period", self.max_period),
        ] {
            if let Some(TimeLimit { length: length @ 1.., has_unit: false }) = limit {
                warnings.push(format!(
                    "{flag} has no unit, so it is in seconds: the limit is {}. Write a unit, as in 50us, 50ms or 50s",
                    span(length)
                ));
            }
        }
        warnings
    }
}

#[derive(Debug, Args)]
#[command(
    mut_arg("cpus", |arg| arg.help("The CPUs to watch [default: isolated]")),
    mut_arg("events", |arg| arg.help("Count an event on the watched CPUs, for the report; repeatable, or a comma list")),
    mut_arg("hands_off", |arg| arg.help("With none, read the watched CPUs' counters at every refresh, not only at both ends")),
)]
pub struct WatchArgs {
    #[command(flatten)]
    pub sampling: SamplingArgs,
    /// The workload is this process [default: a real-time one, or whichever holds each CPU longest]
    #[arg(short, long, conflicts_with = "command", value_parser = value_parser!(Pid).range(1..=i64::from(i32::MAX)))]
    pub pid: Option<Pid>,
    /// Only this thread is the workload, and its process's others are intruders; repeatable
    #[arg(long = "thread", value_name = "NAME|TID", value_parser = NonEmptyStringValueParser::new())]
    pub threads: Vec<String>,
    /// An expected visitor, which is listed and is no intrusion; repeatable, and NAME may end in *
    #[arg(long = "allow", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub allowed: Vec<String>,
    /// Leave out this much of the start; it counts towards --for
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub warmup: Option<Duration>,
    /// End the watch when a limit is broken, once that spike is whole
    #[arg(long)]
    pub stop_on_breach: bool,
    /// Write the report to this file, apart from a command's output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Also record the watch
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Keep the recording within this size, such as 10M; its report stays exact
    #[arg(long, value_name = "SIZE", requires = "record", value_parser = parse_size)]
    pub max_size: Option<u64>,
    /// Overwrite the recording if it exists
    #[arg(long, requires = "record")]
    pub force: bool,
    /// Time each interrupt handler, which costs the CPU a microsecond or two for each
    #[arg(long)]
    pub trace_irqs: bool,
    /// Do not trace wake-ups, which costs the CPU a few microseconds for each
    #[arg(long)]
    pub no_latency: bool,
    /// Sample the counters at each switch, to show why a slow run was slow
    #[arg(long)]
    pub counters: bool,
    #[command(flatten)]
    pub display: DisplayArgs,
    /// Start this on the CPUs as the workload
    #[arg(last = true)]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub limits: LimitArgs,
}

impl WatchArgs {
    pub fn limits(&self) -> Limits {
        Limits {
            threads: self.threads.clone(),
            allowed: self.allowed.clone(),
            warmup: self.warmup.map(nanos).filter(|&warmup| warmup > 0),
            ..self.limits.limits()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::{Command, FromArgMatches};

    #[test]
    fn sizes_as_typed() {
        let sizes =
            ["10M", "1.5 GB", "64KiB", "40000", "10", "-1M", "M", "5x"].map(|text| parse_size(text).unwrap_or(0));
        assert_eq!(sizes, [10_000_000, 1_500_000_000, 65_536, 40_000, 0, 0, 0, 0]);
    }

    #[test]
    fn a_limit_without_a_unit_is_seconds_and_draws_a_warning() {
        let line = ["watch", "--max-preemption", "50", "--max-idle", "50us", "--max-period", "0"];
        let args =
            LimitArgs::from_arg_matches(&LimitArgs::augment_args(Command::new("")).get_matches_from(line)).unwrap();
        assert_eq!((args.limits().preemption, args.limits().idle), (Some(50_000_000_000), Some(50_000)));
        assert!(matches!(&args.warnings()[..], [only] if only.starts_with("--max-preemption has no unit")));
    }
}
