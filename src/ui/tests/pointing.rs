//! How the screen points at trouble, and how the user points at rows.

use super::{busy_model, draw, lines_of, press, shown};
use crate::{
    base::units::SECOND,
    config::{ThemeName, View},
    findings::Episodes,
    metrics::Scope,
    sample::{Period, Record, Sample},
    testing::{FakeRoot, Load, ScriptedPmu, sample},
    ui::{
        controls::click,
        draw::{Canvas, Targets, Theme},
        model::{Model, Playback},
        state::State,
        views,
    },
};
use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
};

pub const WORKING: Load = Load { busy: 1.0, ghz: 3.0, ipc: 2.0 };
pub const SLOW: Load = Load { ghz: 1.0, ..WORKING };
pub const IDLE: Load = Load { busy: 0.01, ghz: 3.0, ipc: 3.0 };

/// Cores of two threads, whose base clock is 2 GHz.
pub fn loaded(cores: u32, load: impl Fn(u32) -> Load) -> Model {
    let context = FakeRoot::nehalem(cores, 2).context(&ScriptedPmu::with(4), &[], &[]);
    let mut model = Model::default();
    model.apply(Record::Context(context.clone())).unwrap();
    model.apply(Record::Sample(sample(&context, &load))).unwrap();
    model
}

/// The text of the cells that have the colour of a warning.
fn warm_text(model: &Model, keys: &str) -> String {
    let theme = Theme::new(ThemeName::Dark, false);
    let frame = draw(model, keys, theme, (120, 40));
    let is_warm = |colour| [theme.warn().fg, theme.bad().fg].contains(&Some(colour));
    frame.content.iter().filter(|cell| is_warm(cell.fg)).map(|cell| cell.symbol()).collect()
}

#[test]
fn only_trouble_is_warm_however_busy_the_machine() {
    let healthy = loaded(4, |_| WORKING);
    let ailing = loaded(4, |cpu| if cpu == 6 { SLOW } else { WORKING });
    for keys in ["", "1", "1jj", "2", "3"] {
        assert_eq!(warm_text(&healthy, keys), "", "{keys}");
        let warm = warm_text(&ailing, keys);
        assert!(warm.contains('!') && !warm.contains("cpu2"), "{keys}: {warm}");
    }
    // Its clock is at fault, and its IPC is not.
    let warm = warm_text(&ailing, "2");
    assert!(warm.contains("cpu6") && warm.contains("1.00") && !warm.contains("2.00"), "{warm}");
}

#[test]
fn a_core_with_a_notice_and_the_machine_differ_in_a_chart() {
    let model = loaded(4, |cpu| if cpu == 6 { Load { ipc: 0.2, ..WORKING } } else { WORKING });
    let frame = draw(&model, "", Theme::new(ThemeName::Dark, true), (120, 40));
    let lines = lines_of(&frame);
    let y = lines.iter().position(|line| line.contains("* core 2")).unwrap();
    let colour_of = |name| frame[(lines[y].find(name).unwrap() as u16, y as u16)].fg;
    assert_ne!(colour_of("* core 2"), colour_of("o all"));
}

#[test]
fn a_memory_bound_program_marks_its_row_calmly() {
    let model = loaded(4, |cpu| if cpu == 6 { Load { ipc: 0.2, ..WORKING } } else { WORKING });
    let screen = shown(&model, "2", false, (120, 40));
    assert!(screen.contains("i cpu6 is memory-bound") && screen.contains("! cpu6 ■"), "{screen}");
    assert!(shown(&model, "", false, (120, 40)).contains("no trouble seen"));
    assert_eq!(["", "2"].map(|keys| warm_text(&model, keys)), ["", ""]);
}

#[test]
fn one_key_leads_from_a_memory_bound_finding_to_the_functions_that_miss() {
    let model = loaded(4, |cpu| if cpu == 6 { Load { ipc: 0.2, ..WORKING } } else { WORKING });
    assert!(shown(&model, "", false, (80, 24)).contains("x functions that miss"));
    let mut state = State::default();
    for event in [Some("cache-misses"), None] {
        press(&mut state, &model, "x");
        let wish = state.wished_profile().unwrap();
        assert_eq!((wish.chosen.unwrap().name.as_str(), wish.event.as_deref()), ("cpu6", event));
    }
}

#[test]
fn a_finding_about_the_whole_machine_marks_its_figures_and_not_every_row() {
    let model = loaded(8, |cpu| if cpu == 3 { WORKING } else { SLOW });
    let warm = warm_text(&model, "1");
    assert!(warm.starts_with('!') && warm.contains("1.00") && !warm.contains("cpu"), "{warm}");
}

#[test]
fn a_cpu_that_a_watch_finds_disturbed_is_marked_in_the_other_views() {
    let screen = shown(&busy_model(), "", false, (120, 40));
    assert!(screen.contains("! cpu3 is disturbed"), "{screen}");
}

#[test]
fn a_notice_is_calm_on_the_timeline_of_a_replay() {
    const STALLED: Load = Load { ipc: 0.2, ..WORKING };
    let context = FakeRoot::nehalem(2, 1).context(&ScriptedPmu::with(4), &[], &[]);
    for (load, mark, warm) in [(STALLED, 'i', ""), (SLOW, '!', "!")] {
        let mut model = Model::default();
        model.episodes = Some(Episodes::default());
        model.apply(Record::Context(context.clone())).unwrap();
        for second in 1..10 {
            let sample = sample(&context, |cpu| if cpu == 0 && second < 5 { load } else { WORKING });
            model.apply(Record::Sample(Sample { unix_time: second * SECOND, ..sample })).unwrap();
        }
        model.playback = Some(Playback { span: Period { from: 0, to: 9 * SECOND }, ..Playback::default() });
        assert!(shown(&model, "", false, (80, 24)).lines().nth(2).unwrap().contains(mark));
        assert_eq!(warm_text(&model, ""), warm);
    }
}

#[test]
fn a_key_goes_round_the_marked_rows() {
    let model = loaded(64, |cpu| if cpu == 50 || cpu == 124 { SLOW } else { WORKING });
    for (keys, cpu) in [("1!", 50), ("1!!", 124), ("1!!!", 50), ("3!", 50), ("6!", 50)] {
        let mut state = State::default();
        press(&mut state, &model, keys);
        assert!(state.focus == Some(Scope::Cpu(cpu)) && state.view.shows_rows(), "{keys}");
    }
    assert!(!shown(&model, "2", false, (80, 24)).contains("! cpu124"));
    assert!(shown(&model, "2!!", false, (80, 24)).contains("! cpu124"));
}

#[test]
fn idle_cpus_sort_last_by_a_ratio_in_either_order() {
    let model = loaded(2, |cpu| match cpu {
        0 => IDLE,
        1 => Load { ipc: 0.1, ..IDLE },
        2 => Load { ipc: 1.0, ..WORKING },
        _ => WORKING,
    });
    let snapshot = model.snapshot.as_ref().unwrap();
    let order = |keys: &str| {
        let mut state = State::default();
        press(&mut state, &model, keys);
        state.row_list(snapshot).rows.iter().map(|listed| listed.row).collect::<Vec<_>>()
    };
    // The fourth column is IPC, and the first is the busy time.
    assert_eq!([order("2>>>>"), order("2>>>>I"), order("2>I")], [[3, 2, 0, 1], [2, 3, 1, 0], [0, 1, 2, 3]]);
}

/// Draws, and clicks where the screen first has `text`.
pub fn click_on(text: &str, state: &mut State, model: &Model) {
    let mut buffer = Buffer::empty(Rect::new(0, 0, 120, 40));
    let mut targets = Targets::default();
    views::draw(&mut Canvas::new(&mut buffer, &mut targets, Theme::new(ThemeName::Mono, true)), model, state, None);
    let screen: String = buffer.content.iter().map(|cell| cell.symbol()).collect();
    let (x, y) = buffer.pos_of(screen.find(text).unwrap());
    click::click(state, targets.at(Position::new(x, y)), model);
}

#[test]
fn a_click_selects_a_view_a_row_or_a_column() {
    let model = loaded(4, |cpu| Load { ipc: 1.0 + f64::from(cpu) / 8.0, ..WORKING });
    let state = &mut State::default();
    click_on("3 Map", state, &model);
    click_on("cpu5", state, &model);
    assert_eq!((state.view, state.focus), (View::Map, Some(Scope::Cpu(5))));
    click_on("1 Cores", state, &model);
    click_on("core 3", state, &model);
    assert_eq!(state.focus, Some(Scope::Core(3)));
    click_on("2 CPUs", state, &model);
    for first in [7, 0] {
        click_on("IPC ", state, &model);
        assert_eq!(state.row_list(model.snapshot.as_ref().unwrap()).rows[0].row, first);
    }
    press(state, &model, "?");
    click_on("Quit", state, &model);
    assert_eq!((state.overlay, state.focus), (None, None));
}
