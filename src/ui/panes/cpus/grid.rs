//! Every core at once: a bar for how busy each thread is, with siblings side by side.

use super::grid_layout::{GridCore, GridLayout, GridLine, Shape};
use crate::{
    metrics::Snapshot,
    ui::{
        draw::{Canvas, LEVELS, Target, Theme},
        model::Model,
        state::{MARK, Trouble},
    },
};
use ratatui::{style::Style, symbols::braille::BRAILLE, text::Span, widgets::Sparkline};

/// Enough for the title.
pub const NARROWEST: usize = 20;
/// Below this share of its time, a CPU is drawn as idle.
const IDLE_SHARE: f64 = 0.03;
/// The bit of each dot in an index into `BRAILLE`, from the bottom up.
const LEFT_DOTS: [usize; 4] = [0x40, 0x10, 0x04, 0x01];
const RIGHT_DOTS: [usize; 4] = [0x80, 0x20, 0x08, 0x02];

struct Grid<'a> {
    snapshot: &'a Snapshot,
    layout: &'a GridLayout,
    trouble: Trouble<'a>,
    selected_row: usize,
    bar_rows: usize,
    /// Whether a row of numbers lies under each line of bars.
    has_labels: bool,
}

impl Grid<'_> {
    fn busy_share(&self, row: usize) -> Option<f64> {
        Some((self.snapshot.busy(row).value()? / 100.0).clamp(0.0, 1.0))
    }

    fn style(&self, theme: Theme, row: usize, thread: usize, share: f64) -> Style {
        let calm = if share < IDLE_SHARE { theme.frame() } else { theme.series(thread % 2) };
        theme.trouble_or(self.trouble.of_row(&self.snapshot.evaluator.rows[row]), calm)
    }

    /// Fills the canvas from the bottom.
    fn bar(&self, canvas: &mut Canvas, cpu: usize, thread: usize) {
        let theme = canvas.theme;
        let (columns, rows) = (canvas.width(), self.bar_rows);
        canvas.on_click(Target::Row(self.snapshot.evaluator.rows[cpu].scope));
        let Some(share) = self.busy_share(cpu) else {
            return canvas.fill(0, rows - 1, columns, theme.glyphs.dot, theme.frame());
        };
        let top = rows as u64 * LEVELS;
        // Without a row of labels between them, full bars would run into those above.
        let steps = top - u64::from(!self.has_labels && !theme.is_ascii);
        let filled = if share < IDLE_SHARE { 1 } else { ((share * steps as f64).round() as u64).max(1) };
        let bar = Sparkline::default().data(vec![filled; columns]).max(top).bar_set(theme.glyphs.levels.clone());
        canvas.render(bar.style(self.style(theme, cpu, thread, share)));
    }

    /// The first two threads as the halves of a braille cell. In ASCII, and with more threads, it shows the core.
    fn packed(&self, canvas: &mut Canvas, row: usize) {
        let theme = canvas.theme;
        let described = &self.snapshot.evaluator.rows[row];
        canvas.on_click(Target::Row(described.scope));
        let Some(share) = self.busy_share(row) else { return canvas.fill(0, 0, 1, theme.glyphs.dot, theme.frame()) };
        let threads = if let [left, right] = described.members[..] { [left, right] } else { [row; 2] };
        let mut dots = 0;
        for (thread, side) in threads.into_iter().zip([LEFT_DOTS, RIGHT_DOTS]) {
            let raised = (self.busy_share(thread).unwrap_or(0.0) * (side.len() - 1) as f64).round() as usize;
            dots |= side[..=raised].iter().sum::<usize>();
        }
        let pattern = BRAILLE[dots].to_string();
        let glyph = match self.trouble.of_row(described) {
            Some(_) => MARK,
            None if theme.is_ascii => theme.level(share),
            None => &pattern,
        };
        let is_selected = self.is_selected(row);
        canvas.text(0, 0, glyph, if is_selected { theme.selected() } else { self.style(theme, row, 0, share) });
    }

    fn is_selected(&self, row: usize) -> bool {
        row == self.selected_row || self.snapshot.evaluator.rows[row].members.contains(&self.selected_row)
    }

    /// The canvas is the core's bars, the gap after them and the row below.
    fn core(&self, canvas: &mut Canvas, core: GridCore, is_numbered: bool) {
        let theme = canvas.theme;
        let Shape::Bars(width) = self.layout.shape else { return self.packed(canvas, core.row) };
        let described = &self.snapshot.evaluator.rows[core.row];
        canvas.on_click(Target::Row(if let [only] = described.members[..] {
            self.snapshot.evaluator.rows[only].scope
        } else {
            described.scope
        }));
        for (thread, &cpu) in described.members.iter().enumerate() {
            self.bar(&mut canvas.part(thread * width, 0, width, self.bar_rows), cpu, thread);
        }
        let end = self.layout.shape.core_width(described.members.len());
        let trouble = self.trouble.of_row(described);
        let is_selected = self.is_selected(core.row);
        let mut mark_place = (end, self.bar_rows - 1);
        if self.has_labels && is_numbered {
            let label = core.number.to_string();
            let style = if is_selected { theme.selected() } else { theme.trouble_or(trouble, theme.dim()) };
            let after = canvas.text(end.saturating_sub(label.len()) / 2, self.bar_rows, &label, style);
            mark_place = (after, self.bar_rows);
        } else if is_selected {
            canvas.text(end, self.bar_rows - 1, "<", theme.key());
        }
        if let Some(severity) = trouble {
            canvas.text(mark_place.0, mark_place.1, MARK, theme.severity(severity));
        }
    }

    fn line(&self, canvas: &mut Canvas, line: &GridLine) {
        let theme = canvas.theme;
        let gutter = self.layout.gutter;
        canvas.text(0, self.bar_rows - 1, &line.name, Theme::BOLD);
        let digits = line.cores.iter().map(|core| core.number.to_string().len()).max().unwrap_or(0);
        let numbers_fit = self.has_labels && digits < line.pitch;
        if !numbers_fit && let Some(first) = line.cores.first() {
            canvas.text_right(gutter.saturating_sub(1), self.bar_rows - 1, &first.number.to_string(), theme.dim());
        }
        for (place, &core) in line.cores.iter().enumerate() {
            self.core(
                &mut canvas.part(gutter + place * line.pitch, 0, line.pitch, self.bar_rows + 1),
                core,
                numbers_fit,
            );
        }
    }
}

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, layout: &GridLayout, selected_row: usize) {
    let theme = canvas.theme;
    let machine = &snapshot.context().machine;
    let has_siblings = machine.cpus.len() > machine.cores.len();
    let title =
        [Span::styled(if has_siblings { "Cores" } else { "CPUs" }, theme.key()), Span::styled("  busy", theme.dim())];
    let footnote = if layout.lines.len() + canvas.frame_rows() > canvas.height() {
        "3 shows them all"
    } else if has_siblings && !(layout.shape == Shape::Packed && theme.is_ascii) {
        "threads side by side"
    } else {
        ""
    };
    let inside = &mut canvas.framed(&title, footnote);
    let line_rows =
        if layout.shape == Shape::Packed { 1 } else { (inside.height() / layout.lines.len().max(1)).max(1) };
    let has_labels = line_rows > 1;
    let bar_rows = line_rows - usize::from(has_labels);
    let grid = Grid { snapshot, layout, trouble: Trouble::of(model), selected_row, bar_rows, has_labels };
    let top = inside.height().saturating_sub(line_rows * layout.lines.len()).div_ceil(2);
    let left = inside.width().saturating_sub(layout.width).div_ceil(2);
    for (place, line) in layout.lines.iter().enumerate() {
        grid.line(&mut inside.part(left, top + place * line_rows, layout.width, line_rows), line);
    }
}
