//! Which way of counting top-down holds on a kind of core. The formulas of each are in `assets/metrics.toml`.

use serde::Deserialize;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TopdownMethod {
    /// The kernel's `topdown-*` events, on a core that has them.
    #[default]
    Kernel,
    SandyBridge,
    SandyBridgeCore,
    SandyBridgeThread,
    Zen,
    NeoverseV1,
    NeoverseN2,
    NeoverseN2Early,
    NeoverseN3,
}

impl TopdownMethod {
    /// The method that `assets/processors.toml` gives the designs that can have this one.
    pub fn family(self) -> Self {
        match self {
            Self::SandyBridgeCore | Self::SandyBridgeThread => Self::SandyBridge,
            Self::NeoverseN2Early => Self::NeoverseN2,
            method => method,
        }
    }

    /// Its slots are the whole core's, so it holds for one thread only while the other rests.
    pub fn needs_whole_core(self) -> bool {
        self == Self::SandyBridgeCore
    }

    /// Where it holds, to follow the word "on".
    pub fn cores(self) -> &'static str {
        match self {
            Self::Kernel => "Ice Lake and later, and E-cores",
            Self::SandyBridge => "Sandy Bridge to Cascade Lake without SMT",
            Self::SandyBridgeCore => "Sandy Bridge to Cascade Lake with SMT",
            Self::SandyBridgeThread => "Sandy Bridge to Cascade Lake, for a task with SMT or in a guest",
            Self::Zen => "Zen 4 and 5",
            Self::NeoverseV1 => "Neoverse V1",
            Self::NeoverseN2 => "Neoverse N2 and V2",
            Self::NeoverseN2Early => "Neoverse N2 before r0p3",
            Self::NeoverseN3 => "Neoverse N3 and V3",
        }
    }
}
