//! Why a thread sleeps, and what wakes it. These come from tracepoints.

use crate::base::units::Nanos;
use serde::{Deserialize, Serialize};

/// Whether a watch has the tracepoints that tell when a thread was due to run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WakeupTracing {
    #[default]
    Unrecorded,
    On,
    Declined,
    /// Opening tracepoints interrupts every CPU, which a workload that never sleeps is spared.
    WorkloadSpins,
    NoTracefs,
    /// Tracepoints give the ids that tasks have outside it.
    PidNamespace,
    Refused {
        error: String,
    },
}

impl WakeupTracing {
    /// Why there are no wake-ups, with the remedy. It completes "cannot tell, as ...".
    pub fn why_missing(&self) -> Option<String> {
        Some(match self {
            Self::On => return None,
            Self::Unrecorded => "this recording holds no wake-ups: record the watch again".into(),
            Self::Declined => "--no-latency was given: leave it out".into(),
            Self::WorkloadSpins => "the workload did not sleep at the start: --max-latency traces it anyway".into(),
            Self::NoTracefs => "tracefs can be neither read nor mounted: run with sudo, on a kernel that has it".into(),
            Self::PidNamespace => "wake-ups cannot be traced in a pid namespace: run pmctop on the host".into(),
            Self::Refused { error } => format!("the kernel refused the tracepoints ({error}): run with sudo"),
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Waker {
    Interrupt,
    /// An index into `Trace::tasks`.
    Task {
        task: u32,
    },
    /// The thread's own timer, this long after its expiry.
    Timer {
        delay: Nanos,
    },
    /// The same, but the timer ran in a softirq or a kernel thread, which other tasks can hold up.
    SoftTimer {
        delay: Nanos,
        /// The kernel thread, as an index into `Trace::tasks`.
        thread: Option<u32>,
    },
}

/// What has become of the tracing of a CPU that is not watched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RemoteTracing {
    Begun,
    Ended,
    /// As many CPUs as a watch allows itself are traced already.
    TooManyCpus,
    Refused,
    /// These two are of one thread of the workload's process, whose switches there are recorded even if no others are.
    Followed,
    Unfollowed,
}

/// What a thread waits for, as its kernel stack shows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Wait {
    #[default]
    Other,
    /// `nanosleep` and its like, which nothing but the timer or a signal ends.
    Clock,
    Futex,
    /// A futex with priority inheritance, which is always a lock.
    PiFutex,
    PageFault,
    Io,
    /// Any other uninterruptible wait, such as for a lock in the kernel.
    Kernel,
}

impl Wait {
    /// The program did not ask to wait.
    pub fn is_involuntary(self) -> bool {
        matches!(self, Self::PageFault | Self::Io | Self::Kernel)
    }
}

/// The system call in which a thread waits, as its registers show. The numbers are hashes, and serve only to compare.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct WaitCall {
    /// Of the instruction and the stack pointer.
    pub site: u32,
    /// Of the futex or the descriptor. All sleeps until a point in time share one, and a sleep for a length has none.
    pub object: Option<u32>,
    /// It waits for a futex as a thread does that finds a mutex taken.
    pub is_like_lock: bool,
}
