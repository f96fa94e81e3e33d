//! Charts in inline SVG. What is flagged differs in shape as well as in colour, so that it shows in print.

use super::scale::Scale;
use crate::{
    base::{text::some_of, units::span},
    metrics::history::Series,
};
use maud::{Markup, html};

const WIDTH: f64 = 760.0;
const LEFT: f64 = 52.0;
const RIGHT: f64 = WIDTH - 30.0;
const TOP: f64 = 16.0;
const BOTTOM: f64 = 156.0;
/// More labels would overlap, so only those of flagged columns are written.
const MOST_LABELS: usize = 48;
/// A stroke so short that only its caps show. One of no length at all may be left out of a print.
const DOT: &str = "h.1";

fn figure(title: &str, height: f64, note: Option<String>, drawing: Markup) -> Markup {
    html! {
        figure {
            @if !title.is_empty() { figcaption { (title) } }
            svg viewBox={ "0 0 " (WIDTH) " " (height) } role="img" aria-label=(title) { (drawing) }
            @if let Some(note) = note { p.note { (note) } }
        }
    }
}

fn value_axis(scale: &Scale) -> Markup {
    html! {
        @for tick in scale.ticks() {
            @let y = scale.place(tick);
            line.grid x1=(LEFT) x2=(RIGHT) y1=(y) y2=(y) {}
            text x=(LEFT - 6.0) y=(y) dy="4" text-anchor="end" { (scale.label(tick)) }
        }
    }
}

/// The end of a name tells hosts of one rack apart as often as its start does.
fn shortened(label: &str, most: usize) -> String {
    let characters = Vec::from_iter(label.chars());
    if characters.len() <= most {
        return label.into();
    }
    characters[..most / 2].iter().chain(&['…']).chain(&characters[characters.len() - (most - 1) / 2..]).collect()
}

pub struct Curve<'a> {
    pub label: String,
    pub series: &'a Series,
    pub is_flagged: bool,
}

/// It is broken where a value is missing. A lone point shows as a dot.
fn path_of(times_s: &[f64], values: &[Option<f64>], x: &Scale, y: &Scale) -> String {
    let mut path = String::new();
    let mut is_drawing = false;
    for (&time, value) in times_s.iter().zip(values) {
        if let Some(value) = value {
            let point = format!("{} {}", x.place(time), y.place(*value));
            path += &if is_drawing { format!("L{point}") } else { format!("M{point}{DOT}") };
        }
        is_drawing = value.is_some();
    }
    path
}

/// Each of the `phases` is a time and the name of what begins then.
pub fn over_time(title: &str, times_s: &[f64], mut curves: Vec<Curve>, phases: &[(f64, &str)]) -> Markup {
    let values = curves.iter().flat_map(|curve| curve.series.values.iter().flatten().copied());
    let (Some(y), Some(&end)) = (Scale::around(values, BOTTOM..TOP), times_s.last()) else { return html! {} };
    let x = Scale::of_time(end, LEFT..RIGHT);
    curves.sort_by_key(|curve| curve.is_flagged);
    let flagged = some_of(curves.iter().filter(|curve| curve.is_flagged).map(|curve| &curve.label));
    let mut notes = Vec::from_iter(flagged.map(|labels| format!("Thick and red: {labels}.")));
    if let Some(mark) = curves.iter().find_map(|curve| curve.series.marks.first()) {
        notes.push(format!("Some or all of these figures are {}.", mark.into_str()));
    }
    let drawing = html! {
        (value_axis(&y))
        @for tick in x.ticks() { text x=(x.place(tick)) y=(BOTTOM + 16.0) text-anchor="middle" { (span((tick * 1e9).round() as u64)) } }
        @for (from, name) in phases.iter().filter(|(from, _)| *from < end) {
            @let at = x.place(*from);
            line.guide x1=(at) x2=(at) y1="2" y2=(BOTTOM) {}
            text x=(at) dx="5" y="11" { (name) }
        }
        @for curve in &curves {
            path.many[curves.len() > 4].flagged[curve.is_flagged] d=(path_of(times_s, &curve.series.values, &x, &y)) {
                title { (curve.label) }
            }
        }
    };
    figure(title, BOTTOM + 24.0, (!notes.is_empty()).then(|| notes.join(" ")), drawing)
}

/// A core with its value, or a host with those of all its cores.
pub struct Column {
    pub label: String,
    pub values: Vec<f64>,
    pub is_flagged: bool,
}

pub fn spread(title: &str, columns: &[Column], median: Option<f64>) -> Markup {
    let values = columns.iter().flat_map(|column| column.values.iter().copied());
    let Some(y) = Scale::around(values, BOTTOM..TOP) else { return html! {} };
    let label =
        |column: &Column| (columns.len() <= MOST_LABELS || column.is_flagged).then(|| shortened(&column.label, 20));
    let longest = columns.iter().filter_map(label).map(|label| label.chars().count()).max().unwrap_or(0);
    let dots = |column: &Column, x: f64| {
        let mut places = Vec::from_iter(column.values.iter().map(|&value| y.place(value).round() as i64));
        places.sort_unstable();
        places.dedup();
        String::from_iter(places.iter().map(|place| format!("M{x} {place}{DOT}")))
    };
    let drawing = html! {
        (value_axis(&y))
        @if let Some(at) = median.map(|median| y.place(median)) { line.guide x1=(LEFT) x2=(RIGHT) y1=(at) y2=(at) {} }
        @for (index, column) in columns.iter().enumerate() {
            @let x = (LEFT + (RIGHT - LEFT) * (index as f64 + 0.5) / columns.len() as f64).round();
            path.dots.flagged[column.is_flagged] d=(dots(column, x)) { title { (column.label) } }
            @if let Some(label) = label(column) {
                text.flagged[column.is_flagged] text-anchor="end" transform={ "translate(" (x + 4.0) " " (BOTTOM + 12.0) ") rotate(-60)" } { (label) }
            }
        }
    };
    figure(title, BOTTOM + 22.0 + 6.5 * longest as f64, None, drawing)
}

pub struct Bar {
    pub label: String,
    /// In any unit, since the longest bar gets the whole width.
    pub length: f64,
    pub text: String,
}

pub fn bars(title: &str, bars: &[Bar]) -> Markup {
    const ROW: f64 = 17.0;
    const START: f64 = 250.0;
    let Some(longest) = bars.iter().map(|bar| bar.length).reduce(f64::max).filter(|&most| most > 0.0) else {
        return html! {};
    };
    let drawing = html! {
        @for (row, bar) in bars.iter().enumerate() {
            @let (top, width) = (row as f64 * ROW, ((WIDTH - START - 90.0) * bar.length / longest).round().max(1.0));
            text x=(START - 8.0) y=(top + 12.0) text-anchor="end" { (shortened(&bar.label, 36)) }
            @if bar.length > 0.0 { rect x=(START) y=(top + 2.0) width=(width) height="12" {} }
            text x=(START + width + 6.0) y=(top + 12.0) { (bar.text) }
        }
    };
    figure(title, bars.len() as f64 * ROW, None, drawing)
}

/// What the values of a key are, with their unit.
pub fn quantity(key: &str) -> &str {
    match key {
        "busy_pct" => "Busy time (%)",
        "ghz" => "Clock (GHz)",
        "ipc" => "Instructions per cycle",
        "celsius" => "Temperature (°C)",
        "thermal_throttles" => "Thermal throttles",
        "watts" => "Power (W)",
        "rounds_per_s" => "Compute (rounds/s)",
        "mem_read_gbs" => "Memory reads (GB/s)",
        "mem_write_gbs" => "Memory writes (GB/s)",
        "loop_gbs" => "Memory loop (GB/s)",
        key => key,
    }
}
