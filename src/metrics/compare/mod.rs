//! Two runs side by side, and whether their figures count the same thing.

mod summary;

pub use summary::{KindBasis, Part, Summary, SummaryLine};

use super::{
    figure::Figure,
    statistics::{Confidence, Estimate},
};
use crate::{
    base::text::listed,
    events::{Catalog, Event, Lookup, Modes, VendorEvents, unit_meaning},
    machine::design,
};
use std::collections::BTreeSet;

/// Clocks and instructions go by several names, and are the same everywhere.
const SAME_EVERYWHERE: [&str; 7] = [
    "CPU_CLK_UNHALTED.THREAD",
    "CPU_CLK_UNHALTED.CORE",
    "ls_not_halted_cyc",
    "CPU_CYCLES",
    "INST_RETIRED",
    "INST_RETIRED.ANY",
    "ex_ret_instr",
];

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

/// The first words of what a unit of uops means, such as "fused uops".
pub fn unit_noun(unit: &str) -> Option<&'static str> {
    unit_meaning(unit)?.split([':', ',']).next()
}

impl Summary {
    /// The line with this key, if it has a value.
    fn line(&self, key: &str) -> Option<&SummaryLine> {
        self.lines.iter().find(|line| line.key == key && line.value.value().is_some())
    }
}

fn countable(catalog: &Catalog, role: &str) -> Option<Event> {
    let info = catalog.resolve(role, Lookup::Builtin).ok()?.pop()?;
    if info.is_countable() { Some(info.event) } else { None }
}

impl SummaryLine {
    fn estimate(&self) -> Option<Estimate> {
        Some(Estimate { mean: self.value.value()?, noise: self.noise? })
    }

    /// Lines of one processor that agree in this count the same thing.
    pub fn basis_id(&self) -> String {
        let events = if self.builtin { Vec::new() } else { self.model_specific_events() };
        // As in `mismatch`, a figure with no mode is like any other.
        format!("{:?} {:?} {events:?}", self.mode().unwrap_or_default(), self.units())
    }

    fn units(&self) -> BTreeSet<&str> {
        self.bases.iter().filter_map(|own| own.basis.unit.as_deref()).collect()
    }

    fn mode(&self) -> Option<Modes> {
        self.bases.first().map(|own| own.basis.mode)
    }

    fn events(&self) -> &[String] {
        self.bases.first().map_or(&[], |own| &own.basis.events)
    }

    /// The events that may mean something else on another processor.
    fn model_specific_events(&self) -> Vec<&str> {
        self.events().iter().map(String::as_str).filter(|event| !SAME_EVERYWHERE.contains(event)).collect()
    }

    /// What it counts, in words.
    fn counted(&self) -> String {
        let nouns =
            self.units().into_iter().map(|unit| unit_noun(unit).map_or(format!("{unit} events"), str::to_owned));
        let nouns = listed(nouns, "and");
        let event = self.events().first().map_or("no event", String::as_str);
        if nouns.is_empty() { event.into() } else { format!("{nouns} ({event})") }
    }

    /// The event on this side's processor that counts in `unit`.
    fn event_in(&self, unit: &str) -> Option<String> {
        let catalog = Catalog::for_design(design::named(&self.bases.first()?.kind)?, &VendorEvents::default());
        let event = match unit {
            "fused" => countable(&catalog, "uops")?,
            "unfused" => countable(&catalog, "uops_unfused")?,
            "L1D" => countable(&catalog, "l1d_fills")?,
            // Nehalem counts L2 demand misses only as the difference of two events.
            "L2" => countable(&catalog, "l2_demand_misses").or_else(|| countable(&catalog, "l2_misses"))?,
            _ => return None,
        };
        // The event for uops counts whichever unit its core has.
        if unit_meaning(unit).is_some() && event.unit.as_deref() != Some(unit) {
            return None;
        }
        let hint = if unit == "L2" { ", as -m l2_demand_mpki uses it" } else { "" };
        Some(format!("{} (0x{:04X}{hint})", event.mnemonic, event.encoding.config[0]))
    }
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

fn confidence(a: &SummaryLine, b: &SummaryLine) -> Option<Confidence> {
    let mut confidence = Confidence::of_change(a.estimate()?, b.estimate()?);
    // Only a user's formula can be negative.
    if let Some(interval) = confidence.interval.as_mut().filter(|_| b.builtin) {
        interval.low = interval.low.max(-100.0);
    }
    Some(confidence)
}

/// Every metric that has a value on either side.
pub fn compare(a: &Summary, b: &Summary) -> Vec<Comparison> {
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
            confidence: comparable.and_then(|(a, b)| confidence(a, b)),
            note,
        });
    }
    comparisons
}
