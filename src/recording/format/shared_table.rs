//! Stores a table of processes in the first sample that has it. Later samples only say where it is.

use crate::sample::{ProcessTable, Sample};
use std::{borrow::Cow, sync::Arc};

/// A table is stored again this often, so that damage costs the sleeping processes of no more samples.
const REPEAT_EVERY: usize = 256;

/// The table that was last stored or read whole.
#[derive(Debug, Clone, Default)]
pub struct SharedTable {
    table: Arc<ProcessTable>,
    samples_since: usize,
}

impl SharedTable {
    /// Call for each sample that is written.
    pub fn leave_out<'a>(&mut self, sample: &'a Sample) -> Cow<'a, Sample> {
        self.samples_since += 1;
        if !Arc::ptr_eq(&self.table, &sample.process_table) || self.samples_since == REPEAT_EVERY {
            *self = Self { table: sample.process_table.clone(), samples_since: 0 };
        }
        if self.samples_since == 0 || self.table.processes.is_empty() {
            return Cow::Borrowed(sample);
        }
        let taken_at = self.table.taken_at;
        let reference = ProcessTable { taken_at, processes: Vec::new(), samples_back: self.samples_since };
        Cow::Owned(Sample { process_table: Arc::new(reference), ..sample.clone() })
    }

    /// Call for each sample that is read. One whose table has not been read keeps its `samples_back`.
    pub fn put_back(&mut self, sample: &mut Sample) {
        if sample.process_table.samples_back == 0 {
            self.table = sample.process_table.clone();
        } else if sample.process_table.taken_at == self.table.taken_at {
            sample.process_table = self.table.clone();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_stored_seldom_and_never_taken_for_another() {
        let sample = |taken_at| {
            let table = ProcessTable { taken_at, processes: vec![Arc::default()], samples_back: 0 };
            Sample { process_table: Arc::new(table), ..Sample::default() }
        };
        let (first, second) = (sample(1), sample(2));
        let mut writer = SharedTable::default();
        let samples = [&first; 300].into_iter().chain([&second; 2]);
        let mut stored = Vec::from_iter(samples.map(|sample| writer.leave_out(sample).into_owned()));
        let whole = (0..stored.len()).filter(|&index| !stored[index].process_table.processes.is_empty());
        assert_eq!(Vec::from_iter(whole), [0, 256, 300]);
        stored.remove(300);
        let mut reader = SharedTable::default();
        stored.iter_mut().for_each(|sample| reader.put_back(sample));
        assert!(stored[..300].iter().all(|sample| *sample == first));
        assert!(stored[300].all_processes().is_empty());
    }
}
