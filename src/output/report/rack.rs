//! The checks or soaks of many hosts.

use super::{
    check,
    html::{
        charts::{self, Column, quantity},
        parts,
    },
    section::{Section, Tone, Verdict},
};
use crate::{
    base::{error::Status, text::counted, units::size},
    compare::{Range, Survey},
    machine::MemoryModule,
    output::rack::{HostResult, RackReport, Standing},
};
use maud::{Markup, html};

/// Of more hosts than this, those that the verdict does not name get a row and no section.
const MOST_IN_FULL: usize = 4;

/// The longest end that all the names share, from a dot on.
fn shared_domain(names: &[String]) -> &str {
    let Some(first) = names.first() else { return "" };
    let mut ends = first.match_indices('.').map(|(start, _)| &first[start..]);
    ends.find(|end| names.iter().all(|name| name.ends_with(end))).unwrap_or_default()
}

fn spread(survey: &Survey, range: &Range) -> Markup {
    let domain = shared_domain(&survey.names);
    let column = |name: &String| Column {
        label: name.strip_suffix(domain).unwrap_or(name).into(),
        values: Vec::new(),
        is_flagged: false,
    };
    let mut columns = Vec::from_iter(survey.names.iter().map(column));
    for &(side, value) in &range.values {
        columns[side].values.push(value);
    }
    for outlier in survey.outliers.iter().filter(|outlier| outlier.key == range.key) {
        columns[outlier.side].is_flagged = true;
    }
    charts::spread(&format!("{} of each {}, by host", quantity(&range.key), range.scope), &columns, Some(range.median))
}

fn host_row(rack: &RackReport, host: &HostResult) -> Markup {
    let standing = rack.standing(host);
    let tone = match standing {
        Standing::Fail => Tone::Bad,
        Standing::Pass => Tone::Good,
        _ => Tone::Doubtful,
    };
    let inventory = host.result.as_ref().ok().and_then(|result| result.host.inventory.as_ref());
    html! {
        tr {
            td { (parts::tag(tone, &standing.into_str().replace('_', " "))) }
            td { (host.name) }
            @if let Some(own) = inventory {
                td { (own.product.as_deref().unwrap_or("-")) }
                td { (own.serial.as_deref().unwrap_or("-")) }
                td.right { (own.cores) }
                td { (own.known_modules().map(MemoryModule::summary).or(own.memory_bytes.map(|bytes| size(bytes as f64))).unwrap_or_default()) }
            } @else {
                td colspan="4" { @if let Err(error) = &host.result { (error) } }
            }
        }
    }
}

fn page(rack: &RackReport) -> Markup {
    let survey = &rack.survey;
    html! {
        @for (heading, sentences) in rack.remarks() { (parts::list(heading, &sentences)) }
        @if !survey.ranges.is_empty() {
            h2 { "The spread" }
            (parts::table(&rack.comparison().ranges()))
            p.note { "A dashed line is the median. A host with an outlier has red squares." }
            @for range in survey.ranges.iter().filter(|range| range.max > 0.0) { (spread(survey, range)) }
        }
        h2 { "The hosts" }
        @for (processor, count) in rack.comparison().processors() { p { (counted(count, "host")) ": " (processor) } }
        table {
            thead { tr { th { "Result" } th { "Host" } th { "Product" } th { "Serial number" } th.right { "Cores" } th { "Memory" } } }
            @for host in &rack.hosts { (host_row(rack, host)) }
        }
    }
}

/// The rack as a whole, and then its hosts. `noun` is `Check` or `Soak`.
pub fn sections(noun: &str, rack: &RackReport) -> Vec<Section> {
    let title = format!("{noun} of {}", counted(rack.hosts.len() as u64, "host"));
    let mut verdict = Verdict::of_status(rack.status(), rack.verdict());
    if verdict.tone == Tone::Good && !rack.survey.outliers.is_empty() {
        verdict.tone = Tone::Doubtful;
    }
    let mut sections = vec![Section::new(title, verdict, rack.evidence(), page(rack))];
    for host in &rack.hosts {
        if let Ok(result) = &host.result
            && (rack.hosts.len() <= MOST_IN_FULL || rack.stands_out(host))
        {
            let mut section = check::section(&host.name, result, &rack.outliers_of(host));
            // Only the rack knows of a limit, or of hardware that its like have.
            if rack.standing(host) == Standing::Fail {
                section.verdict = Verdict::of_status(Status::FAILED, section.verdict.text);
            }
            sections.push(Section { is_detail: true, ..section });
        }
    }
    sections
}
