use super::{busy_model, draw_state, lines_of, press};
use crate::{
    collect::profile::request::Scope,
    config::ThemeName,
    machine::CpuSet,
    profile::{
        self,
        tests::{CYCLES, report},
        tree::ROOT,
    },
    ui::{
        controls::actions,
        draw::Theme,
        model::Model,
        profiling::{status::ProfileStatus, wish::Wish},
        state::{State, flame_layout},
    },
};
use crossterm::event::{KeyCode, KeyEvent};
use std::sync::Arc;

fn model() -> Model {
    let report = Some(Arc::new(profile::tests::server()));
    let status =
        ProfileStatus { wish: Wish::default(), subject: "all CPUs".into(), report, failure: None, spared_note: None };
    let mut model = busy_model();
    model.profile = Some(status);
    model
}

/// `^` is Esc. A frame is drawn after each key, as on the screen.
fn screen_of_size(model: &Model, keys: &str, size: (u16, u16)) -> String {
    let mut state = State::default();
    let mut lines = Vec::new();
    for key in keys.chars() {
        match key {
            '^' => _ = actions::press(&mut state, KeyEvent::from(KeyCode::Esc), model),
            _ => _ = press(&mut state, model, &key.to_string()),
        }
        lines = lines_of(&draw_state(model, &mut state, Theme::new(ThemeName::Auto, false), size));
    }
    Vec::from_iter(lines.iter().map(|line| line.trim_end())).join("\n")
}

fn screen(model: &Model, keys: &str) -> String {
    screen_of_size(model, keys, (80, 16))
}

#[test]
fn whole_frames() {
    let model = model();
    insta::assert_snapshot!(["7", "7j\n", "7F"].map(|keys| screen(&model, keys)).join("\n"));
}

#[test]
fn every_pane_draws_at_every_size() {
    let model = model();
    for size in (1..30).chain([80, 300]).flat_map(|columns| [1, 2, 5, 6, 9, 12, 50].map(|rows| (columns, rows))) {
        assert_eq!(screen_of_size(&model, "7j\njFkl\nG", size).split('\n').count(), usize::from(size.1));
    }
}

#[test]
fn enter_follows_calls_and_escape_retraces_them() {
    let model = model();
    for (keys, opened) in
        [("7j\n", "look_up"), ("7j\nj\n", "expire"), ("7j\nj\n\n", "main"), ("7j\nj\n\n^^", "look_up")]
    {
        assert!(screen(&model, keys).contains(&format!("Calls of {opened} in server")), "{keys:?}");
    }
    assert!(screen(&model, "7j\n^").contains("Functions of all CPUs"));
    assert!(screen(&model, "7/GZ\n\n").contains("Calls of gzip+0x1 in gzip"));
}

#[test]
fn the_selection_follows_its_function_when_the_order_changes() {
    let (mut model, mut state) = (model(), State::default());
    press(&mut state, &model, "7j");
    let reordered = report(&[("server look_up", CYCLES, 9, 1), ("server parse", CYCLES, 1, 1)]);
    model.profile.as_mut().unwrap().report = Some(Arc::new(reordered));
    press(&mut state, &model, "\n");
    assert_eq!(state.functions.opened[0].function.name, "look_up");
}

#[test]
fn arrows_walk_the_flame_graph() {
    let model = model();
    let walks = [
        ("7F", "40.0%, 40.0% in itself  parse"),
        ("7Fh", "20.0%, 20.0% in itself  look_up"),
        ("7Fk", "80.0%, 5.0% in itself  serve"),
        ("7Flj", "15.0%, 15.0% in itself  sys_read"),
        ("7Fg", "100.0%, 0.0% in itself  all"),
    ];
    for (keys, described) in walks {
        assert!(screen(&model, keys).contains(described), "{keys}: {}", screen(&model, keys));
    }
    assert!(!screen(&model, "7Fk\n").contains("expire") && screen(&model, "7Fk\n^").contains("expire"));
}

#[test]
fn a_frame_is_as_wide_as_its_share() {
    let tree = report(&[("p a", CYCLES, 30, 1), ("p b c", CYCLES, 69, 1), ("p b d", CYCLES, 1, 1)]).tree;
    let blocks = flame_layout::blocks(&tree, ROOT, 100).into_iter();
    let found =
        Vec::from_iter(blocks.map(|block| (tree.nodes[block.node].frame.name.as_str(), block.depth, block.columns)));
    assert_eq!(found, [("all", 0, 0..100), ("p", 1, 0..100), ("a", 2, 0..30), ("b", 2, 30..100), ("c", 3, 30..99)]);
}

fn wish(model: &Model, keys: &str) -> Option<Wish> {
    let mut state = State::default();
    press(&mut state, model, keys);
    state.wished_profile()
}

fn scope(model: &Model, keys: &str) -> Option<Scope> {
    wish(model, keys).unwrap().chosen.map(|chosen| chosen.scope)
}

#[test]
fn p_profiles_what_is_selected_and_only_the_open_view_samples() {
    let model = busy_model();
    assert_eq!([scope(&model, "p"), scope(&model, "5p7")], [None, None]);
    assert_eq!(scope(&model, "2jp"), Some(Scope::Cpus(CpuSet::one(1))));
    assert_eq!(scope(&model, "1jp"), Some(Scope::Cpus("0,2".parse().unwrap())));
    assert_eq!(scope(&model, "4p"), Some(Scope::Cpus(CpuSet::one(3))));
    // The first row is the unattributed time, which stands for the machine.
    assert_eq!(scope(&model, "5p"), None);
    assert_eq!(scope(&model, "5jjp"), Some(Scope::Processes(vec![8])));
    assert_eq!(scope(&model, "5Hjp"), Some(Scope::Thread { pid: 7, tid: 7 }));
    assert_eq!(scope(&model, "5bjp"), Some(Scope::Processes(vec![7])));
    assert_eq!([wish(&model, ""), wish(&model, "p1")], [None, None]);
}

#[test]
fn a_hands_off_cpu_is_sampled_only_after_its_cost_was_shown() {
    let mut model = model();
    assert!(!wish(&model, "7i").unwrap().insists);
    model.profile.as_mut().unwrap().spared_note = Some("It costs.".into());
    assert!(screen(&model, "7").contains("It costs."));
    assert!(wish(&model, "7i").unwrap().insists && !wish(&model, "7i17").unwrap().insists);
}
