//! Decides when a watch that never ends must start again. It has no ring on a CPU that has come online, and needs one
//! even where it does not watch, for the wake-ups that come from there.

use super::{hotplug::HotplugCheck, request::WatchRequest};
use crate::{
    base::units::{Nanos, SECOND},
    collect::clock,
    machine::{CpuId, CpuSet, SysDir},
    sample::trace::Limits,
};

/// Each try interrupts every CPU.
const RETRY_AFTER: Nanos = 10 * SECOND;

pub struct Renewal {
    asked_for: CpuSet,
    limits: Limits,
    checks: Vec<(CpuId, HotplugCheck)>,
    retry_at: Option<Nanos>,
}

impl Renewal {
    /// Call before the first watch starts.
    pub fn new(root: &SysDir, request: &WatchRequest) -> Self {
        let checks = root.cpus_dir().numbered("cpu").into_iter().map(|cpu| (cpu, HotplugCheck::new(root, cpu)));
        Self {
            asked_for: request.cpus.clone(),
            limits: request.limits.clone(),
            checks: checks.collect(),
            retry_at: None,
        }
    }

    /// The watch to start, if one is due. `online` are the CPUs that the collector knows of.
    pub fn due(&mut self, online: &CpuSet) -> Option<WatchRequest> {
        let mut is_due = self.retry_at.take_if(|at| clock::now() >= *at).is_some();
        for (_, check) in self.checks.iter_mut().filter(|(cpu, _)| online.contains(*cpu)) {
            is_due |= check.has_changed() && check.was_online();
        }
        let cpus = self.asked_for.intersection(online);
        (is_due && !cpus.is_empty()).then(|| WatchRequest {
            cpus,
            limits: self.limits.clone(),
            ..WatchRequest::default()
        })
    }

    pub fn retry_later(&mut self) {
        self.retry_at = Some(clock::now() + RETRY_AFTER);
    }
}
