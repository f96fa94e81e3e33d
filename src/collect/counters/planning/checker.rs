//! Decides whether one event can be counted at all on one kind of core, and if not, why.

use crate::{
    collect::{
        counters::{target::CountTarget, uncore},
        perf::{Mode, Perf, Target, denial},
    },
    events::{Catalog, Encoding, Lookup, Modes, PmuRole},
    findings::advice,
    machine::{Machine, SysDir},
    sample::{Access, Counter, Reason},
};
use std::{collections::BTreeMap, io};

/// For each of the kernel's generic events by number, its names in sysfs under the PMUv3 and Apple drivers.
const ARM_GENERIC_EVENTS: [&[&str]; 9] = [
    &["cpu_cycles", "cycles"],
    &["inst_retired", "instructions"],
    &["l1d_cache"],
    &["l1d_cache_refill"],
    &["br_retired", "pc_write_retired"],
    &["br_mis_pred"],
    &["bus_cycles"],
    &["stall_frontend"],
    &["stall_backend"],
];

/// Why an event is not counted: as an id, and in words that follow "cannot count NAME: ".
#[derive(Debug, Clone)]
pub struct Refusal {
    pub reason: Reason,
    pub text: String,
}

impl Refusal {
    pub fn new(reason: Reason, text: impl Into<String>) -> Self {
        Self { reason, text: text.into() }
    }
}

pub struct EventChecker<'a> {
    pub perf: &'a dyn Perf,
    pub root: &'a SysDir,
    pub machine: &'a Machine,
    pub catalog: &'a Catalog,
    pub counting: &'a CountTarget<'a>,
    pub access: Access,
    pub user_only: bool,
    /// Index into `Machine::kinds`.
    pub kind: usize,
    /// Where events are opened to try them.
    pub target: Target,
    /// The answers so far, since each costs system calls.
    pub answers: BTreeMap<String, Result<Counter, Refusal>>,
}

impl EventChecker<'_> {
    pub fn check(&mut self, name: &str, lookup: Lookup) -> Result<Counter, Refusal> {
        if let Some(answer) = self.answers.get(name) {
            return answer.clone();
        }
        let answer = self.look_up(name, lookup).and_then(|counter| self.try_alone(counter));
        self.answers.insert(name.into(), answer.clone());
        answer
    }

    /// What can be known without opening the event.
    fn look_up(&self, name: &str, lookup: Lookup) -> Result<Counter, Refusal> {
        let mut entries = self
            .catalog
            .resolve(name, lookup)
            .map_err(|error| Refusal::new(Reason::NotSupported, error.to_string()))?;
        let entry = entries.swap_remove(self.kind);
        let mut event = entry.event;
        if event.encoding.role == PmuRole::Core && self.access.lacks_pmu() {
            return Err(Refusal::new(Reason::NoPmu, advice::no_pmu(self.machine)));
        }
        if let Some(text) = entry.uncountable {
            // We can describe the event, but have no code for it on this model.
            let needs_known_model = self.machine.processor.vendor.is_x86()
                && self.machine.kinds[self.kind].design.is_none()
                && event.encoding.pmu.is_empty()
                && !entry.about.is_empty();
            return Err(Refusal::new(
                if needs_known_model { Reason::UnknownModel } else { Reason::NotSupported },
                text,
            ));
        }
        if let Some(denial) = self.access.denial {
            return Err(Refusal::new(Reason::NoPermission, advice::denied(denial, !self.counting.is_tasks())));
        }
        if event.encoding.role == PmuRole::Shared && self.counting.is_tasks() {
            return Err(Refusal::new(Reason::OtherScope, "it counts for a whole core or package, not for a task"));
        }
        if self.user_only {
            if event.encoding.needs_kernel_mode() {
                let text = "it needs kernel mode, and this user may count user mode only. Run with sudo";
                return Err(Refusal::new(Reason::NeedsKernelMode, text));
            }
            event.encoding.modes = Modes::User;
        }
        Ok(Counter { names: vec![name.into()], event })
    }

    fn try_alone(&mut self, mut counter: Counter) -> Result<Counter, Refusal> {
        let opened = match counter.event.encoding.role {
            // Software events always open, and opening some of them patches code on every CPU.
            PmuRole::Software => Ok(()),
            PmuRole::Shared => {
                let group = uncore::group_for(self.machine, self.counting, &counter);
                if group.cpus.is_empty() {
                    return Err(Refusal::new(Reason::HandsOff, "the CPUs that read it are hands-off"));
                }
                uncore::try_group(self.perf, &group)
            }
            _ => self.open_on_core(&mut counter),
        };
        match opened {
            Ok(()) => Ok(counter),
            Err(error) if denial(&error, self.root).is_some() => {
                Err(Refusal::new(Reason::NoPermission, "it needs more privilege. Run with sudo"))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(Refusal::new(Reason::NotSupported, "this processor has no such event"))
            }
            Err(error) => Err(Refusal::new(Reason::NotSupported, format!("the kernel refuses it: {error}"))),
        }
    }

    /// Changes the counter's encoding if the kernel takes it only in another form.
    fn open_on_core(&mut self, counter: &mut Counter) -> io::Result<()> {
        let leader = self.leader_for(&counter.event.encoding);
        let open = |encoding: &Encoding| {
            let mut members = Vec::from_iter(leader.as_ref().map(|leader| &leader.event.encoding));
            members.push(encoding);
            self.perf.open(self.target, &members, Mode::Disabled).map(drop)
        };
        let encoding = &mut counter.event.encoding;
        let opened = open(encoding);
        // Before Linux 6.6, Arm's driver refuses a generic event that names its PMU, as a task's must on big.LITTLE.
        if opened.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
            && let Some(native) = self.by_own_type(encoding)
        {
            *encoding = native;
            return open(encoding);
        }
        opened
    }

    /// A generic event of an Arm PMU, given by that PMU's own type and code. Sysfs lists only the events that the core
    /// has, so one that it lacks is still refused.
    fn by_own_type(&self, generic: &Encoding) -> Option<Encoding> {
        let pmu = self.machine.pmu(&generic.pmu).filter(|pmu| pmu.is_arm_core())?;
        // The upper half names the PMU.
        let number = generic.generic? as u32;
        let alias = ARM_GENERIC_EVENTS.get(number as usize)?.iter().find_map(|name| pmu.aliases.get(*name))?;
        let mut entries = self.catalog.resolve(&format!("{}/{}/", pmu.name, alias.terms), Lookup::Builtin).ok()?;
        let raw = entries.swap_remove(self.kind).event.encoding;
        Some(Encoding { type_id: raw.type_id, config: raw.config, generic: None, ..generic.clone() })
    }

    /// Intel's top-down shares open only in a group that `slots` leads, in the same modes.
    pub fn leader_for(&mut self, member: &Encoding) -> Option<Counter> {
        if !member.is_topdown_share() {
            return None;
        }
        let mut slots = self.check("slots", Lookup::Builtin).ok()?;
        slots.event.encoding.modes = member.modes;
        Some(slots)
    }

    /// The event that the NMI watchdog counts, if it is on.
    pub fn watchdog_event(&mut self) -> Option<Encoding> {
        if self.root.value("proc/sys/kernel/nmi_watchdog") != Some(1) {
            return None;
        }
        Some(self.check("cycles", Lookup::Builtin).ok()?.event.encoding)
    }

    /// An event that takes one general counter. No PMU has a fixed counter for branch misses, and an emulated Arm PMU,
    /// which lacks that event, has none for instructions.
    pub fn general_event(&mut self) -> Option<Encoding> {
        let counter =
            self.check("branch_misses", Lookup::Builtin).or_else(|_| self.check("instructions", Lookup::Builtin));
        Some(counter.ok()?.event.encoding)
    }
}
