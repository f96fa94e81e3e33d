//! Lets each sample list every process, at the cost of those that have changed.

use crate::sample::{ProcessInfo, ProcessTable, Sample, find_process};
use std::sync::Arc;

#[derive(Default)]
pub struct Listing {
    table: Arc<ProcessTable>,
    /// The entries that samples have held only because the table is out of date.
    carried: usize,
}

impl Listing {
    /// `living` are all processes, ascending by id. The sample already has those that ran.
    pub fn complete(&mut self, living: Vec<&Arc<ProcessInfo>>, sample: &mut Sample) {
        let mut listed = self.table.processes.iter().peekable();
        let mut changed = Vec::new();
        let mut exited = Vec::new();
        for &process in &living {
            while let Some(gone) = listed.next_if(|old| old.pid < process.pid) {
                exited.push(gone.pid);
            }
            let is_unchanged =
                listed.next_if(|old| old.pid == process.pid).is_some_and(|old| Arc::ptr_eq(old, process));
            if !is_unchanged && find_process(&sample.processes, process.pid).is_none() {
                changed.push(process.clone());
            }
        }
        exited.extend(listed.map(|gone| gone.pid));
        self.carried += changed.len() + exited.len();
        // By then a new table would have cost no more.
        if self.table.processes.is_empty() || self.carried > living.len() {
            let processes = living.into_iter().cloned().collect();
            self.table = Arc::new(ProcessTable { taken_at: sample.unix_time, processes, samples_back: 0 });
            self.carried = 0;
        } else {
            sample.processes.extend(changed);
            sample.processes.sort_by_key(|process| process.pid);
            sample.exited = exited;
        }
        sample.process_table = self.table.clone();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_lists_every_process_and_holds_only_the_changes() {
        let process = |pid, state| Arc::new(ProcessInfo { pid, state: Some(state), ..ProcessInfo::default() });
        let mut living = Vec::from_iter((1..=8).map(|pid| process(pid, 'S')));
        let mut listing = Listing::default();
        let mut held = |living: &[Arc<ProcessInfo>]| {
            let mut sample = Sample::default();
            listing.complete(living.iter().collect(), &mut sample);
            assert_eq!(sample.all_processes(), Vec::from_iter(living));
            sample.processes.len() + sample.exited.len()
        };
        assert_eq!([held(&living), held(&living)], [0, 0]);
        living.remove(2);
        living[0] = process(1, 'T');
        living.push(process(9, 'S'));
        assert_eq!([held(&living), held(&living), held(&living), held(&living)], [3, 3, 0, 0]);
    }
}
