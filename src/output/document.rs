//! The formats, and results that are printed once.

use super::json;
use crate::base::text::inert;
use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;
use std::io::Write;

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
