//! The map: every CPU as one tile, coloured by the selected metric.

use super::map_layout::{MapLayout, Tile, TileSize};
use crate::{
    metrics::{Figure, Snapshot, registry::Quantity},
    ui::{
        draw::{Canvas, FRAME_COLUMNS, FRAME_ROWS, LEVELS, REST, Target, Theme, length, metric_title},
        history::scale_for,
        model::Model,
        panes::shared_figures,
        state::{MARK, RowList, State, Trouble},
    },
};
use ratatui::text::Span;

/// The frame and the legend.
const MARGINS: usize = FRAME_ROWS + 1;

struct Map<'a> {
    snapshot: &'a Snapshot,
    list: &'a RowList,
    trouble: Trouble<'a>,
    size: TileSize,
    /// The value at the bright end of the colours.
    scale: f64,
}

/// How many rows it would like, out of `room`.
pub fn height(snapshot: &Snapshot, list: &RowList, width: usize, room: usize) -> usize {
    let machine = &snapshot.context().machine;
    MapLayout::fitting(machine, &list.rows, width.saturating_sub(FRAME_COLUMNS), room.saturating_sub(MARGINS)).height
        + MARGINS
}

impl Map<'_> {
    fn label(&self, cpu: usize) -> String {
        self.snapshot.evaluator.rows[cpu].label(&self.snapshot.context().machine)
    }

    fn format(&self, figure: Figure) -> String {
        figure.marked(|value| self.snapshot.evaluator.metrics[self.list.selected_metric].format(value))
    }

    fn tile(&self, canvas: &mut Canvas, tile: Tile, figure: Figure) {
        let Tile { cpu, x, y, starts_line } = tile;
        let theme = canvas.theme;
        let width = self.size.width;
        let is_selected = cpu == self.list.selected_row;
        let share = figure.value().map(|value| value / self.scale);
        let row = &self.snapshot.evaluator.rows[cpu];
        let trouble = self.trouble.of_row(row);
        canvas.part(x, y, width, self.size.height).on_click(Target::Row(row.scope));
        let calm = match share {
            // A polling CPU's figure describes the idle loop.
            Some(share) if !self.snapshot.is_polling(cpu) => theme.ramp(share),
            _ => theme.dim(),
        };
        let colour = theme.trouble_or(trouble, calm);
        if self.size.height > 1 {
            let end = canvas.text(x, y, &self.label(cpu), if is_selected { theme.selected() } else { theme.dim() });
            if trouble.is_some() {
                canvas.text(end, y, MARK, colour);
            }
            let style = if share.is_some() && theme.has_colour() { colour.reversed() } else { colour };
            canvas.text(x, y + 1, &format!(" {:<1$}", self.format(figure), width - 2), style);
            return;
        }
        if starts_line {
            let id = self.snapshot.context().machine.cpus[cpu].id;
            canvas.text_right(x.saturating_sub(1), y, &id.to_string(), theme.dim());
        }
        let style = if is_selected { Theme::BOLD.reversed() } else { colour };
        if width > 2 {
            if trouble.is_some() {
                canvas.text(x, y, MARK, colour);
            }
            canvas.text_right(x + width, y, &self.format(figure), style);
        } else if is_selected {
            canvas.fill(x, y, width, "+", style);
        } else if trouble.is_some() {
            canvas.fill(x, y, width, MARK, style);
        } else {
            canvas.fill(x, y, width, share.map_or(theme.glyphs.dot, |share| theme.level(share)), style);
        }
    }

    /// The scale, and the selected CPU's figure.
    fn legend(&self, theme: Theme, selected: Option<Figure>) -> Vec<Span<'static>> {
        let mut legend = vec![Span::styled("0 ", theme.dim())];
        for step in 0..LEVELS {
            let share = (step as f64 + 0.5) / LEVELS as f64;
            legend.push(Span::styled(theme.level(share), theme.ramp(share)));
        }
        legend.push(Span::styled(format!(" {}    ", self.format(Figure::exact(self.scale))), theme.dim()));
        if let Some(figure) = selected {
            legend.push(Span::styled(self.label(self.list.selected_row), theme.key()));
            legend.push(Span::styled(format!(" {}", self.format(figure)), Theme::BOLD));
            if let Some(reason) = figure.missing() {
                legend.push(Span::styled(format!("  {}", reason.sentence()), theme.dim()));
            }
        }
        legend
    }
}

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, list: &RowList, state: &mut State) {
    let theme = canvas.theme;
    let metric = list.selected_metric;
    let inside = &mut canvas.framed(&metric_title(theme, snapshot, metric), "");
    let [tile_area, legend_area] = inside.split_rows([REST, length(if inside.height() > 2 { 1 } else { 0 })]);
    let tiles = &mut inside.within(tile_area);
    let layout = MapLayout::fitting(&snapshot.context().machine, &list.rows, tiles.width(), tiles.height());

    // A CPU takes a figure that only its core or package has.
    let figure_of = |tile: &Tile| snapshot.row(shared_figures::owning_row(snapshot, tile.cpu, metric))[metric];
    let figures: Vec<_> = layout.tiles.iter().map(figure_of).collect();
    let peak = figures.iter().filter_map(|figure| figure.value()).fold(0.0, f64::max);
    let is_percent = snapshot.evaluator.metrics[metric].definition.unit == Quantity::Percent;
    let scale = if is_percent { 100.0 } else { scale_for(peak) };
    let map = Map { snapshot, list, trouble: Trouble::of(model), size: layout.size, scale };

    let selected_y = layout.tiles.get(list.place).map_or(0, |tile| tile.y);
    state.map_line = layout.tiles.iter().filter(|tile| tile.y == selected_y).count();
    state.page = tiles.height() / layout.size.height;
    let top = state.scroll.follow(selected_y + layout.size.height - 1, layout.height, tiles.height()).start;
    for heading in &layout.headings {
        if let Some(y) = heading.y.checked_sub(top) {
            tiles.text(0, y, &heading.text, theme.key());
        }
    }
    for (&tile, &figure) in layout.tiles.iter().zip(&figures) {
        if let Some(y) = tile.y.checked_sub(top) {
            map.tile(tiles, Tile { y, ..tile }, figure);
        }
    }
    inside.within(legend_area).line(0, 0, map.legend(theme, figures.get(list.place).copied()));
}
