//! Tables, CSV, JSON and Prometheus text.

pub mod check;
mod check_result;
pub mod diff;
pub mod explain;
pub mod grid;
mod host;
pub mod http;
mod json;
mod monitor;
mod monitor_csv;
mod monitor_json;
mod monitor_table;
pub mod prometheus;
pub mod stat;
mod stat_json;
pub mod survey;
#[cfg(test)]
pub mod tests;
pub mod topology;
mod topology_json;
pub mod tree;
pub mod watch;

pub use monitor::Printer;

pub use crate::base::SCHEMA;
use crate::base::text::inert;
use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;
use std::io::Write;

/// Sentences are wrapped to fit the smallest usual terminal.
const TEXT_WIDTH: usize = 80;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Csv,
    /// One object on each line
    Json,
}

/// A result that is printed once, in any format.
pub trait Document {
    fn text(&self) -> Vec<String>;

    /// The header, then the rows.
    fn records(&self) -> Vec<Vec<String>>;

    fn json(&self) -> impl Serialize;

    fn print(&self, format: Format, out: &mut dyn Write) -> Result<()> {
        let mut bytes = Vec::new();
        match format {
            Format::Table => {
                for line in self.text() {
                    writeln!(bytes, "{}", line.trim_end())?;
                }
            }
            Format::Json => {
                json::write(&mut bytes, &self.json());
                bytes.push(b'\n');
            }
            Format::Csv => {
                let mut writer = csv::Writer::from_writer(&mut bytes);
                for record in self.records() {
                    writer.write_record(record.iter().map(|field| csv_field(field)))?;
                }
                writer.flush()?;
            }
        }
        out.write_all(&bytes)?;
        Ok(out.flush()?)
    }
}

/// Text that a spreadsheet will not run. A negative number starts like a formula, and is left alone.
fn csv_field(field: &str) -> String {
    let is_negative_number = field.starts_with('-') && field.parse::<f64>().is_ok_and(f64::is_finite);
    if is_negative_number { field.into() } else { inert(field).into_owned() }
}

/// `text` wrapped after a label, with the later lines indented to match.
fn hanging(label: &str, text: &str) -> Vec<String> {
    let indent = crate::base::text::width(label);
    let lines = crate::base::text::wrap(text, TEXT_WIDTH.saturating_sub(indent).max(30)).into_iter().enumerate();
    lines.map(|(index, line)| format!("{:indent$}{line}", if index == 0 { label } else { "" })).collect()
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn strings<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}
