//! Two runs side by side, and whether their figures count the same thing.

use super::{
    statistics::{noise::Confidence, pairs::Pairs},
    summaries::{line::SummaryLine, summary::Summary},
};
use crate::{base::text::listed, events::unit_meaning, metrics::Figure};

/// One metric in runs A and B.
#[derive(Debug, Clone, PartialEq)]
pub struct Comparison {
    pub key: String,
    pub a: Option<Figure>,
    pub b: Option<Figure>,
    pub change_pct: Option<f64>,
    /// `None` unless both sides know their noise.
    pub confidence: Option<Confidence>,
    /// Why the two cannot be compared.
    pub note: Option<String>,
}

/// Which event to count, on which side, to make two lines of different units compare.
fn remedy(a: &SummaryLine, b: &SummaryLine) -> String {
    let advice = |side: &str, own: &SummaryLine, other: &SummaryLine| {
        Some(format!("To compare, count {} on {side}.", own.event_in(other.units().first()?)?))
    };
    let on_a = advice("A", a, b);
    let on_b = advice("B", b, a);
    // Every P-core can count fused uops, so that is the best advice to give.
    let is_fused = |line: &SummaryLine| line.units().first() == Some(&"fused");
    let best = if is_fused(a) && !is_fused(b) { on_b.or(on_a) } else { on_a.or(on_b) };
    best.unwrap_or_else(|| "Neither processor has an event for the other's unit.".into())
}

/// Why two figures with the same key do not count the same thing.
fn mismatch(a: &SummaryLine, b: &SummaryLine) -> Option<String> {
    // A figure with no mode comes from the kernel's accounting, which is the same everywhere.
    let mode_a = a.mode()?;
    let mode_b = b.mode()?;
    if mode_a != mode_b {
        return Some(format!(
            "A counted {} and B {}. To compare, run both with the same privilege, or give both events :u.",
            mode_a.phrase(),
            mode_b.phrase()
        ));
    }
    if a.units() != b.units() {
        return Some(format!("A counts {} and B {}. {}", a.counted(), b.counted(), remedy(a, b)));
    }
    if a.units().is_empty() && !(a.builtin && b.builtin) && a.model_specific_events() != b.model_specific_events() {
        return Some(format!(
            "A counts {} and B {}, which are different events.",
            listed(a.model_specific_events(), "and"),
            listed(b.model_specific_events(), "and")
        ));
    }
    None
}

/// The note for a figure of one side only. If it counts uops, it may still be mistaken for the other side's.
fn one_sided(side: &str, line: &SummaryLine, other: &Summary) -> String {
    let counts_uops = line.units().iter().any(|unit| unit_meaning(unit).is_some());
    match other.line("uops_per_inst") {
        Some(uops) if counts_uops && uops.units() != line.units() => format!(
            "Only {side} has it. It counts {}, unlike the other side's {}. {}",
            line.counted(),
            uops.counted(),
            if side == "A" { remedy(line, uops) } else { remedy(uops, line) }
        ),
        _ => format!("Only {side} has it."),
    }
}

fn change_pct(a: &SummaryLine, b: &SummaryLine) -> Option<f64> {
    let before = a.value.value().filter(|before| *before != 0.0)?;
    Some(100.0 * (b.value.value()? - before) / before.abs())
}

fn confidence(a: &SummaryLine, b: &SummaryLine, pairs: Option<&Pairs>) -> Option<Confidence> {
    let mut confidence = match pairs {
        Some(pairs) => pairs.confidence(&a.key)?,
        None => Confidence::of_change(a.estimate()?, b.estimate()?),
    };
    // Only a user's formula can be negative.
    if let Some(interval) = confidence.interval.as_mut().filter(|_| b.builtin) {
        interval.low = interval.low.max(-100.0);
    }
    Some(confidence)
}

/// Every metric that has a value on either side. If the runs were made in `pairs`, those give the noise.
pub fn compare(a: &Summary, b: &Summary, pairs: Option<&Pairs>) -> Vec<Comparison> {
    let mut comparisons: Vec<Comparison> = Vec::new();
    for line in a.lines.iter().chain(&b.lines) {
        if line.value.value().is_none() || comparisons.iter().any(|known| known.key == line.key) {
            continue;
        }
        let of_a = a.line(&line.key);
        let of_b = b.line(&line.key);
        let note = match (of_a, of_b) {
            (Some(of_a), Some(of_b)) => mismatch(of_a, of_b),
            (Some(_), None) => Some(one_sided("A", line, b)),
            (None, _) => Some(one_sided("B", line, a)),
        };
        let comparable = of_a.zip(of_b).filter(|_| note.is_none());
        comparisons.push(Comparison {
            key: line.key.clone(),
            a: of_a.map(|line| line.value),
            b: of_b.map(|line| line.value),
            change_pct: comparable.and_then(|(a, b)| change_pct(a, b)),
            confidence: comparable.and_then(|(a, b)| confidence(a, b, pairs)),
            note,
        });
    }
    comparisons
}
