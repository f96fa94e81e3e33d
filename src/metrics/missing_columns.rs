//! A table leaves out a column that can never have a value. If the user asked for it, a line says why.

use super::snapshot::Snapshot;
use crate::sample::Reason;

impl Snapshot {
    /// One sentence for each reason, with the metrics that it keeps from being shown.
    pub fn why_not_shown(&self) -> Vec<String> {
        let evaluator = &self.evaluator;
        let asked_for = self.context().plan.columns.insisted.iter().filter_map(|key| evaluator.column_of(key));
        let mut groups: Vec<(Reason, Vec<&str>)> = Vec::new();
        for metric in asked_for.filter(|&metric| !evaluator.is_available(metric)) {
            let Some(reason) = self.row(self.system_row())[metric].missing() else { continue };
            let key = evaluator.metrics[metric].key();
            match groups.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, keys)) => keys.push(key),
                None => groups.push((reason, vec![key])),
            }
        }
        groups.iter().map(|(reason, keys)| format!("Not shown: {}. {}", keys.join(", "), reason.sentence())).collect()
    }
}
