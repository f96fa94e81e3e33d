//! A watch over time: a line for each CPU, and under the selected one a lane for each thing that had the CPU.

use crate::{
    base::units::{self, Nanos},
    ui::{
        draw::{Canvas, FRAME_ROWS, LEVELS, Target, Theme, verdict_style},
        history::scale_for,
        model::WatchSummary,
        state::Scroll,
    },
    watch::{Slice, report::CpuReport},
};
use ratatui::{style::Style, text::Span, widgets::Sparkline};

/// After the CPU's name.
const LABEL_X: usize = 8;
const LANE_X: usize = 18;
/// For the figure at the end of a lane.
const VALUE_WIDTH: usize = 9;

struct Lane {
    name: &'static str,
    style: fn(&Theme) -> Style,
    amount: fn(&Slice) -> Nanos,
    /// Intrusions and gaps are slivers of an interval, so they are drawn against their own peak and not as a share.
    is_share: bool,
}

const LANES: [Lane; 4] = [
    Lane { name: "workload", style: Theme::good, amount: |slice| slice.workload, is_share: true },
    Lane { name: "intruders", style: Theme::bad, amount: |slice| slice.intruders, is_share: false },
    Lane { name: "idle", style: Theme::accent, amount: |slice| slice.idle, is_share: true },
    Lane { name: "worst gap", style: Theme::warn, amount: |slice| slice.worst_delay, is_share: false },
];

pub fn height(listed_cpus: usize) -> usize {
    listed_cpus + LANES.len() + FRAME_ROWS
}

/// The slices that fit, and the column of the first. The newest stands at the right.
struct VisibleSlices<'a> {
    slices: &'a [Slice],
    x: usize,
}

impl<'a> VisibleSlices<'a> {
    fn new(canvas: &Canvas, all: &'a [Slice]) -> Self {
        let room = canvas.width().saturating_sub(LANE_X + VALUE_WIDTH);
        let slices = &all[all.len().saturating_sub(room)..];
        Self { slices, x: LANE_X + room - slices.len() }
    }
}

fn cpu_line(canvas: &mut Canvas, y: usize, cpu: &CpuReport, visible: &VisibleSlices, is_selected: bool) {
    let theme = canvas.theme;
    canvas.text(0, y, &format!("cpu{}", cpu.cpu), if is_selected { theme.selected() } else { Theme::BOLD });
    canvas.text(LABEL_X, y, cpu.verdict.into_str(), verdict_style(theme, cpu.verdict));
    for (x, slice) in (visible.x..).zip(visible.slices) {
        // However short an intrusion was, it marks its interval.
        if slice.intruders > 0 {
            canvas.text(x, y, "!", theme.bad());
        } else if slice.workload == 0 && slice.idle == 0 {
            canvas.text(x, y, "?", theme.warn());
        } else if slice.workload >= slice.idle {
            canvas.text(x, y, theme.glyphs.shades[0], theme.good());
        } else {
            canvas.text(x, y, theme.glyphs.shades[3], theme.dim());
        }
    }
}

fn lane_line(canvas: &mut Canvas, y: usize, lane: &Lane, visible: &VisibleSlices) {
    let theme = canvas.theme;
    let style = (lane.style)(&theme);
    let peak = scale_for(visible.slices.iter().map(lane.amount).max().unwrap_or(0) as f64);
    let level =
        |slice: &Slice| (lane.amount)(slice) as f64 / if lane.is_share { slice.length.max(1) as f64 } else { peak };
    canvas.text(LABEL_X, y, lane.name, theme.dim());
    // However little there was, it gets the lowest bar.
    let height = |slice| ((lane.amount)(slice) > 0).then(|| 1 + (level(slice) * LEVELS as f64) as u64);
    let bars = Sparkline::default()
        .data(visible.slices.iter().map(height))
        .max(LEVELS)
        .bar_set(theme.glyphs.levels.clone())
        .style(style)
        .absent_value_symbol(theme.glyphs.dot)
        .absent_value_style(Style::reset().patch(theme.frame()));
    canvas.part(visible.x, y, visible.slices.len(), 1).render(bars);
    if let Some(latest) = visible.slices.last() {
        let text = if lane.is_share {
            format!("{:.1}%", 100.0 * level(latest).min(1.0))
        } else {
            units::span((lane.amount)(latest))
        };
        canvas.text_right(canvas.width(), y, &text, if (lane.amount)(latest) > 0 { style } else { theme.dim() });
    }
}

pub fn render(canvas: &mut Canvas, watched: &WatchSummary, listed_cpus: usize, selected: usize) {
    let theme = canvas.theme;
    let report = &watched.report;
    let mut duration = format!(" for {}", units::span((report.duration_s * 1e9) as Nanos));
    if let Some(why) = &report.ended {
        duration += &format!(", ended because {why}");
    }
    let title = [Span::styled("Watch", theme.key()), Span::styled(duration, theme.dim())];
    let legend = format!("{} workload  ! intruder  {} idle", theme.glyphs.shades[0], theme.glyphs.shades[3]);
    let inside = &mut canvas.framed(&title, &legend);
    let mut y = 0;
    for place in Scroll::default().follow(selected, report.cpus.len(), listed_cpus) {
        let visible = VisibleSlices::new(inside, &watched.timelines[place]);
        inside.on_click_of_line(y, Target::WatchedCpu(place));
        cpu_line(inside, y, &report.cpus[place], &visible, place == selected);
        y += 1;
        if place == selected {
            for lane in &LANES {
                lane_line(inside, y, lane, &visible);
                y += 1;
            }
        }
    }
}
