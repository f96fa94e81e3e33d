//! A stored result of `stat --vs`, or of `diff` of two files.

use super::{
    html::parts,
    section::{Section, Tone, Verdict},
};
use crate::{
    base::{error::Status, text::some_of},
    compare::{self, LimitVerdict},
    output::{
        diff::{self, Difference},
        document::Document,
    },
};
use maud::html;

fn verdict(difference: &Difference) -> Verdict {
    let Difference { a, b, comparisons, verdicts, .. } = difference;
    let significant = comparisons.iter().filter(|line| line.confidence.is_some_and(|own| own.is_significant));
    let changes = significant.map(|line| match line.change_pct {
        Some(change) => format!("{} ({change:+.1}%)", line.key),
        None => line.key.clone(),
    });
    let of_limit = |own: &LimitVerdict| format!("The limit on {} is {}. {}", own.limit.key, own.limit, own.text);
    let mut sentences = Vec::from_iter(verdicts.iter().map(of_limit));
    sentences.push(match some_of(changes) {
        Some(changes) => format!("From A to B, the significant changes are in {changes}."),
        None if comparisons.iter().any(|line| line.confidence.is_some()) => {
            "Every change from A to B is within the noise.".into()
        }
        None => "These runs cannot tell a change from noise.".into(),
    });
    let troubles = difference.troubles();
    let is_whole = troubles.is_empty();
    sentences.extend(troubles);
    let text = sentences.join(" ");
    match verdicts[..] {
        _ if [a, b].iter().any(|side| !side.summary.failures.is_empty()) => Verdict::of_status(Status::FAILED, text),
        [] if is_whole => Verdict { tone: Tone::Neutral, word: "compared", text },
        [] => Verdict { tone: Tone::Doubtful, word: "not whole", text },
        _ => Verdict::of_status(compare::status(verdicts), text),
    }
}

pub fn section(name: &str, difference: &Difference) -> Section {
    let (grid, notes) = difference.table();
    let page = html! {
        h2 { "The figures" }
        dl { dt { "A" } dd { (diff::title(&difference.a)) } dt { "B" } dd { (diff::title(&difference.b)) } }
        (parts::table(&grid))
        @for (index, note) in notes.iter().enumerate() { p.note { "[" (index + 1) "] " (note) } }
        p.note { (parts::MARKS) }
        (parts::list("Remarks", &difference.remarks()))
    };
    Section::new(format!("Comparison in {name}"), verdict(difference), difference.text(), page)
}
