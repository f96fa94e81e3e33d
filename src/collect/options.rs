//! What the user asks the collector for.

use super::counters::planner::LeaveCounters;
use crate::{
    base::units::{Nanos, SECOND},
    events::VendorEvents,
    machine::CpuChoice,
    metrics::selection::Selection,
    sample::Subject,
};
use std::sync::Arc;

#[derive(Debug, Clone)]
pub struct Options {
    pub delay: Nanos,
    /// Ends the stream after this long.
    pub duration: Option<Nanos>,
    pub cpus: CpuChoice,
    /// By default the nohz_full CPUs, and during a watch every watched or isolated one.
    pub hands_off: Option<CpuChoice>,
    pub subject: Subject,
    /// Also says who runs, as far as that is cheap and allowed. Unlike `Subject::CpusAndTasks`, it never fails.
    pub surveys_tasks: bool,
    pub selection: Selection,
    pub vendor_events: Arc<VendorEvents>,
    /// A screen shows figures at once, from a short first interval.
    pub quick_start: bool,
    pub leave_counters: LeaveCounters,
    /// Also the sensors that are otherwise read only when a core is slow.
    pub reads_all_sensors: bool,
}

impl Default for Options {
    /// The monitor with no flags.
    fn default() -> Self {
        Self {
            delay: SECOND,
            duration: None,
            cpus: CpuChoice::All,
            hands_off: None,
            subject: Subject::Cpus,
            surveys_tasks: false,
            selection: Selection::default(),
            vendor_events: Arc::default(),
            quick_start: false,
            leave_counters: LeaveCounters::None,
            reads_all_sensors: false,
        }
    }
}
