//! The clock, heat and power of a soak over time.

use super::parts::counted_or_timed;
use crate::{
    machine::CpuId,
    metrics::{
        Scope, Snapshot,
        history::{HistoryBuilder, SeriesName},
    },
};
use std::collections::BTreeMap;

/// Adds one reading. `timed_ghz` has the clocks that the CPUs timed in the same interval.
pub fn add(history: &mut HistoryBuilder, snapshot: &Snapshot, timed_ghz: &BTreeMap<CpuId, f64>) {
    for (index, row) in snapshot.shown_rows() {
        let (scope, id, keys) = match row.scope {
            Scope::Core(id) => ("core", id, ["ghz", "celsius"]),
            Scope::Package(id) => ("package", id, ["watts", "celsius"]),
            _ => continue,
        };
        for key in keys {
            let Some(column) = snapshot.evaluator.column_of(key) else { continue };
            let mut figure = snapshot.row(index)[column];
            if key == "ghz" {
                figure = counted_or_timed(figure, row.cpus.iter().filter_map(|cpu| timed_ghz.get(&cpu).copied()));
            }
            history.add(SeriesName { key: key.into(), scope: scope.into(), id }, &row.cpus, figure);
        }
    }
}
