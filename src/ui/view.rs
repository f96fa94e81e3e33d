//! The views, of which the screen shows one at a time.

use super::direction::Direction;
pub use crate::config::View;
use crate::{
    collect::Options,
    machine::{Machine, Vendor},
    sample::Subject,
};

/// The Overview's totals that no column has. Each CPU is interrupted once for its counters, and these add nothing to that.
fn totals_to_collect(machine: &Machine) -> Vec<&'static str> {
    let mut keys = vec!["load1", "runnable", "cpu_pressure_pct", "memory_pressure_pct", "io_pressure_pct"];
    // Any CPU can read the energy meter of its own package.
    if machine.packages.len() == 1 {
        keys.push("watts");
    }
    // Intel's sensor is a register, which the kernel reads on one certain CPU.
    if machine.processor.vendor != Vendor::Intel {
        keys.push("package_celsius");
    }
    keys
}

impl View {
    /// In the order of their tabs.
    pub const ALL: [Self; 7] =
        [Self::Overview, Self::Cores, Self::Cpus, Self::Map, Self::Watch, Self::Tasks, Self::Events];

    pub fn name(self) -> &'static str {
        match self {
            Self::Overview => "Overview",
            Self::Cores => "Cores",
            Self::Cpus => "CPUs",
            Self::Map => "Map",
            Self::Watch => "Watch",
            Self::Tasks => "Tasks",
            Self::Events => "Events",
        }
    }

    pub fn tab_index(self) -> usize {
        Self::ALL.iter().position(|&view| view == self).unwrap_or(0)
    }

    pub fn next(self, direction: Direction) -> Self {
        Self::ALL[direction.cycle(self.tab_index(), Self::ALL.len())]
    }

    /// Whether one of the snapshot's rows, such as a core, is selected in it.
    pub fn shows_rows(self) -> bool {
        matches!(self, Self::Overview | Self::Cores | Self::Cpus | Self::Map)
    }

    /// Sets what is collected beyond the user's columns.
    pub fn ask_for(self, options: &mut Options, machine: &Machine) {
        options.surveys_tasks = self.shows_tasks() && options.subject == Subject::Cpus;
        options.selection.extras = if self == Self::Overview { totals_to_collect(machine) } else { Vec::new() };
        // A cgroup that is held at its quota is a finding in every view.
        options.selection.extras.push("quota_throttled_pct");
    }

    pub fn shows_tasks(self) -> bool {
        matches!(self, Self::Overview | Self::Tasks)
    }
}
