use crate::{
    base::units::SECOND,
    findings::finding::Finding,
    machine::CpuId,
    sample::{Context, Pid, ProcessInfo, Sample, TaskAccount, TaskSample},
    testing::{FakeRoot, Findings, Load, ScriptedPmu, channel, sample, snapshot},
};
use std::sync::Arc;

/// Four CPUs, of which the first `full` are busy and the rest idle.
struct Scene {
    context: Arc<Context>,
    sample: Sample,
}

impl Scene {
    fn new(full: CpuId) -> Self {
        Self::beside(full, 0.0)
    }

    /// The rest are busy for a part of the time.
    fn beside(full: CpuId, part: f64) -> Self {
        let context = FakeRoot::nehalem(4, 1).context(&ScriptedPmu::with(0), &[], &[]);
        let sample = sample(&context, |cpu| Load { busy: if cpu < full { 1.0 } else { part }, ghz: 2.0, ipc: 1.0 });
        Self { context, sample }
    }

    fn with(mut self, name: &str, values: &[f64]) -> Self {
        let info = channel(name);
        let channel = info.declare(Ok(info.scope.places(&self.context.machine)));
        Arc::make_mut(&mut self.context).channels.push(channel);
        self.sample.channels.push(values.iter().copied().map(Ok).collect());
        self
    }

    /// A process that ran on one CPU, and waited for one, each for a percentage of the time.
    fn running(mut self, pid: Pid, cpu: CpuId, run_pct: u64, wait_pct: u64) -> Self {
        let task = TaskSample { pid, tid: pid, cpu, run_time: run_pct * SECOND / 100, ..TaskSample::default() };
        self.sample.tasks.push(TaskSample { process_name: "job".into(), ..task });
        self.sample.accounts.push(TaskAccount { pid, wait_time: Some(wait_pct * SECOND / 100), ..Default::default() });
        self
    }

    fn finding(&self, id: &str) -> Option<Finding> {
        snapshot(&self.context, &self.sample).findings().iter().find(|finding| finding.id == id).cloned()
    }
}

#[test]
fn full_cpus_are_saturated_only_with_a_queue() {
    let text = |scene: Scene| scene.finding("cpu_saturated").map(|finding| finding.text);
    let queued = |full, runnable| Scene::new(full).with("runnable", &[runnable]);
    // A task for each CPU, one more, and a burst on an idle machine.
    assert_eq!(
        [queued(4, 4.0), queued(4, 5.0).with("cpu_stall_seconds", &[0.3]), queued(0, 9.0)].map(text),
        [None, None, None]
    );
    assert!(text(queued(4, 9.0)).unwrap().starts_with("CPUs 0-3 are full: 9 tasks want to run. Run fewer"));
    assert_eq!(text(queued(1, 2.0)), None);
    assert_eq!(text(queued(1, 4.0).with("cpu_stall_seconds", &[0.001])), None);
    assert_eq!(
        text(queued(1, 2.0).with("cpu_stall_seconds", &[0.98])).unwrap(),
        "cpu0 is full: 2 tasks want to run, and some waited for 98% of the time. With 3 CPUs idle, look at their \
         affinity or cpuset."
    );
}

#[test]
fn a_throttled_cgroup_is_named_with_the_processes_inside_it() {
    let held = |throttled: [f64; 3]| {
        let mut scene = Scene::new(1).with("throttled_seconds", &throttled).with("quota_cpus", &[0.2, 1.0, 2.0]);
        scene.sample.cgroups = ["/db.service", "/db.service2", "/web.service/pool"].map(String::from).into();
        for (pid, cgroup) in [(7, "/db.service/main"), (8, "/db.service2")] {
            let task = TaskSample { pid, tid: pid, run_time: SECOND / 5, ..TaskSample::default() };
            scene.sample.tasks.push(TaskSample { process_name: "db".into(), ..task });
            scene.sample.processes.push(Arc::new(ProcessInfo {
                pid,
                cgroup: Some(cgroup.into()),
                ..Default::default()
            }));
        }
        scene.finding("quota_throttle")
    };
    assert_eq!(held([0.05, 0.0, 0.0]), None);
    let found = held([0.8, 0.0, 0.3]).unwrap();
    assert_eq!(
        found.text,
        "db.service, running db (7), is held at its quota of 0.20 CPUs and loses 80% of a CPU to it, while the machine is \
         75% idle. Raise its CPU limit (cpu.max), or run fewer threads. Also held: cgroup /web.service/pool."
    );
    assert_eq!(Vec::from_iter(found.tasks.iter().map(|task| task.pid)), [7]);
}

#[test]
fn the_advice_on_a_quota_names_the_file_of_cgroup_version_1() {
    let mut scene = Scene::new(1).with("throttled_seconds", &[0.8]);
    scene.sample.cgroups = vec!["/db".into()];
    Arc::make_mut(&mut scene.context).settings.has_v1_quotas = true;
    let text = scene.finding("quota_throttle").unwrap().text;
    assert!(text.contains("Raise its CPU limit (cpu.cfs_quota_us),"), "{text}");
}

#[test]
fn a_saturated_cpu_names_only_those_that_wait_for_it() {
    let scene = Scene::new(1).with("runnable", &[4.0]).running(5, 0, 95, 5).running(6, 0, 1, 90).running(7, 2, 5, 60);
    let found = scene.finding("cpu_saturated").unwrap();
    assert!(found.text.contains(" Waiting: job (6) for 90%. ") && found.text.ends_with("Running there: job (5)."));
    assert_eq!(Vec::from_iter(found.tasks.iter().map(|task| task.pid)), [5, 6]);
}

#[test]
fn the_wait_of_many_threads_is_given_as_their_number() {
    let scene = Scene::new(1).with("runnable", &[200.0]).running(5, 0, 95, 18_342).running(6, 0, 1, 101);
    let text = scene.finding("cpu_saturated").unwrap().text;
    assert!(text.contains(" Waiting: job (5) with 183.4 threads on average and job (6) for 101%. "), "{text}");
}

#[test]
fn a_queue_at_one_cpu_is_seen_among_others_that_are_partly_busy() {
    let text = |others: f64, runnable: f64, wait_pct: u64| {
        let scene = Scene::beside(1, others).with("runnable", &[runnable]);
        let scene = (5..9).fold(scene, |scene, pid| scene.running(pid, 0, 25, wait_pct)).running(9, 2, 30, 60);
        scene.finding("cpu_saturated").map(|finding| finding.text)
    };
    let found = text(0.3, 4.0, 15).unwrap();
    assert!(found.contains(" With the rest of the machine 70% idle, look at their affinity or cpuset."), "{found}");
    assert_eq!(found.matches("for 15%").count(), 3);
    assert_eq!([text(0.3, 4.0, 11), text(0.85, 4.0, 15)], [None, None]);
    assert!(text(0.85, 9.0, 75).unwrap().contains(" Run fewer at once"));
}

#[test]
fn a_shared_core_is_trouble_only_between_two_processes_beside_an_idle_core() {
    // The cores are CPUs 0 and 2, and 1 and 3.
    let text = |tasks: &[(Pid, CpuId)]| {
        let context = FakeRoot::nehalem(2, 2).context(&ScriptedPmu::with(0), &[], &[]);
        let is_busy = |cpu| tasks.iter().any(|&(_, own)| own == cpu);
        let sample = sample(&context, |cpu| Load { busy: f64::from(is_busy(cpu)), ghz: 2.0, ipc: 1.0 });
        let scene = tasks.iter().fold(Scene { context, sample }, |scene, &(pid, cpu)| scene.running(pid, cpu, 99, 0));
        scene.finding("smt_contention").map(|finding| finding.text)
    };
    let start =
        "job (5) on cpu0 and job (6) on cpu2 share one core and slow each other, while the whole cores of CPUs 1,3";
    assert!(text(&[(5, 0), (6, 2)]).unwrap().starts_with(start));
    assert_eq!([&[(5, 0), (5, 2)][..], &[(5, 0), (6, 1)], &[(5, 0), (6, 2), (7, 1)]].map(text), [None, None, None]);
}
