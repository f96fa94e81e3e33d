//! Two lines: the machine and the time, then the views' tabs and where the figures come from.

use super::timeline;
use crate::{
    base::{
        text::{counted, width},
        units,
        zone::Zone,
    },
    config::View,
    metrics::Snapshot,
    sample::{AccessLevel, Context, Subject},
    ui::{
        controls::keymap,
        draw::{Canvas, Target, Theme, fitting},
        host_table::HostTable,
        model::{Mode, Model},
        panes::hosts,
        state::State,
    },
};
use ratatui::{
    text::{Line, Span},
    widgets::Tabs,
};

const GAP: usize = 2;
/// In a narrower window, only the open view's tab has its name.
const WIDTH_FOR_ALL_TABS: usize = 76;
/// In a narrower one, a single space parts the tabs.
const WIDTH_FOR_PADDED_TABS: usize = 100;
/// The same two, where Hosts has a tab.
const WIDTHS_WITH_HOSTS: (usize, usize) = (78, 116);
/// In a narrower window, memory and swap have only their shares.
const WIDTH_FOR_SIZES: usize = 120;
const PROGRAM: &str = "pmctop";

/// Draws those of `parts` that fit whole after `start`, the first one rightmost. Returns where the free room ends.
fn from_right(canvas: &mut Canvas, y: usize, start: usize, parts: Vec<Span>) -> usize {
    let end = canvas.width().saturating_sub(1);
    let line = Line::from_iter(fitting(parts, GAP, end.saturating_sub(start)).into_iter().rev());
    let free = end - line.width();
    canvas.line(free + GAP, y, line);
    free
}

fn status(theme: Theme, model: &Model, snapshot: &Snapshot) -> Vec<Span<'static>> {
    let mut parts = Vec::new();
    if model.demo().is_some() {
        parts.push(Span::styled(" emulated ", theme.series(2).patch(Theme::BOLD.reversed())));
    }
    if let Some(playback) = model.playback.as_ref().filter(|_| model.mode() == Mode::Rewound) {
        let text = format!(" THE PAST: {} ago ", timeline::age(playback, snapshot));
        parts.push(Span::styled(text, theme.key().patch(Theme::BOLD.reversed())));
    }
    if model.is_paused {
        parts.push(Span::styled(" paused ", Theme::BOLD.reversed()));
    }
    if model.recording_to.is_some() {
        parts.push(Span::styled(" recording ", theme.series(2).patch(Theme::BOLD.reversed())));
    }
    // There is no time before the first sample.
    if snapshot.unix_time != 0 {
        parts.push(Span::styled(Zone::local().zoned_time_of_day(snapshot.unix_time), theme.dim()));
    }
    parts
}

/// Such as `mem 42% of 15.6 GiB`, for memory and for swap. They come in the order from the right.
fn memory_use(theme: Theme, snapshot: &Snapshot, has_sizes: bool) -> Vec<Span<'static>> {
    let mut parts = Vec::new();
    for (label, used, total) in
        [("swap", "swap_used_bytes", "swap_total_bytes"), ("mem", "mem_used_bytes", "mem_total_bytes")]
    {
        if let Some((used, total)) = snapshot.of_machine(used).zip(snapshot.of_machine(total)) {
            let size = if has_sizes { format!(" of {}", units::size(total)) } else { String::new() };
            parts.push(Span::styled(format!("{label} {:.0}%{size}", 100.0 * used / total), theme.accent()));
        }
    }
    parts
}

fn machine_facts<'a>(
    theme: Theme,
    host: &'a str,
    context: &'a Context,
    snapshot: &Snapshot,
    room: usize,
) -> Vec<Span<'a>> {
    let machine = &context.machine;
    let mut parts = vec![Span::styled(PROGRAM, theme.key())];
    if !host.is_empty() {
        parts.push(Span::styled(host, Theme::BOLD));
    }
    let title = machine.title();
    let title_fits = 1 + PROGRAM.len() + GAP + width(host) + GAP + width(&title) <= room;
    parts.push(Span::raw(if title_fits { title } else { machine.processor.short_name() }));
    let size =
        format!("{}, {}", counted(machine.cores.len() as u64, "core"), counted(machine.cpus.len() as u64, "CPU"));
    parts.push(Span::styled(size, theme.dim()));
    let mut bases: Vec<_> = snapshot.bases_ghz().into_iter().flatten().map(|ghz| format!("{ghz:.2}")).collect();
    bases.sort_by(|a, b| b.cmp(a));
    bases.dedup();
    if !bases.is_empty() {
        parts.push(Span::styled(format!("base {} GHz", bases.join("/")), theme.dim()));
    }
    parts
}

/// Returns the column after them.
fn tabs(canvas: &mut Canvas, y: usize, open: View, has_hosts: bool) -> usize {
    let theme = canvas.theme;
    let mut titles = Vec::new();
    let mut x = 0;
    let views = open.tabs(has_hosts);
    let (for_names, for_padding) =
        if views.contains(&View::Hosts) { WIDTHS_WITH_HOSTS } else { (WIDTH_FOR_ALL_TABS, WIDTH_FOR_PADDED_TABS) };
    for &view in views {
        let mut title = Line::from(Span::styled(format!(" {} ", keymap::key_of(view)), theme.key()));
        if view == open || canvas.width() >= for_names {
            let padding = if view == open || canvas.width() >= for_padding { " " } else { "" };
            title.push_span(format!("{view}{padding}"));
        }
        canvas.part(x, y, title.width(), 1).on_click(Target::Tab(view));
        x += title.width();
        titles.push(title);
    }
    let tabs = Tabs::new(titles).select(open.tab_index()).highlight_style(theme.selected());
    canvas.part(0, y, x, 1).render(tabs.padding("", "").divider(""));
    x
}

fn sampling(theme: Theme, model: &Model, context: &Context) -> Vec<Span<'static>> {
    let delay = Span::raw(units::span(context.settings.delay).replace(".00 ", " "));
    let source = match context.plan.access.level() {
        _ if model.demo().is_some() => Span::styled("emulated chip", theme.series(2)),
        _ if context.plan.user_only => Span::styled("user mode only", Theme::BOLD),
        AccessLevel::Hardware => Span::styled("hardware counters", theme.good()),
        AccessLevel::Software => Span::styled("no PMU", Theme::BOLD),
        AccessLevel::Procfs => Span::styled("/proc only", Theme::BOLD),
    };
    let mut parts = vec![source, delay];
    if let Subject::Process(pid) = context.plan.subject {
        parts.push(Span::raw(format!("pid {pid}")));
    }
    parts
}

/// For the Hosts view, which is of no one machine.
pub fn render_hosts(canvas: &mut Canvas, model: &Model, table: &HostTable) {
    let theme = canvas.theme;
    let paused = model.is_paused.then(|| Span::styled(" paused ", Theme::BOLD.reversed()));
    let room = from_right(canvas, 0, 1 + PROGRAM.len(), paused.into_iter().collect());
    let parts = [vec![Span::styled(PROGRAM, theme.key())], hosts::totals(theme, table)].concat();
    canvas.line(1, 0, Line::from_iter(fitting(parts, GAP, room + GAP - 1).into_iter().skip(1)));
    tabs(canvas, 1, View::Hosts, true);
}

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, state: &State) {
    let theme = canvas.theme;
    let context = model.latest_context(snapshot);
    let kept = if model.demo().is_some() { 0 } else { 1 + PROGRAM.len() };
    let mut parts = status(theme, model, snapshot);
    parts.extend(memory_use(theme, snapshot, canvas.width() >= WIDTH_FOR_SIZES));
    let room = from_right(canvas, 0, kept, parts);
    let host = model.hosts.as_ref().map_or(&context.machine.host, |table| &table.open_row().name);
    // The first one needs no gap, and has a margin of one column.
    let facts = fitting(machine_facts(theme, host, context, snapshot, room), GAP, room + GAP - 1);
    canvas.line(1, 0, Line::from_iter(facts.into_iter().skip(1)));
    let tabs_end = tabs(canvas, 1, state.view, model.hosts.is_some());
    from_right(canvas, 1, tabs_end.saturating_sub(1), sampling(theme, model, context));
}
