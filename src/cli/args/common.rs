//! The flags that several commands share.

use crate::{
    base::units::{parse_delay, parse_duration},
    config::{Config, ThemeName, View},
    events::{Catalog, VendorEvents},
    machine::{CpuChoice, Machine, SysDir},
    metrics::registry,
    output::Format,
    recording::SMALLEST_MAX_SIZE,
    ui::Theme,
};
use anyhow::Result;
use clap::Args;
use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    time::Duration,
};

pub fn parse_length(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?).filter(|length| !length.is_zero()).ok_or("a duration must be longer than 0".into())
}

/// `10M` and `10MB` count in powers of 1000, and `10MiB` in powers of 1024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let text = text.to_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit: f64 = match text[number.len()..].trim_end_matches('b') {
        "" => 1.0,
        "k" => 1e3,
        "m" => 1e6,
        "g" => 1e9,
        "t" => 1e12,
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

fn metrics_help() -> String {
    let presets: Vec<&str> = registry::presets().iter().map(|preset| preset.name.as_str()).collect();
    format!("Metric keys, presets ({}) or 'key = formula'", presets.join(", "))
}

#[derive(Debug, Clone, Default, Args)]
pub struct FormatArg {
    /// The form of the output
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    pub format: Option<Format>,
}

impl FormatArg {
    pub fn or_table(&self) -> Format {
        self.format.unwrap_or_default()
    }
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
    #[arg(short, long, value_name = "METRICS", help = metrics_help())]
    pub metrics: Vec<String>,
    /// Add an event as a column; repeatable, or a comma list
    #[arg(short, long = "event", value_name = "EVENT")]
    pub events: Vec<String>,
    #[command(flatten)]
    pub files: FileArgs,
}

impl ColumnArgs {
    pub fn load(&self) -> Result<(Config, VendorEvents)> {
        let mut config = Config::load(self.files.config.as_deref())?;
        config.selection.apply_flags(&self.metrics, &self.events)?;
        Ok((config, load_events(&self.files.event_files)?))
    }
}

/// Fails if one of the files was written for another processor.
pub fn load_events(files: &[PathBuf]) -> Result<VendorEvents> {
    let vendor_events = VendorEvents::load(files)?;
    if !files.is_empty() {
        Catalog::for_machine(&Machine::read(&SysDir::live())?, &vendor_events).require_fit(&vendor_events)?;
    }
    Ok(vendor_events)
}

#[derive(Debug, Clone, Default, Args)]
pub struct SamplingArgs {
    /// Time between refreshes: 0.5 (seconds) or 500ms [default: 1]
    // The last one holds, so that the flags of a systemd unit's user can follow the unit's own.
    #[arg(short, long, value_parser = parse_delay, allow_hyphen_values = true, overrides_with = "delay")]
    pub delay: Option<Duration>,
    /// The CPUs: 2, 0-3,8, 4-N (to the last), 0-15:1/2 (one of every two), isolated or all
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
    /// The view that the screen opens on
    #[arg(long, ignore_case = true)]
    pub view: Option<View>,
}

impl DisplayArgs {
    pub fn is_batch(&self) -> bool {
        self.batch || self.format.format.is_some()
    }

    pub fn wants_screen(&self) -> bool {
        !self.is_batch() && io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }

    /// `implied` is the view that the command is about, if it is about one.
    pub fn view(&self, implied: Option<View>, config: &Config) -> View {
        self.view.or(implied).or(config.view).unwrap_or_default()
    }

    pub fn theme(&self, config: &Config) -> Theme {
        Theme::for_environment(self.theme.or(config.theme), self.ascii)
    }
}
