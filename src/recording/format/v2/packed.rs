//! Packs a sample's tasks and processes. Stored field by field, like values lie together, and deflate finds them.

use super::wire::{Columns, FieldReader, FieldWriter};
use crate::sample::{ProcessInfo, ProcessTable, Sample, TaskAccount, TaskSample, WHOLE_PROCESS};
use miniz_oxide::{deflate::compress_to_vec, inflate::decompress_to_vec_with_limit};
use std::{mem::take, sync::Arc};

/// What is left is mostly counts, which higher levels shrink by only a hundredth or two.
const LEVEL: u8 = 2;
const LARGEST_UNPACKED: usize = 128 << 20;

/// Moves them out of the sample, into the bytes that it returns.
pub fn pack_tasks(sample: &mut Sample) -> Vec<u8> {
    // A process with one thread has two accounts that are alike. Apart, the second half of a column repeats the first.
    let mut accounts = take(&mut sample.accounts);
    accounts.sort_by_key(|account| account.tid != WHOLE_PROCESS);
    let ProcessTable { taken_at, processes, samples_back } = Arc::unwrap_or_clone(take(&mut sample.process_table));
    sample.process_table = Arc::new(ProcessTable { taken_at, processes: Vec::new(), samples_back });
    let mut bytes = Vec::new();
    let mut fields = FieldWriter::new(&mut bytes);
    // A reader that cannot unpack them must not take it that nothing ran.
    fields.put(&std::mem::replace(&mut sample.tasks_incomplete, true));
    fields.put_with(|out| TaskSample::put_columns(&take(&mut sample.tasks), out));
    fields.put_with(|out| ProcessInfo::put_columns(&take(&mut sample.processes), out));
    fields.put_with(|out| TaskAccount::put_columns(&accounts, out));
    fields.put_with(|out| ProcessInfo::put_columns(&processes, out));
    fields.finish_struct();
    compress_to_vec(&bytes, LEVEL)
}

/// `None`, with the sample as it was, if the bytes are not what `pack_tasks` gives.
pub fn unpack_tasks(packed: &[u8], sample: &mut Sample) -> Option<()> {
    let bytes = decompress_to_vec_with_limit(packed, LARGEST_UNPACKED).ok()?;
    let mut fields = FieldReader::of_struct(&mut &bytes[..])?;
    let shared = |processes: Vec<ProcessInfo>| processes.into_iter().map(Arc::new).collect();
    let tasks_incomplete = fields.take()?;
    let tasks = fields.take_with(TaskSample::take_columns)?;
    let processes = shared(fields.take_with(ProcessInfo::take_columns)?);
    let mut accounts = fields.take_with(TaskAccount::take_columns)?;
    accounts.sort_by_key(|account| (account.pid, account.tid));
    Arc::make_mut(&mut sample.process_table).processes = shared(fields.take_with(ProcessInfo::take_columns)?);
    *sample = Sample { tasks_incomplete, tasks, processes, accounts, ..take(sample) };
    Some(())
}
