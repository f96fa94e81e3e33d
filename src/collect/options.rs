//! What the user asks the collector for.

use super::{
    counters::planning::planner::LeaveCounters, process::require_own_proc, tasks::accounting::detail::ThreadDetail,
};
use crate::{
    base::units::{Nanos, SECOND},
    events::VendorEvents,
    machine::{CpuChoice, Machine, Vendor},
    metrics::selection::Selection,
    sample::{ProcessFilter, Subject},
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
    pub thread_detail: ThreadDetail,
    pub filter: ProcessFilter,
    pub selection: Selection,
    /// Built-in metrics that are measured beside the columns.
    pub extras: Vec<String>,
    /// Also measures what the findings need. Only `stat` has none.
    pub measures_findings: bool,
    pub vendor_events: Arc<VendorEvents>,
    /// A screen shows figures at once, from a short first interval.
    pub quick_start: bool,
    pub leave_counters: LeaveCounters,
    /// Also the sensors that are otherwise read only when a core is slow.
    pub reads_all_sensors: bool,
}

impl Options {
    /// Measures all that any view of the screen draws, live or in a replay. Each CPU is interrupted once for its
    /// counters, and this adds nothing to that.
    pub fn for_every_view(&mut self, machine: &Machine) {
        self.surveys_tasks |= self.subject == Subject::Cpus && require_own_proc().is_ok();
        self.thread_detail = ThreadDetail::BusiestAnd([].into());
        let mut keys = vec![
            "load1",
            "runnable",
            "cpu_pressure_pct",
            "memory_pressure_pct",
            "io_pressure_pct",
            "quota_throttled_pct",
        ];
        // Any CPU can read the energy meter of its own package.
        if machine.packages.len() == 1 {
            keys.push("watts");
        }
        // Intel's sensor is a register, which the kernel reads on one certain CPU.
        if machine.processor.vendor != Vendor::Intel {
            keys.push("package_celsius");
        }
        self.extras.extend(keys.into_iter().map(str::to_owned));
    }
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
            thread_detail: ThreadDetail::All,
            filter: ProcessFilter::default(),
            selection: Selection::default(),
            extras: Vec::new(),
            measures_findings: true,
            vendor_events: Arc::default(),
            quick_start: false,
            leave_counters: LeaveCounters::None,
            reads_all_sensors: false,
        }
    }
}
