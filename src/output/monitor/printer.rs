//! The monitor's batch output: one report for each sample, whether live or replayed.

use super::{csv::CsvTable, json, table};
use crate::{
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
        Self { format, grouping: None, stream: Stream::default(), csv: None, buffer: Vec::new() }
    }

    /// With a grouping, the reports are of tasks.
    pub fn grouped_by(self, grouping: Option<Grouping>) -> Self {
        Self { grouping, ..self }
    }

    fn render(&mut self, observed: &Observation) -> Result<()> {
        self.buffer.clear();
        // Whoever chose processes wants to see them.
        if !observed.snapshot.context().plan.filter.is_empty() {
            self.grouping.get_or_insert(Grouping::Process);
        }
        match self.format {
            Format::Table => table::write(&mut self.buffer, observed, self.grouping)?,
            Format::Json => json::write(&mut self.buffer, observed, self.grouping),
            Format::Csv => {
                let table = self.csv.get_or_insert_with(|| CsvTable::new(&observed.snapshot.evaluator, self.grouping));
                table.write(&mut self.buffer, &observed.snapshot)?;
            }
        }
        Ok(())
    }

    /// Lets the findings take in a record that is not printed.
    pub fn skip(&mut self, record: &Record) -> Result<()> {
        self.stream.apply(record).map(drop)
    }

    /// Each report goes out whole, in one write.
    pub fn print(&mut self, record: &Record, out: &mut dyn Write) -> Result<()> {
        if let Some(observed) = self.stream.apply(record)? {
            self.render(&observed)?;
            out.write_all(&self.buffer)?;
            out.flush()?;
        }
        Ok(())
    }
}
