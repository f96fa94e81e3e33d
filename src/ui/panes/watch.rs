//! The Watch view: a timeline for each CPU, and the selected one's gaps, intruders and audit.

use crate::{
    base::{
        text::width,
        units::{self, Nanos},
    },
    output::watch::{bin_label, remarks, tables, used_bins},
    ui::{
        canvas::{Canvas, Line, Scroll, paragraph, span},
        history::scale_for,
        model::Model,
        state::State,
        theme::Theme,
    },
    watch::{
        Report, Slice,
        report::{CpuReport, Verdict},
    },
};
use ratatui::style::Style;

const LABEL_WIDTH: usize = 18;
/// For the figure at the end of a lane.
const VALUE_WIDTH: usize = 9;
const LANES: usize = 4;
const HISTOGRAM_WIDTH: usize = 40;

fn verdict_style(theme: Theme, verdict: Verdict) -> Style {
    match verdict {
        Verdict::Exclusive => theme.good(),
        Verdict::Disturbed => theme.bad(),
        Verdict::Unknown => theme.warn(),
    }
    .patch(Theme::BOLD)
}

/// The newest slice stands at the right.
fn lane(canvas: &mut Canvas, y: usize, slices: &[Slice], mark: impl Fn(&Slice) -> Option<(char, Style)>) {
    let columns = (LABEL_WIDTH..canvas.width.saturating_sub(VALUE_WIDTH)).rev();
    let blank = (canvas.theme.glyphs.dot, canvas.theme.frame());
    columns.zip(slices.iter().rev()).for_each(|(x, slice)| {
        let (glyph, style) = mark(slice).unwrap_or(blank);
        canvas.put(x, y, glyph, style);
    });
}

fn overview(canvas: &mut Canvas, y: usize, cpu: &CpuReport, slices: &[Slice], is_selected: bool) {
    let (theme, shades) = (canvas.theme, canvas.theme.glyphs.shades);
    canvas.text(0, y, &format!("cpu{}", cpu.cpu), if is_selected { theme.selected() } else { Theme::BOLD });
    canvas.text(8, y, cpu.verdict.word(), verdict_style(theme, cpu.verdict));
    // However short an intrusion was, it marks its interval.
    lane(canvas, y, slices, |slice| match slice {
        Slice { intruders: 1.., .. } => Some(('!', theme.bad())),
        Slice { workload: 0, idle: 0, .. } => Some(('?', theme.warn())),
        _ if slice.workload >= slice.idle => Some((shades[0], theme.good())),
        _ => Some((shades[3], theme.dim())),
    });
}

fn lanes(canvas: &mut Canvas, slices: &[Slice]) {
    let theme = canvas.theme;
    let recent = &slices[slices.len().saturating_sub(canvas.width.saturating_sub(LABEL_WIDTH + VALUE_WIDTH))..];
    type Amount = fn(&Slice) -> Nanos;
    // Intrusions and gaps are slivers of an interval, so they get scales of their own.
    let lanes: [(&str, Style, bool, Amount); LANES] = [
        ("workload", theme.good(), true, |slice| slice.workload),
        ("intruders", theme.bad(), false, |slice| slice.intruders),
        ("idle", theme.accent(), true, |slice| slice.idle),
        ("worst gap", theme.warn(), false, |slice| slice.worst_preemption),
    ];
    for (y, (name, style, is_share, amount)) in lanes.into_iter().enumerate() {
        let peak = scale_for(recent.iter().map(amount).max().unwrap_or(0) as f64);
        let level = |slice: &Slice| amount(slice) as f64 / if is_share { slice.length.max(1) as f64 } else { peak };
        canvas.text(8, y, name, theme.dim());
        lane(canvas, y, recent, |slice| (amount(slice) > 0).then(|| (theme.level(level(slice)), style)));
        let latest = recent.last().map(|slice| {
            if is_share { format!("{:.1}%", 100.0 * level(slice).min(1.0)) } else { units::span(amount(slice)) }
        });
        canvas.text_right(canvas.width, y, &latest.unwrap_or_default(), style);
    }
}

fn histograms(theme: Theme, cpu: &CpuReport) -> Vec<Line> {
    let mut lines = Vec::new();
    for (name, gaps, style) in [
        ("preemptions", Some(&cpu.preemptions), theme.warn()),
        ("sleeps", Some(&cpu.sleeps), theme.good()),
        ("idle", cpu.idle.as_ref(), theme.accent()),
    ] {
        let bins = gaps.map(used_bins).unwrap_or_default();
        let Some(most) = bins.iter().map(|bin| bin.count).max() else { continue };
        lines.push(vec![span(format!("Histogram of {name}"), Theme::BOLD)]);
        for bin in bins {
            let bar = theme.glyphs.bar[0]
                .to_string()
                .repeat((bin.count * (HISTOGRAM_WIDTH as u64 - 22)).div_ceil(most) as usize);
            lines.push(vec![
                span(format!("{:>8} ", bin_label(bin)), theme.dim()),
                span(format!("{:>7} ", bin.count), Theme::PLAIN),
                span(bar, style),
            ]);
        }
        lines.push(Vec::new());
    }
    lines
}

fn details(theme: Theme, report: &Report, cpu: &CpuReport, columns: usize, histograms: Vec<Line>) -> Vec<Line> {
    let mut lines = paragraph(span("", Theme::PLAIN), &cpu.evidence, Theme::PLAIN, columns);
    lines.push(Vec::new());
    let mut histograms = Some(histograms);
    for (place, table) in tables(cpu, report.duration_s).into_iter().enumerate() {
        lines.extend(histograms.take_if(|_| place == 2).into_iter().flatten());
        // A line that is too long ends before a figure, not within one.
        let whole = |line: &str| {
            std::iter::successors(Some(line), |line| Some(line.rsplit_once("  ")?.0))
                .find(|line| width(line) <= columns)
                .unwrap_or(line)
                .to_owned()
        };
        lines.extend(
            table
                .iter()
                .enumerate()
                .map(|(row, line)| vec![span(whole(line), if row == 0 { Theme::BOLD } else { Theme::PLAIN })])
                .chain([Vec::new()]),
        );
    }
    lines.extend(histograms.into_iter().flatten());
    lines.extend(
        paragraph(span("", Theme::PLAIN), &remarks(cpu), Theme::PLAIN, columns).into_iter().chain([Vec::new()]),
    );
    let audit = report.audit.iter().filter(|finding| finding.cpus.contains(cpu.cpu));
    lines.extend(audit.flat_map(|finding| {
        paragraph(span("! ", theme.warn().patch(Theme::BOLD)), &finding.text, Theme::PLAIN, columns)
    }));
    lines
}

pub fn render(canvas: &mut Canvas, model: &Model, state: &mut State) {
    let theme = canvas.theme;
    let Some((report, timelines)) = model.watched.as_ref().filter(|(report, _)| !report.cpus.is_empty()) else {
        let text = match model.playback {
            Some(_) => "No watch was recorded up to here.",
            None => {
                "A watch proves that a CPU is its workload's alone, or names what disturbs it, without interrupting that CPU. Select a row in Cores, CPUs or Map, and press w."
            }
        };
        let inside = &mut canvas.framed(&[span("Watch", theme.key())], "");
        return inside.lines(&paragraph(span("", Theme::PLAIN), text, Theme::PLAIN, inside.width), &mut 0);
    };
    state.watch_cpu = state.watch_cpu.min(report.cpus.len() - 1);
    let (cpu, listed) = (&report.cpus[state.watch_cpu], report.cpus.len().min((canvas.height / 4).max(1)));
    let ending = report.ended.as_ref().map(|why| format!(", ended because {why}")).unwrap_or_default();
    let title = [
        span("Watch", theme.key()),
        span(format!(" for {}{ending}", units::span((report.duration_s * 1e9) as Nanos)), theme.dim()),
    ];
    let legend = format!("{} workload  ! intruder  {} idle", theme.glyphs.shades[0], theme.glyphs.shades[3]);
    let top = listed + LANES + 2;
    let mut area = canvas.rows(0, top);
    let inside = &mut area.framed(&title, &legend);
    let mut y = 0;
    for place in Scroll::default().follow(state.watch_cpu, report.cpus.len(), listed) {
        overview(inside, y, &report.cpus[place], &timelines[place], place == state.watch_cpu);
        y += 1;
        if place == state.watch_cpu {
            lanes(&mut inside.rows(y, LANES), &timelines[place]);
            y += LANES;
        }
    }

    let (below, mut histograms) = (&mut canvas.rows(top, usize::MAX), histograms(theme, cpu));
    let beside = if below.width >= 76 + HISTOGRAM_WIDTH && !histograms.is_empty() { HISTOGRAM_WIDTH } else { 0 };
    let (columns, height) = (below.width - beside, below.height);
    if beside > 0 {
        below.part(columns, 0, beside, height).framed(&[], "").lines(&std::mem::take(&mut histograms), &mut 0);
    }
    let lines = details(theme, report, cpu, columns.saturating_sub(4), histograms);
    state.page = height.saturating_sub(3);
    let has_more = lines.len() + 2 > state.watch_line.saturating_add(height);
    let title =
        [span(format!("cpu{} ", cpu.cpu), theme.key()), span(cpu.verdict.word(), verdict_style(theme, cpu.verdict))];
    below
        .part(0, 0, columns, height)
        .framed(&title, if has_more { "Down for more" } else { "" })
        .lines(&lines, &mut state.watch_line);
}
