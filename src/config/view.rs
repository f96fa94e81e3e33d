//! The views, of which the screen shows one at a time.

use clap::ValueEnum;

/// What the screen shows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum View {
    #[default]
    Overview,
    Cores,
    Cpus,
    Map,
    Watch,
    Tasks,
    Events,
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

    /// Whether one of the snapshot's rows, such as a core, is selected in it.
    pub fn shows_rows(self) -> bool {
        matches!(self, Self::Overview | Self::Cores | Self::Cpus | Self::Map)
    }
}
