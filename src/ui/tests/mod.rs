//! Whole frames, and what the other tests of the screen share.

mod functions;
mod hosts;
mod overview;
mod past;
mod pointing;
mod tasks;
mod topdown;
mod watch;

use super::{
    controls::actions::{self, Effect},
    draw::{Canvas, Targets, Theme},
    model::*,
    shared::Request,
    state::*,
    terminal::backend::CompactBackend,
    views,
};
use crate::{
    base::{text::is_active, units::SECOND},
    config::{ThemeName, View},
    sample::{
        Context, Record, Subject, TaskSample,
        trace::{CpuRefresh, Departure, Event, EventKind, Task, Trace, WatchSetup, WatchedCpu},
    },
    testing::{FakeRoot, Load, ScriptedPmu, sample, uneven},
};
use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{
    backend::Backend,
    buffer::{Buffer, Cell},
    layout::{Rect, Size},
};
use std::{collections::BTreeSet, sync::Arc};

const HOSTILE: &str = "\x1b[2J=名\u{202e}";

pub fn model_of(context: &Arc<Context>, refreshes: u32) -> Model {
    let mut model = Model::default();
    model.apply(Record::Context(context.clone())).unwrap();
    for refresh in 0..refreshes {
        let mut sample =
            sample(context, |cpu| Load { ipc: uneven(cpu).ipc * (1.0 - f64::from(refresh % 8) / 16.0), ..uneven(cpu) });
        let task = |pid, name: &str, run_time| TaskSample {
            pid,
            tid: pid,
            name: name.into(),
            process_name: name.into(),
            run_time,
            readings: sample.readings.first().map(|reading| (0, reading.clone())).into_iter().collect(),
            ..TaskSample::default()
        };
        sample.tasks = vec![task(7, "loop", SECOND / 2), task(8, HOSTILE, SECOND / 10)];
        model.apply(Record::Sample(sample)).unwrap();
    }
    model
}

/// Two cores, one of them hands-off, with tasks and a watch.
pub fn busy_model() -> Model {
    let root = FakeRoot::nehalem(2, 2);
    root.set_cpus("nohz_full", "3");
    let mut context = root.context(&ScriptedPmu::with(4), &[], &[]);
    Arc::make_mut(&mut context).plan.subject = Subject::CpusAndTasks;
    let mut model = model_of(&context, 20);
    let tasks: Vec<_> = [(7, "loop"), (8, HOSTILE)]
        .map(|(pid, name)| Task { pid, tid: pid, name: name.into(), ..Task::default() })
        .into();
    let cpus = vec![WatchedCpu { cpu: 3, runnable: tasks[..1].to_vec(), ..WatchedCpu::default() }];
    model.apply(Record::WatchStart(Arc::new(WatchSetup { cpus, ..WatchSetup::default() }))).unwrap();
    for sequence in 0..10 {
        let switch = |at, from, to, departure| Event {
            at: sequence * SECOND + at,
            cpu: 3,
            what: EventKind::Switch { from, to, departure },
        };
        let events = if sequence % 3 == 0 {
            vec![switch(1000, 0, 1, Departure::Preempted), switch(2_001_000, 1, 0, Departure::Blocked)]
        } else {
            Vec::new()
        };
        let refreshes = vec![CpuRefresh { cpu: 3, ticks: Some(Default::default()), ..CpuRefresh::default() }];
        model
            .apply(Record::Trace(Trace {
                sequence,
                until: (sequence + 1) * SECOND,
                tasks: tasks.clone(),
                events,
                refreshes,
                ..Trace::default()
            }))
            .unwrap();
    }
    model.summarise_watch();
    // An unknown model, so that the list does not depend on whether libpfm4 is installed.
    model.catalog = Some(Arc::new(FakeRoot::x86("GenuineIntel", 19, 1, 1, 1).catalog()));
    model
}

pub fn press(state: &mut State, model: &Model, keys: &str) -> Vec<Effect> {
    keys.chars()
        .filter_map(|key| {
            actions::press(state, KeyEvent::from(if key == '\n' { KeyCode::Enter } else { KeyCode::Char(key) }), model)
        })
        .collect()
}

pub fn draw(model: &Model, keys: &str, theme: Theme, (columns, rows): (u16, u16)) -> Buffer {
    let mut state = State::default();
    press(&mut state, model, keys);
    draw_state(model, &mut state, theme, (columns, rows))
}

pub fn draw_state(model: &Model, state: &mut State, theme: Theme, (columns, rows): (u16, u16)) -> Buffer {
    let mut buffer = Buffer::empty(Rect::new(0, 0, columns, rows));
    views::draw(&mut Canvas::new(&mut buffer, &mut Targets::default(), theme), model, state, None);
    buffer
}

pub fn lines_of(buffer: &Buffer) -> Vec<String> {
    buffer.content.chunks(buffer.area.width.into()).map(|line| line.iter().map(Cell::symbol).collect()).collect()
}

/// What is sent to a terminal to turn one frame into the next.
pub fn difference(shown: &Buffer, next: &Buffer) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut backend = CompactBackend::new(&mut bytes, Size::default);
    backend.draw(shown.diff(next).into_iter()).unwrap();
    backend.flush().unwrap();
    bytes
}

/// What a terminal shows after each of these frames in turn.
fn terminal(frames: &[&Buffer]) -> vt100::Parser {
    let area = frames[0].area;
    let mut parser = vt100::Parser::new(area.height.try_into().unwrap(), area.width.try_into().unwrap(), 0);
    let mut shown = &Buffer::empty(area);
    for &next in frames {
        parser.process(&difference(shown, next));
        shown = next;
    }
    parser
}

pub fn shown(model: &Model, keys: &str, ascii: bool, size: (u16, u16)) -> String {
    let screen = terminal(&[&draw(model, keys, Theme::new(ThemeName::Auto, ascii), size)]);
    screen.screen().rows(0, size.0).map(|row| row.trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

const SCREENS: [(&str, &str); 11] = [
    ("overview", ""),
    ("cores", "1jj"),
    ("cpus", "2>"),
    ("map", "3"),
    ("watch", "4"),
    ("spike", "4j\n"),
    ("tasks", "5"),
    ("events", "6/clock"),
    ("explain", "1jle"),
    ("detail", "1jj\n"),
    ("help", "?"),
];

#[test]
fn whole_frames() {
    let model = busy_model();
    for (name, keys) in SCREENS {
        insta::assert_snapshot!(name, shown(&model, keys, false, (80, 24)));
    }
    insta::assert_snapshot!("wide_ascii", shown(&model, "1jj", true, (140, 30)));
    insta::assert_snapshot!("narrow", shown(&model, "", false, (40, 12)));
    let bare = model_of(&FakeRoot::nehalem(2, 1).context(&ScriptedPmu::with(0), &[], &[]), 3);
    insta::assert_snapshot!("no_pmu", shown(&bare, "", false, (80, 24)));
}

#[test]
fn every_view_draws_at_every_size() {
    let mut model = busy_model();
    model.playback = Some(Playback { sample_of: Some((9, 9)), ..Playback::default() });
    let sizes = (1..=44)
        .chain([80, 121, 400])
        .flat_map(|columns| (1..=14).chain([21, 24, 90]).map(move |rows| (columns, rows)));
    for (size, (name, keys)) in sizes.flat_map(|size| SCREENS.map(|screen| (size, screen))) {
        let buffer = draw(&model, keys, Theme::new(ThemeName::Mono, size.0 % 2 == 0), size);
        assert!(size.0 % 2 == 1 || buffer.content.iter().all(|cell| cell.symbol().is_ascii()), "{name} at {size:?}");
        assert!(!buffer.content.iter().any(|cell| cell.symbol().contains(is_active)), "{name} at {size:?}");
    }
}

#[test]
fn a_column_that_the_window_cuts_shows_no_part_of_a_figure() {
    let model = busy_model();
    let mut seen = BTreeSet::new();
    for columns in 10..20 {
        let screen = shown(&model, "2h", false, (columns, 4));
        let line = screen.lines().find(|line| line.contains("cpu0")).unwrap();
        seen.extend(line.split_whitespace().map(String::from));
    }
    assert_eq!(Vec::from_iter(seen), ["3.00", "cpu0", "…"]);
}

#[test]
fn the_map_holds_512_cpus_and_the_lists_reach_them_all() {
    let model = model_of(&FakeRoot::nehalem(256, 2).context(&ScriptedPmu::with(4), &[], &[]), 1);
    let map = shown(&model, "3", false, (80, 24));
    let tiles = map
        .lines()
        .filter(|line| !line.contains("cpu0"))
        .flat_map(str::chars)
        .filter(|glyph| ('▁'..='█').contains(glyph) || *glyph == '+');
    assert_eq!(tiles.count(), 512, "{map}");
    for keys in ["1G", "2G", "3G"] {
        assert!(shown(&model, keys, false, (80, 24)).contains("cpu511"), "{keys}");
    }
}

#[test]
fn differences_paint_the_same_as_a_whole_frame() {
    let model = busy_model();
    let theme = Theme::new(ThemeName::Auto, false);
    let frames = SCREENS.map(|(_, keys)| draw(&model, keys, theme, (100, 30)));
    let cells = |parser: vt100::Parser| {
        let cells = (0..30)
            .flat_map(|row| (0..100).map(move |column| (row, column)))
            .map(|(row, column)| parser.screen().cell(row, column).unwrap().clone());
        cells
            .map(|cell| {
                (!cell.contents().trim().is_empty())
                    .then(|| (cell.contents().to_owned(), cell.fgcolor(), cell.bold(), cell.inverse()))
            })
            .collect::<Vec<_>>()
    };
    for pair in frames.windows(2) {
        assert_eq!(cells(terminal(&[&pair[0], &pair[1]])), cells(terminal(&[&pair[1]])));
    }
}

/// Marks that join, have no width or turn the text round, in a line that is cut at every place.
#[test]
fn odd_characters_leave_nothing_behind_on_the_terminal() {
    const ODD: &str = "\u{301}名e\u{301}👩\u{200d}👧🇩🇪❤\u{fe0f}👍🏽का\u{202e}لا\tｶﾞ.";
    for (columns, is_ascii) in (1..26).flat_map(|columns| [(columns, false), (columns, true)]) {
        let frame = |text: &str, covered_from: usize| {
            let (mut buffer, mut targets) = (Buffer::empty(Rect::new(0, 0, 30, 2)), Targets::default());
            let canvas = &mut Canvas::new(&mut buffer, &mut targets, Theme::new(ThemeName::Auto, is_ascii));
            canvas.part(0, 0, columns, 1).paragraph(vec![text.into()]);
            canvas.text(0, 1, text, Theme::PLAIN);
            let overlay = &mut canvas.part(covered_from, 1, 30, 1);
            overlay.clear();
            overlay.text(0, 0, "|", Theme::PLAIN);
            buffer
        };
        let rows = |frames: &[&Buffer]| {
            Vec::from_iter(terminal(frames).screen().rows(0, 30).map(|row| row.trim_end().to_owned()))
        };
        let (odd, plain) = (frame(ODD, columns), frame("", columns));
        assert_eq!(rows(&[&odd, &plain]), rows(&[&plain]), "{columns}");
        let shown = rows(&[&odd]);
        assert!(shown[1].ends_with('|') && !shown.concat().contains(is_active), "{shown:?}");
        assert!(!is_ascii || shown.concat().is_ascii(), "{shown:?}");
    }
}

#[test]
fn plain_themes_send_no_colours_that_the_terminal_lacks() {
    let bytes = |name| {
        let frame = draw(&busy_model(), "", Theme::new(name, false), (80, 24));
        String::from_utf8(difference(&Buffer::empty(frame.area), &frame)).unwrap()
    };
    assert!(bytes(ThemeName::Ansi).contains("36m") && !bytes(ThemeName::Ansi).contains("38;5"));
    assert!(!(30..39).any(|code| bytes(ThemeName::Mono).contains(&format!("{code}m"))));
}

#[test]
fn a_change_of_view_asks_nothing_of_the_source_and_a_change_of_columns_does() {
    let model = busy_model();
    let ask = Effect::Request;
    assert_eq!(press(&mut State::default(), &model, "512346\t\t"), []);
    assert_eq!(press(&mut State::default(), &model, "jw"), [ask(Request::Watch(vec![0, 2].into()))]);
    let on_cores = || State::at_start(View::Cores, Subject::Cpus);
    assert_eq!(press(&mut on_cores(), &model, "6/page-faults\n"), [ask(Request::Column("page-faults".into()))]);
    assert_eq!(press(&mut on_cores(), &model, "6/r01c2\nq"), [ask(Request::Column("r01c2".into())), Effect::Quit]);
}

#[test]
fn a_figure_that_no_cpu_has_is_shown_wherever_cpus_are() {
    let root = FakeRoot::nehalem(32, 2);
    root.pmu("power", 20, &[("cpumask", "0"), ("format/event", "config:0-7"), ("events/energy-pkg", "event=2")]);
    let model = model_of(&root.context(&ScriptedPmu::with(4), &["ipc,watts"], &[]), 2);
    let snapshot = model.snapshot.as_ref().unwrap();
    let watts = snapshot.evaluator.column_of("watts").unwrap();
    let value = snapshot.evaluator.metrics[watts].cell(snapshot.row(snapshot.system_row())[watts]);
    let screen = |keys| shown(&model, &format!("1{keys}"), false, (80, 40));
    // In its own row, and in the frame once that row has scrolled away or is not listed.
    assert!(screen("").lines().any(|line| line.starts_with("│   all") && line.contains(&value)));
    assert!(!screen("").contains("all: watts"));
    for keys in ["G", "2"] {
        assert!(screen(keys).contains(&format!(" all: watts {value} ")), "{}", screen(keys));
    }
    // A CPU's chart and explanation turn to its package.
    assert!(screen("jjl").contains(&format!("watts  package 0 {value}")), "{}", screen("jjl"));
    assert!(screen("jjle").contains(&format!("of package 0: {value}")));
}

#[test]
fn history_survives_a_change_of_columns() {
    let root = FakeRoot::nehalem(2, 2);
    let mut model = model_of(&root.context(&ScriptedPmu::with(4), &[], &[]), 1);
    let context = root.context(&ScriptedPmu::with(4), &["branch"], &[]);
    model.apply(Record::Context(context.clone())).unwrap();
    model.apply(Record::Sample(sample(&context, uneven))).unwrap();
    let earlier = |key| model.history.series(0, model.stream.evaluator().unwrap().column_of(key).unwrap()).at(1);
    assert_eq!([earlier("ipc"), earlier("branch_pki")], [Some(2.0), None]);
}
