//! What the first screen shows, with no key pressed.

use super::{
    busy_model, difference, draw_state, lines_of,
    pointing::{IDLE, SLOW, WORKING, click_on, loaded},
    shown,
};
use crate::{
    base::units::SECOND,
    config::{ThemeName, View},
    metrics::Scope,
    sample::{Context, Record, TaskSample},
    testing::{FakeRoot, Load, ScriptedPmu, sample},
    ui::{
        draw::{Canvas, Target, Targets, Theme},
        model::Model,
        state::State,
        views,
    },
};
use ratatui::{buffer::Buffer, layout::Rect};
use std::{collections::HashSet, sync::Arc};

/// The cores that have something drawn for them above the table.
fn cores_in_the_grid(model: &Model, columns: u16, rows: u16, is_ascii: bool) -> usize {
    let mut buffer = Buffer::empty(Rect::new(0, 0, columns, rows));
    let mut targets = Targets::default();
    let canvas = &mut Canvas::new(&mut buffer, &mut targets, Theme::new(ThemeName::Mono, is_ascii));
    views::draw(canvas, model, &mut State::default(), None);
    let table_y =
        shown(model, "", is_ascii, (columns, rows)).lines().position(|line| line.contains("Busiest")).unwrap();
    let machine = &model.snapshot.as_ref().unwrap().context().machine;
    let mut cores = HashSet::new();
    for position in Rect::new(0, 0, columns, table_y as u16).positions() {
        match targets.at(position).filter(|_| buffer[position].symbol() != " ") {
            Some(Target::Row(Scope::Cpu(cpu))) => cores.insert(machine.cpus[cpu].core),
            Some(Target::Row(Scope::Core(core))) => cores.insert(core),
            _ => false,
        };
    }
    cores.len()
}

#[test]
fn every_core_is_on_the_screen() {
    for cores in [1, 6, 32, 128, 256] {
        let model = loaded(cores, |cpu| if cpu % 3 == 0 { IDLE } else { WORKING });
        for (columns, rows) in [(80, 24), (120, 40), (200, 60), (250, 70)] {
            for is_ascii in [false, true] {
                assert_eq!(cores_in_the_grid(&model, columns, rows, is_ascii), cores as usize, "{columns}x{rows}");
            }
        }
    }
}

#[test]
fn a_core_in_trouble_comes_first_and_then_the_busiest() {
    let model = loaded(128, |cpu| match cpu {
        228 => Load { busy: 0.95, ipc: 1.0, ..SLOW },
        70 | 198 => WORKING,
        9 => WORKING,
        _ => IDLE,
    });
    let screen = shown(&model, "", false, (120, 40));
    let places = ["! 1 finding", "! core 100 ", "cpu228 ", " core 70 ", " core 9 ", "below its base"];
    assert!(places.map(|text| screen.find(text).unwrap()).is_sorted(), "{screen}");
    assert!(shown(&loaded(2, |_| WORKING), "", false, (80, 24)).contains("no trouble seen"));
}

#[test]
fn the_first_chart_is_of_the_figure_at_fault_until_another_is_chosen() {
    let model = loaded(4, |cpu| if cpu == 1 { SLOW } else { IDLE });
    assert!(shown(&model, "", false, (80, 24)).contains(" GHz  core 1 "));
    assert!(shown(&model, "l", false, (80, 24)).contains(" uops/i  core 1 "));
}

fn surveyed(cores: u32) -> Arc<Context> {
    let mut context = FakeRoot::nehalem(cores, 1).context(&ScriptedPmu::with(0), &[], &[]);
    Arc::make_mut(&mut context).plan.surveys_tasks = true;
    context
}

/// Process N runs on CPU N - 1, for the Nth of these shares.
fn refresh(model: &mut Model, context: &Arc<Context>, shares: &[f64]) {
    let mut sample = sample(context, |cpu| Load { busy: shares[cpu as usize], ..WORKING });
    for (pid, share) in (1..).zip(shares).filter(|(_, share)| **share > 0.0) {
        let name = format!("job{pid}");
        let run_time = (share * SECOND as f64) as u64;
        let task = TaskSample { pid, tid: pid, cpu: pid - 1, run_time, ..TaskSample::default() };
        sample.tasks.push(TaskSample { process_name: name.as_str().into(), name: name.into(), ..task });
    }
    model.apply(Record::Context(context.clone())).unwrap();
    model.apply(Record::Sample(sample)).unwrap();
}

#[test]
fn rows_keep_their_places_through_noise_and_follow_a_real_change() {
    let context = surveyed(2);
    let (mut model, mut state) = (Model::default(), State::default());
    let mut order_after = |shares: [f64; 2]| {
        refresh(&mut model, &context, &shares);
        state.ranking.follow(&model, model.snapshot.as_ref().unwrap());
        (state.ranking.place_of_core(0), state.ranking.processes[0].pid)
    };
    assert_eq!(order_after([0.52, 0.50]), (0, 1));
    assert_eq!(order_after([0.50, 0.52]), (0, 1));
    assert_eq!(order_after([0.50, 0.62]), (1, 1));
    assert_eq!(order_after([0.50, 0.80]), (1, 2));
    order_after([0.50, 0.0]);
    assert_eq!(order_after([0.50, 0.0]), (0, 1));
}

#[test]
fn a_process_that_has_stopped_running_shows_no_old_figure() {
    let context = surveyed(2);
    let (mut model, mut state) = (Model::default(), State::default());
    let mut last_line_of_job = |shares: [f64; 2]| {
        refresh(&mut model, &context, &shares);
        let frame = draw_state(&model, &mut state, Theme::new(ThemeName::Mono, true), (80, 24));
        lines_of(&frame).into_iter().rfind(|line| line.contains("job2")).unwrap()
    };
    assert!(last_line_of_job([0.1, 0.77]).contains("77%"));
    assert!(!last_line_of_job([0.1, 0.0]).contains('%'));
}

#[test]
fn without_counters_no_column_is_empty() {
    let context = surveyed(2);
    let mut model = Model::default();
    refresh(&mut model, &context, &[0.9, 0.2]);
    let screen = shown(&model, "", false, (120, 40));
    assert!(!screen.contains("IPC") && !screen.contains("  - "), "{screen}");
    assert!(screen.lines().any(|line| line.contains("cpu1") && line.contains("job2")), "{screen}");
}

#[test]
fn a_refresh_of_a_noisy_machine_sends_few_bytes() {
    const REFRESHES: usize = 100;
    let context = surveyed(8);
    let (mut model, mut state) = (Model::default(), State::default());
    let mut earlier = Buffer::empty(Rect::new(0, 0, 120, 40));
    let mut bytes = Vec::new();
    for number in 0..2 * REFRESHES {
        let shares: Vec<_> = (0..8).map(|cpu| 0.4 + ((7 * number + 3 * cpu) % 5) as f64 / 100.0).collect();
        refresh(&mut model, &context, &shares);
        let frame = draw_state(&model, &mut state, Theme::new(ThemeName::Auto, false), (120, 40));
        if number >= REFRESHES {
            bytes.extend(difference(&earlier, &frame));
        }
        earlier = frame;
    }
    // A tenth of what btop sends.
    assert!(bytes.len() / REFRESHES < 1400, "{}", bytes.len() / REFRESHES);
}

#[test]
fn a_click_on_a_process_finds_it_among_the_tasks() {
    let model = busy_model();
    let state = &mut State::default();
    click_on("      8 ", state, &model);
    let list = state.tasks(model.snapshot.as_ref().unwrap());
    assert_eq!((state.view, list.selected().unwrap().pid), (View::Tasks, Some(8)));
}
