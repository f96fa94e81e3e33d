//! The Hosts view, and the other views of a host.

use super::{HOSTILE, draw, model_of, press, shown};
use crate::{
    base::text::is_active,
    config::{ThemeName, View},
    findings::{Finding, Severity},
    machine::CpuSet,
    testing::{FakeRoot, Load, ScriptedPmu, sample, snapshot, uneven},
    ui::{
        controls::actions::Effect,
        draw::Theme,
        host_table::HostTable,
        model::{Mode, Model},
        state::State,
    },
};
use std::time::{Duration, Instant};

/// Five hosts that are alike, of which one has a low IPC and one a finding. Then one that has fallen behind, one that
/// was lost, one that is down and one that is connecting. `open` is one of the first seven.
fn rack(open: usize) -> Model {
    let context = FakeRoot::nehalem(2, 2).context(&ScriptedPmu::with(4), &[], &[]);
    let names = ["db1", "db2", "db3", "db4", "db5", "slow", "lost", "down", "new"];
    let mut table = HostTable { open, ..HostTable::new(names.map(String::from)) };
    let start = Instant::now();
    let end = start + Duration::from_secs(12);
    for (index, row) in table.rows.iter_mut().enumerate().take(7) {
        let load = |cpu| Load { busy: 1.0, ipc: if index == 2 { 0.5 } else { 2.0 }, ..uneven(cpu) };
        let text = format!("cpu1 is throttled for heat. {HOSTILE}");
        let worst = (index == 3).then(|| Finding::new("thermal_throttle", Severity::Critical, CpuSet::default(), text));
        row.update(&snapshot(&context, &sample(&context, load)), worst, if index < 5 { end } else { start });
    }
    table.rows[6].failure = Some("the connection was lost".into());
    table.rows[7].failure = Some("Connection refused (down port 22)".into());
    table.review(start + Duration::from_secs(11));
    assert!(!table.rows[2].differs(), "a difference must last");
    table.review(start + Duration::from_secs(13));
    let mut model = model_of(&context, 3);
    model.hosts = Some(table);
    model
}

#[test]
fn each_host_has_a_row_with_its_marks() {
    insta::assert_snapshot!("hosts", shown(&rack(2), "8!", false, (80, 24)));
}

#[test]
fn it_draws_at_every_size_and_with_no_figures_at_all() {
    let mut bare = Model::default();
    bare.hosts = Some(HostTable::new([HOSTILE.to_owned()]));
    for model in [rack(0), bare] {
        for size in [1, 7, 20, 41, 80, 200].into_iter().flat_map(|columns| (1..=16).map(move |rows| (columns, rows))) {
            for keys in ["8", "8G?", "5f", "8/none"] {
                let buffer = draw(&model, keys, Theme::new(ThemeName::Mono, true), size);
                assert!(
                    buffer.content.iter().all(|cell| cell.symbol().is_ascii() && !cell.symbol().contains(is_active))
                );
            }
        }
    }
}

#[test]
fn keys_sort_search_and_go_from_mark_to_mark() {
    let model = rack(0);
    let after = |keys: &str| {
        let mut state = State::default();
        press(&mut state, &model, keys);
        (state.hosts.selected, state.view)
    };
    assert_eq!(["8!", "8!!", "8!!!", "8!!!!!!"].map(|keys| after(keys).0), [2, 3, 5, 2]);
    assert_eq!(after("8>>Ig").0, 2);
    assert_eq!(after("8/DB4\n\n"), (3, View::Overview));
    assert_eq!(after("8/down\n\n"), (7, View::Hosts));
}

#[test]
fn old_figures_say_so_in_every_view() {
    for view in ["0", "1", "2", "3", "5"] {
        let screen = shown(&rack(6), &format!("8jjjjjj{view}"), false, (80, 24));
        assert!(screen.contains("These figures are 13 s old: the connection was lost"), "{screen}");
        assert!(screen.starts_with(" pmctop  lost "), "{screen}");
    }
    assert!(!shown(&rack(0), "0", false, (80, 24)).contains("These figures"));
}

#[test]
fn no_view_shows_another_hosts_figures_for_the_selected_one() {
    assert!(shown(&rack(0), "8j\n", false, (80, 24)).contains("worst finding"));
    assert!(!shown(&rack(1), "8j\n", false, (80, 24)).contains("worst finding"));
}

#[test]
fn what_acts_on_a_machine_works_only_locally() {
    let model = rack(0);
    for keys in ["5K", "1p", "1w", "1x", "r", "["] {
        assert_eq!(press(&mut State::default(), &model, keys), [Effect::Notice(Mode::ONLY_LOCALLY)], "{keys}");
    }
    for view in ["4", "7"] {
        assert!(shown(&model, view, false, (120, 24)).contains("only locally"), "{view}");
    }
    assert!(shown(&super::busy_model(), "8", false, (80, 24)).contains("--host"));
}
