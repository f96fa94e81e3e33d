//! The totals that `serve --watch` exports.

use super::*;

impl Scene {
    /// Hands the events so far to a tally, as one refresh.
    fn refresh(&mut self, tally: &mut Tally, ms: Nanos) -> CpuTally {
        let next = Trace { sequence: self.trace.sequence + 1, ..Trace::default() };
        let trace = std::mem::replace(&mut self.trace, next);
        tally.apply(Trace {
            until: ms * MS,
            refreshes: vec![CpuRefresh { cpu: 3, ..self.refresh.clone() }],
            ending: None,
            ..trace
        });
        tally.refresh();
        tally.cpus[0].clone()
    }

    fn tally(&self) -> Tally {
        Tally::new(Arc::new(self.setup.clone()))
    }
}

#[test]
fn a_late_wake_up_lands_in_its_bucket_once() {
    let mut scene = Scene::paced();
    let mut tally = scene.tally();
    scene.switch(45, IDLE, Preempted, OTHER).wake(50, LOOP, Waker::Timer { delay: 0 });
    assert_eq!(scene.refresh(&mut tally, 52).counts.latency.counts.iter().sum::<u64>(), 4);
    let counts = scene.switch(53, OTHER, Blocked, LOOP).refresh(&mut tally, 60).counts;
    let bucket = Histogram::edges().iter().position(|&edge| edge == 5 * MS).unwrap();
    assert_eq!((counts.latency.counts[0], counts.latency.counts[bucket], counts.latency.total), (4, 1, 3 * MS));
    assert_eq!((counts.intrusions, counts.intruders["other"]), (1, 8 * MS));
}

#[test]
fn a_workloads_successor_is_no_intruder_and_the_totals_go_on() {
    let mut scene = Scene::new(&[LOOP]);
    let mut tally = scene.tally();
    scene.switch(10, LOOP, Preempted, 30).switch(12, 30, Blocked, LOOP);
    scene.exit(900, LOOP).switch(900, LOOP, Blocked, IDLE).switch(950, IDLE, Preempted, OTHER);
    let cpu = scene.refresh(&mut tally, 1000);
    assert!(!cpu.is_complete && cpu.counts.intruders.is_empty());
    scene.switch(1200, OTHER, Preempted, 30).switch(1203, 30, Blocked, OTHER);
    let cpu = scene.refresh(&mut tally, 1300);
    assert_eq!((cpu.workload.as_deref(), cpu.is_complete), (Some("other"), true));
    assert_eq!((cpu.counts.intrusions, cpu.counts.preemptions.total), (1, 5 * MS));
}

#[test]
fn an_interval_in_which_the_workload_changes_is_incomplete_and_takes_nothing_back() {
    let mut scene = Scene::new(&[LOOP]);
    let mut tally = scene.tally();
    assert_eq!(scene.switch(100, LOOP, Blocked, OTHER).refresh(&mut tally, 150).counts.intrusions, 1);
    let cpu = scene.refresh(&mut tally, 500);
    assert_eq!((cpu.workload.as_deref(), cpu.is_complete, cpu.counts.intrusions), (Some("other"), false, 1));
    assert!(scene.refresh(&mut tally, 600).is_complete);
}

#[test]
fn the_totals_go_on_in_the_watch_that_follows_a_cpus_return() {
    let visited = || {
        let mut scene = Scene::new(&[LOOP]);
        scene.switch(10, LOOP, Preempted, OTHER).switch(12, OTHER, Blocked, LOOP);
        scene
    };
    let mut scene = visited();
    let mut tally = scene.tally();
    assert!(!scene.note(50, EventKind::Offline).refresh(&mut tally, 100).is_complete);
    let mut scene = visited();
    tally.renew(Arc::new(scene.setup.clone()));
    assert!(!scene.refresh(&mut tally, 100).is_complete);
    let cpu = scene.refresh(&mut tally, 200);
    assert_eq!((cpu.is_complete, cpu.counts.intrusions), (true, 2));
}
