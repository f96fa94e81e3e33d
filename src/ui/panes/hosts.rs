//! The table of hosts, and the selected one in full.

use crate::{
    base::text::{counted, width},
    findings::{Severity, peers::hosts::KEYS},
    ui::{
        draw::{Canvas, Column, KEPT, Target, Theme, fit, labelled, render_table},
        host_table::{HostRow, HostTable},
        state::{MARK, State, scroll},
    },
};
use ratatui::{
    text::{Line, Span},
    widgets::Row,
};

/// Stands before a host that differs from its like.
const DIFFERS: &str = "#";
/// Stands before one that gives no figures, or old ones.
const SILENT: &str = "?";
const WIDEST_NAME: usize = 32;
const NARROWEST_NAME: usize = 14;
const ROOM_FOR_WIDE_FIGURES: usize = 100;

#[derive(Clone, Copy)]
enum Content {
    Mark,
    Name,
    Cpus,
    /// By its place in `KEYS`.
    Figure(usize),
    Remark,
}

fn columns(theme: Theme, table: &HostTable, room: usize) -> Vec<Column<Content>> {
    let longest = table.rows.iter().map(|row| width(&row.name)).fold("host".len(), usize::max).min(WIDEST_NAME);
    let spare = 2 * usize::from(room >= ROOM_FOR_WIDE_FIGURES);
    let mut columns = vec![
        Column::new(Content::Mark, "", KEPT, 2..=2),
        Column::new(Content::Name, "host", KEPT, longest.clamp(5, NARROWEST_NAME)..=longest.max(5)),
        Column::new(Content::Cpus, "CPUs", 1, 5..=5).right_aligned(),
    ];
    let headings: [&str; KEYS.len()] = ["busy", "IPC", "GHz", if theme.is_ascii { "C" } else { "°C" }, "watts"];
    for (place, heading) in headings.into_iter().enumerate() {
        let priority = (KEYS.len() + 1 - place) as u8;
        columns.push(Column::new(Content::Figure(place), heading, priority, 5..=5 + spare).right_aligned());
    }
    columns.push(Column::new(Content::Remark, " worst finding", KEPT, room / 3..=usize::MAX));
    fit(columns, room)
}

/// A sentence about a host.
struct Remark {
    mark: Span<'static>,
    text: String,
    is_trouble: bool,
}

/// The most pressing first.
fn remarks(theme: Theme, row: &HostRow) -> Vec<Remark> {
    let remark = |mark, style, text| Remark { mark: Span::styled(mark, style), text, is_trouble: true };
    if let Some(silence) = row.silence() {
        return vec![remark(SILENT, theme.bad(), silence)];
    }
    let mut remarks = Vec::new();
    if let Some(worst) = &row.worst {
        let is_trouble = worst.severity > Severity::Notice;
        let mark = if is_trouble { MARK } else { "i" };
        remarks.push(Remark { is_trouble, ..remark(mark, theme.severity(worst.severity), worst.text.clone()) });
    }
    remarks.extend(row.difference().map(|text| remark(DIFFERS, theme.warn(), text)));
    remarks.sort_by_key(|remark| !remark.is_trouble);
    remarks
}

fn line<'a>(theme: Theme, row: &'a HostRow, remarks: &[Remark], content: Content, is_selected: bool) -> Line<'a> {
    let plain = if row.is_current() { Theme::PLAIN } else { theme.dim() };
    match content {
        Content::Mark => remarks.iter().filter(|remark| remark.is_trouble).map(|remark| remark.mark.clone()).collect(),
        Content::Name => Span::styled(&row.name, if is_selected { theme.selected() } else { plain }).into(),
        Content::Cpus => {
            row.standing.iter().map(|standing| Span::styled(standing.build.cpus.to_string(), theme.dim())).collect()
        }
        Content::Figure(place) => {
            let figure = &row.figures[place];
            let style = match figure.value {
                None => theme.dim(),
                Some(_) if figure.usual.is_some() => theme.warn().patch(Theme::BOLD),
                Some(_) => plain,
            };
            Span::styled(&figure.text, style).into()
        }
        Content::Remark => match remarks.first() {
            Some(remark) if remark.is_trouble => Span::styled(format!(" {}", remark.text), remark.mark.style).into(),
            Some(remark) => Span::styled(format!(" {}", remark.text), theme.dim()).into(),
            None if row.is_connecting() => Span::styled(" connecting", theme.dim()).into(),
            None => Line::default(),
        },
    }
}

pub fn render_list(canvas: &mut Canvas, table: &HostTable, state: &mut State) {
    let theme = canvas.theme;
    let order = state.hosts.order(table, &state.search);
    let place = state.hosts.place_in(&order);
    if let Some(&host) = order.get(place).filter(|&&host| host != state.hosts.selected) {
        state.select_host(host);
    }
    let height = canvas.height().saturating_sub(canvas.frame_rows() + 1);
    let position = scroll::position(place, order.len(), height, table.rows.len() - order.len());
    let inside = &mut canvas.framed(&[Span::styled("Hosts", theme.key())], &position);
    state.page = inside.height().saturating_sub(1);
    let columns = columns(theme, table, inside.width());
    let sorting = state.hosts.sorting;
    let header = columns.iter().map(|column| {
        let is_sorted = matches!(column.content, Content::Figure(place) if place + 1 == sorting.column);
        column.head(theme, theme.dim(), is_sorted.then_some(sorting))
    });
    let mut rows = Vec::new();
    for &host in &order[state.hosts.scroll.follow(place, order.len(), state.page)] {
        let (row, is_selected) = (&table.rows[host], host == state.hosts.selected);
        let remarks = remarks(theme, row);
        let cell =
            |column: &Column<Content>| column.cell(theme, line(theme, row, &remarks, column.content, is_selected));
        rows.push((Target::Host(host), Row::new(columns.iter().map(cell))));
    }
    render_table(inside, &columns, Some(Row::new(header)), rows);
}

pub fn render_selected(canvas: &mut Canvas, row: &HostRow) {
    let theme = canvas.theme;
    let mut title = vec![Span::styled(&row.name, theme.key())];
    title.extend(
        row.standing.iter().map(|standing| Span::styled(format!("  {}", standing.build.processor), theme.dim())),
    );
    let footnote = match (&row.standing, &row.failure) {
        (_, Some(_)) => "it is tried again",
        (Some(_), None) => "Enter opens it, f has every finding",
        (None, None) => "",
    };
    let inside = &mut canvas.framed(&title, footnote);
    let mut lines = Vec::new();
    for Remark { mark, text, .. } in remarks(theme, row) {
        lines.extend(labelled(
            Span::styled(format!("{} ", mark.content), mark.style),
            &text,
            Theme::PLAIN,
            inside.width(),
        ));
    }
    if lines.is_empty() && row.is_current() {
        lines.push(Span::styled(format!("{} no trouble seen", theme.glyphs.fine), theme.good()).into());
    }
    inside.paragraph(lines);
}

/// How many hosts there are, and how many have each mark.
pub fn totals(theme: Theme, table: &HostTable) -> Vec<Span<'static>> {
    let count = |is_counted: fn(&HostRow) -> bool| table.rows.iter().filter(|row| is_counted(row)).count();
    let worst = table.rows.iter().filter_map(HostRow::severity).max().unwrap_or_default();
    let mut parts = vec![Span::styled(counted(table.rows.len() as u64, "host"), Theme::BOLD)];
    for (count, mark, words, style) in [
        (count(|row| !row.is_current() && !row.is_connecting()), SILENT, "silent", theme.bad()),
        (count(|row| row.severity().is_some()), MARK, "in trouble", theme.severity(worst)),
        (count(HostRow::differs), DIFFERS, "unlike the rest", theme.warn()),
        (count(HostRow::is_connecting), "", "connecting", theme.dim()),
    ] {
        if count > 0 {
            parts.push(Span::styled(format!("{mark} {count} {words}").trim_start().to_owned(), style));
        }
    }
    parts
}

/// Above the other views, for a host whose figures are old.
pub fn render_silence(canvas: &mut Canvas, row: &HostRow) {
    let style = canvas.theme.bad().reversed();
    canvas.fill(0, 0, canvas.width(), " ", style);
    canvas.text(1, 0, &format!("{SILENT} These figures are {}", row.silence().unwrap_or_default()), style);
}
