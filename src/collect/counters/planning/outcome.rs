//! What planning gives back: the plan, and in words why an event is not in it.

use super::checker::Refusal;
use crate::{
    base::error::unmeasurable,
    collect::perf::OpenGroup,
    sample::{Absent, Columns, Plan, Reason},
};
use anyhow::Result;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct PlanOutcome {
    /// With its access, groups and absences filled in.
    pub plan: Plan,
    /// By event name, the first kind of core's refusal.
    refusals: BTreeMap<String, String>,
    /// The kernel reserves the PMU when the first hardware event opens and frees it when the last closes, which
    /// interrupts every Intel CPU. This disabled event makes that happen once, and not for each trial.
    pub(super) pmu_reservation: Option<Box<dyn OpenGroup>>,
}

impl PlanOutcome {
    pub(super) fn refuse(&mut self, kind: usize, name: &str, refusal: Refusal) {
        self.plan.absent.retain(|absent| absent.kind != kind || absent.name != name);
        self.plan.absent.push(Absent { kind, name: name.into(), reason: refusal.reason });
        self.refusals.entry(name.into()).or_insert(refusal.text);
    }

    /// Keeps `require_events` from failing for events that are absent for this reason.
    pub fn excuse(&mut self, reason: Reason) {
        for absent in self.plan.absent.iter().filter(|absent| absent.reason == reason) {
            self.refusals.remove(&absent.name);
        }
    }

    /// Fails if an event that the user named is counted nowhere.
    pub fn require_events(&self, columns: &Columns) -> Result<()> {
        for name in columns.events.iter().flatten() {
            let is_counted = self.plan.groups.iter().any(|group| group.position(name).is_some());
            if !is_counted && let Some(text) = self.refusals.get(name) {
                return Err(unmeasurable(format!("cannot count {name}: {text}")));
            }
        }
        Ok(())
    }
}
