//! `pmctop check`.

mod hosts;
mod result_folder;

use crate::{
    base::{error::Status, units::nanos},
    check::{
        self,
        soak::{self, Soak},
    },
    cli::{
        args::CheckArgs,
        console::{print, warn},
        interrupt::{ending_signals, poller_woken_by},
        progress::Progress,
    },
    collect::{
        Collector, Options, chosen_cpus,
        perf::{Kernel, grace_period},
    },
    machine::{CpuChoice, CpuSet, Machine, SysDir},
};
use anyhow::{Result, ensure};
use std::{sync::Arc, time::Duration};

/// It ignores the config file, so that every machine is measured alike.
fn prepare_soak(machine: &Machine, cpus: &CpuSet, duration: Duration) -> Result<Soak> {
    let poller = poller_woken_by(&ending_signals())?;
    let spared = machine.reserved().intersection(&machine.online()).without(cpus);
    let mut options = Options {
        cpus: CpuChoice::List(cpus.clone()),
        hands_off: Some(if spared.is_empty() { CpuChoice::None } else { CpuChoice::List(spared) }),
        ..Options::default()
    };
    options.selection.apply_flags(&[soak::METRICS.into()], &[])?;
    let collector = Collector::start(Arc::new(Kernel), SysDir::live(), machine.clone(), options, None)?;
    Ok(Soak { duration: nanos(duration), collector, poller })
}

pub fn run(args: &CheckArgs) -> Result<Status> {
    if let Some(rack) = args.hosts.connect()? {
        return hosts::run(args, &rack);
    }
    ensure!(
        args.dir.is_none() && args.limits.is_empty(),
        "--dir and --max-change are for other machines: add --host or --hosts"
    );
    let root = SysDir::live();
    let mut machine = Machine::read(&root)?;
    let spared = machine.reserved().intersection(&machine.online());
    let cpus = match &args.cpus {
        Some(choice) => chosen_cpus(&machine, choice)?,
        None => machine.online().without(&spared),
    };
    if args.cpus.is_none() && !spared.is_empty() {
        warn(&format!("leaving the isolated {} alone; -C all includes them", spared.phrase()));
    }
    machine.read_ratings(&root, &cpus);
    grace_period::require(&root, &machine)?;
    let soak = args.soak.map(|duration| prepare_soak(&machine, &cpus, duration)).transpose()?;
    let progress = Progress::new(true);
    let report =
        check::run(&Kernel, &root, &machine, cpus, soak, |share, step| progress.show(Some(share), || step.into()))?;
    drop(progress);
    print(&report, &args.format)?;
    Ok(report.status())
}
