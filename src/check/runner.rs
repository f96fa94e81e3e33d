//! Runs jobs on chosen CPUs, and takes back any that its CPU never runs.

use crate::{
    collect::{
        counters::planning::planner::{CountTarget, Planner},
        perf::Perf,
        process,
    },
    events::Catalog,
    machine::{CpuId, CpuSet, Machine, SysDir},
    metrics::needs::{Need, Priority},
    sample::Plan,
};
use std::{
    collections::BTreeMap,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, AtomicU32, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

const ANSWER_WITHIN: Duration = Duration::from_millis(700);
const FINISH_WITHIN: Duration = Duration::from_secs(4);
/// More at once would only add heat.
const MOST_AT_ONCE: usize = 32;

pub struct Runner<'a> {
    pub perf: &'a dyn Perf,
    pub root: &'a SysDir,
    pub machine: &'a Machine,
    catalog: &'a Catalog,
    asked: CpuSet,
    /// Those of `asked` that have run every job so far.
    reachable: Mutex<CpuSet>,
}

impl<'a> Runner<'a> {
    pub fn new(perf: &'a dyn Perf, root: &'a SysDir, machine: &'a Machine, catalog: &'a Catalog, cpus: CpuSet) -> Self {
        process::raise_descriptor_limit();
        process::keep_off(&machine.online(), &[machine.reserved()]);
        let runner = Self { perf, root, machine, catalog, reachable: Mutex::new(cpus.clone()), asked: cpus };
        // An empty job finds the CPUs that will not run us, so that our main thread can keep off them too.
        runner.within(ANSWER_WITHIN, &runner.asked, || (), |_| ());
        process::keep_off(&machine.online(), &[machine.reserved().union(&runner.unreached())]);
        runner
    }

    pub fn cpus(&self) -> CpuSet {
        self.reachable.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn kind_of(&self, cpu: CpuId) -> usize {
        self.machine.cpu(cpu).map_or(0, |cpu| cpu.kind)
    }

    /// The first reachable CPU of each kind.
    pub fn first_of_each_kind(&self) -> Vec<CpuId> {
        self.machine.kinds.iter().filter_map(|kind| kind.cpus.intersection(&self.cpus()).first()).collect()
    }

    /// The reachable CPUs that are this thread of their core, counting from 0.
    pub fn nth_threads(&self, thread: usize) -> CpuSet {
        let reachable = self.cpus();
        self.machine.cores.iter().filter_map(|core| core.cpus.intersection(&reachable).iter().nth(thread)).collect()
    }

    /// Counters for whole CPUs, or with `None` for the calling thread. Each need is a list of alternatives, and each
    /// alternative a list of events.
    pub fn plan(&self, cpus: Option<&CpuSet>, needs: &[&[&[&str]]]) -> Plan {
        let none = CpuSet::default();
        let counting = cpus.map_or(CountTarget::OwnTasks, |cpus| CountTarget::Cpus {
            counted: cpus,
            hands_off: &none,
            for_trials: cpus,
        });
        let needs: Vec<_> = needs.iter().map(|alternatives| Need::builtin(alternatives, Priority::Essential)).collect();
        Planner { perf: self.perf, root: self.root, machine: self.machine, catalog: self.catalog, counting }
            .plan(&needs)
            .plan
    }

    /// Runs `job` on all of `cpus` at once. It must end by itself.
    pub fn together<T: Send>(&self, cpus: &CpuSet, job: impl Fn(CpuId) -> T + Sync) -> BTreeMap<CpuId, T> {
        self.within(FINISH_WITHIN, &cpus.intersection(&self.cpus()), || (), job).0
    }

    /// Runs `job` on every reachable CPU at once, and `meanwhile` on this thread. The jobs must end when that returns.
    pub fn during<T: Send, U>(
        &self,
        meanwhile: impl FnOnce() -> U,
        job: impl Fn(CpuId) -> T + Sync,
    ) -> (BTreeMap<CpuId, T>, U) {
        self.within(FINISH_WITHIN, &self.cpus(), meanwhile, job)
    }

    pub fn alone<T: Send>(&self, cpu: CpuId, job: impl Fn() -> T + Sync) -> Option<T> {
        self.together(&CpuSet::one(cpu), |_| job()).remove(&cpu)
    }

    /// Runs `job` on every reachable CPU, never on two siblings at once.
    pub fn on_each<T: Send>(&self, job: impl Fn(CpuId) -> T + Sync) -> BTreeMap<CpuId, T> {
        // Listed first, since a CPU that drops out would move its siblings up.
        let most_threads = self.machine.cores.iter().map(|core| core.cpus.len()).max().unwrap_or(0);
        let rounds: Vec<Vec<CpuId>> =
            (0..most_threads).map(|thread| self.nth_threads(thread).iter().collect()).collect();
        let mut results = BTreeMap::new();
        for batch in rounds.iter().flat_map(|round| round.chunks(MOST_AT_ONCE)) {
            results.extend(self.together(&batch.to_vec().into(), &job));
        }
        results
    }

    /// Runs `job` in one thread on each CPU. A CPU that gives no result within `timeout` of the end of `meanwhile` is
    /// unreachable from then on.
    fn within<T: Send, U>(
        &self,
        timeout: Duration,
        cpus: &CpuSet,
        meanwhile: impl FnOnce() -> U,
        job: impl Fn(CpuId) -> T + Sync,
    ) -> (BTreeMap<CpuId, T>, U) {
        let own_affinity = process::affinity();
        let workers: Vec<_> = cpus.iter().map(|cpu| Worker { cpu, tid: AtomicU32::new(0) }).collect();
        let is_too_late = AtomicBool::new(false);
        let (sender, receiver) = mpsc::channel();
        let mut results = BTreeMap::new();
        let outcome = thread::scope(|scope| {
            for worker in &workers {
                let sender = sender.clone();
                let work = || worker.run(&job, &own_affinity, &is_too_late);
                // A thread that cannot be started leaves its CPU unreached.
                let _ =
                    thread::Builder::new().name(format!("check-cpu{}", worker.cpu)).spawn_scoped(scope, move || {
                        if let Some(result) = work() {
                            let _ = sender.send((worker.cpu, result));
                        }
                    });
            }
            // The channel then closes when the last worker ends.
            drop(sender);
            let outcome = meanwhile();
            let deadline = Instant::now() + timeout;
            while let Ok((cpu, result)) = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                results.insert(cpu, result);
            }
            is_too_late.store(true, Ordering::SeqCst);
            // A worker behind a real-time task would never end, so it is moved to our own CPU, which does run things.
            // Whatever it measures after the move is thrown away.
            while !matches!(receiver.recv_timeout(Duration::from_millis(10)), Err(RecvTimeoutError::Disconnected)) {
                let here = process::current_cpu().map_or(own_affinity.clone(), CpuSet::one);
                for worker in &workers {
                    worker.move_to(&here);
                }
            }
            outcome
        });
        let silent = cpus.without(&results.keys().copied().collect());
        let mut reachable = self.reachable.lock().unwrap_or_else(PoisonError::into_inner);
        *reachable = reachable.without(&silent);
        (results, outcome)
    }

    /// The CPUs that were asked for and did not run a job in time.
    pub fn unreached(&self) -> CpuSet {
        self.asked.without(&self.cpus())
    }
}

/// One thread of `Runner::within`.
struct Worker {
    cpu: CpuId,
    /// 0 before the thread has started, and after it has left its CPU.
    tid: AtomicU32,
}

impl Worker {
    /// `None` if the thread did not get to its CPU in time.
    fn run<T>(&self, job: impl Fn(CpuId) -> T, affinity_after: &CpuSet, is_too_late: &AtomicBool) -> Option<T> {
        self.tid.store(nix::unistd::gettid().as_raw() as u32, Ordering::SeqCst);
        let has_arrived = process::pin(0, &CpuSet::one(self.cpu)).is_ok() && !is_too_late.load(Ordering::SeqCst);
        let result = has_arrived.then(|| job(self.cpu));
        // Even exiting needs a CPU.
        let _ = process::pin(0, affinity_after);
        self.tid.store(0, Ordering::SeqCst);
        result
    }

    fn move_to(&self, cpus: &CpuSet) {
        let tid = self.tid.load(Ordering::SeqCst);
        if tid != 0 {
            // It may have ended meanwhile.
            let _ = process::pin(tid, cpus);
        }
    }
}
