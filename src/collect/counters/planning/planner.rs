//! Decides which events share which group, by trying them on the kernel.

use super::{
    checker::EventChecker,
    outcome::PlanOutcome,
    packer::{self, Packer},
    trial::Trials,
};
pub use crate::collect::counters::target::CountTarget;
use crate::{
    collect::perf::{Mode, Perf, Target, closer, denial, dummy, peers::Role},
    events::{Catalog, Encoding, Modes},
    machine::{Machine, SysDir},
    metrics::needs::{Need, Priority},
    sample::{Access, Denial, Plan},
};
use std::collections::BTreeMap;

/// How many general counters of each CPU stay free for other programs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum LeaveCounters {
    #[default]
    None,
    /// Whatever columns that costs.
    Always(usize),
    /// As far as the essential and the requested events leave them.
    IfSpare(usize),
}

impl LeaveCounters {
    /// What `--leave-counters` asks for.
    pub fn from_flag(count: usize) -> Self {
        if count == 0 { Self::None } else { Self::Always(count) }
    }

    /// How many a need must leave. Once one need has to leave some, so have all that are placed after it.
    fn beside(self, need: &Need) -> usize {
        match self {
            Self::None => 0,
            Self::IfSpare(_) if matches!(need.priority, Priority::Essential | Priority::Requested) => 0,
            Self::Always(count) | Self::IfSpare(count) => count,
        }
    }
}

pub struct Planner<'a> {
    pub perf: &'a dyn Perf,
    pub root: &'a SysDir,
    pub machine: &'a Machine,
    pub catalog: &'a Catalog,
    pub counting: CountTarget<'a>,
}

impl Planner<'_> {
    pub fn plan(&self, needs: &[Need]) -> PlanOutcome {
        self.plan_leaving(needs, LeaveCounters::None)
    }

    pub fn plan_leaving(&self, needs: &[Need], leave: LeaveCounters) -> PlanOutcome {
        let mut outcome = self.find_access();
        let mut needs = Vec::from_iter(needs);
        // Where only one group can run, what the user named goes into it first.
        if matches!(leave, LeaveCounters::Always(_))
            || (self.counting.is_tasks() && self.perf.has_peer(Role::CountsCpus))
        {
            needs.sort_by_key(|need| need.priority != Priority::Requested);
        }
        needs.sort_by_key(|need| leave.beside(need));
        for kind in 0..self.machine.kinds.len() {
            let Some(checker) = self.checker(kind, &outcome.plan) else { continue };
            let mut packer = Packer::new(checker, &mut outcome);
            if let LeaveCounters::Always(count) = leave {
                packer.leave_free(count);
            }
            for need in &needs {
                packer.place_pinned(need);
            }
            let method = self.machine.topdown_method(kind, self.counting.is_tasks());
            for need in &needs {
                if (!need.smt_only || self.machine.has_smt(kind)) && need.method.is_none_or(|own| own == method) {
                    packer.leave_free(leave.beside(need));
                    packer.place(need);
                }
            }
            packer.finish();
            // A software group follows a task onto every kind of core, so one is enough.
            if self.counting.is_tasks() && !outcome.plan.access.has_pmu {
                break;
            }
        }
        closer::flush();
        outcome
    }

    /// How many general counters, up to `most`, the plan leaves on the CPU where it leaves fewest. `None` if it uses no
    /// hardware counter.
    pub fn free_counters(&self, plan: &Plan, most: usize) -> Option<usize> {
        let mut free_by_kind = Vec::new();
        for kind in 0..self.machine.kinds.len() {
            // Taken as one group, the events of groups that must take turns do not fit, and so leave no room.
            let mut members = Vec::new();
            for group in plan.groups.iter().filter(|group| group.kind == Some(kind)) {
                for member in packer::hardware(&group.counters) {
                    members.push(Encoding { pinned: false, ..member.clone() });
                }
            }
            members.sort_by_key(|member| !member.is_slots());
            if !members.is_empty()
                && let Some(mut checker) = self.checker(kind, plan)
                && let Some(event) = checker.general_event()
            {
                let trials = Trials::new(self.perf, checker.target, checker.watchdog_event());
                free_by_kind.push(trials.room_beside(&Vec::from_iter(&members), &event, most));
            }
        }
        free_by_kind.into_iter().min()
    }

    /// `None` if no CPU of this kind is counted.
    fn checker(&self, kind: usize, plan: &Plan) -> Option<EventChecker<'_>> {
        Some(EventChecker {
            perf: self.perf,
            root: self.root,
            machine: self.machine,
            catalog: self.catalog,
            counting: &self.counting,
            access: plan.access.clone(),
            user_only: plan.user_only,
            kind,
            target: self.counting.trial_target(&self.machine.kinds[kind].cpus)?,
            answers: BTreeMap::new(),
        })
    }

    /// An outcome with no groups yet, which says what this user may count and whether there is a PMU.
    fn find_access(&self) -> PlanOutcome {
        let mut outcome = PlanOutcome::default();
        let mut modes = Modes::All;
        let mut denial = self.denial_of(modes);
        // At perf_event_paranoid 2, users may count their own tasks in user mode only.
        if denial.is_some() && self.counting.is_tasks() {
            modes = Modes::User;
            denial = self.denial_of(modes);
            outcome.plan.user_only = denial.is_none();
        }
        // The kernel refuses before it looks for a PMU, so only sysfs can tell whether sudo would help.
        outcome.plan.access = Access { has_pmu: self.machine.has_core_pmu(), denial };
        let targets =
            Vec::from_iter(self.machine.kinds.iter().filter_map(|kind| self.counting.trial_target(&kind.cpus)));
        if denial.is_none() && !targets.is_empty() {
            // Type 0 with config 0 is the generic cycles event, which every PMU has.
            let cycles = Encoding { modes, ..Encoding::default() };
            outcome.pmu_reservation =
                targets.into_iter().find_map(|target| self.perf.open(target, &[&cycles], Mode::Disabled).ok());
            outcome.plan.access.has_pmu = outcome.pmu_reservation.is_some();
        }
        outcome
    }

    /// Why the kernel does not let us count in these modes, if it does not.
    fn denial_of(&self, modes: Modes) -> Option<Denial> {
        let target = match self.counting {
            CountTarget::Process(pid) => Target::Thread(pid),
            _ => self.counting.trial_target(&self.machine.online())?,
        };
        let error = self.perf.open(target, &[&dummy(modes)], Mode::Disabled).err()?;
        denial(&error, self.root)
    }
}
