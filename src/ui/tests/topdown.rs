use super::{draw, lines_of, press};
use crate::{
    config::{ThemeName, View},
    metrics::tests::topdown::counting,
    sample::Record,
    testing::{FakeRoot, ScriptedPmu},
    ui::{
        controls::actions::{self, Effect},
        draw::Theme,
        model::Model,
        shared::Request,
        state::{Level, Overlay, State},
    },
};
use crossterm::event::{KeyCode, KeyEvent};

/// CPUs 0 and 2 share a core and are busy, with a half of their slots waiting for data.
fn model(root: &FakeRoot, preset: &str) -> Model {
    let context = root.context(&ScriptedPmu::with(8), &[preset], &[]);
    let sample = counting(&context, &[0, 2], |name, _| {
        let percent = match name.strip_prefix("topdown-")? {
            "retiring" => 20.0,
            "be-bound" => 60.0,
            "mem-bound" => 50.0,
            "bad-spec" | "fe-bound" | "br-mispredict" | "heavy-ops" => 10.0,
            _ => 0.0,
        };
        Some(percent * 1e8)
    });
    let mut model = Model::default();
    model.apply(Record::Context(context)).unwrap();
    model.apply(Record::Sample(sample)).unwrap();
    model
}

/// The first line of the Cores view that has `text`.
fn line(model: &Model, text: &str) -> String {
    let buffer = draw(model, "1", Theme::new(ThemeName::Mono, true), (220, 24));
    lines_of(&buffer).into_iter().find(|line| line.contains(text)).unwrap()
}

fn stacked(parts: &[(&str, usize)]) -> String {
    parts.iter().map(|(fill, cells)| fill.repeat(*cells)).collect()
}

#[test]
fn each_part_of_a_bar_is_as_long_as_its_share() {
    let first = model(&FakeRoot::sapphire_rapids(), "topdown");
    let expected = stacked(&[("#", 10), ("x", 5), ("=", 5), (".", 30)]);
    assert!(line(&first, "-cpu0").contains(&expected), "{}", line(&first, "-cpu0"));
    assert!(line(&first, "# retiring").contains(". back"));

    let second = model(&FakeRoot::sapphire_rapids(), "topdown2");
    let expected = stacked(&[("#", 5), ("H", 5), ("x", 5), ("-", 5), ("M", 25), ("c", 5)]);
    assert!(line(&second, "-cpu0").contains(&expected), "{}", line(&second, "-cpu0"));
    assert!(line(&second, "# light").contains("M memory"));
}

#[test]
fn a_thread_that_has_no_slots_of_its_own_points_to_its_core() {
    assert!(line(&model(&FakeRoot::skylake(), "topdown"), "-cpu0").contains("see its core"));
}

#[test]
fn enter_goes_down_while_there_is_a_level_below_and_escape_goes_up() {
    let on_cores = || State { view: View::Cores, ..State::default() };
    let show = |level| Effect::Request(Request::Topdown(level));
    assert_eq!(press(&mut on_cores(), &model(&FakeRoot::sapphire_rapids(), "topdown"), "\n"), [show(Level::Two)]);

    let deepest = model(&FakeRoot::sapphire_rapids(), "topdown2");
    assert_eq!(actions::press(&mut on_cores(), KeyEvent::from(KeyCode::Esc), &deepest), Some(show(Level::One)));
    for model in [deepest, model(&FakeRoot::skylake(), "topdown")] {
        let mut state = on_cores();
        assert_eq!(press(&mut state, &model, "\n"), []);
        assert_eq!(state.overlay, Some(Overlay::Detail));
    }
}
