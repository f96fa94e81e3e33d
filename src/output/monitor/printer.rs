//! The monitor's batch output: one report for each sample, whether live or replayed.

use super::{csv::CsvTable, json, table};
use crate::{
    base::text::printable,
    findings::{Observation, Stream},
    metrics::Grouping,
    output::document::Format,
    sample::Record,
};
use anyhow::Result;
use std::io::Write;

pub struct Printer {
    format: Format,
    grouping: Option<Grouping>,
    stream: Stream,
    /// Made from the first sample.
    csv: Option<CsvTable>,
    buffer: Vec<u8>,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        let stream = if format == Format::Csv { Stream::without_findings() } else { Stream::default() };
        Self { format, grouping: None, stream, csv: None, buffer: Vec::new() }
    }

    /// With a grouping, the reports are of tasks.
    pub fn grouped_by(self, grouping: Option<Grouping>) -> Self {
        Self { grouping, ..self }
    }

    fn render(&mut self, host: Option<&str>, observed: &Observation) -> Result<()> {
        self.buffer.clear();
        // Whoever chose processes wants to see them.
        if !observed.snapshot.context().plan.filter.is_empty() {
            self.grouping.get_or_insert(Grouping::Process);
        }
        match self.format {
            Format::Table => {
                if let Some(host) = host {
                    write!(self.buffer, "{host}  ")?;
                }
                table::write(&mut self.buffer, observed, self.grouping)?;
            }
            Format::Json => json::write(&mut self.buffer, host, observed, self.grouping),
            Format::Csv => {
                let table = self
                    .csv
                    .get_or_insert_with(|| CsvTable::new(&observed.snapshot.evaluator, self.grouping, host.is_some()));
                table.write(&mut self.buffer, host, &observed.snapshot)?;
            }
        }
        Ok(())
    }

    /// Lets the findings take in a record that is not printed.
    pub fn skip(&mut self, record: &Record) -> Result<()> {
        self.stream.apply(record).map(drop)
    }

    pub fn print(&mut self, record: &Record, out: &mut dyn Write) -> Result<()> {
        match self.stream.apply(record)? {
            Some(observed) => self.print_observation(None, &observed, out),
            None => Ok(()),
        }
    }

    /// `host` is that of `--host`. Each report goes out whole, in one write.
    pub fn print_observation(&mut self, host: Option<&str>, observed: &Observation, out: &mut dyn Write) -> Result<()> {
        self.render(host, observed)?;
        out.write_all(&self.buffer)?;
        Ok(out.flush()?)
    }

    /// In place of a host's report. CSV has no row for it.
    pub fn print_failure(&mut self, host: &str, reason: &str, out: &mut dyn Write) -> Result<()> {
        self.buffer.clear();
        match self.format {
            Format::Table => writeln!(self.buffer, "{host}  no report: {}\n", printable(reason))?,
            Format::Json => json::write_failure(&mut self.buffer, host, reason),
            Format::Csv => {}
        }
        out.write_all(&self.buffer)?;
        Ok(out.flush()?)
    }
}
