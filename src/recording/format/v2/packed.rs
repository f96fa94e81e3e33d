//! Packs a sample's tasks and processes as deflated tables.

use super::{
    budget::reserve,
    differences::{TableReader, TableWriter},
    task_tables::TaskTables,
    wire::{Columns, FieldReader},
};
use crate::sample::{ProcessInfo, Sample, TaskAccount, TaskSample};
use miniz_oxide::{deflate::compress_to_vec, inflate::decompress_to_vec_with_limit};
use std::{mem::swap, sync::Arc};

/// What is left is mostly counts, which higher levels shrink by only a hundredth or two.
const LEVEL: u8 = 2;
const LARGEST_UNPACKED: usize = 64 << 20;

fn exchange(tables: &mut TaskTables, sample: &mut Sample) {
    swap(&mut tables.tasks_incomplete, &mut sample.tasks_incomplete);
    swap(&mut tables.processes, &mut sample.processes);
    swap(&mut tables.accounts, &mut sample.accounts);
    swap(&mut tables.tasks, &mut sample.tasks);
    swap(&mut tables.listed, &mut Arc::make_mut(&mut sample.process_table).processes);
}

/// Moves them out of the sample, into the bytes that it returns. `None` if they are too many for any reader.
pub fn pack_tasks(sample: &mut Sample) -> Option<Vec<u8>> {
    // A reader that cannot unpack them must not take it that nothing ran.
    let mut tables = TaskTables { tasks_incomplete: true, ..TaskTables::default() };
    exchange(&mut tables, sample);
    let mut writer = TableWriter::default();
    tables.code(&mut writer)?;
    Some(compress_to_vec(&writer.finish(), LEVEL))
}

/// `None`, with the sample as it was, if the bytes are not tables that `read` knows.
pub fn unpack_tasks(packed: &[u8], read: fn(&[u8]) -> Option<TaskTables>, sample: &mut Sample) -> Option<()> {
    let bytes = decompress_to_vec_with_limit(packed, LARGEST_UNPACKED).ok()?;
    reserve::<u8>(bytes.len())?;
    exchange(&mut read(&bytes)?, sample);
    Some(())
}

/// As `pack_tasks` stores them.
pub fn of_differences(bytes: &[u8]) -> Option<TaskTables> {
    let mut tables = TaskTables::default();
    tables.code(&mut TableReader::new(bytes)?)?;
    Some(tables)
}

/// Stored files also have them with each value as it is, and with the accounts of processes before those of threads.
pub fn of_plain_columns(mut bytes: &[u8]) -> Option<TaskTables> {
    let mut fields = FieldReader::of_struct(&mut bytes)?;
    let shared = |processes: Vec<ProcessInfo>| processes.into_iter().map(Arc::new).collect();
    let mut tables = TaskTables {
        tasks_incomplete: fields.take()?,
        tasks: fields.take_with(TaskSample::take_columns)?,
        processes: shared(fields.take_with(ProcessInfo::take_columns)?),
        accounts: fields.take_with(TaskAccount::take_columns)?,
        listed: shared(fields.take_with(ProcessInfo::take_columns)?),
    };
    tables.accounts.sort_by_key(|account| (account.pid, account.tid));
    Some(tables)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        recording::format::v2::{budget::within_budget, wire::FieldWriter},
        sample::{Counts, ProcessTable, Reason},
    };
    use std::cell::RefCell;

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
            within_budget(|| of_plain_columns(&bytes)).is_some()
        };
        assert_eq!([1, 50].map(unpacks), [true, false]);
    }

    /// Ids repeat and are in no order, numbers lie at the edges of their types, and rows lack their neighbours' fields.
    fn odd_sample(random: &mut fastrand::Rng) -> Sample {
        let random = RefCell::new(random);
        let below = |end: usize| random.borrow_mut().usize(..end);
        let number = || [0, 1, 4096, 1 << 48, 1 << 63, u64::MAX, below(usize::MAX) as u64][below(7)];
        let id = || [0, 1, 2, 3, u32::MAX][below(5)];
        let flag = || below(2) == 0;
        let text = || ["", "a", "\u{1b}[2J\n"][below(3)];
        let process = |_| {
            Arc::new(ProcessInfo {
                pid: id(),
                user: flag().then(|| text().into()),
                command: flag().then(|| text().into()),
                cgroup: flag().then(|| text().into()),
                name: text().into(),
                state: flag().then_some('D'),
                ppid: flag().then(id),
                started: flag().then(number),
                cpu_time: flag().then(number),
                rss_bytes: flag().then(number),
            })
        };
        let account = |_| TaskAccount {
            pid: id(),
            tid: id(),
            state: flag().then_some('R'),
            started: number(),
            cpu_time: number(),
            user_time: number(),
            system_time: number(),
            major_faults: number(),
            wait_time: flag().then(number),
            preemptions: flag().then(number),
            lacks_threads: flag(),
        };
        let reading = |_| {
            let values = (0..below(4)).map(|_| number()).collect();
            (
                below(3),
                flag().then(|| Counts { enabled: number(), running: number(), values }).ok_or(Reason::OverBudget),
            )
        };
        let task = |_| TaskSample {
            pid: id(),
            tid: id(),
            name: text().into(),
            process_name: text().into(),
            cpu: id(),
            run_time: number(),
            switches: number(),
            switches_unknown: flag(),
            readings: (0..below(4)).map(reading).collect(),
            cpu_unknown: flag(),
            sampled_slices: id().into(),
            is_time_estimated: flag(),
        };
        Sample {
            tasks_incomplete: flag(),
            processes: (0..below(6)).map(process).collect(),
            accounts: (0..below(6)).map(account).collect(),
            tasks: (0..below(6)).map(task).collect(),
            process_table: Arc::new(ProcessTable {
                processes: (0..below(6)).map(process).collect(),
                ..ProcessTable::default()
            }),
            ..Sample::default()
        }
    }

    #[test]
    fn odd_tasks_come_back_exactly_and_damaged_tables_cause_no_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let whole = odd_sample(&mut random);
            let mut sample = whole.clone();
            let packed = pack_tasks(&mut sample).unwrap();
            unpack_tasks(&packed, of_differences, &mut sample).unwrap();
            assert_eq!(sample, whole);
            let mut bytes = decompress_to_vec_with_limit(&packed, LARGEST_UNPACKED).unwrap();
            let place = random.usize(..bytes.len());
            bytes[place] = random.u8(..);
            within_budget(|| of_differences(&bytes));
        }
    }

    #[test]
    fn a_text_that_is_stored_once_counts_in_each_row() {
        let unpacks = |rows: usize| {
            let process = Arc::new(ProcessInfo { cgroup: Some("x".repeat(1 << 20).into()), ..ProcessInfo::default() });
            let packed = pack_tasks(&mut Sample { processes: vec![process; rows], ..Sample::default() }).unwrap();
            within_budget(|| unpack_tasks(&packed, of_differences, &mut Sample::default())).is_some()
        };
        assert_eq!([100, 130].map(unpacks), [true, false]);
    }
}
