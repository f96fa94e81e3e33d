//! The terms of a formula that are not events.

use crate::events::EventScope;

macro_rules! inputs {
    ($($variant:ident $name:literal $about:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Input { $($variant,)* }

        impl Input {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn about(self) -> &'static str {
                match self { $(Self::$variant => $about,)* }
            }
        }
    };
}

inputs! {
    Seconds "seconds" "Time between two reads of the counters",
    Interval "interval" "Time between two reads of /proc",
    TscHz "tsc_hz" "The measured rate of the time-stamp counter",
    UserSeconds "user_seconds" "Time in programs, by the kernel's accounting",
    SystemSeconds "system_seconds" "Time in the kernel and in interrupts, by its accounting",
    BusySeconds "busy_seconds" "User and system time together",
    AwakeSeconds "awake_seconds" "Busy time, unless the cycles show that the CPU does not halt when idle",
    IdleSeconds "idle_seconds" "Idle time, by the kernel's accounting",
    StealSeconds "steal_seconds" "Time that the hypervisor took",
    UnattributedSeconds "unattributed_seconds" "Busy time that no task holds, spread evenly over the shown CPUs",
    Interrupts "interrupts" "The CPU's column of /proc/interrupts",
    TaskSwitches "task_switches" "A task's context switches, by the kernel's accounting",
    WaitSeconds "wait_seconds" "Time for which a task was runnable and not running",
    Preemptions "preemptions" "The times that a task lost its CPU while it was runnable",
    MajorFaults "task_major_faults" "A task's page faults that had to read from a disk",
    ResidentBytes "resident_bytes" "A process's memory in RAM",
    ActiveCycles "active_cycles" "Cycles in which any thread of the core ran",
    ActiveShare "active_share" "Share of time in which any thread of the core ran",
    OverlapShare "overlap_share" "Share of the core's active time with several threads running",
    PipelineWidth "pipeline_width" "The pipeline's slots in one cycle, where top-down is worked out from cycles",
    Cores "cores" "The number of cores in the row",
    Packages "packages" "The number of packages in the row",
}

impl Input {
    /// Those that mean nothing for a task.
    pub const OF_CPUS_ONLY: [Self; 9] = [
        Self::UnattributedSeconds,
        Self::IdleSeconds,
        Self::StealSeconds,
        Self::Interrupts,
        Self::ActiveCycles,
        Self::ActiveShare,
        Self::OverlapShare,
        Self::Cores,
        Self::Packages,
    ];

    pub const OF_TASKS_ONLY: [Self; 5] =
        [Self::TaskSwitches, Self::WaitSeconds, Self::Preemptions, Self::MajorFaults, Self::ResidentBytes];

    /// Its place among the values of a CPU or task, which start with the inputs.
    pub fn slot(self) -> usize {
        self as usize
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|input| input.name() == name)
    }

    /// Times and rates are the same for every CPU, so a roll-up averages them.
    pub fn is_averaged(self) -> bool {
        matches!(
            self,
            Self::Seconds
                | Self::Interval
                | Self::UnattributedSeconds
                | Self::TscHz
                | Self::ActiveShare
                | Self::OverlapShare
                | Self::PipelineWidth
        )
    }

    pub fn event_scope(self) -> EventScope {
        match self {
            Self::ActiveCycles | Self::ActiveShare | Self::OverlapShare | Self::Cores => EventScope::Core,
            Self::Packages => EventScope::Package,
            _ => EventScope::Thread,
        }
    }

    /// The event that it is worked out from.
    pub fn event(self) -> Option<&'static str> {
        match self {
            Self::TscHz => Some("tsc"),
            Self::ActiveCycles => Some("cycles"),
            _ => None,
        }
    }
}
