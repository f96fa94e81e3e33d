//! The Overview: is anything wrong, where, and who is doing it. From the top it has the totals, every core beside the
//! charts, the cores that matter, the processes and the findings.

use crate::{
    findings::Severity,
    metrics::{Scope, Snapshot},
    ui::{
        draw::{Canvas, REST, length},
        model::Model,
        panes::{
            chart::{self, ChartedRow},
            cpus::{grid, grid_layout::GridLayout, table},
            status::{findings, totals},
            tasks::top_processes,
        },
        state::{RowList, State, Trouble, evidence},
    },
};

/// In fewer rows, the panes have a line above them in place of a frame.
const ROWS_FOR_FRAMES: usize = 30;
/// In fewer rows, there is no grid and no chart.
const ROWS_FOR_GRID: usize = 15;
/// From this width on, the cores and the processes can stand side by side.
const WIDTH_FOR_TWO_LISTS: usize = 180;
/// However tall the window, the processes get all that the charts and the table do not take of these.
const MOST_CHART_ROWS: usize = 10;
const MOST_TABLE_ROWS: usize = 21;
/// The heading and two processes.
const LEAST_PROCESS_ROWS: usize = 3;

/// The selected row and metric. Until the user selects any, it is the machine, and the first row that is in trouble
/// with the metric in which that shows.
fn draw_charts(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, list: &RowList, state: &State) {
    let evaluator = &snapshot.evaluator;
    let mut charted = chart::row_and_threads(canvas.theme, snapshot, list.selected_row);
    let mut metric = list.selected_metric;
    if evaluator.rows[list.selected_row].scope == Scope::System
        && let Some(first) = list.rows.first()
        && let Some(finding) = Trouble::of(model).finding_of(&evaluator.rows[first.row])
    {
        // A notice has the colour of the first series.
        if finding.severity == Severity::Notice {
            charted[0].style = canvas.theme.series(1);
        }
        charted.insert(0, ChartedRow { row: first.row, style: canvas.theme.severity(finding.severity) });
        let mut shown_in = evidence(finding).iter().filter_map(|key| evaluator.column_of(key));
        if state.metric.is_none() {
            metric = shown_in.find(|&metric| snapshot.row(first.row)[metric].value().is_some()).unwrap_or(metric);
        }
    }
    chart::render(canvas, model, snapshot, &charted, metric);
}

/// The grid, with the charts in the columns that it leaves.
fn draw_band(
    canvas: &mut Canvas,
    model: &Model,
    snapshot: &Snapshot,
    layout: &GridLayout,
    list: &RowList,
    state: &State,
) {
    let grid_width = layout.width.max(grid::NARROWEST) + canvas.frame_columns();
    let has_charts = !state.hides_charts && grid_width + chart::NARROWEST <= canvas.width();
    let [grid_area, chart_area] =
        canvas.split_columns([length(if has_charts { grid_width } else { canvas.width() }), REST]);
    grid::render(&mut canvas.within(grid_area), model, snapshot, layout, list.selected_row);
    if has_charts {
        draw_charts(&mut canvas.within(chart_area), model, snapshot, list, state);
    }
}

/// The rows for the table above the processes: somewhat over half of them, in whole cores.
fn table_height(canvas: &Canvas, snapshot: &Snapshot, list: &RowList) -> usize {
    let threads = snapshot.context().machine.cores.iter().map(|core| core.cpus.len()).max().unwrap_or(1);
    let rows_a_core = if threads > 1 { 1 + threads } else { 1 };
    let margins = canvas.frame_rows() + 1;
    let most = canvas.height().saturating_sub(margins + canvas.frame_rows() + LEAST_PROCESS_ROWS);
    let share = (canvas.height() * 3 / 5).saturating_sub(margins) + rows_a_core / 2;
    let cores = (share.min(most).min(MOST_TABLE_ROWS) / rows_a_core).max(1);
    margins + (cores * rows_a_core).min(list.rows.len().max(2))
}

fn draw_lists(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, list: &RowList, state: &mut State) {
    let height = table_height(canvas, snapshot, list);
    let is_cut = height < list.rows.len() + canvas.frame_rows() + 1;
    let [table_area, process_area] = if !has_processes(model, snapshot) || canvas.height() < height + LEAST_PROCESS_ROWS
    {
        canvas.split_rows([REST, length(0)])
    } else if is_cut && canvas.width() >= WIDTH_FOR_TWO_LISTS {
        canvas.split_columns([REST, REST])
    } else {
        canvas.split_rows([length(height), REST])
    };
    table::render(&mut canvas.within(table_area), model, snapshot, list, state);
    top_processes::render(&mut canvas.within(process_area), model, snapshot, &state.ranking.processes);
}

/// Live, they come with the next sample at the latest. A recording may lack them.
fn has_processes(model: &Model, snapshot: &Snapshot) -> bool {
    model.playback.is_none() || snapshot.tasks.are_known()
}

pub fn draw(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, state: &mut State) {
    let canvas = &mut canvas.within(canvas.area);
    let height = canvas.height();
    canvas.has_open_frames = height < ROWS_FOR_FRAMES;
    state.ranking.follow(model, snapshot);
    let list = state.row_list(snapshot);
    let notes = findings::brief_lines(canvas.theme, model, snapshot, canvas.width().saturating_sub(1), height / 6);

    let layout = GridLayout::fitting(snapshot, canvas.width().saturating_sub(canvas.frame_columns()), height / 4);
    // Where no processes take the rows that the table leaves over, the charts take some.
    let has_spare_rows = !has_processes(model, snapshot) && list.rows.len() < height / 2;
    let wanted = if has_spare_rows { height * 3 / 10 } else { (height / 5).min(MOST_CHART_ROWS) };
    let band_rows = match height {
        ..ROWS_FOR_GRID => 0,
        _ => canvas.frame_rows() + wanted.max(layout.least_rows().min(height / 3)),
    };
    let totals_rows = usize::from(height >= 4);
    let [totals_area, band_area, list_area, note_area] =
        canvas.split_rows([length(totals_rows), length(band_rows), REST, length(notes.len())]);
    totals::render(&mut canvas.within(totals_area), model, snapshot);
    draw_band(&mut canvas.within(band_area), model, snapshot, &layout, &list, state);
    draw_lists(&mut canvas.within(list_area), model, snapshot, &list, state);
    findings::render(&mut canvas.within(note_area), notes);
}
