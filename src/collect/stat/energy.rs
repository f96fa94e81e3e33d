//! The packages' energy meters. They take no core counter, so they can run beside any other counting.

use crate::{
    collect::{
        counters::{
            groups::CpuCounters,
            planning::planner::{CountTarget, Planner},
        },
        perf::Perf,
    },
    events::{Catalog, VendorEvents},
    machine::{CpuSet, SysDir},
    metrics::needs::{Need, Priority},
    sample::{Context, Plan, Reason, Value},
};

const EVENT: &str = "power/energy-pkg/";

struct OpenMeters {
    counters: CpuCounters,
    joules_per_count: f64,
}

pub struct EnergyMeter(Result<OpenMeters, Reason>);

fn open_meters(perf: &dyn Perf, root: &SysDir, context: &Context) -> Result<OpenMeters, Reason> {
    let Context { machine, plan, .. } = context;
    if machine.pmu("power").is_none() {
        return Err(if plan.access.has_pmu { Reason::NotSupported } else { Reason::NoPmu });
    }
    let counted = &plan.shown;
    // Where whole CPUs are counted, each run interrupts them anyway.
    let hands_off =
        if plan.subject.counts_cpus() { machine.nohz_full.without(counted) } else { machine.nohz_full.clone() };
    let counted_here = counted.without(&hands_off);
    let for_trials = counted_here.without(&machine.reserved());
    let planner = Planner {
        perf,
        root,
        machine,
        catalog: &Catalog::for_machine(machine, &VendorEvents::default()),
        counting: CountTarget::Cpus { counted: &counted_here, hands_off: &hands_off, for_trials: &for_trials },
    };
    let meters = planner.plan(&[Need::builtin(&[&[EVENT]], Priority::Essential)]).plan;
    let Some(group) = meters.groups.iter().find(|group| group.position(EVENT).is_some()) else {
        return Err(meters.absent.first().map_or(Reason::NotSupported, |absent| absent.reason));
    };
    let is_read = |cpus: &CpuSet| !cpus.overlaps(counted) || cpus.overlaps(&group.cpus);
    if !machine.packages.iter().all(|package| is_read(&package.cpus)) {
        return Err(Reason::HandsOff);
    }
    let joules_per_count = group.counters[0].event.scale.ok_or(Reason::Unreadable)?;
    let only_meters = Plan { groups: vec![group.clone()], ..meters.clone() };
    Ok(OpenMeters { counters: CpuCounters::open(perf, &only_meters), joules_per_count })
}

impl EnergyMeter {
    /// For every package on which the context's plan may count something.
    pub(super) fn open(perf: &dyn Perf, root: &SysDir, context: &Context) -> Self {
        Self(open_meters(perf, root, context))
    }

    /// The joules since the last read.
    pub(super) fn read(&mut self) -> Value {
        let meters = self.0.as_mut().map_err(|reason| *reason)?;
        let mut counts = 0.0;
        for reading in meters.counters.read() {
            counts += reading?.scaled(0).ok_or(Reason::NotCounted)?;
        }
        Ok(counts * meters.joules_per_count)
    }
}
