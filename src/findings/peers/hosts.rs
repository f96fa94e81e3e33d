//! Which hosts of a rack differ from their like, as they run. Their loads are not known to be equal, so a difference is
//! a lead and no verdict.

use super::{
    LEAST_ALIKE,
    margins::{Norm, Tolerance},
};
use crate::metrics::Snapshot;
use std::collections::HashMap;

/// The metrics by which hosts are compared.
pub const KEYS: [&str; 5] = ["busy_pct", "ipc", "ghz", "celsius", "watts"];
/// Below this, the clock and IPC describe little but waking up.
const LEAST_BUSY_PCT: f64 = 25.0;
/// In points of `busy_pct`.
const OTHER_LOAD: f64 = 25.0;

/// A value or none for each of `KEYS`.
pub type Figures = [Option<f64>; KEYS.len()];

/// What hosts must have in common to be compared.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Build {
    pub processor: String,
    pub cpus: usize,
    is_user_only: bool,
}

/// One host over one interval.
#[derive(Debug, Clone)]
pub struct Standing {
    pub build: Build,
    /// Without those that say nothing of the host.
    figures: Figures,
}

/// The metric that stands for one of `KEYS`. A package's sensor is cheaper to read than those of its cores.
pub fn metric_of(snapshot: &Snapshot, key: &str) -> Option<usize> {
    let has_value = |&metric: &usize| snapshot.row(snapshot.system_row())[metric].value().is_some();
    let find = |key| snapshot.evaluator.builtin(key).filter(has_value);
    find(key).or_else(|| find("package_celsius").filter(|_| key == "celsius"))
}

impl Standing {
    pub fn of(snapshot: &Snapshot) -> Self {
        let context = snapshot.context();
        let value = |key| snapshot.row(snapshot.system_row())[metric_of(snapshot, key)?].value();
        let busy = value("busy_pct").unwrap_or(0.0);
        let is_telling = |key| match key {
            "ipc" => busy >= LEAST_BUSY_PCT,
            "ghz" => {
                busy >= LEAST_BUSY_PCT
                    && !context.plan.shown.iter().any(|cpu| context.settings.may_save_power(cpu, busy))
            }
            _ => true,
        };
        let build = Build {
            processor: context.machine.title(),
            cpus: context.plan.shown.len(),
            is_user_only: context.plan.user_only,
        };
        Self { build, figures: KEYS.map(|key| value(key).filter(|_| is_telling(key))) }
    }
}

fn differs(key: &str, value: f64, norm: Norm) -> bool {
    match Tolerance::of(key) {
        Some(tolerance) => tolerance.is_exceeded(value, norm, 0.0),
        None => (value - norm.median).abs() > OTHER_LOAD && norm.is_far_from(value),
    }
}

/// For each host, the median of its like in each figure in which it differs. A host without a standing has no like.
pub fn differences(hosts: &[Option<&Standing>]) -> Vec<Figures> {
    let mut alike: HashMap<&Build, Vec<(usize, &Figures)>> = HashMap::new();
    for (index, host) in hosts.iter().enumerate() {
        if let Some(host) = host {
            alike.entry(&host.build).or_default().push((index, &host.figures));
        }
    }
    let mut differences = vec![Figures::default(); hosts.len()];
    for members in alike.values() {
        for (column, key) in KEYS.into_iter().enumerate() {
            let values = Vec::from_iter(members.iter().filter_map(|(_, figures)| figures[column]));
            if values.len() < LEAST_ALIKE {
                continue;
            }
            let norm = Norm::of(&values);
            for (index, figures) in members {
                if figures[column].is_some_and(|value| differs(key, value, norm)) {
                    differences[*index][column] = Some(norm.median);
                }
            }
        }
    }
    differences
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differing(hosts: &[(&str, [f64; 5])]) -> Vec<(usize, &'static str)> {
        let standing = |(processor, figures): &(&str, [f64; 5])| Standing {
            build: Build { processor: processor.to_string(), cpus: 8, is_user_only: false },
            figures: figures.map(Some),
        };
        let standings = Vec::from_iter(hosts.iter().map(standing));
        let mut found = Vec::new();
        for (host, usual) in differences(&Vec::from_iter(standings.iter().map(Some))).into_iter().enumerate() {
            found.extend(KEYS.into_iter().zip(usual).filter_map(|(key, usual)| usual.map(|_| (host, key))));
        }
        found
    }

    #[test]
    fn a_host_is_held_against_three_or_more_of_its_own_build() {
        let (usual, slow_and_hot) = ([90.0, 2.0, 3.0, 60.0, 200.0], [95.0, 2.1, 2.4, 90.0, 210.0]);
        let idle = [5.0, 2.0, 3.0, 30.0, 200.0];
        let rack = [("a", usual), ("a", slow_and_hot), ("a", usual), ("a", idle), ("a", usual), ("b", slow_and_hot)];
        assert_eq!(differing(&rack), [(1, "ghz"), (1, "celsius"), (3, "busy_pct")]);
        assert_eq!(differing(&rack[..2]), []);
    }

    #[test]
    fn where_all_differ_none_is_marked() {
        let rack = [10.0, 30.0, 50.0, 70.0, 90.0].map(|busy| ("a", [busy, busy / 30.0, 3.0, busy, 3.0 * busy]));
        assert_eq!(differing(&rack), []);
    }
}
