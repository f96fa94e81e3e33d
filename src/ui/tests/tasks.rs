//! The Tasks view: owners, groups, and what Enter opens.

use super::shown;
use crate::{
    base::units::SECOND,
    sample::{ProcessInfo, Record, TaskSample},
    testing::{FakeRoot, ScriptedPmu, sample, uneven},
    ui::model::Model,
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
