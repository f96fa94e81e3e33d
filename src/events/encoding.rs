//! What an event is: enough to open it, and to label its count.

use serde::{Deserialize, Serialize};

pub const TYPE_HARDWARE: u32 = 0;
pub const TYPE_SOFTWARE: u32 = 1;
pub const TYPE_TRACEPOINT: u32 = 2;
pub const TYPE_HW_CACHE: u32 = 3;
pub const TYPE_RAW: u32 = 4;
pub const ANY_THREAD: u64 = 1 << 21;
const SW_CPU_CLOCK: u64 = 0;
const SW_TASK_CLOCK: u64 = 1;
const SW_CONTEXT_SWITCHES: u64 = 3;
const SW_CPU_MIGRATIONS: u64 = 4;

/// The privilege levels in which an event counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Modes {
    #[default]
    All,
    User,
    Kernel,
}

impl Modes {
    /// Asking for neither means both.
    pub fn from_flags(user: bool, kernel: bool) -> Self {
        match (user, kernel) {
            (true, false) => Self::User,
            (false, true) => Self::Kernel,
            _ => Self::All,
        }
    }

    pub fn user(self) -> bool {
        self != Self::Kernel
    }

    pub fn kernel(self) -> bool {
        self != Self::User
    }

    pub fn phrase(self) -> &'static str {
        match self {
            Self::All => "user and kernel mode",
            Self::User => "user mode only",
            Self::Kernel => "kernel mode only",
        }
    }
}

/// How an event's PMU can be combined with others.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PmuRole {
    /// Takes one of the core's counters.
    #[default]
    Core,
    /// Counted by the kernel; rides along in any group.
    Software,
    /// A free-running register, such as the TSC; rides along, and cannot tell user from kernel mode.
    Register,
    /// Counts for a core or package, in groups of its own, on the CPUs of its `cpumask`.
    Shared,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    pub pmu: String,
    pub role: PmuRole,
    pub type_id: u32,
    /// `config` to `config3`.
    pub config: [u64; 4],
    pub modes: Modes,
    /// The kernel's portable number for it. Opening by that lets the kernel refuse what the hardware lacks,
    /// which it never does for a raw code.
    pub generic: Option<u64>,
    /// `:G`, to count only while a virtual machine runs.
    #[serde(default)]
    pub exclude_host: bool,
    /// `:H`, to count only outside virtual machines.
    #[serde(default)]
    pub exclude_guest: bool,
    /// `:D`, to keep its counter while other events take turns.
    #[serde(default)]
    pub pinned: bool,
}

impl Encoding {
    pub fn counts_same_as(&self, other: &Self) -> bool {
        self.type_id == other.type_id
            && self.config == other.config
            && self.modes == other.modes
            && self.exclude_host == other.exclude_host
            && self.exclude_guest == other.exclude_guest
            && self.pinned == other.pinned
    }

    pub fn is_generic(&self) -> bool {
        matches!(self.type_id, TYPE_HARDWARE | TYPE_HW_CACHE)
    }

    pub fn is_context_switches(&self) -> bool {
        self.type_id == TYPE_SOFTWARE && self.config[0] == SW_CONTEXT_SWITCHES
    }

    pub fn is_software_clock(&self) -> bool {
        self.type_id == TYPE_SOFTWARE && matches!(self.config[0], SW_CPU_CLOCK | SW_TASK_CLOCK)
    }

    /// Whether it counts the passing of time, whatever the CPU does. The TSC is the first event of the `msr` PMU.
    pub fn is_wall_clock(&self) -> bool {
        self.is_software_clock() || (self.pmu == "msr" && self.config[0] == 0)
    }

    /// In user mode these would read a false zero.
    pub fn needs_kernel_mode(&self) -> bool {
        let scheduler =
            self.type_id == TYPE_SOFTWARE && matches!(self.config[0], SW_CONTEXT_SWITCHES | SW_CPU_MIGRATIONS);
        scheduler || self.type_id == TYPE_TRACEPOINT || self.modes == Modes::Kernel || self.role == PmuRole::Register
    }

    fn is_raw_core(&self) -> bool {
        self.role == PmuRole::Core && !self.is_generic() && self.pmu.starts_with("cpu")
    }

    /// Intel's `slots`, which must lead any group that holds a top-down share.
    pub fn is_slots(&self) -> bool {
        self.is_raw_core() && self.config[0] == 0x0400
    }

    pub fn is_topdown_share(&self) -> bool {
        self.is_raw_core() && self.config[0] & !0x0700 == 0x8000
    }
}

/// What a counter counts for, narrowest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventScope {
    #[default]
    Thread,
    Core,
    L2,
    Package,
}

impl EventScope {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Thread => "one logical CPU",
            Self::Core => "the whole core, and is counted once for each core",
            Self::L2 => "all cores on one L2, and is counted once for each L2",
            Self::Package => "the whole package, and is counted once for each package",
        }
    }
}

/// An event as one kind of core counts it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub mnemonic: String,
    pub title: String,
    pub encoding: Encoding,
    #[serde(rename = "reach")]
    pub scope: EventScope,
    /// What one count is, where that differs by processor (`fused`, `L3`) or is physical (`Joules`).
    pub unit: Option<String>,
    pub scale: Option<f64>,
}

impl Event {
    /// Whether it is about caches, TLBs or branches. Small cloud guests get such events, and they stay at 0.
    pub fn may_be_dead_in_guest(&self) -> bool {
        const WORDS: [&str; 13] = [
            "cache",
            "llc",
            "l1",
            "l2",
            "l3",
            "tlb",
            "fill",
            "longest_lat",
            "mem_load",
            "offcore",
            "ocr.",
            "branch",
            "br_",
        ];
        let text = format!("{} {}", self.mnemonic, self.title).to_lowercase();
        self.encoding.role == PmuRole::Core
            && !self.encoding.is_topdown_share()
            && (self.encoding.type_id == TYPE_HW_CACHE || WORDS.iter().any(|word| text.contains(word)))
    }
}

/// What a unit of uops means; other units explain themselves.
pub fn unit_meaning(unit: &str) -> Option<&'static str> {
    Some(match unit {
        "fused" => "fused-domain uops: a micro-fused pair counts as one",
        "unfused" => "unfused uops: a micro-fused pair counts as two",
        "atom_uops" => "Atom and E-core uops, a different unit from a P-core's",
        "amd_ops" => "AMD macro-ops, close to Intel's fused uops but not equal",
        "arm_uops" => "Arm micro-operations, which do not compare with x86's",
        _ => return None,
    })
}
