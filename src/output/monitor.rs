//! The monitor's batch output: one report for each sample, whether live or replayed.

use super::{Format, monitor_csv::CsvTable, monitor_json, monitor_table};
use crate::{
    metrics::{Evaluator, FindingTracker, Grouping, Snapshot},
    sample::{Context, Record},
};
use anyhow::Result;
use std::{io::Write, sync::Arc};

pub struct Printer {
    format: Format,
    grouping: Option<Grouping>,
    evaluator: Option<Arc<Evaluator>>,
    tracker: FindingTracker,
    /// Made from the first sample.
    csv: Option<CsvTable>,
    buffer: Vec<u8>,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            grouping: None,
            evaluator: None,
            tracker: FindingTracker::default(),
            csv: None,
            buffer: Vec::new(),
        }
    }

    /// With a grouping, the reports are of tasks.
    pub fn grouped_by(self, grouping: Option<Grouping>) -> Self {
        Self { grouping, ..self }
    }

    fn change_context(&mut self, context: &Arc<Context>) -> Result<()> {
        // A replay sends its context again with every sample.
        if self.evaluator.as_ref().is_some_and(|evaluator| Arc::ptr_eq(context, &evaluator.context)) {
            return Ok(());
        }
        self.evaluator = Some(Arc::new(Evaluator::new(context.clone(), &[])?));
        Ok(())
    }

    fn render(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.buffer.clear();
        match self.format {
            Format::Table => monitor_table::write(&mut self.buffer, snapshot, self.grouping)?,
            Format::Json => monitor_json::write(&mut self.buffer, snapshot, self.grouping),
            Format::Csv => {
                let table = self.csv.get_or_insert_with(|| CsvTable::new(&snapshot.evaluator, self.grouping));
                table.write(&mut self.buffer, snapshot)?;
            }
        }
        Ok(())
    }

    /// Each report goes out whole, in one write.
    pub fn print(&mut self, record: &Record, out: &mut dyn Write) -> Result<()> {
        match (record, &self.evaluator) {
            (Record::Context(context), _) => self.change_context(context)?,
            (Record::Sample(sample), Some(evaluator)) => {
                // CSV has no place for findings.
                let snapshot = match self.format {
                    Format::Csv => Snapshot::new(evaluator, sample),
                    Format::Table | Format::Json => self.tracker.snapshot(evaluator, sample),
                };
                self.render(&snapshot)?;
                out.write_all(&self.buffer)?;
                out.flush()?;
            }
            _ => {}
        }
        Ok(())
    }
}
