//! Why a figure is absent. Scripts rely on the ids, and recordings on the order: add only at the end.

use serde::{Deserialize, Deserializer, Serialize};

macro_rules! reasons {
    ($($variant:ident $id:literal $sentence:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
        pub enum Reason {
            $(#[serde(rename = $id)] $variant,)*
        }

        impl Reason {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn id(self) -> &'static str {
                match self { $(Self::$variant => $id,)* }
            }

            pub fn sentence(self) -> &'static str {
                match self { $(Self::$variant => $sentence,)* }
            }
        }
    };
}

reasons! {
    NoPmu "no_pmu" "This machine has no hardware counters.",
    NoPermission "no_permission" "The kernel does not let this user open the counters.",
    NotSupported "not_supported" "This processor has no such event.",
    UnknownModel "unknown_model" "This processor model is unknown, and a guessed event would count something else.",
    NoCounter "no_counter" "No counter was left for it. Name it with -m to multiplex it with the others.",
    NotCounted "not_counted" "Its group did not get the counters in this interval.",
    HandsOff "hands_off" "This CPU is hands-off. The key i or --hands-off none reads it, at one interrupt per refresh.",
    NotSelected "not_selected" "It needs a CPU whose counters are not open: see -C and -p.",
    Offline "offline" "The CPU was offline for some of this interval.",
    Reset "reset" "The counters were reset, as after a resume; they count from a new baseline.",
    Implausible "implausible" "The counts contradict the kernel's own accounting.",
    Idle "idle" "Too little ran in this interval to divide by.",
    TooShort "too_short" "The interval is shorter than the kernel's accounting tick of 10 ms.",
    OtherScope "other_scope" "It does not apply to this row: it belongs to a whole core or package.",
    NoSmt "no_smt" "This core runs one thread.",
    OptIn "opt_in" "Above 64 CPUs /proc/interrupts is costly to read. Name it with -m to get it.",
    NeedsKernelMode "needs_kernel_mode" "It needs kernel mode, and this user may count user mode only.",
    Unreadable "unreadable" "The kernel did not give it.",
    NoDescriptors "no_descriptors" "The limit on open files is too low for the counters.",
    CountersHeld "counters_held" "Another program holds the counters. Stop it, or have it leave some free.",
    LeftFree "left_free" "Its counter is left free for other programs: see --leave-counters.",
    Newer "newer" "A newer pmctop recorded a reason that this one does not know.",
    NotRead "not_read" "It was not read in this interval. Name it with -m to have it read at each refresh.",
    OtherCpusListed "other_cpus_listed" "/proc/stat does not list this machine's online CPUs, as in a container with lxcfs.",
    TicksJumped "ticks_jumped" "/proc/stat moved by more time than the interval holds, as when a host's steal time wraps.",
    NoLockedMemory "no_locked_memory" "The limit on locked memory is too low for the ring buffers.",
    OverBudget "over_budget" "Its CPU switches tasks too often to count at each switch, and too few of this task's runs were sampled. --tasks counts them all.",
    NoSensor "no_sensor" "The kernel offers no such sensor here. Temperatures need a thermal zone, k10temp, or coretemp, which leaves out nohz_full cores.",
    AbsurdSensor "absurd_sensor" "The sensor gave a value that cannot be true.",
    VirtualMachine "virtual_machine" "A virtual machine does not see this part of the processor. Run pmctop on the host.",
    NoCpufreq "no_cpufreq" "No cpufreq driver offers this setting, so the firmware decides it.",
    NoPowerLimit "no_power_limit" "The kernel shows no such power limit. That takes an Intel processor and the driver intel_rapl_msr.",
    NoMsr "no_msr" "It needs root and /dev/cpu/N/msr, which 'modprobe msr' provides.",
    NoUncore "no_uncore" "No known memory controller has a PMU here. Its driver may not be loaded: try 'modprobe intel-uncore' or 'modprobe amd-uncore'.",
    SharedCore "shared_core" "This core's slots cannot be divided between its two threads. See the core's row.",
    DeadEvent "dead_event" "It counted nothing in this virtual machine. Many hypervisors let such an event open and never count it.",
    Saturated "saturated" "A memory controller's counter reached its highest value, where it stops.",
    ThreadsNotRead "threads_not_read" "It needs each thread's files, which the screen and record read only for busy or shown processes. Batch output reads them all.",
    NotAccounted "not_accounted" "The kernel's accounting of this task was not read, as when the task exited first.",
    TasksNotFollowed "tasks_not_followed" "It needs every task to be followed, as on the screen or with --group-by.",
    NoSwap "no_swap" "This machine has no swap space.",
}

impl<'de> Deserialize<'de> for Reason {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = String::deserialize(deserializer)?;
        Ok(Self::ALL.iter().copied().find(|reason| reason.id() == id).unwrap_or(Self::Newer))
    }
}

impl Reason {
    pub const HANDS_OFF_REMEDY: &str =
        "The key i or --hands-off none reads counters there, at one interrupt per refresh.";

    /// The reason that a recording means by a number.
    pub fn numbered(number: u64) -> Self {
        Self::ALL.get(number as usize).copied().unwrap_or(Self::Newer)
    }
}
