//! A stored result of `stat`.

use super::{
    html::{
        charts::{self, Bar},
        parts,
    },
    section::{Section, Tone, Verdict},
};
use crate::{
    base::units::span,
    output::{
        document::Document,
        stat::{self, StatResult},
    },
};
use maud::html;

pub fn section(name: &str, result: &StatResult) -> Section {
    let about = &result.about;
    let elapsed = |seconds: f64| span((seconds * 1e9) as u64);
    let mut text = format!("{}: {}.", stat::title(result), elapsed(result.elapsed_s));
    let (tone, word) = match about.status {
        0 => (Tone::Neutral, "measured"),
        status => {
            text += &format!(" Its last run ended with status {status}.");
            (Tone::Doubtful, "not whole")
        }
    };
    let runs = about.spread.get(stat::ELAPSED).map(|spread| {
        let lengths = [("fastest", spread.min), ("mean", result.elapsed_s), ("slowest", spread.max)];
        lengths.map(|(label, length)| Bar { label: label.into(), length, text: elapsed(length) })
    });
    let page = html! {
        h2 { "The figures" }
        @if let Some(runs) = &runs { (charts::bars("Elapsed time of a run", runs)) }
        (parts::table(&stat::main_table(result, &["", "Figure", "value", "deviation", "from"])))
        @if let Some(kinds) = stat::kinds_table(result) { (parts::table(&kinds)) }
        p.note { (parts::MARKS) }
        (parts::list("Notes", &about.notes))
        (parts::machine(&about.processor, about.host.as_ref()))
    };
    Section::new(format!("Counts in {name}"), Verdict { tone, word, text }, result.text(), page)
}
