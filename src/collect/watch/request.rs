//! What the user asked of a watch, and the steps from there to its set-up.

use super::{
    handlers::HandlerTracer,
    probe::{measuring, request::ProbeRequest},
    rings::{self, CpuRing, LARGEST_RING},
    wakeups::WakeupTracer,
    workload::spinner,
};
use crate::{
    base::{error::unmeasurable, units::Nanos},
    collect::{
        counters::planning::planner::Planner,
        cpu_roles::{CpuRoles, check_exists},
        perf::{
            denial,
            ring_size::{is_out_of_locked_memory, shrink_to_fit},
        },
        proc::task_files::TaskStat,
        process,
        system::isolation,
    },
    findings::advice,
    machine::{CpuChoice, CpuSet, HostIdentity, Machine, SysDir},
    sample::{
        Pid,
        trace::{Limits, ListedProcess, PlannedLength, WakeupTracing, WatchSetup, Workload},
    },
};
use anyhow::{Result, bail, ensure};
use std::{ffi::OsString, fs::File, path::Path};

#[derive(Debug, Default)]
pub struct WatchRequest {
    pub cpus: CpuSet,
    /// Those of `cpus` on which pmctop itself may run.
    pub shared: CpuSet,
    pub pids: Vec<Pid>,
    pub command: Vec<OsString>,
    pub probe: Option<ProbeRequest>,
    /// Takes the command's output while the screen has the terminal.
    pub capture: Option<File>,
    pub traces_handlers: bool,
    pub declines_latency: bool,
    pub takes_stacks: bool,
    /// Sample the counters at each switch.
    pub counts_activations: bool,
    pub limits: Limits,
    /// What `--for` asked for.
    pub duration: Option<Nanos>,
    /// The events of `-e`, in their groups.
    pub events: Vec<Vec<String>>,
}

impl WatchRequest {
    /// The CPUs that the value of `flag` names. One that is offline is refused, since it would pass for a quiet one.
    pub fn cpus_of(machine: &Machine, flag: &str, choice: &CpuChoice) -> Result<CpuSet> {
        check_exists(machine, flag, choice)?;
        let named = machine.choose(choice);
        let cpus = named.intersection(&machine.online());
        match choice {
            CpuChoice::Isolated => {
                ensure!(!cpus.is_empty(), "this machine has no isolated CPUs: name some with {flag}, as in {flag} 1")
            }
            _ if cpus.is_empty() => bail!("{flag} names no CPU that is online"),
            CpuChoice::List(_) => {
                ensure!(named == cpus, "{flag}: cannot watch what is offline: {}", named.without(&cpus).phrase())
            }
            _ => {}
        }
        Ok(cpus)
    }
}

/// What can be said of a watch before it starts.
pub(super) fn describe(planner: &Planner, request: &WatchRequest) -> Result<WatchSetup> {
    let Planner { root, machine, .. } = planner;
    let mut workload = Workload::Longest;
    let name_of = |pid| TaskStat::of_process(root, pid).map(|process| String::from(process.name)).unwrap_or_default();
    if let [pid] = request.pids[..] {
        workload = Workload::Process { pid, name: name_of(pid) };
    } else if !request.pids.is_empty() {
        workload =
            Workload::Processes(request.pids.iter().map(|&pid| ListedProcess { pid, name: name_of(pid) }).collect());
    } else if let Some(program) = request.command.first() {
        // The set-up and the report are recorded, and arguments can hold secrets.
        let name = Path::new(program).file_name().unwrap_or(program);
        workload = Workload::Command { line: name.to_string_lossy().into_owned() };
    } else if request.probe.is_some() {
        workload = Workload::Command { line: measuring::NAME.to_string_lossy().into_owned() };
    } else if !request.limits.threads.is_empty() {
        workload = Workload::Threads;
    }
    let routes = isolation::irq_routes(root);
    Ok(WatchSetup {
        cpus: request.cpus.iter().map(|cpu| isolation::of_cpu(root, machine, &routes, cpu)).collect(),
        workload,
        probe: request.probe.map(ProbeRequest::resolve).transpose()?,
        own_pid: Some(std::process::id()),
        in_pid_namespace: process::in_pid_namespace(),
        traces_handlers: request.traces_handlers,
        lists_handlers: request.traces_handlers,
        limits: request.limits.clone(),
        events: request.events.concat(),
        planned_length: request.duration.map_or(PlannedLength::Open, PlannedLength::For),
        system: isolation::of_system(root, machine),
        host: Some(HostIdentity::read(root, machine)),
        vendor: machine.processor.vendor,
        ..WatchSetup::default()
    })
}

/// Those of the switches, and with `--trace-irqs` those of the handlers.
pub(super) fn open_rings(
    root: &SysDir,
    roles: &CpuRoles,
    request: &WatchRequest,
) -> Result<(Vec<CpuRing>, Option<HandlerTracer>)> {
    let watched = &roles.watched;
    let explain = |error| match denial(&error, root) {
        Some(denial) => unmeasurable(advice::denied(denial, true)),
        None if is_out_of_locked_memory(&error) => error.into(),
        None => unmeasurable(format!("cannot follow the switches of {}: {error}", watched.phrase())),
    };
    let with_nmis = request.probe == Some(ProbeRequest::Spin);
    let open = |scale| -> Result<_> {
        let mut rings = rings::of_switches(watched, &roles.housekeeping, scale).map_err(explain)?;
        let handlers =
            request.traces_handlers.then(|| HandlerTracer::open(root, watched, with_nmis, scale, &mut rings));
        Ok((rings, handlers.transpose()?))
    };
    let lacks_memory = |error: &anyhow::Error| error.downcast_ref().is_some_and(is_out_of_locked_memory);
    shrink_to_fit(LARGEST_RING, open, |opened| opened.as_ref().is_err_and(lacks_memory))
        .map_err(|error| if lacks_memory(&error) { unmeasurable(advice::NO_LOCKED_MEMORY) } else { error })
}

/// The error says why the watch goes without.
pub(super) fn trace_wakeups(
    root: &SysDir,
    roles: &CpuRoles,
    request: &WatchRequest,
    setup: &WatchSetup,
    rings: &mut Vec<CpuRing>,
) -> Result<WakeupTracer, WakeupTracing> {
    if request.declines_latency {
        return Err(WakeupTracing::Declined);
    }
    if setup.in_pid_namespace {
        return Err(WakeupTracing::PidNamespace);
    }
    let is_asked_for = request.limits.need_wakeups() || request.traces_handlers;
    let spins = || match setup.workload {
        // It starts after the set-up, and so does not feel it.
        Workload::Command { .. } => false,
        _ => spinner::workload_spins(root, &request.cpus, &request.pids),
    };
    if !is_asked_for && spins() {
        return Err(WakeupTracing::WorkloadSpins);
    }
    WakeupTracer::open(root, roles, rings)
}

/// The CPUs that have a real-time task. The kernel's own per-CPU threads are real-time too, but are seldom runnable.
pub(super) fn real_time_cpus(tasks: &[TaskStat], workload: &[Pid]) -> CpuSet {
    let is_real_time = |task: &&TaskStat| task.priority < 0 && (task.is_runnable || workload.contains(&task.id.pid));
    tasks.iter().filter(is_real_time).map(|task| task.cpu).collect()
}
