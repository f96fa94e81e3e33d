//! What `stat` counts from the start of a run to its end: a command, a running process, or whole CPUs.

mod command;
mod energy;
mod input;
mod period;
mod process;
mod topdown_register;

pub use input::Input;
pub use period::{End, Period};

use super::{
    Collector, Options,
    counters::planning::planner::{CountTarget, Planner},
    perf::{Perf, grace_period},
    proc::task_files::{self, TaskStat},
};
use crate::{
    base::error::unmeasurable,
    events::Catalog,
    findings::advice,
    machine::{HostIdentity, Machine, SysDir},
    metrics::needs,
    sample::{Context, Counted, Plan, Reason, Settings, StatRun, Subject},
};
use anyhow::{Context as _, Result};
use energy::EnergyMeter;
use std::{process::ExitStatus, sync::Arc};

pub struct StatCounter {
    perf: Arc<dyn Perf>,
    root: SysDir,
    pub context: Arc<Context>,
    /// For whole CPUs. A task's counters are opened anew for each run.
    collector: Option<Collector>,
    /// That of `-p`, whose id another process may have by a later run.
    process: Option<TaskStat>,
}

fn plan_for_tasks(perf: &dyn Perf, root: &SysDir, machine: Machine, options: &Options) -> Result<Context> {
    super::process::raise_descriptor_limit();
    let catalog = Catalog::for_machine(&machine, &options.vendor_events);
    let columns = options.selection.columns(&catalog)?;
    let mut subject = options.subject;
    let mut counting = CountTarget::OwnTasks;
    if let Subject::Process(pid) = &mut subject {
        *pid = task_files::named_process(root, *pid)?;
        counting = CountTarget::Process(*pid);
    }
    grace_period::require(root, &machine)?;
    let planner = Planner { perf, root, machine: &machine, catalog: &catalog, counting };
    let mut outcome = planner.plan(&needs::of_tasks(&columns)?);
    // The kernel accounts a command's time to its parent, and nothing of a stranger's.
    if let (Subject::Process(_), Some(denial)) = (subject, outcome.plan.access.denial) {
        return Err(unmeasurable(advice::denied(denial, false)));
    }
    // The result names these as missing, beside what this user can count.
    outcome.excuse(Reason::NeedsKernelMode);
    outcome.require_events(&columns)?;
    let plan = Plan { subject, columns, shown: machine.online(), ..outcome.plan };
    let host = Some(HostIdentity::with_tuning(root, &machine, &machine.reserved()));
    Ok(Context { machine, plan, settings: Settings::default(), channels: Vec::new(), host, series: None })
}

impl StatCounter {
    pub fn plan(perf: Arc<dyn Perf>, root: SysDir, machine: Machine, options: Options) -> Result<Self> {
        if !options.subject.counts_cpus() {
            let context = Arc::new(plan_for_tasks(&*perf, &root, machine, &options)?);
            let process = match context.plan.subject {
                Subject::Process(pid) => TaskStat::of_process(&root, pid),
                _ => None,
            };
            return Ok(Self { perf, root, context, collector: None, process });
        }
        let options = Options { measures_findings: false, ..options };
        let collector = Collector::start(perf.clone(), root.clone(), machine, options, None)?;
        let context = collector.context().context("the counters did not open")?;
        Ok(Self { perf, root, context, collector: Some(collector), process: None })
    }

    pub fn energy_meter(&self) -> EnergyMeter {
        EnergyMeter::open(&*self.perf, &self.root, &self.context)
    }

    /// Counts for one `period`. The status is that of its command, if it has one.
    pub fn run(&mut self, period: &mut Period) -> Result<(StatRun, Option<ExitStatus>)> {
        let plan = &self.context.plan;
        let (counted, passed) = if let Some(collector) = &mut self.collector {
            // Each sample holds the change since the one before.
            collector.sample_now();
            let passed = period.pass()?;
            (Counted::Cpus(collector.sample_now().context("the counters were closed")?), passed)
        } else if let Subject::Process(pid) = plan.subject {
            let now = TaskStat::of_process(&self.root, pid);
            if self.process.as_ref().zip(now).is_some_and(|(first, now)| !first.is_same_task(&now)) {
                return Err(unmeasurable(format!("process {pid} has exited")));
            }
            process::count(&*self.perf, &self.root, &self.context, pid, period)?
        } else {
            command::count(&*self.perf, &self.context, period)?
        };
        Ok((StatRun { counted, joules: passed.joules }, passed.exit))
    }
}
