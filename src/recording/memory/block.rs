//! Some samples in a row, as bytes.
//!
//! Most of a busy machine's sample is names, command lines and cgroups, which stay the same and come first in their
//! rows. A row therefore refers to its task's first row in the block for the bytes that they begin with. That costs a
//! refresh far less time than a compressor would, and any sample can still be read alone.

use crate::{
    base::units::Nanos,
    recording::format::v2::Wire,
    sample::{Context, Period, Pid, ProcessTable, Sample},
};
use std::{collections::HashMap, mem::take, ops::Range, sync::Arc};

/// A generous guess at what a context takes, so that a storm of them stays within the bound too.
const CONTEXT_BYTES_PER_CPU: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum RowKey {
    Task(Pid),
    Account(Pid, Pid),
    Process(Pid),
}

#[derive(Debug)]
pub struct Entry {
    pub context: Arc<Context>,
    pub period: Period,
    offset: usize,
    /// Samples that share a table of processes have the same one.
    pub table_offset: usize,
}

#[derive(Debug, Default)]
pub struct Block {
    /// The number of its first sample.
    pub first: usize,
    pub entries: Vec<Entry>,
    /// The sum of the intervals, which setting the clock does not change.
    pub length: Nanos,
    bytes: Vec<u8>,
    context_bytes: usize,
}

/// What only the block that is being filled needs.
#[derive(Debug, Default)]
pub struct Filling {
    first_rows: HashMap<RowKey, Range<usize>>,
    table: Option<(Arc<ProcessTable>, usize)>,
    row: Vec<u8>,
}

impl Block {
    pub fn starting_at(first: usize) -> Self {
        Self { first, ..Self::default() }
    }

    pub fn size(&self) -> usize {
        self.bytes.len() + self.entries.len() * size_of::<Entry>() + self.context_bytes
    }

    pub fn seal(&mut self) {
        self.bytes.shrink_to_fit();
        self.entries.shrink_to_fit();
    }

    fn put_rows<T: Wire>(&mut self, rows: &[T], key: impl Fn(&T) -> RowKey, filling: &mut Filling) {
        rows.len().put(&mut self.bytes);
        for row in rows {
            filling.row.clear();
            row.put(&mut filling.row);
            // The length before the fields changes with the numbers at their end.
            let mut fields = &filling.row[..];
            usize::take(&mut fields);
            let first_row = filling.first_rows.entry(key(row)).or_default();
            let shared = self.bytes[first_row.clone()].iter().zip(fields).take_while(|(old, new)| old == new).count();
            ((first_row.start, shared), fields.len() - shared).put(&mut self.bytes);
            if shared == 0 {
                *first_row = self.bytes.len()..self.bytes.len() + fields.len();
            }
            self.bytes.extend_from_slice(&fields[shared..]);
        }
    }

    fn take_rows<T: Wire>(&self, input: &mut &[u8]) -> Option<Vec<T>> {
        let mut rows = Vec::new();
        let mut row = Vec::new();
        for _ in 0..usize::take(input)? {
            let ((start, shared), own): ((usize, usize), usize) = Wire::take(input)?;
            row.clear();
            (shared + own).put(&mut row);
            row.extend_from_slice(self.bytes.get(start..start + shared)?);
            row.extend_from_slice(input.split_off(..own)?);
            rows.push(T::take(&mut &row[..])?);
        }
        Some(rows)
    }

    fn put_table(&mut self, table: &Arc<ProcessTable>, filling: &mut Filling) -> usize {
        if let Some((latest, offset)) = &filling.table
            && Arc::ptr_eq(latest, table)
        {
            return *offset;
        }
        let offset = self.bytes.len();
        table.taken_at.put(&mut self.bytes);
        self.put_rows(&table.processes, |process| RowKey::Process(process.pid), filling);
        filling.table = Some((table.clone(), offset));
        offset
    }

    /// The sample is left as it was. Its rows are taken out for a moment, which spares a copy of the rest.
    pub fn add(&mut self, context: &Arc<Context>, sample: &mut Sample, filling: &mut Filling) {
        let table_offset = self.put_table(&sample.process_table, filling);
        let offset = self.bytes.len();
        self.put_rows(&sample.tasks, |task| RowKey::Task(task.tid), filling);
        self.put_rows(&sample.accounts, |account| RowKey::Account(account.pid, account.tid), filling);
        self.put_rows(&sample.processes, |process| RowKey::Process(process.pid), filling);
        let rows = (take(&mut sample.tasks), take(&mut sample.accounts), take(&mut sample.processes));
        let table = take(&mut sample.process_table);
        sample.put(&mut self.bytes);
        (sample.tasks, sample.accounts, sample.processes) = rows;
        sample.process_table = table;

        if self.entries.last().is_some_and(|latest| !Arc::ptr_eq(&latest.context, context)) {
            self.context_bytes += CONTEXT_BYTES_PER_CPU * context.machine.cpus.len();
        }
        self.length = self.length.saturating_add(sample.interval);
        let period = Period::ending(sample.unix_time, sample.interval);
        self.entries.push(Entry { context: context.clone(), period, offset, table_offset });
    }

    pub fn table(&self, entry: &Entry) -> Option<ProcessTable> {
        let input = &mut &self.bytes[entry.table_offset..];
        Some(ProcessTable { taken_at: Wire::take(input)?, processes: self.take_rows(input)?, samples_back: 0 })
    }

    pub fn sample(&self, entry: &Entry, process_table: Arc<ProcessTable>) -> Option<Sample> {
        let input = &mut &self.bytes[entry.offset..];
        let (tasks, accounts, processes) = (self.take_rows(input)?, self.take_rows(input)?, self.take_rows(input)?);
        Some(Sample { tasks, accounts, processes, process_table, ..Sample::take(input)? })
    }
}
