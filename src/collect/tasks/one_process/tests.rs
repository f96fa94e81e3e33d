use super::ProcessThreads;
use crate::{
    base::units::SECOND,
    collect::perf::{Mode, OpenGroup, Perf, Target},
    events::Encoding,
    metrics::Grouping,
    sample::{Counts, Plan, Reason, Sample, Subject},
    testing::{FakeRoot, ScriptedPmu, snapshot},
};
use std::io;

/// Process 7 in a made-up `/proc`.
struct Process {
    root: FakeRoot,
    pmu: ScriptedPmu,
    plan: Plan,
}

impl Process {
    fn new() -> Self {
        let root = FakeRoot::nehalem(2, 1);
        let pmu = ScriptedPmu::with(4);
        let plan = root.context(&pmu, &["ipc"], &[]).plan.clone();
        let process = Self { root, pmu, plan };
        process.set_thread(7, 'R', 0, 0);
        process
    }

    fn set_thread(&self, tid: u32, state: char, ticks: u64, switches: u64) {
        self.set_stat(tid, &format!("{tid} (job) {state} {}{ticks} {}", "0 ".repeat(10), "0 ".repeat(38)));
        let status = format!("voluntary_ctxt_switches:\t{switches}\nnonvoluntary_ctxt_switches:\t0");
        self.root.set(&format!("proc/7/task/{tid}/status"), &status);
    }

    fn set_stat(&self, tid: u32, stat: &str) {
        self.root.set(&format!("proc/7/task/{tid}/stat"), stat);
        if tid == 7 {
            self.root.set("proc/7/stat", stat);
        }
    }

    fn vanish(&self) {
        std::fs::remove_dir_all(self.root.dir().join("proc/7").path()).unwrap();
    }

    fn follow(&self) -> ProcessThreads {
        ProcessThreads::new(&self.pmu, &self.root.dir(), &self.plan, 7)
    }

    fn sample(&self, threads: &mut ProcessThreads) -> Sample {
        let mut sample = Sample::default();
        threads.sample(&self.pmu, &self.root.dir(), &self.plan, &mut sample);
        sample
    }
}

#[test]
fn a_zombie_gives_its_last_switches() {
    let process = Process::new();
    let mut threads = process.follow();
    process.set_thread(7, 'Z', 100, 45);
    assert_eq!(process.sample(&mut threads).tasks[0].switches, 45);
    assert!(threads.has_exited());
}

#[test]
fn a_thread_that_left_proc_gives_its_last_switches_from_its_counter() {
    let process = Process::new();
    let mut threads = process.follow();
    process.set_thread(7, 'R', 100, 45);
    process.sample(&mut threads);
    process.vanish();
    // The scripted counter has counted a billion, of which 45 were reported.
    assert_eq!(process.sample(&mut threads).tasks[0].switches, 1_000_000_000 - 45);
    assert!(threads.has_exited());
}

#[test]
fn last_switches_that_only_kernel_mode_could_count_are_absent() {
    let mut process = Process::new();
    process.plan.user_only = true;
    let mut threads = process.follow();
    process.vanish();
    let mut context = (*process.root.context(&process.pmu, &["ipc"], &[])).clone();
    context.plan = Plan { subject: Subject::Process(7), ..process.plan.clone() };
    let sample = Sample { interval: SECOND, ..process.sample(&mut threads) };
    let snapshot = snapshot(&context.into(), &sample);
    let metric = snapshot.evaluator.metrics.iter().position(|metric| metric.key() == "ctx_per_s").unwrap();
    assert_eq!(
        snapshot.tasks.grouped(None, Grouping::Thread)[0].figures[metric].missing(),
        Some(Reason::NeedsKernelMode)
    );
}

#[test]
fn a_thread_without_counters_is_listed_with_the_reason_until_it_gets_them() {
    for (errno, reason) in [(libc::EMFILE, Reason::NoDescriptors), (libc::EACCES, Reason::NoPermission)] {
        let process = Process::new();
        process.pmu.script().errno = Some(errno);
        let mut threads = process.follow();
        process.set_thread(7, 'R', 50, 3);
        process.pmu.script().errno = None;
        let task = process.sample(&mut threads).tasks.remove(0);
        assert_eq!(task.run_time, SECOND / 2);
        assert_eq!(task.readings[0].1, Err(reason));
        assert!(process.sample(&mut threads).tasks[0].readings[0].1.is_ok());
    }
}

#[test]
fn without_groups_the_last_interval_still_has_its_own_time() {
    let mut process = Process::new();
    process.plan.groups.clear();
    let mut threads = process.follow();
    // `/proc` has run ahead of the counter's one second, as it does for a thread that switches often.
    process.set_thread(7, 'R', 300, 45);
    assert_eq!(process.sample(&mut threads).tasks[0].run_time, 3 * SECOND);
    process.vanish();
    assert_eq!(process.sample(&mut threads).tasks[0].run_time, SECOND);
}

/// Counters that see only a microsecond between two reads.
struct Detached;

impl Perf for Detached {
    fn open(&self, _: Target, members: &[&Encoding], _: Mode) -> io::Result<Box<dyn OpenGroup>> {
        Ok(Box::new(Counts { values: vec![0; members.len()], ..Counts::default() }))
    }
}

impl OpenGroup for Counts {
    fn read(&mut self) -> io::Result<Counts> {
        self.enabled += 1000;
        self.running += 1000;
        Ok(self.clone())
    }
}

#[test]
fn counters_that_stand_still_while_their_thread_runs_are_opened_again() {
    let process = Process::new();
    let mut threads = ProcessThreads::new(&Detached, &process.root.dir(), &process.plan, 7);
    process.set_thread(7, 'R', 50, 3);
    let task = process.sample(&mut threads).tasks.remove(0);
    assert_eq!(task.run_time, SECOND / 2);
    assert_eq!(task.readings[0].1, Err(Reason::NotCounted));
    assert_eq!(process.sample(&mut threads).tasks[0].run_time, SECOND);
}

#[test]
fn a_thread_that_takes_over_the_main_id_is_reported_once() {
    let process = Process::new();
    process.set_thread(8, 'R', 900, 70);
    let mut threads = ProcessThreads::new(&Detached, &process.root.dir(), &process.plan, 7);
    std::fs::remove_dir_all(process.root.dir().join("proc/7/task/8").path()).unwrap();
    process.set_thread(7, 'R', 950, 75);
    let tids: Vec<_> = process.sample(&mut threads).tasks.iter().map(|task| task.tid).collect();
    assert_eq!(tids, [8]);
    assert_eq!(process.sample(&mut threads).tasks[0].tid, 7);
}

#[test]
fn without_counters_a_thread_that_takes_over_the_main_id_brings_no_old_time() {
    let process = Process::new();
    process.pmu.script().errno = Some(libc::EACCES);
    let set_total =
        |ticks| process.root.set("proc/7/stat", &format!("7 (job) R {}{ticks} {}", "0 ".repeat(10), "0 ".repeat(38)));
    process.set_thread(8, 'R', 900, 70);
    set_total(900);
    let mut threads = process.follow();
    std::fs::remove_dir_all(process.root.dir().join("proc/7/task/8").path()).unwrap();
    process.set_thread(7, 'R', 950, 75);
    let [task] = &process.sample(&mut threads).tasks[..] else { panic!("one thread is left") };
    assert_eq!((task.tid, task.run_time, task.switches), (7, SECOND / 2, 5));
}

#[test]
fn a_process_that_cannot_be_read_has_not_exited() {
    let process = Process::new();
    let mut threads = process.follow();
    std::fs::remove_file(process.root.dir().join("proc/7/stat").path()).unwrap();
    assert!(process.sample(&mut threads).tasks_incomplete && !threads.has_exited());
    // This refresh holds the time of two intervals.
    process.set_thread(7, 'R', 200, 1);
    assert!(process.sample(&mut threads).tasks.is_empty());
    assert_eq!(process.sample(&mut threads).tasks.len(), 1);
}

#[test]
fn another_process_with_the_same_id_is_not_followed() {
    let process = Process::new();
    let mut threads = process.follow();
    process.set_stat(7, &format!("7 (newcomer) R {}", "1 ".repeat(49)));
    assert!(process.sample(&mut threads).tasks.iter().all(|task| task.name == "job"));
    assert!(threads.has_exited());
}
