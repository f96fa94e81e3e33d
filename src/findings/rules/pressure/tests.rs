use crate::{
    findings::finding::{Finding, Severity},
    sample::{Context, Pid, ProcessInfo, Reason, Sample, TaskAccount},
    testing::{FakeRoot, Findings, ScriptedPmu, channel, sample, snapshot, uneven},
};
use std::sync::Arc;

const MIB: f64 = 1024.0 * 1024.0;

/// The cgroup `/pod` holds `db` and `web`. Beside it, `cache` is the largest process.
struct Scene {
    context: Arc<Context>,
    sample: Sample,
}

impl Scene {
    fn new() -> Self {
        let context = FakeRoot::nehalem(2, 1).context(&ScriptedPmu::with(0), &[], &[]);
        let mut sample = sample(&context, uneven);
        sample.cgroups = ["/pod", "/pod/db", "/pod/web", "/po"].map(String::from).into();
        let processes: [(Pid, _, _, _, f64); 3] =
            [(7, "db", "/pod/db", 'D', 5.0), (8, "web", "/pod/web", 'S', 90.0), (9, "cache", "/po", 'S', 800.0)];
        for (pid, name, cgroup, state, mib) in processes {
            let (cgroup, state, rss_bytes) = (Some(cgroup.into()), Some(state), Some((mib * MIB) as u64));
            let process = ProcessInfo { pid, name: name.into(), cgroup, state, rss_bytes, ..ProcessInfo::default() };
            sample.processes.push(Arc::new(process));
        }
        Self { context, sample }
    }

    /// A value of 0 stands for none.
    fn with(mut self, name: &str, values: &[f64]) -> Self {
        let info = channel(name);
        let channel = info.declare(Ok(info.scope.places(&self.context.machine)));
        Arc::make_mut(&mut self.context).channels.push(channel);
        let value = |&value: &f64| if value > 0.0 { Ok(value) } else { Err(Reason::OtherScope) };
        self.sample.channels.push(values.iter().map(value).collect());
        self
    }

    fn finding(&self, id: &str) -> Option<Finding> {
        snapshot(&self.context, &self.sample).findings().iter().find(|finding| finding.id == id).cloned()
    }
}

#[test]
fn a_stall_on_memory_is_put_down_only_to_a_limit_over_the_stalled_cgroup() {
    let stalled = |limits: [f64; 4]| {
        let scene = Scene::new().with("cgroup_memory_stall_seconds", &[0.3, 0.6, 0.0, 0.0]);
        scene.with("reached_memory_max_bytes", &limits.map(|mib| mib * MIB)).finding("memory_pressure").unwrap()
    };
    let found = stalled([100.0, 0.0, 0.0, 0.0]);
    assert_eq!(
        found.text,
        "Tasks of cgroup /pod/db wait for memory 60% of the time: cgroup /pod is at its limit of 100.0 MiB (memory.max). \
         Largest: web (8) with 90.0 MiB. In uninterruptible sleep: db (7). Raise the limit, or use less."
    );
    assert_eq!(Vec::from_iter(found.tasks.iter().map(|task| task.pid)), [8, 7]);
    let text = stalled([0.0, 0.0, 90.0, 800.0]).text;
    assert!(text.contains("The cause was not seen") && !text.contains("web") && !text.contains("cache"), "{text}");
}

#[test]
fn a_full_machine_is_trouble_only_when_tasks_wait() {
    let text = |stall: f64, used_mib: f64| {
        let scene = Scene::new().with("memory_stall_seconds", &[stall]).with("mem_total_bytes", &[1000.0 * MIB]);
        scene.with("mem_used_bytes", &[used_mib * MIB]).finding("memory_pressure").map(|finding| finding.text)
    };
    assert_eq!(text(0.02, 990.0), None);
    assert!(text(0.2, 950.0).unwrap().contains("95% of the machine's 1000.0 MiB are in use. Largest: cache (9) with"));
    assert!(!text(0.2, 850.0).unwrap().contains("cache"));
}

#[test]
fn a_process_is_blocked_if_any_of_its_threads_is() {
    let mut scene = Scene::new().with("cgroup_io_stall_seconds", &[0.9, 0.0, 0.9, 0.0]);
    scene.sample.accounts.push(TaskAccount { pid: 8, tid: 80, state: Some('D'), ..TaskAccount::default() });
    let text = scene.finding("io_pressure").unwrap().text;
    assert!(text.contains(" In uninterruptible sleep: web (8). "), "{text}");
}

#[test]
fn waiting_for_io_is_a_warning_only_at_a_limit() {
    let waiting = |stall: f64| Scene::new().with("cgroup_io_stall_seconds", &[stall, stall, 0.0, 0.0]);
    assert_eq!(waiting(0.3).finding("io_pressure"), None);
    assert_eq!(waiting(0.9).finding("io_pressure").unwrap().severity, Severity::Notice);
    let found = waiting(0.9).with("reached_io_max_bps", &[0.0, MIB, 0.0, 0.0]).finding("io_pressure").unwrap();
    assert_eq!(found.severity, Severity::Warning);
    assert_eq!(
        found.text,
        "Tasks of cgroup /pod/db wait for I/O 90% of the time: it is at its limit of 1.0 MiB a second (io.max). In \
         uninterruptible sleep: db (7). Raise the limit, or do less I/O."
    );
}
