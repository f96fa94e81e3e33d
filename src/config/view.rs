//! The views, of which the screen shows one at a time.

use clap::ValueEnum;

/// What the screen shows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum, strum::Display)]
pub enum View {
    #[default]
    Overview,
    Cores,
    #[strum(to_string = "CPUs")]
    Cpus,
    Map,
    Watch,
    Tasks,
    Events,
    Functions,
    Hosts,
}

impl View {
    /// In the order of their tabs.
    pub const ALL: [Self; 9] = [
        Self::Overview,
        Self::Cores,
        Self::Cpus,
        Self::Map,
        Self::Watch,
        Self::Tasks,
        Self::Events,
        Self::Functions,
        Self::Hosts,
    ];

    /// Hosts has a tab only where there are hosts, or while it is open.
    pub fn tabs(self, has_hosts: bool) -> &'static [Self] {
        if has_hosts || self == Self::Hosts { &Self::ALL } else { &Self::ALL[..Self::ALL.len() - 1] }
    }

    pub fn tab_index(self) -> usize {
        Self::ALL.iter().position(|&view| view == self).unwrap_or(0)
    }

    /// Whether one of the snapshot's rows, such as a core, is selected in it.
    pub fn shows_rows(self) -> bool {
        matches!(self, Self::Overview | Self::Cores | Self::Cpus | Self::Map)
    }
}
