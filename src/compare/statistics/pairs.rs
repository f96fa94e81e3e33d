//! Two commands that were run in pairs, so that drift and other load hit both alike.

use super::noise::Confidence;
use std::collections::HashMap;

/// For each pair, whether B goes first. That is so in half of them, which cancels a steady drift and any gain from
/// going second. Chance picks which, so that no rhythm of the machine can fall in step with the order.
pub fn mixed_order(pairs: usize, random: &mut fastrand::Rng) -> Vec<bool> {
    let odd_one = random.bool();
    let mut order = Vec::from_iter((0..pairs).map(|pair| (pair % 2 == 0) == odd_one));
    random.shuffle(&mut order);
    order
}

#[derive(Debug, Default)]
pub struct Pairs {
    count: usize,
    /// By key, A's and B's value in each pair that has both.
    values: HashMap<String, Vec<[f64; 2]>>,
}

impl Pairs {
    pub fn add<'a>(&mut self, figures: impl Iterator<Item = (&'a str, [f64; 2])>) {
        self.count += 1;
        for (key, values) in figures {
            self.values.entry(key.into()).or_default().push(values);
        }
    }

    /// `None` if some run lacks the figure, since its means are then not those of the pairs.
    pub fn confidence(&self, key: &str) -> Option<Confidence> {
        Confidence::of_pairs(self.of_every_run(key)?)
    }

    /// Whether the change differs significantly from this one. It needs no interval, so A's mean may be 0.
    pub fn rule_out(&self, key: &str, change_pct: f64) -> bool {
        let Some(values) = self.of_every_run(key) else { return false };
        let changed = Vec::from_iter(values.iter().map(|&[a, b]| [a + a.abs() * change_pct / 100.0, b]));
        Confidence::of_pairs(&changed).is_some_and(|confidence| confidence.is_significant)
    }

    fn of_every_run(&self, key: &str) -> Option<&[[f64; 2]]> {
        self.values.get(key).map(Vec::as_slice).filter(|values| values.len() == self.count)
    }
}
