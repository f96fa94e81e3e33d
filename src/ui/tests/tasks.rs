//! The Tasks view: owners, groups, and what Enter opens.

use super::{draw_state, lines_of, press, shown};
use crate::{
    base::units::SECOND,
    config::ThemeName,
    metrics::Grouping,
    sample::{Pid, ProcessFilter, ProcessInfo, Record, TaskSample},
    testing::{FakeRoot, Load, ScriptedPmu, sample, uneven},
    ui::{
        controls::actions::Effect,
        draw::Theme,
        model::{Model, Playback},
        shared::Request,
        state::State,
    },
};
use std::sync::Arc;

/// A database with two threads, and two compilers of another user.
fn model() -> Model {
    let mut context = FakeRoot::nehalem(2, 1).context(&ScriptedPmu::with(0), &[], &[]);
    Arc::make_mut(&mut context).plan.surveys_tasks = true;
    let mut sample = sample(&context, uneven);
    let tasks = [(7, 7, "db", 0, 50), (7, 8, "writer", 1, 30), (20, 20, "cc", 1, 25), (21, 21, "cc", 0, 15)];
    for (pid, tid, name, cpu, percent) in tasks {
        let process_name = if pid == 7 { "db" } else { name }.into();
        let task = TaskSample { pid, tid, cpu, run_time: percent * SECOND / 100, ..TaskSample::default() };
        sample.tasks.push(TaskSample { name: name.into(), process_name, ..task });
    }
    for (pid, user, command, cgroup) in [
        (7, "postgres", "db --port 5432 \x1b[2J", "/system.slice/db.service"),
        (20, "dev", "cc a.c", "/build"),
        (21, "dev", "cc b.c", "/build"),
    ] {
        let [user, command, cgroup] = [user, command, cgroup].map(|text| Some(text.into()));
        sample.processes.push(Arc::new(ProcessInfo { pid, user, command, cgroup, ..ProcessInfo::default() }));
    }
    let mut model = Model::default();
    model.apply(Record::Context(context)).unwrap();
    model.apply(Record::Sample(sample)).unwrap();
    model
}

/// Whether some line has all these words, in this order.
fn has_line(keys: &str, words: &str) -> bool {
    shown(&model(), keys, false, (120, 24)).lines().any(|line| {
        let mut rest = line.split_whitespace();
        words.split(' ').all(|word| rest.any(|own| own == word))
    })
}

#[test]
fn a_process_has_its_user_container_and_command() {
    assert!(has_line("5", "7 db postgres 0-1 80% db.service db --port 5432"));
    assert!(has_line("5/b.c\n", "21 cc dev") && !has_line("5/b.c\n", "20 cc dev"));
}

#[test]
fn a_key_adds_up_by_name_user_and_cgroup() {
    assert!(has_line("b", "2 cc dev 0-1 40%"));
    assert!(has_line("bb", "2 dev 0-1 40%"));
    assert!(has_line("bbb", "2 /system.slice/db.service postgres 0-1 80%"));
    assert!(has_line("bbbb", "8 writer postgres 1 30%"));
}

#[test]
fn enter_opens_the_threads_of_a_process_and_the_processes_of_a_group() {
    for keys in ["5\n", "5Hj\n"] {
        assert!(has_line(keys, "ran on cpu0:50% cpu1:30%") && has_line(keys, "8 writer 1 30%"), "{keys}");
        assert!(has_line(keys, "cgroup /system.slice/db.service"), "{keys}");
    }
    assert!(has_line("bbj\n", "20 cc 1 25%") && has_line("bbj\n", "21 cc 0 15%"));
}

/// `init` has started `db`, which sleeps and is large, and `make`, which has started `cc`.
fn family(model: &mut Model, filter: ProcessFilter, running: &[(Pid, u64)]) {
    let mut context = FakeRoot::nehalem(2, 1).context(&ScriptedPmu::with(0), &[], &[]);
    let plan = &mut Arc::make_mut(&mut context).plan;
    (plan.surveys_tasks, plan.filter) = (true, filter);
    let mut sample = sample(&context, |_| Load { busy: 0.0, ghz: 2.0, ipc: 1.0 });
    let processes =
        [(1, 0, "init", "root", 9), (7, 1, "db", "pg", 900), (20, 1, "make", "dev", 2), (21, 20, "cc", "dev", 50)];
    for (pid, ppid, name, user, mib) in processes {
        let percent = running.iter().find(|(own, _)| *own == pid).map(|(_, percent)| percent);
        if let Some(percent) = percent {
            let task = TaskSample { pid, tid: pid, run_time: percent * SECOND / 100, ..TaskSample::default() };
            sample.tasks.push(TaskSample { process_name: name.into(), ..task });
        }
        sample.processes.push(Arc::new(ProcessInfo {
            pid,
            name: name.into(),
            user: Some(user.into()),
            ppid: Some(ppid),
            state: Some(if percent.is_some() { 'R' } else { 'S' }),
            started: Some(u64::from(pid) * SECOND),
            cpu_time: Some(u64::from(100 - pid) * SECOND),
            rss_bytes: Some(mib << 20),
            ..ProcessInfo::default()
        }));
    }
    model.apply(Record::Context(context)).unwrap();
    model.apply(Record::Sample(sample)).unwrap();
}

fn building() -> Model {
    let mut model = Model::default();
    family(&mut model, ProcessFilter::default(), &[(20, 5), (21, 90)]);
    model
}

fn names(model: &Model, keys: &str) -> String {
    let mut state = State::default();
    press(&mut state, model, keys);
    Vec::from_iter(state.tasks(model.snapshot.as_ref().unwrap()).rows.iter().map(|(entry, _)| entry.name)).join(" ")
}

#[test]
fn the_keys_of_top_sort_and_narrow_a_list_that_has_the_sleepers() {
    let model = building();
    for (keys, expected) in [
        ("5", "cc make init db"),
        ("M", "db cc init make"),
        ("T", "init db make cc"),
        ("MP", "cc make init db"),
        ("t", "init make cc db"),
        ("udev\n", "cc make"),
        ("ude\n", ""),
        ("/db\n", "db"),
    ] {
        assert_eq!(names(&model, keys), expected, "{keys}");
    }
    let screen = |keys| shown(&model, keys, false, (120, 24));
    let found = screen("/db\n");
    let row = found.lines().find(|line| line.contains("db ") && line.contains("pg")).unwrap();
    assert!(
        [" 1 S ", " 900 ", " 1:33.00"].iter().all(|cell| row.contains(cell)) && found.contains("3 rows hidden"),
        "{found}"
    );
    assert!(["├ make", "│ └ cc", "└ db"].iter().all(|branch| screen("t").contains(branch)), "{}", screen("t"));
}

#[test]
fn chosen_processes_are_listed_even_while_they_sleep() {
    let mut model = Model::default();
    family(&mut model, ProcessFilter { pids: vec![20], names: vec!["db".into()], user: None }, &[(20, 5), (21, 90)]);
    assert_eq!(names(&model, "5"), "make db");
    let printed = model.snapshot.unwrap().tasks.grouped(None, Grouping::Process);
    assert_eq!(Vec::from_iter(printed.iter().map(|row| &row.name)), ["make", "db"]);
}

#[test]
fn the_selection_and_then_the_question_stay_with_their_process() {
    let mut model = building();
    let mut state = State::default();
    press(&mut state, &model, "5j");
    family(&mut model, ProcessFilter::default(), &[(20, 90), (21, 5)]);
    assert_eq!(press(&mut state, &model, "K"), []);
    family(&mut model, ProcessFilter::default(), &[(7, 90), (1, 5)]);
    let screen = lines_of(&draw_state(&model, &mut state, Theme::new(ThemeName::Mono, false), (120, 24))).concat();
    assert!(screen.contains("Send SIGTERM to make (20) of dev?"), "{screen}");
    let [Effect::Request(Request::Signal(agreed))] = &press(&mut state, &model, "y")[..] else { panic!() };
    assert_eq!((agreed.pid, agreed.started), (20, 20 * SECOND));
}

#[test]
fn no_signal_goes_out_unasked_to_a_group_or_from_a_replay() {
    let mut model = building();
    let sends = |model: &Model, keys| {
        press(&mut State::default(), model, keys)
            .iter()
            .any(|effect| matches!(effect, Effect::Request(Request::Signal(_))))
    };
    assert_eq!(["5K\n", "5K", "5Kny", "Ky", "bKy"].map(|keys| sends(&model, keys)), [true, false, false, false, false]);
    model.playback = Some(Playback::default());
    assert!(!sends(&model, "5Ky"));
}

#[test]
fn processes_that_have_exited_share_one_row_below_their_parent() {
    let mut model = building();
    let mut sample = model.snapshot.as_ref().unwrap().tasks.sample.clone();
    for pid in 30..34 {
        let task = TaskSample { pid, tid: pid, run_time: SECOND / 10, ..TaskSample::default() };
        sample.tasks.push(TaskSample { process_name: "as".into(), ..task });
        let state = Some(ProcessInfo::EXITED);
        sample.processes.push(Arc::new(ProcessInfo { pid, ppid: Some(21), state, ..ProcessInfo::default() }));
    }
    model.apply(Record::Sample(sample)).unwrap();
    assert_eq!([names(&model, "5"), names(&model, "t")], ["cc as make init db", "init make cc as db"]);
    for keys in ["0", "5"] {
        let screen = shown(&model, keys, false, (120, 30));
        assert!(screen.lines().any(|line| line.contains("as (exited)") && line.contains(" 40% ")), "{screen}");
    }
}
