//! A watched CPU's spikes: the list, and the timeline of the selected one.

use crate::{
    base::text::{width, wrap},
    output::watch::{spike_stacks, spike_timeline, time_of},
    ui::draw::{Theme, labelled, paragraph},
    watch::report::{CpuReport, SpikeReport},
};
use ratatui::text::{Line, Span};

/// The list scrolls within this many lines, so that the tables below it stay in view.
const MOST_LISTED: usize = 5;

/// Cut between words, since part of a number would be a wrong one.
fn first_words(text: &str, columns: usize, more: &str) -> String {
    match wrap(text, columns.saturating_sub(1)).as_slice() {
        [first, _, ..] => {
            // A number at the end may have lost its unit.
            let is_number = |word: &str| word.parse::<f64>().is_ok();
            let kept = first.rsplit_once(' ').filter(|(_, last)| is_number(last)).map_or(&**first, |(kept, _)| kept);
            format!("{kept}{more}")
        }
        whole => whole.concat(),
    }
}

pub fn list(theme: Theme, cpu: &CpuReport, selected: usize, columns: usize) -> Vec<Line<'static>> {
    if cpu.spikes.is_empty() {
        return Vec::new();
    }
    let heading = Span::styled(format!("Spike {} of {}", selected + 1, cpu.spikes.len()), Theme::BOLD);
    let mut lines = vec![Line::from(vec![heading, Span::styled("  Enter opens its timeline", theme.dim())])];
    let first = (selected + 1).saturating_sub(MOST_LISTED);
    for (place, spike) in cpu.spikes.iter().enumerate().skip(first).take(MOST_LISTED) {
        let style = if place == selected { theme.selected() } else { theme.dim() };
        let time = time_of(spike);
        let room = columns.saturating_sub(width(&time) + 1);
        let text = format!(" {}", first_words(&spike.text, room, theme.glyphs.more));
        lines.push(Line::from(vec![Span::styled(time, style), Span::raw(text)]));
    }
    lines.push(Line::default());
    lines
}

pub fn timeline(theme: Theme, spike: Option<&SpikeReport>, columns: usize) -> Vec<Line<'static>> {
    let Some(spike) = spike else { return paragraph("This CPU has no spike.", Theme::PLAIN, columns) };
    let mut lines = paragraph(&format!("At {}, {}", time_of(spike), spike.text), Theme::PLAIN, columns);
    if let Some(fix) = &spike.fix {
        lines.extend(labelled(Span::styled("Fix: ", theme.key()), fix, Theme::PLAIN, columns));
    }
    let [parts, events] = spike_timeline(spike);
    for table in [parts].into_iter().chain(spike_stacks(spike)).chain([events]) {
        lines.push(Line::default());
        for (row, line) in table.into_iter().enumerate() {
            lines.push(Line::from(Span::styled(line, if row == 0 { Theme::BOLD } else { Theme::PLAIN })));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_sentence_is_cut_between_words() {
        assert_eq!(first_words("it takes 1.325 ms", 13, "~"), "it takes~");
        assert_eq!(first_words("it takes 1.325 ms", 16, "~"), "it takes~");
        assert_eq!(first_words("it takes 1.325 ms", 18, "~"), "it takes 1.325 ms");
    }
}
