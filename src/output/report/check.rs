//! A stored check or soak.

use super::{
    html::{
        charts::{self, Column, Curve, quantity},
        parts,
    },
    section::{Section, Tone, Verdict},
};
use crate::{
    base::{text::listed, units::size},
    check::{CheckId, Grade, PartFigures},
    compare::Outlier,
    machine::{CpuSet, Inventory, MemoryModule},
    metrics::history::{History, Series},
    output::{
        check::{self, CheckResult},
        document::Document,
        grid::Grid,
    },
};
use indexmap::IndexSet;
use maud::{Markup, html};

/// `outliers` are the ways in which it differs from the others of its rack.
fn verdict(result: &CheckResult, outliers: &[&Outlier]) -> Verdict {
    let mut sentences = Vec::from_iter(check::failures(result).iter().map(|failure| format!("It {failure}")));
    sentences.extend(result.lack_of_evidence().map(|why| format!("It cannot pass, as {why}.")));
    if sentences.is_empty() {
        sentences.push("No check failed.".into());
    }
    for (grade, opening) in [(Grade::Warn, "There is a warning from"), (Grade::Skipped, "It skipped")] {
        let ids: IndexSet<_> =
            result.checks.iter().filter(|check| check.status == grade).map(|check| &check.id).collect();
        sentences.extend((!ids.is_empty()).then(|| format!("{opening} {}.", listed(ids, "and"))));
    }
    sentences.splice(..0, outliers.iter().map(|outlier| outlier.text.clone()));
    Verdict::of_status(result.status(), sentences.join(" "))
}

fn checks_table(result: &CheckResult) -> Markup {
    let tone = |grade| match grade {
        Grade::Pass => Tone::Good,
        Grade::Warn => Tone::Doubtful,
        Grade::Fail => Tone::Bad,
        Grade::Skipped => Tone::Neutral,
    };
    html! {
        h2 { "The checks" }
        table {
            thead { tr { th { "Result" } th { "Check" } th { "Evidence" } } }
            @for own in &result.checks {
                tr {
                    td { (parts::tag(tone(own.status), own.status.into_str())) }
                    td { (own.id) }
                    td { (own.text) div.note { (check::cpus_and_figures(own)) } }
                }
            }
        }
    }
}

/// The CPUs whose figure of this key a check or the rack found wanting.
fn flagged(result: &CheckResult, outliers: &[&Outlier], key: &str) -> CpuSet {
    let judges: &[CheckId] = match key {
        "ghz" => &[CheckId::Sustained, CheckId::Outliers],
        "celsius" => &[CheckId::Thermal],
        _ => &[],
    };
    let wanting = result.checks.iter().filter(|check| matches!(check.status, Grade::Warn | Grade::Fail));
    let by_checks = wanting.filter(|check| judges.iter().any(|id| id.as_ref() == check.id)).map(|check| &check.cpus);
    let by_rack = outliers.iter().filter(|outlier| outlier.key == key).map(|outlier| &outlier.cpus);
    by_checks.chain(by_rack).flat_map(CpuSet::iter).collect()
}

/// A curve for each core. A sensor that covers a whole package gives one for each package.
fn over_time(history: &History, key: &str, flagged: &CpuSet, phases: &[(f64, &str)]) -> Markup {
    let is_of = |series: &Series, scope: &str| series.name.key == key && series.name.scope == scope;
    let scope = if history.series.iter().any(|series| is_of(series, "core")) { "core" } else { "package" };
    let mut curves = Vec::new();
    for series in history.series.iter().filter(|series| is_of(series, scope)) {
        let label = format!("{scope} {} ({})", series.name.id, series.cpus.phrase());
        curves.push(Curve { label, series, is_flagged: series.cpus.overlaps(flagged) });
    }
    charts::over_time(&format!("{} of each {scope}, over time", quantity(key)), &history.times_s, curves, phases)
}

fn by_core(cores: &[PartFigures], key: &str, flagged: &CpuSet) -> Markup {
    let column = |core: &PartFigures| Column {
        label: format!("core {}", core.id),
        values: Vec::from_iter(core.value(key)),
        is_flagged: core.cpus.overlaps(flagged),
    };
    let peak = if key == "celsius" { ", at its peak" } else { "" };
    let estimated = if cores.iter().any(|core| core.is_estimated(key)) { ", estimated" } else { "" };
    let title = format!("{} of each core{peak}{estimated}", quantity(key));
    charts::spread(&title, &Vec::from_iter(cores.iter().map(column)), None)
}

fn figures(result: &CheckResult, outliers: &[&Outlier]) -> Markup {
    let phases = result.soak.map(|soak| [(0.0, "compute"), (soak.planned_s / 2.0, "memory")]);
    html! {
        h2 { "The cores" }
        @if let Some(soak) = result.soak { p { (check::soak_length(soak)) } }
        @for key in ["ghz", "celsius", "watts"] {
            @let flagged = flagged(result, outliers, key);
            @if let (Some(history), Some(phases)) = (&result.history, &phases) { (over_time(history, key, &flagged, phases)) }
            (by_core(&result.cores, key, &flagged))
        }
        (parts::table(&check::parts_table("core", &result.cores)))
        (parts::table(&check::parts_table("package", &result.packages)))
        @if let Some(note) = check::estimate_note(result) { p.note { (note) } }
    }
}

fn modules_table(inventory: &Inventory) -> Markup {
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
    let mut grid = Grid::new("<<>>><");
    grid.row(["Memory slot", "channel", "size", "MT/s", "rated MT/s", "part"]);
    for MemoryModule { slot, channel, bytes, speed_mts, rated_mts, part } in
        inventory.known_modules().unwrap_or_default()
    {
        let [speed, rated] = [speed_mts, rated_mts].map(|speed| speed.map(|speed| speed.to_string()));
        let cells =
            [Some(slot.clone()), channel.clone(), bytes.map(|bytes| size(bytes as f64)), speed, rated, part.clone()];
        grid.row(cells.map(or_dash));
    }
    html! {
        (parts::table(&grid))
        @if !inventory.empty_slots.is_empty() { p.note { "Empty slots: " (inventory.empty_slots.join(", ")) "." } }
    }
}

pub fn section(name: &str, result: &CheckResult, outliers: &[&Outlier]) -> Section {
    let page = html! {
        (parts::machine(&result.processor, Some(&result.host)))
        @if let Some(inventory) = &result.host.inventory { (modules_table(inventory)) }
        (checks_table(result))
        @if !result.cores.is_empty() { (figures(result, outliers)) }
    };
    let title = format!("{} of {name}", if result.soak.is_some() { "Soak" } else { "Check" });
    Section::new(title, verdict(result, outliers), result.text(), page)
}
