//! Tables, lists and facts.

use crate::{
    machine::HostIdentity,
    output::{check::facts_of, grid::Grid, report::section::Tone},
};
use maud::{Markup, html};

pub const MARKS: &str = "A figure marked ~ is scaled or estimated, and one marked * lacks some of its CPUs or runs.";

/// Its first row is the heading. It is empty without another row.
pub fn table(grid: &Grid) -> Markup {
    let [heading, rows @ ..] = grid.rows() else { return html! {} };
    let class = |column| grid.is_right_aligned(column).then_some("right");
    html! {
        @if !rows.is_empty() {
            table {
                thead { tr { @for (column, cell) in heading.iter().enumerate() { th class=[class(column)] { (cell) } } } }
                @for row in rows {
                    tr { @for (column, cell) in row.iter().enumerate() { td class=[class(column)] { (cell) } } }
                }
            }
            @if let Some(footnote) = &grid.footnote { p.note { (footnote) } }
        }
    }
}

pub fn list(heading: &str, sentences: &[String]) -> Markup {
    html! { @if !sentences.is_empty() { h2 { (heading) } ul { @for sentence in sentences { li { (sentence) } } } } }
}

pub fn tag(tone: Tone, word: &str) -> Markup {
    html! { span class={ "tag " (tone.into_str()) } { (word) } }
}

pub fn machine(processor: &str, host: Option<&HostIdentity>) -> Markup {
    html! {
        h2 { "The machine" }
        dl {
            dt { "Processor" } dd { (processor) }
            @for (title, value) in host.map(facts_of).unwrap_or_default() { dt { (title) } dd { (value) } }
        }
    }
}
