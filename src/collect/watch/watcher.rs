//! Watches CPUs from outside. Between its first and last read of their counters it interrupts them only when a ring
//! is half full.

use super::{
    accounting::Accounting,
    counters::WatchCounters,
    handlers::HandlerTracer,
    hotplug::HotplugCheck,
    idle_states::IdleTracer,
    probe::{probes::Probes, request::ProbeRequest},
    request::{WatchRequest, describe, open_rings, real_time_cpus, trace_wakeups},
    rings::{self, CpuRing, Source, TimedRecord},
    stacks::StackTracer,
    trace_builder::TraceBuilder,
    wakeups::WakeupTracer,
    workload::{process::WorkloadProcess, sleepers},
};
use crate::{
    base::units::{Nanos, SECOND},
    collect::{
        clock,
        counters::planning::planner::Planner,
        cpu_roles::CpuRoles,
        perf::ring::{Ring, RingRecord, TaskId},
        proc::task_files,
        process,
        system::governors,
    },
    machine::{CpuId, SysDir},
    sample::{
        Plan, Reading,
        trace::{Ending, EventKind, Trace, WakeupTracing, WatchSetup},
    },
};
use anyhow::Result;
use std::{os::fd::BorrowedFd, sync::Arc};

pub struct Watcher {
    pub setup: Arc<WatchSetup>,
    pub start: Nanos,
    root: SysDir,
    /// First, so that a command is ended before the slow closing of the events.
    workload: Vec<WorkloadProcess>,
    probes: Option<Probes>,
    counters: WatchCounters,
    rings: Vec<CpuRing>,
    builder: TraceBuilder,
    handlers: Option<HandlerTracer>,
    wakeups: Option<WakeupTracer>,
    stacks: Option<StackTracer>,
    idle_states: Option<IdleTracer>,
    /// Records that have been drained, and are later than the drain began.
    held_back: Vec<TimedRecord>,
    accounting: Accounting,
    /// In the order of `WatchSetup::cpus`.
    cpus: Vec<CpuState>,
}

struct CpuState {
    hotplug: HotplugCheck,
    /// The ring wake-ups that earlier refreshes have reported.
    reported_wakeups: u64,
}

impl Watcher {
    /// `planner` covers the watched CPUs that the monitor does not read.
    pub fn start(planner: &Planner, roles: &CpuRoles, mut request: WatchRequest) -> Result<Self> {
        let root = planner.root;
        // Without the handlers, a spinner's noise has the same length, and less of it has a cause.
        let wants_handlers = request.probe == Some(ProbeRequest::Spin) && !request.declines_latency;
        request.traces_handlers |= wants_handlers && HandlerTracer::is_possible(root);
        let mut setup = describe(planner, &request)?;
        let mut workload: Vec<_> = request.pids.iter().map(|&pid| WorkloadProcess::attach(root, pid)).collect();
        // Before the rings are opened, so that no moment of their life is left out.
        let hotplug_checks: Vec<_> = request.cpus.iter().map(|cpu| HotplugCheck::new(root, cpu)).collect();
        let (mut rings, handlers) = open_rings(root, roles, &request)?;
        let counters = WatchCounters::open(planner, &request.events, request.counts_activations)?;
        setup.system.hands_off = roles.hands_off.clone();
        setup.wakeups = WakeupTracing::On;
        let wakeups = trace_wakeups(root, roles, &request, &setup, &mut rings).map_err(|why| setup.wakeups = why).ok();
        let idle_states = wakeups.as_ref().and_then(|_| IdleTracer::open(root, &setup.cpus, &mut rings));
        let stacks = request.takes_stacks.then(|| StackTracer::open(root, &request.cpus, &mut rings)).transpose()?;
        let probes = setup.probe.map(|probe| Probes::start(probe, &request.cpus)).transpose()?;

        // From here on, nothing of ours touches the watched CPUs. What the rings hold so far is our own set-up.
        let accounting = Accounting::open(root);
        let mut held_back = Vec::new();
        rings::drain(rings.iter_mut().map(CpuRing::as_mut), &mut held_back);
        // A timer from before the start may wake a thread after it, from an idle state that was entered before it.
        held_back.retain(|record| matches!(record.source, Source::Wakeups | Source::IdleStates));
        let start = clock::now();
        setup.unix_time = clock::unix_time();
        // A task that never switches writes no record, so the first occupants come from /proc.
        let tasks = task_files::all(root);
        setup.searched_until = clock::now() - start;

        if !request.command.is_empty() {
            let command = WorkloadProcess::spawn(root, &request.command, &request.cpus, request.capture.as_ref())?;
            if let Some(stacks) = &stacks {
                stacks.follow_start(command.pid);
            }
            workload.push(command);
        }
        let pids: Vec<_> = workload.iter().map(|process| process.pid).collect();
        let mut builder = TraceBuilder::new(root, start, &tasks, &request.limits.threads);
        for &pid in &pids {
            builder.choose(pid, !request.command.is_empty());
        }
        // Its exit must be on record even if its main thread never runs on a watched CPU.
        for process in setup.workload.listed() {
            builder.task(TaskId { pid: process.pid, tid: process.pid });
        }
        for pid in probes.iter().flat_map(Probes::pids) {
            builder.choose(pid, false);
        }
        for watched in &mut setup.cpus {
            watched.runnable = builder.runnable(watched.cpu, &task_files::runnable_on(&tasks, watched.cpu));
        }
        for (index, cpu) in request.cpus.iter().enumerate() {
            setup.cpus[index].asleep = sleepers::on(cpu, root, &setup, &tasks, &mut builder);
        }
        let workload_threads = tasks.iter().filter(|task| pids.contains(&task.id.pid));
        setup.system.workload_cpus = workload_threads.clone().map(|task| task.cpu).collect();
        let affinities = workload_threads.filter_map(|task| process::affinity_of(task.id.tid));
        setup.system.workload_pins =
            affinities.filter(|cpus| cpus.len() == 1).filter_map(|cpus| cpus.first()).collect();
        setup.system.real_time = real_time_cpus(&tasks, &pids).intersection(&request.cpus);
        let setup = Arc::new(setup);
        let root = root.clone();
        let cpus = Vec::new();
        let mut watcher = Self {
            setup,
            start,
            root,
            workload,
            probes,
            counters,
            rings,
            builder,
            handlers,
            wakeups,
            stacks,
            idle_states,
            held_back,
            accounting,
            cpus,
        };
        for (cpu, hotplug) in request.cpus.iter().zip(hotplug_checks) {
            let reported_wakeups = watcher.ring_wakeups(cpu);
            watcher.cpus.push(CpuState { hotplug, reported_wakeups });
        }
        Ok(watcher)
    }

    fn rings(&mut self) -> impl Iterator<Item = CpuRing<&mut Ring>> {
        self.rings.iter_mut().map(CpuRing::as_mut).chain(self.counters.rings())
    }

    /// How often our rings have interrupted a CPU.
    fn ring_wakeups(&mut self, cpu: CpuId) -> u64 {
        self.rings().filter(|own| own.cpu == cpu).map(|own| own.ring.wakeups()).sum()
    }

    pub fn fds(&mut self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let own = self.rings.iter().map(|own| own.ring.fd());
        let of_counters = self.counters.rings().map(|own| Ring::fd(own.ring));
        own.chain(of_counters)
            .chain(self.probes.iter().flat_map(Probes::fds))
            .chain(self.workload.iter().filter_map(WorkloadProcess::fd))
    }

    /// How the workload ended, if all its processes have.
    pub fn workload_ending(&mut self) -> Option<Ending> {
        if let Some(probes) = &mut self.probes {
            return probes.has_one_exited().then_some(Ending::ProcessExited);
        }
        if self.workload.iter().all(WorkloadProcess::is_known_to_run) {
            return None;
        }
        // The last records may name a process that the command started. Until the command is reaped, the kernel also
        // still answers questions about it.
        self.drain();
        // The descriptor of a process that has exited stays readable, and must not be waited for again.
        while self.workload.len() > 1
            && let Some(index) = self.workload.iter_mut().position(|own| own.ending(self.builder.chosen()).is_some())
        {
            self.workload.remove(index);
        }
        let [last] = &mut self.workload[..] else { return None };
        last.ending(self.builder.chosen())
    }

    /// Returns a time up to which every record has been taken.
    fn drain(&mut self) -> Nanos {
        let now = clock::now();
        let mut records = std::mem::take(&mut self.held_back);
        if let Some(probes) = &mut self.probes {
            probes.drain(&mut records);
        }
        rings::drain(self.rings(), &mut records);
        if let Some(wakeups) = &mut self.wakeups {
            wakeups.read_clocks();
        }
        records.sort_by_key(|record| record.at);
        for record in records {
            // The rings are drained in turn, so what came before a later record may still be in another ring. A loss
            // never waits, since this drain may be the last.
            if record.at > now && !matches!(record.record, RingRecord::Lost(_)) {
                self.held_back.push(record);
            } else {
                self.add_record(TimedRecord { at: record.at.min(now), ..record });
            }
        }
        if let Some(wakeups) = &mut self.wakeups {
            wakeups.follow_wakers(now, &mut self.rings, &mut self.held_back, &mut self.builder);
        }
        now
    }

    fn add_record(&mut self, record: TimedRecord) {
        match record.source {
            // No switch is lost with these records.
            Source::Names if matches!(record.record, RingRecord::Lost(_)) => {}
            Source::Switches | Source::Names => self.builder.add_record(record),
            Source::Handlers => {
                if let Some(handlers) = &mut self.handlers {
                    handlers.add_record(record, self.accounting.interrupt_names(), &mut self.builder);
                }
            }
            Source::IdleStates => {
                if let Some(idle_states) = &self.idle_states {
                    idle_states.add_record(record, &mut self.builder);
                }
            }
            Source::Stacks => {
                if let Some(stacks) = &mut self.stacks {
                    stacks.add_record(record, &mut self.builder);
                }
            }
            Source::Probe => {
                if let Some(probes) = &self.probes {
                    probes.add_record(record, self.start, &mut self.builder);
                }
            }
            Source::Counters => self.counters.add_record(record, &mut self.builder),
            Source::Wakeups | Source::RemoteSwitches | Source::RemoteTasks => {
                if let Some(wakeups) = &mut self.wakeups {
                    wakeups.add_record(record, &mut self.builder);
                }
            }
        }
    }

    /// When the flush after the one at `flushed` is due. The first ones come sooner, to find the workload's wakers.
    pub fn next_flush(&self, flushed: Nanos) -> Nanos {
        let follows_wakers = self.wakeups.as_ref().is_some_and(WakeupTracer::may_follow_wakers);
        flushed + if follows_wakers { flushed.saturating_sub(self.start).clamp(SECOND / 20, SECOND) } else { SECOND }
    }

    /// The switches alone, between refreshes.
    pub fn flush(&mut self) -> Trace {
        let now = self.drain();
        let trace = self.builder.take(now);
        self.with_stack_names(trace)
    }

    fn with_stack_names(&mut self, mut trace: Trace) -> Trace {
        if let Some(stacks) = &mut self.stacks {
            stacks.add_names(&mut trace);
        }
        trace
    }

    /// `readings` are the monitor's, for the watched CPUs that it reads.
    pub fn refresh(&mut self, monitor: &Plan, readings: &[Reading]) -> Trace {
        let now = self.drain();
        self.builder.look_for_moves(now, &self.setup.cpus.iter().map(|watched| watched.cpu).collect());
        self.accounting.read();
        let mut refreshes = Vec::new();
        for (index, watched) in self.setup.clone().cpus.iter().enumerate() {
            let cpu = watched.cpu;
            let wakeups = self.ring_wakeups(cpu);
            let state = &mut self.cpus[index];
            // An offline CPU's ring is dead, even after it comes back.
            if state.hotplug.has_changed() {
                self.builder.add_event(now, cpu, EventKind::Offline);
            }
            let mut refresh = self.accounting.changes(watched);
            refresh.governor = governors::of_cpu(&self.root, cpu);
            if let Some(handlers) = &mut self.handlers {
                refresh.handlers = handlers.take(cpu, self.accounting.interrupt_names());
            }
            refresh.own_interrupts = wakeups - state.reported_wakeups;
            state.reported_wakeups = wakeups;
            self.counters.add_monitor_readings(&mut refresh, monitor, readings);
            refreshes.push(refresh);
        }
        let trace = Trace { refreshes, ..self.builder.take(now) };
        self.with_stack_names(trace)
    }

    /// Turns the trace of the last refresh into the final one, with the second read of the counters.
    pub fn finish(&mut self, mut trace: Trace, ending: Ending) -> Trace {
        self.counters.finish(&mut trace.refreshes);
        self.probes = None;
        self.with_stack_names(Trace { ending: Some(ending), ..trace })
    }
}
