//! The table of functions.

use super::styles;
use crate::{
    base::text::width,
    output::profile::text::{estimate, percent},
    profile::report::{Report, Row as Function},
    ui::{
        draw::{Canvas, Column, KEPT, Target, Theme, bar, fit, render_table},
        state::{
            Sorting,
            functions::{Figure, Selection},
        },
    },
};
use ratatui::{
    text::{Line, Span},
    widgets::Row,
};

#[derive(Clone, Copy)]
enum Content {
    Bar,
    Figure(Figure),
    Function,
    Module,
    Process,
}

/// The columns of names are as wide as these functions need.
fn columns(report: &Report, selection: &Selection, functions: &[&Function]) -> Vec<Column<Content>> {
    let widest =
        |text: fn(&Function) -> &str| functions.iter().map(|function| width(text(function))).max().unwrap_or(0);
    let mut columns = vec![Column::new(Content::Bar, "", 2, 6..=16)];
    for figure in Figure::sampled_in(report) {
        let (heading, priority) = match figure {
            Figure::Share => ("share".into(), KEPT),
            Figure::Total => ("total".into(), 1),
            Figure::Ipc => ("IPC".into(), 6),
            Figure::Mpki => (format!("{} MPKI", report.settings.missed_cache.as_deref().unwrap_or_default()), 5),
        };
        columns.push(Column::of_figures(
            Content::Figure(figure),
            heading,
            if figure == selection.sorted_by { KEPT } else { priority },
        ));
    }
    let module = widest(|function| &function.site.function.module).max(10);
    let process = widest(|function| &function.site.process.name).max(10);
    columns.extend([
        Column::new(Content::Function, "function", KEPT, 24..=widest(|function| &function.site.function.name).max(40)),
        Column::new(Content::Module, "module", 4, 10..=module.min(32)),
        Column::new(Content::Process, "process", 3, 10..=process),
    ]);
    columns
}

fn figure_span(theme: Theme, figure: Figure, value: Option<f64>) -> Span<'static> {
    match (figure, value) {
        (_, None) => Span::styled("-", theme.dim()),
        (Figure::Share, Some(share)) => Span::styled(percent(share), Theme::BOLD),
        (Figure::Total, Some(share)) => Span::styled(percent(share), theme.dim()),
        (Figure::Ipc | Figure::Mpki, _) => Span::raw(estimate(value)),
    }
}

pub fn render(canvas: &mut Canvas, report: &Report, selection: &mut Selection, functions: &[&Function]) {
    let theme = canvas.theme;
    let selected = selection.place_in(functions);
    selection.page = canvas.height().saturating_sub(1);
    let visible = selection.scroll.follow(selected, functions.len(), selection.page);
    let columns = fit(columns(report, selection, &functions[visible.clone()]), canvas.width());
    let largest = report.rows.first().map_or(100.0, |row| row.share_pct);
    let sorting = Sorting { inverted: selection.is_inverted, ..Sorting::default() };
    let header = Row::new(columns.iter().map(|column| match column.content {
        Content::Figure(figure) if figure == selection.sorted_by => column.head(theme, theme.key(), Some(sorting)),
        _ => column.head(theme, theme.dim(), None),
    }));
    let row = |place: usize| {
        let function = functions[place];
        let frame = &function.site.function;
        let line = |column: &Column<Content>| -> Line {
            match column.content {
                Content::Bar => {
                    bar(theme, column.width, function.share_pct / largest, styles::colour(theme, frame.mode))
                }
                Content::Figure(figure) => figure_span(theme, figure, figure.of(function, report)).into(),
                Content::Function => styles::name(theme, frame, place == selected).into(),
                Content::Module => styles::module(theme, frame).into(),
                Content::Process => function.site.process.name.as_str().into(),
            }
        };
        (Target::Item(place), Row::new(columns.iter().map(|column| column.cell(theme, line(column)))))
    };
    render_table(canvas, &columns, Some(header), visible.map(row).collect());
}
