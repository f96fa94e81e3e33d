//! The Map view: every CPU as one tile, siblings side by side, as large as still fits.

use crate::{
    metrics::{Figure, Snapshot, registry::Quantity},
    sample::Reason,
    ui::{
        canvas::{Canvas, span},
        history::scale_for,
        state::State,
        theme::Theme,
    },
};

/// The frame and the legend.
const MARGINS: usize = 3;
/// For the number of the first CPU on each line.
const GUTTER: usize = 5;

#[derive(Debug, Clone, Copy)]
struct Tile {
    width: usize,
    height: usize,
    /// Between cores.
    gap: usize,
}

const TILES: [Tile; 5] = [
    Tile { width: 8, height: 3, gap: 2 },
    Tile { width: 6, height: 1, gap: 1 },
    Tile { width: 2, height: 1, gap: 1 },
    Tile { width: 1, height: 1, gap: 1 },
    Tile { width: 1, height: 1, gap: 0 },
];

struct Layout {
    tile: Tile,
    /// Each CPU's row in the snapshot, its column and its line.
    places: Vec<(usize, usize, usize)>,
    headings: Vec<(usize, String)>,
    height: usize,
}

fn arrange(snapshot: &Snapshot, cpus: &[usize], tile: Tile, width: usize) -> Layout {
    let machine = &snapshot.context().machine;
    let (mut layout, start) = (
        Layout { tile, places: Vec::new(), headings: Vec::new(), height: 0 },
        if tile.height == 1 { GUTTER.min(width / 4) } else { 0 },
    );
    let section = |cpu: usize| (machine.cpus[cpu].package, machine.cpus[cpu].kind);
    for members in cpus.chunk_by(|&a, &b| section(a) == section(b)) {
        let (package, kind) = section(members[0]);
        let names = [
            (machine.packages.len() > 1).then(|| format!("package {package}")),
            (machine.kinds.len() > 1).then(|| machine.kinds[kind].title()),
        ];
        if names.iter().any(Option::is_some) {
            layout.headings.push((layout.height, names.into_iter().flatten().collect::<Vec<_>>().join(", ")));
            layout.height += 1;
        }
        let mut x = start;
        for core in members.chunk_by(|&a, &b| machine.cpus[a].core == machine.cpus[b].core) {
            for (thread, &cpu) in core.iter().enumerate() {
                if x > start && x + tile.width * if thread == 0 { core.len() } else { 1 } > width {
                    (x, layout.height) = (start, layout.height + tile.height);
                }
                layout.places.push((cpu, x, layout.height));
                x += tile.width;
            }
            x += tile.gap;
        }
        layout.height += tile.height;
    }
    layout
}

fn best(snapshot: &Snapshot, state: &State, width: usize, height: usize) -> Layout {
    let cpus: Vec<_> = state.rows(snapshot).into_iter().map(|(row, _)| row).collect();
    let fitting =
        TILES.into_iter().map(|tile| arrange(snapshot, &cpus, tile, width)).find(|layout| layout.height <= height);
    fitting.unwrap_or_else(|| arrange(snapshot, &cpus, TILES[TILES.len() - 1], width))
}

pub fn height(snapshot: &Snapshot, state: &State, width: usize, room: usize) -> usize {
    best(snapshot, state, width.saturating_sub(4), room.saturating_sub(MARGINS)).height + MARGINS
}

/// A CPU takes a figure that only its core or package has.
fn figure(snapshot: &Snapshot, cpu: usize, metric: usize) -> Figure {
    let own = snapshot.row(cpu)[metric];
    let wider = snapshot
        .shown_rows()
        .filter(|(_, row)| own.missing() == Some(Reason::OtherScope) && row.members.contains(&cpu));
    match own.missing() {
        Some(Reason::OtherScope) => wider
            .map(|(row, _)| snapshot.row(row)[metric])
            .find(|figure| figure.missing() != Some(Reason::OtherScope))
            .unwrap_or(own),
        _ => own,
    }
}

pub fn render(canvas: &mut Canvas, snapshot: &Snapshot, state: &mut State) {
    let (theme, evaluator, machine) = (canvas.theme, &snapshot.evaluator, &snapshot.context().machine);
    let (index, selected) = (state.selected_metric(snapshot), state.selected_row(snapshot));
    let (metric, label) = (&evaluator.metrics[index], |cpu: usize| evaluator.rows[cpu].label(machine));
    let title = super::metric_title(theme, snapshot, index);
    let inside = &mut canvas.framed(&title, "");
    let legend = usize::from(inside.height > 2);
    let (room, layout) = (inside.height - legend, best(snapshot, state, inside.width, inside.height - legend));
    let figures: Vec<_> = layout.places.iter().map(|(cpu, ..)| figure(snapshot, *cpu, index)).collect();
    let peak = figures.iter().filter_map(|figure| figure.value()).fold(0.0, f64::max);
    let scale = if metric.definition.unit == Quantity::Percent { 100.0 } else { scale_for(peak) };

    let cursor = layout.places.iter().position(|(cpu, ..)| *cpu == selected).unwrap_or(0);
    let line = layout.places.get(cursor).map_or(0, |(.., y)| *y);
    (state.map_line, state.page) =
        (layout.places.iter().filter(|(.., y)| *y == line).count(), room / layout.tile.height);
    let top = state.scroll.follow(line + layout.tile.height - 1, layout.height, room).start;
    let tiles = &mut inside.rows(0, room);
    layout
        .headings
        .iter()
        .filter(|(y, _)| *y >= top)
        .for_each(|(y, name)| _ = tiles.text(0, y - top, name, theme.key()));
    for (place, (&(cpu, x, y), figure)) in
        layout.places.iter().zip(&figures).enumerate().filter(|(_, ((.., y), _))| *y >= top)
    {
        let (y, share, width) = (y - top, figure.value().map(|value| value / scale), layout.tile.width);
        let heat = share.filter(|_| !snapshot.is_polling(cpu)).map_or(theme.dim(), |share| theme.heat(share));
        let (text, own) =
            (figure.marked(|value| metric.format(value)), if place == cursor { Theme::BOLD.reversed() } else { heat });
        if layout.tile.height > 1 {
            tiles.text(x, y, &label(cpu), if place == cursor { theme.selected() } else { theme.dim() });
            tiles.text(
                x,
                y + 1,
                &format!(" {text:<0$}", width - 2),
                if share.is_some() && theme.has_colour() { heat.reversed() } else { heat },
            );
            continue;
        }
        if place == 0 || layout.places[place - 1].2 != y + top {
            tiles.text_right(x.saturating_sub(1), y, &machine.cpus[cpu].id.to_string(), theme.dim());
        }
        match width {
            3.. => tiles.text_right(x + width, y, &text, own),
            _ if place == cursor => tiles.fill(x, y, width, '+', own),
            _ => tiles.fill(x, y, width, share.map_or(theme.glyphs.dot, |share| theme.level(share)), heat),
        }
    }

    let steps = theme.glyphs.levels.len();
    let ramp = (0..steps)
        .map(|step| (step as f64 + 0.5) / steps as f64)
        .map(|share| span(theme.level(share), theme.heat(share)));
    let mut key = vec![span("0 ", theme.dim())];
    key.extend(ramp.chain([span(format!(" {}    ", metric.format(scale)), theme.dim())]));
    if let Some(figure) = figures.get(cursor) {
        let why = figure.missing().map_or(String::new(), |reason| format!("  {}", reason.sentence()));
        key.extend([
            span(label(selected), theme.key()),
            span(format!(" {}", figure.marked(|value| metric.format(value))), Theme::BOLD),
            span(why, theme.dim()),
        ]);
    }
    inside.rows(room, legend).line(0, 0, &key);
}
