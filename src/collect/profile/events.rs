//! Chooses the events to sample and their rate, by trying them on the kernel.

use super::request::{Request, Scope, USUAL_FREQUENCY};
use crate::{
    base::error::unmeasurable,
    collect::perf::{self, Target},
    events::{Catalog, Encoding, Event, Lookup, Modes, PmuRole},
    findings::advice,
    machine::{CpuSet, Machine, SysDir},
    profile::{sample::Roles, settings::Settings},
};
use anyhow::{Result, anyhow, ensure};
use std::io;

/// On a large machine the default rate falls, to keep to about this many samples of an event in a second.
const USUAL_TOTAL: u64 = 16_000;
const LOWEST_USUAL_FREQUENCY: u64 = 97;
const MOST_RATE: &str = "proc/sys/kernel/perf_event_max_sample_rate";

#[derive(Debug, Clone)]
pub struct Sampled {
    pub roles: Roles,
    /// For each kind of core, if it has the event.
    pub by_kind: Vec<Option<Event>>,
}

impl Sampled {
    fn events(&self) -> impl Iterator<Item = &Event> {
        self.by_kind.iter().flatten()
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.by_kind.iter().zip(&other.by_kind).all(|pair| match pair {
            (Some(own), Some(other)) => own.encoding.counts_same_as(&other.encoding),
            (own, other) => own.is_none() && other.is_none(),
        })
    }
}

pub struct Choice {
    /// The first makes the shares.
    pub events: Vec<Sampled>,
    /// The CPUs that are sampled.
    pub cpus: CpuSet,
    pub settings: Settings,
}

struct Trial<'a> {
    machine: &'a Machine,
    catalog: &'a Catalog,
    root: &'a SysDir,
    scope: &'a Scope,
    cpus: CpuSet,
}

impl Trial<'_> {
    fn open(&self, encoding: &Encoding, among: &CpuSet) -> io::Result<()> {
        let cpu = among.first().ok_or(io::ErrorKind::NotFound)?;
        let target = if self.scope.follows_tasks() { Target::ThreadOn(0, cpu) } else { Target::Cpu(cpu) };
        perf::try_open(perf::builder(target, encoding).sample_frequency(1))
    }

    /// At perf_event_paranoid 2, users may sample their own tasks in user mode only.
    fn allowed_modes(&self) -> Result<Modes> {
        let denial = |modes| perf::denial(&self.open(&perf::dummy(modes), &self.cpus).err()?, self.root);
        match denial(Modes::All) {
            None => Ok(Modes::All),
            Some(_) if self.scope.follows_tasks() && denial(Modes::User).is_none() => Ok(Modes::User),
            Some(denial) => Err(unmeasurable(advice::denied(denial, !self.scope.follows_tasks()))),
        }
    }

    /// Why not, in words that follow "cannot sample NAME: ".
    fn try_on(&self, event: &mut Event, modes: Modes, cpus: &CpuSet) -> Result<(), String> {
        if matches!(event.encoding.role, PmuRole::Shared | PmuRole::Register) {
            return Err("it can be counted, but cannot interrupt the code that causes it".into());
        }
        if modes == Modes::User && event.encoding.needs_kernel_mode() {
            return Err("it needs kernel mode, and this user may sample user mode only. Run with sudo".into());
        }
        if modes != Modes::All {
            event.encoding.modes = modes;
        }
        match self.open(&event.encoding, cpus) {
            Ok(()) => Ok(()),
            Err(_) if event.encoding.role == PmuRole::Core && !self.machine.has_core_pmu() => {
                Err(advice::no_pmu(self.machine).into())
            }
            Err(error) => Err(format!("the kernel refuses it: {error}")),
        }
    }

    /// Fails unless some of the CPUs can sample it.
    fn find(&self, name: &str, modes: Modes, lookup: Lookup) -> Result<Sampled> {
        let mut by_kind = Vec::new();
        let mut refusal = String::new();
        for (mut info, kind) in self.catalog.resolve(name, lookup)?.into_iter().zip(&self.machine.kinds) {
            let cpus = kind.cpus.intersection(&self.cpus);
            let outcome = match info.uncountable {
                _ if cpus.is_empty() => Err(refusal.clone()),
                Some(reason) => Err(reason),
                None => self.try_on(&mut info.event, modes, &cpus),
            };
            by_kind.push(outcome.map_err(|reason| refusal = reason).ok().map(|()| info.event));
        }
        ensure!(by_kind.iter().any(Option::is_some), unmeasurable(format!("cannot sample {name}: {refusal}")));
        Ok(Sampled { roles: Roles::default(), by_kind })
    }

    fn cpus_with(&self, sampled: &Sampled) -> CpuSet {
        let kinds = self.machine.kinds.iter().zip(&sampled.by_kind).filter(|(_, event)| event.is_some());
        kinds.flat_map(|(kind, _)| kind.cpus.iter()).filter(|&cpu| self.cpus.contains(cpu)).collect()
    }

    /// An event that only some of the CPUs have would make a false ratio.
    fn everywhere(&self, name: &str, modes: Modes) -> Option<Sampled> {
        self.find(name, modes, Lookup::Builtin).ok().filter(|found| self.cpus_with(found) == self.cpus)
    }

    /// Adds the events for IPC and misses. Returns the cache that is missed, if there are misses.
    fn add_ratios(&self, events: &mut Vec<Sampled>, modes: Modes) -> Option<String> {
        let mut add = |sampled: Sampled, give_role: fn(&mut Roles)| {
            let index = events.iter().position(|known| known.is_same_as(&sampled)).unwrap_or(events.len());
            events.extend((index == events.len()).then_some(sampled));
            give_role(&mut events[index].roles);
        };
        let (cycles, instructions) = (self.everywhere("cycles", modes)?, self.everywhere("instructions", modes)?);
        add(cycles, |roles| roles.cycles = true);
        add(instructions, |roles| roles.instructions = true);
        let misses = self.everywhere("cache_misses", modes)?;
        let cache = misses.events().next()?.unit.clone();
        add(misses, |roles| roles.misses = true);
        Some(cache.unwrap_or("cache".into()))
    }
}

fn frequency(request: &Request, cpus: &CpuSet, root: &SysDir) -> Result<u64> {
    let most = root.value(MOST_RATE).unwrap_or(u64::MAX);
    match request.frequency {
        Some(asked) if asked > most => Err(unmeasurable(format!(
            "-F {asked} is above the kernel's limit of {most} (kernel.perf_event_max_sample_rate)"
        ))),
        Some(asked) => Ok(asked),
        None if request.scope.follows_tasks() => Ok(USUAL_FREQUENCY.min(most)),
        None => {
            Ok(((USUAL_TOTAL / cpus.len().max(1) as u64) | 1).clamp(LOWEST_USUAL_FREQUENCY, USUAL_FREQUENCY).min(most))
        }
    }
}

pub fn choose(request: &Request, machine: &Machine, catalog: &Catalog, root: &SysDir) -> Result<Choice> {
    let wanted = request.scope.cpus(machine);
    let mut trial = Trial { machine, catalog, root, scope: &request.scope, cpus: wanted.without(&request.spared) };
    ensure!(!trial.cpus.is_empty(), unmeasurable("Nothing is sampled."));
    let allowed = trial.allowed_modes()?;
    let (event, mut first) = match (request.event.as_deref(), trial.everywhere("cycles", allowed)) {
        (Some(name), _) => (name, trial.find(name, allowed, Lookup::Everywhere)?),
        (None, Some(cycles)) => ("cycles", cycles),
        (None, None) => ("cpu-clock", trial.find("cpu-clock", allowed, Lookup::Builtin)?),
    };
    first.roles.share = true;
    let encoding = first.events().next().ok_or_else(|| anyhow!("no event"))?.encoding.clone();
    let unable = trial.cpus.without(&trial.cpus_with(&first));
    trial.cpus = trial.cpus.without(&unable);
    let mut events = vec![first];
    let missed_cache = trial.add_ratios(&mut events, encoding.modes);
    let settings = Settings {
        subject: request.subject.clone(),
        event: event.into(),
        is_clock: encoding.is_software_clock(),
        frequency: frequency(request, &trial.cpus, root)?,
        has_stacks: request.has_stacks,
        has_ipc: events.iter().any(|sampled| sampled.roles.instructions),
        missed_cache,
        user_only: allowed == Modes::User,
        unable,
    };
    Ok(Choice { events, cpus: trial.cpus, settings })
}
