//! The machines of another model than nearly all the rest. Only like models are compared, so nothing else names them.

use super::summaries::summary::{Side, Summary};
use std::collections::HashMap;

/// With fewer of one model, the rack is mixed on purpose.
const NEARLY_ALL: f64 = 0.75;

pub struct OddModel {
    /// Index of the file.
    pub side: usize,
    pub key: &'static str,
    /// The number of machines of its model, and of the usual one.
    pub count: usize,
    pub usual_count: usize,
    /// It follows the machine's name and a colon.
    pub text: String,
}

fn odd_in(sides: &[Side], key: &'static str, model: fn(&Summary) -> Option<&str>) -> Vec<OddModel> {
    let models = Vec::from_iter(sides.iter().enumerate().filter_map(|(side, own)| Some((side, model(&own.summary)?))));
    let mut counts = HashMap::<&str, usize>::new();
    for &(_, name) in &models {
        *counts.entry(name).or_default() += 1;
    }
    let usual = counts.iter().find(|(_, count)| **count as f64 >= NEARLY_ALL * models.len() as f64);
    let Some((&usual, &usual_count)) = usual else { return Vec::new() };
    let odd = |&(side, name): &(usize, &str)| {
        let text = format!("its {key} is {name}, where {usual_count} others have {usual}.");
        OddModel { side, key, count: counts[name], usual_count, text }
    };
    models.iter().filter(|(_, name)| *name != usual).map(odd).collect()
}

/// Among the results of `check`.
pub(super) fn odd_models(sides: &[Side]) -> Vec<OddModel> {
    let mut odd = odd_in(sides, "processor", |summary| summary.inventory().map(|_| summary.processor.as_str()));
    odd.extend(odd_in(sides, "product", |summary| summary.inventory()?.product.as_deref()));
    odd
}
