//! Packs a sample's tasks and processes. Stored field by field, like values lie together, and deflate finds them.

use super::{
    budget::reserve,
    wire::{Columns, FieldReader, FieldWriter},
};
use crate::sample::{ProcessInfo, ProcessTable, Sample, TaskAccount, TaskSample, WHOLE_PROCESS};
use miniz_oxide::{deflate::compress_to_vec, inflate::decompress_to_vec_with_limit};
use std::{mem::take, sync::Arc};

/// What is left is mostly counts, which higher levels shrink by only a hundredth or two.
const LEVEL: u8 = 2;
const LARGEST_UNPACKED: usize = 64 << 20;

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
    reserve::<u8>(bytes.len())?;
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::format::v2::budget::within_budget;

    #[test]
    fn the_tables_of_a_tiny_frame_share_one_bound() {
        let unpacks = |mib_each: usize| {
            let mut bytes = Vec::new();
            let mut fields = FieldWriter::new(&mut bytes);
            fields.put(&false);
            for row in [size_of::<TaskSample>(), size_of::<ProcessInfo>(), size_of::<TaskAccount>()] {
                fields.put_with(|out| {
                    let mut table = FieldWriter::new(out);
                    table.put(&((mib_each << 20) / row));
                    table.finish_struct();
                });
            }
            fields.finish_struct();
            within_budget(|| unpack_tasks(&compress_to_vec(&bytes, LEVEL), &mut Sample::default())).is_some()
        };
        assert_eq!([1, 50].map(unpacks), [true, false]);
    }
}
