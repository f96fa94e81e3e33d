use crate::{
    base::units::SECOND,
    findings::finding::Finding,
    machine::CpuId,
    sample::{Context, ProcessInfo, Sample, TaskSample},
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
        let context = FakeRoot::nehalem(4, 1).context(&ScriptedPmu::with(0), &[], &[]);
        let sample = sample(&context, |cpu| Load { busy: f64::from(cpu < full), ghz: 2.0, ipc: 1.0 });
        Self { context, sample }
    }

    fn with(mut self, name: &str, values: &[f64]) -> Self {
        let info = channel(name);
        let channel = info.declare(Ok(info.scope.places(&self.context.machine)));
        Arc::make_mut(&mut self.context).channels.push(channel);
        self.sample.channels.push(values.iter().copied().map(Ok).collect());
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
