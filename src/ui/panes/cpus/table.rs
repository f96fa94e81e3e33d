//! The table of the Cores and CPUs views: one line for each row.

use super::{
    table_columns::{self, Content},
    topdown_bar,
};
use crate::{
    config::View,
    metrics::{Scope, Snapshot, registry::Quantity},
    output::tree::Branch,
    sample::Reason,
    ui::{
        draw::{
            Canvas, Column, FRAME_ROWS, Target, Theme, bar, figure_style, fit, fitting, metric_title, render_table,
        },
        history::{History, scale_for},
        model::Model,
        panes::shared_figures,
        state::{Level, ListedRow, MARK, RowList, State, Trouble, scroll},
    },
};
use ratatui::{
    style::Style,
    text::{Line, Span},
    widgets::{Cell, Row},
};

/// The frame and the headings.
const MARGINS: usize = FRAME_ROWS + 1;
const WIDEST_LABEL: usize = 20;
/// It is not the mean of its threads, as a reader would assume.
const CORE_BUSY: &str = "a core is busy while any of its threads is";
/// A process that took less of a CPU is not named in its row.
const LEAST_RUNNING_PCT: f64 = 2.0;
/// Short of a full cell, so that the rows' sparklines stay apart.
const SPARKLINE_HEIGHT: f64 = 0.87;
/// Longest first; a hands-off row shows the first that fits where its counters would be.
const HANDS_OFF: [&str; 4] = [
    "hands-off: i or --hands-off none reads it, at one interrupt per refresh",
    "hands-off: i or --hands-off none reads it",
    "hands-off: i reads it",
    "hands-off",
];

struct Rows<'a> {
    theme: Theme,
    history: &'a History,
    snapshot: &'a Snapshot,
    list: &'a RowList,
    trouble: Trouble<'a>,
    columns: Vec<Column<Content>>,
    /// The top of the sparklines' scale.
    scale: f64,
}

/// The branch of the tree, the row's name in `style`, and the mark of an isolated CPU.
fn label(theme: Theme, snapshot: &Snapshot, listed: ListedRow, style: Style) -> Line<'static> {
    let row = &snapshot.evaluator.rows[listed.row];
    let machine = &snapshot.context().machine;
    let branch = match listed.branch {
        Branch::Thread => theme.glyphs.branch,
        Branch::LastThread => theme.glyphs.last_branch,
        Branch::Summary | Branch::Core => "",
    };
    let is_isolated = matches!(row.scope, Scope::Cpu(_))
        && (row.cpus.overlaps(&machine.isolated) || row.cpus.overlaps(&machine.nohz_full));
    Line::from(vec![
        Span::styled(branch, theme.frame()),
        Span::styled(row.label(machine), style),
        Span::styled(if is_isolated { " iso" } else { "" }, theme.series(2)),
    ])
}

/// Of all the rows, so that the columns stand still while the list scrolls.
fn label_width(theme: Theme, snapshot: &Snapshot, list: &RowList) -> usize {
    let widths = list.rows.iter().map(|&listed| label(theme, snapshot, listed, Theme::PLAIN).width());
    widths.fold(1, usize::max).min(WIDEST_LABEL)
}

impl Rows<'_> {
    fn header(&self, canvas: &mut Canvas, state: &State) -> Row<'_> {
        let theme = self.theme;
        let sorted = if state.view == View::Cpus { state.sorted_metric(self.snapshot) } else { None };
        let available = self.snapshot.evaluator.available();
        Row::new(self.columns.iter().map(|column| {
            let Content::Metric(metric) = column.content else { return column.head(theme, theme.dim(), None) };
            if let Some(place) = available.iter().position(|&own| own == metric) {
                canvas.part(column.x, 0, column.width, 1).on_click(Target::Heading(place));
            }
            let key = self.snapshot.evaluator.metrics[metric].key();
            let style = if metric == self.list.selected_metric {
                theme.key().underlined()
            } else {
                self.topdown_level().and_then(|level| topdown_bar::style_of(theme, level, key)).unwrap_or(theme.dim())
            };
            column.head(theme, style, if sorted == Some(metric) { Some(state.cpu_sorting) } else { None })
        }))
    }

    /// ratatui's `Sparkline` cannot stand in a table's cell.
    fn sparkline(&self, width: usize, row: usize) -> String {
        let mut glyphs = vec![" "; width];
        for point in self.history.series(row, self.list.selected_metric).points(width - 1) {
            glyphs[1 + point.column] = self.theme.level(SPARKLINE_HEIGHT * point.value / self.scale);
        }
        glyphs.concat()
    }

    /// That of the stacked bar, if there was room for one.
    fn topdown_level(&self) -> Option<Level> {
        self.columns.iter().find_map(|column| match column.content {
            Content::Topdown(level) => Some(level),
            _ => None,
        })
    }

    /// Puts one cell in place of the longest stretch of those that have nothing to show.
    fn add_hands_off_note(&self, cells: &mut Vec<Cell>, row: usize) {
        let figures = self.snapshot.row(row);
        let has_value = |column: &Column<Content>| match column.content {
            Content::Metric(metric) => figures[metric].value().is_some(),
            Content::Sparkline => figures[self.list.selected_metric].value().is_some(),
            Content::Coverage | Content::Topdown(_) => false,
            Content::Mark | Content::Label | Content::BusyBar | Content::Running => true,
        };
        let room = |stretch: &[Column<Content>]| Some(stretch.last()?.end() - stretch.first()?.x);
        let longest = self.columns.split(has_value).max_by_key(|stretch| room(stretch)).unwrap_or_default();
        if let Some(note) = HANDS_OFF.into_iter().find(|note| Some(note.len() + 2) <= room(longest)) {
            let first = self.columns.partition_point(|column| column.x < longest[0].x);
            let cell = Cell::new(Span::styled(format!("   {note}"), self.theme.dim()));
            cells.splice(first..first + longest.len(), [cell.column_span(longest.len() as u16)]);
        }
    }

    /// The busiest process of a CPU, and how many others took a part of it.
    fn running(&self, width: usize, row: usize) -> Line<'static> {
        let described = &self.snapshot.evaluator.rows[row];
        let mut occupants = self.snapshot.tasks.running_on(&described.cpus);
        occupants.retain(|occupant| occupant.share_pct >= LEAST_RUNNING_PCT);
        let Some((first, others)) = occupants.split_first() else { return Line::default() };
        let trouble = self.trouble.of_row(described).min(self.trouble.of_process(first.pid));
        let name = Span::styled(format!(" {}", first.name), self.theme.trouble_or(trouble, Theme::PLAIN));
        let more = Span::styled(format!(" +{}", others.len()), self.theme.dim());
        if !others.is_empty() && name.width() + more.width() <= width { vec![name, more].into() } else { name.into() }
    }

    fn metric_style(&self, row: usize, metric: usize, base: Style) -> Style {
        let theme = self.theme;
        let evaluator = &self.snapshot.evaluator;
        let figure = self.snapshot.row(row)[metric];
        if row == self.list.selected_row && metric == self.list.selected_metric {
            theme.selected()
        } else if self.snapshot.is_idle_ratio(row, metric) {
            theme.dim()
        } else {
            let trouble = self.trouble.of_figure(&evaluator.rows[row], evaluator.metrics[metric].key());
            figure_style(theme, figure, theme.trouble_or(trouble, base))
        }
    }

    fn row(&self, listed: ListedRow) -> (Target, Row<'static>) {
        let Self { theme, snapshot, .. } = *self;
        let ListedRow { row, branch } = listed;
        let scope = snapshot.evaluator.rows[row].scope;
        let trouble = self.trouble.of_row(&snapshot.evaluator.rows[row]);
        let base = if matches!(scope, Scope::Cpu(_)) { Theme::PLAIN } else { Theme::BOLD };
        // As in the charts and the grid, a core's second thread has the second colour.
        let colour = theme.series(usize::from(branch == Branch::LastThread));
        let line = |column: &Column<Content>| match column.content {
            Content::Mark => trouble.map(|severity| Line::styled(MARK, theme.severity(severity))).unwrap_or_default(),
            Content::Label => {
                let style = match branch {
                    _ if row == self.list.selected_row => theme.selected(),
                    Branch::Summary => theme.trouble_or(trouble, theme.key()),
                    _ => theme.trouble_or(trouble, base),
                };
                label(theme, snapshot, listed, style)
            }
            Content::BusyBar => {
                let share = snapshot.busy(row).value().unwrap_or(0.0) / 100.0;
                bar(theme, column.width, share, theme.trouble_or(trouble, colour))
            }
            Content::Metric(metric) => {
                let text = snapshot.evaluator.metrics[metric].cell(snapshot.row(row)[metric]);
                Line::styled(text, self.metric_style(row, metric, base))
            }
            Content::Coverage => snapshot.coverage_pct(row).marked(|percent| Quantity::Percent.format(percent)).into(),
            Content::Running if branch == Branch::Summary || matches!(scope, Scope::Core(_)) => Line::default(),
            Content::Running => self.running(column.width, row),
            Content::Sparkline => {
                let is_idle = snapshot.is_idle_ratio(row, self.list.selected_metric);
                Line::styled(self.sparkline(column.width, row), if is_idle { theme.frame() } else { colour })
            }
            Content::Topdown(level) => topdown_bar::bar(theme, snapshot, level, row, column.width - 1),
        };
        let mut cells = Vec::from_iter(self.columns.iter().map(|column| column.cell(theme, line(column))));
        if matches!(scope, Scope::Cpu(cpu) if snapshot.is_hands_off(cpu))
            && snapshot.row(row).iter().any(|figure| figure.missing() == Some(Reason::HandsOff))
        {
            self.add_hands_off_note(&mut cells, row);
        }
        (Target::Row(scope), Row::new(cells))
    }

    /// The figures of the system or of packages that the `visible` rows and the columns leave out, such as `all: load 0.52`.
    fn unlisted_figures(&self, visible: &[ListedRow]) -> Vec<String> {
        let evaluator = &self.snapshot.evaluator;
        let mut texts = Vec::new();
        for metric in evaluator.available() {
            let has_column = self.columns.iter().any(|column| column.content == Content::Metric(metric));
            for row in shared_figures::summary_rows(self.snapshot, metric) {
                if !has_column || !visible.iter().any(|listed| listed.row == row) {
                    let name = evaluator.rows[row].label(&self.snapshot.context().machine);
                    let value = evaluator.metrics[metric].cell(self.snapshot.row(row)[metric]);
                    texts.push(format!(" {name}: {} {value} ", evaluator.heading(metric)));
                }
            }
        }
        texts
    }
}

fn has_cores(list: &RowList) -> bool {
    list.rows.iter().any(|listed| listed.branch == Branch::LastThread)
}

/// `end`, or an earlier place if that would part a core from its threads. The selected row stays before it.
fn end_of_whole_cores(list: &RowList, end: usize) -> usize {
    let starts_a_core = |&place: &usize| list.rows.get(place).is_none_or(|listed| listed.branch == Branch::Core);
    (list.place + 1..=end).rfind(starts_a_core).unwrap_or(end)
}

/// How many rows it takes to show the whole list.
pub fn height(list: &RowList) -> usize {
    list.rows.len().max(1) + MARGINS
}

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, list: &RowList, state: &mut State) {
    let theme = canvas.theme;
    let footnote = scroll::position(list.place, list.rows.len(), canvas.height().saturating_sub(MARGINS), list.hidden);
    let inside = &mut if state.view == View::Overview {
        let name = if has_cores(list) { "Busiest cores" } else { "Busiest CPUs" };
        canvas.framed(&[Span::styled(name, theme.key())], if has_cores(list) { CORE_BUSY } else { "" })
    } else {
        canvas.framed(&metric_title(theme, snapshot, list.selected_metric), &footnote)
    };
    let heading_rows = if inside.height() > 1 { 1 } else { 0 };
    state.page = inside.height() - heading_rows;
    let mut places = state.scroll.follow(list.place, list.rows.len(), state.page);
    if state.view == View::Overview {
        places.end = end_of_whole_cores(list, places.end);
    }
    let visible = &list.rows[places];

    let columns =
        fit(table_columns::wanted(model, snapshot, list, state, label_width(theme, snapshot, list)), inside.width());
    let scale = if snapshot.evaluator.metrics[list.selected_metric].definition.unit == Quantity::Percent {
        100.0
    } else {
        let drawn =
            columns.iter().find(|column| column.content == Content::Sparkline).map_or(0, |column| column.width - 1);
        let peaks = visible.iter().map(|listed| model.history.series(listed.row, list.selected_metric).peak(drawn));
        scale_for(peaks.fold(0.0, f64::max))
    };
    let table = Rows { theme, history: &model.history, snapshot, list, trouble: Trouble::of(model), columns, scale };
    let header = (heading_rows > 0).then(|| table.header(inside, state));
    render_table(inside, &table.columns, header, visible.iter().map(|&listed| table.row(listed)).collect());

    // These go into the frame's lower edge, as far as they fit whole before the footnote.
    if inside.area != canvas.area && state.view != View::Overview {
        let mut notes: Vec<_> =
            table.unlisted_figures(visible).into_iter().map(|text| Span::styled(text, Theme::BOLD)).collect();
        notes
            .extend(table.topdown_level().map(|level| topdown_bar::legend(theme, snapshot, level)).unwrap_or_default());
        if has_cores(list) {
            notes.push(Span::styled(format!(" {CORE_BUSY} "), theme.dim()));
        }
        canvas.line(2, canvas.height() - 1, fitting(notes, 0, canvas.width().saturating_sub(footnote.len() + 6)));
    }
}
