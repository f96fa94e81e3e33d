//! Loops with known answers, and what it means when the answer differs.

mod figures;
mod loops;
mod report;
mod runner;
pub mod soak;
mod steps;

pub use figures::PartFigures;
pub use report::{Check, CheckId, CheckReport, Grade, SoakLength};

use crate::{
    base::error::unmeasurable,
    collect::perf::Perf,
    events::{Catalog, VendorEvents},
    machine::{CpuSet, HostIdentity, Inventory, Machine, SysDir},
};
use anyhow::Result;
use runner::Runner;
use soak::Soak;

/// A `soak` takes the place of the short checks. `progress` gets the share that is done and what comes next.
pub fn run(
    perf: &dyn Perf,
    root: &SysDir,
    machine: &Machine,
    cpus: CpuSet,
    soak: Option<Soak>,
    mut progress: impl FnMut(f64, &str),
) -> Result<CheckReport> {
    if !loops::SUPPORTED {
        return Err(unmeasurable("check has loops for x86-64 and aarch64 only"));
    }
    let mut host = HostIdentity::with_tuning(root, machine, &machine.reserved().without(&cpus));
    host.inventory = Some(Inventory::read(root, machine));
    let catalog = Catalog::for_machine(machine, &VendorEvents::default());
    let runner = Runner::new(perf, root, machine, &catalog, cpus);
    let report = match soak {
        Some(soak) => soak.run(&runner, &mut progress)?,
        None => steps::run(&runner, progress),
    };
    Ok(CheckReport { host, ..report })
}
