//! One watched CPU's evidence, gaps, intruders, histograms and audit.

use super::spikes;
use crate::{
    base::text::width,
    output::watch::{bin_label, chain_remarks, chains, remarks, tables, tracing_costs, used_bins},
    ui::{
        draw::{Canvas, FRAME_COLUMNS, FRAME_ROWS, REST, Theme, labelled, length, paragraph, verdict_style},
        state::State,
    },
    watch::{
        Report,
        report::{CpuReport, Gaps},
    },
};
use ratatui::{
    style::Style,
    text::{Line, Span},
};

const HISTOGRAM_WIDTH: usize = 40;
const LONGEST_BAR: u64 = 18;
/// The histograms stand beside the tables if that leaves the tables this much.
const TABLES_WIDTH: usize = 76;
/// Otherwise they come after this many tables: those of the gaps and the intruders.
const TABLES_BEFORE_HISTOGRAMS: usize = 2;

fn histogram(theme: Theme, name: &str, gaps: &Gaps, style: Style) -> Vec<Line<'static>> {
    let bins = used_bins(gaps);
    let Some(most) = bins.iter().map(|bin| bin.count).max() else { return Vec::new() };
    let mut lines = vec![Line::from(Span::styled(format!("Histogram of {name}"), Theme::BOLD))];
    for bin in bins {
        // Rounded up, so that a single long gap still shows.
        let bar = theme.glyphs.bar.repeat(bin.count.saturating_mul(LONGEST_BAR).div_ceil(most) as usize);
        lines.push(Line::from(vec![
            Span::styled(format!("{:>8} ", bin_label(bin)), theme.dim()),
            Span::raw(format!("{:>7} ", bin.count)),
            Span::styled(bar, style),
        ]));
    }
    lines.push(Line::default());
    lines
}

fn histograms(theme: Theme, cpu: &CpuReport) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    if let Some(noise) = cpu.noise() {
        lines.extend(histogram(theme, "noise", noise, theme.accent()));
    }
    if let Some(latency) = &cpu.latency {
        lines.extend(histogram(theme, "latency", latency, theme.accent()));
    }
    lines.extend(histogram(theme, "preemptions", &cpu.preemptions, theme.warn()));
    if let Some(interrupts) = &cpu.interrupt_time {
        lines.extend(histogram(theme, "interrupts", interrupts, theme.series(2)));
    }
    lines.extend(histogram(theme, "sleeps", &cpu.sleeps, theme.good()));
    if let Some(idle) = &cpu.idle {
        lines.extend(histogram(theme, "idle", idle, theme.accent()));
    }
    lines
}

/// A table's line that is too long ends before a figure, not within one.
fn whole_cells(mut line: &str, columns: usize) -> &str {
    while width(line) > columns
        && let Some((before, _last_cell)) = line.rsplit_once("  ")
    {
        line = before;
    }
    line
}

fn text(
    theme: Theme,
    report: &Report,
    cpu: &CpuReport,
    mut histograms: Vec<Line<'static>>,
    selected_spike: usize,
    columns: usize,
) -> Vec<Line<'static>> {
    let mut lines = paragraph(&cpu.evidence, Theme::PLAIN, columns);
    lines.push(Line::default());
    lines.extend(spikes::list(theme, cpu, selected_spike, columns));
    for remark in chain_remarks(&report.chains) {
        lines.extend(paragraph(&remark, Theme::PLAIN, columns));
    }
    let of_chains = Some(chains(&report.chains)).filter(|table| !table.is_empty());
    for (place, table) in of_chains.into_iter().chain(tables(cpu, report.duration_s)).enumerate() {
        if place == TABLES_BEFORE_HISTOGRAMS {
            lines.append(&mut histograms);
        }
        for (row, line) in table.iter().enumerate() {
            let style = if row == 0 { Theme::BOLD } else { Theme::PLAIN };
            lines.push(Line::from(Span::styled(whole_cells(line, columns).to_owned(), style)));
        }
        lines.push(Line::default());
    }
    lines.append(&mut histograms);
    for remark in [remarks(cpu)].into_iter().chain(tracing_costs(report)) {
        lines.extend(paragraph(&remark, Theme::PLAIN, columns));
    }
    lines.push(Line::default());
    for finding in report.audit.iter().filter(|finding| finding.cpus.contains(cpu.cpu)) {
        lines.extend(labelled(
            Span::styled("! ", theme.warn().patch(Theme::BOLD)),
            &finding.text,
            Theme::PLAIN,
            columns,
        ));
    }
    lines
}

pub fn render(canvas: &mut Canvas, report: &Report, cpu: &CpuReport, state: &mut State) {
    let theme = canvas.theme;
    let mut histograms = histograms(theme, cpu);
    let mut text_area = canvas.area;
    if canvas.width() >= TABLES_WIDTH + HISTOGRAM_WIDTH && !histograms.is_empty() {
        let [left, right] = canvas.split_columns([REST, length(HISTOGRAM_WIDTH)]);
        canvas.within(right).framed(&[], "").paragraph(std::mem::take(&mut histograms));
        text_area = left;
    }
    let canvas = &mut canvas.within(text_area);
    state.watch_spike = state.watch_spike.min(cpu.spikes.len().saturating_sub(1));
    let lines = text(theme, report, cpu, histograms, state.watch_spike, canvas.width().saturating_sub(FRAME_COLUMNS));
    // A page down keeps one line in view.
    state.page = canvas.height().saturating_sub(FRAME_ROWS + 1);
    let has_more = lines.len() + FRAME_ROWS > state.watch_line.saturating_add(canvas.height());
    let title = [
        Span::styled(format!("cpu{} ", cpu.cpu), theme.key()),
        Span::styled(cpu.verdict.into_str(), verdict_style(theme, cpu.verdict)),
    ];
    canvas.framed(&title, if has_more { "Down for more" } else { "" }).scrolled_paragraph(lines, &mut state.watch_line);
}
