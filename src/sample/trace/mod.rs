//! What a watch collects. Times count from its start.

mod ending;
mod probe;
mod scheduling;
pub mod selector;
mod task;
mod thread_limit;
mod wakeup;

pub use ending::Ending;
pub use probe::Probe;
pub use scheduling::{Policy, Quota, Scheduling, Throttled};
pub use task::{Sleeper, Task};
pub use thread_limit::{ThreadFigure, ThreadLimit};
pub use wakeup::{RemoteTracing, Wait, WaitCall, Waker, WakeupTracing};

use super::{accounting::Ticks, task::Pid};
use crate::{
    base::units::Nanos,
    machine::{CpuId, CpuSet, HostIdentity, Vendor},
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WatchSetup {
    pub unix_time: Nanos,
    pub cpus: Vec<WatchedCpu>,
    pub workload: Workload,
    /// Tasks outside our pid namespace, like the idle task, then appear as 0.
    pub in_pid_namespace: bool,
    pub traces_handlers: bool,
    pub limits: Limits,
    pub system: SystemIsolation,
    /// When the search of `/proc` for `WatchedCpu::runnable` ended.
    pub searched_until: Nanos,
    #[serde(default)]
    pub planned_length: PlannedLength,
    /// The events of `-e`, as typed.
    #[serde(default)]
    pub events: Vec<String>,
    #[serde(default)]
    pub wakeups: WakeupTracing,
    #[serde(default)]
    pub host: Option<HostIdentity>,
    /// The traces have each run of a handler. Those of format 1 have only totals.
    #[serde(default)]
    pub lists_handlers: bool,
    /// In whose terms the report speaks.
    #[serde(default)]
    pub vendor: Vendor,
    /// The workload is pmctop's own.
    #[serde(default)]
    pub probe: Option<Probe>,
    /// That of the pmctop which watches.
    #[serde(default)]
    pub own_pid: Option<Pid>,
}

/// For how long the user asked to watch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlannedLength {
    /// Recordings of format 1 do not say.
    #[default]
    Unrecorded,
    /// Until the workload or the user ends it.
    Open,
    For(Nanos),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WatchedCpu {
    pub cpu: CpuId,
    pub siblings: CpuSet,
    /// The tasks that wanted the CPU at the start, the likeliest occupant first.
    pub runnable: Vec<Task>,
    /// The threads that may be the workload's, and were asleep here at the start.
    #[serde(default)]
    pub asleep: Vec<Sleeper>,
    pub governor: Option<String>,
    /// Device interrupts that may be delivered here.
    pub routed_irqs: Vec<u32>,
    /// Those of them that the kernel does not let anyone move.
    #[serde(default)]
    pub fixed_irqs: Vec<u32>,
    /// The idle states that it may enter, with their exit latency in microseconds.
    pub idle_states: Vec<(String, u64)>,
    /// The number and the latency of each that is disabled.
    #[serde(default)]
    pub disabled_idle_states: Vec<(u32, u64)>,
    /// What the fair server may take each second, where debugfs tells.
    pub fair_server: Option<Nanos>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SystemIsolation {
    pub online: CpuSet,
    pub isolated: CpuSet,
    pub nohz_full: CpuSet,
    pub rcu_nocbs: CpuSet,
    pub workqueues: Option<CpuSet>,
    /// Where the NMI watchdog runs.
    pub watchdog: CpuSet,
    /// Runtime and period of real-time throttling in microseconds, if it is on.
    pub rt_throttle: Option<(u64, u64)>,
    pub has_fair_server: bool,
    /// The watched CPUs on which a real-time task was found at the start.
    pub real_time: CpuSet,
    /// Where the threads of the processes that `-p` names had last run at the start, watched or not.
    #[serde(default)]
    pub workload_cpus: CpuSet,
    /// Those of them that were the only CPU of such a thread.
    #[serde(default)]
    pub workload_pins: CpuSet,
    /// The kernel was built without `CONFIG_NO_HZ_FULL`.
    #[serde(default)]
    pub lacks_nohz_full: bool,
    /// `kernel.timer_migration`: a timer that an idle or nohz_full CPU starts may be given to another.
    #[serde(default)]
    pub migrates_timers: bool,
    /// The CPUs that the watch must not interrupt.
    #[serde(default)]
    pub hands_off: CpuSet,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Workload {
    /// On each CPU, a real-time process, or else the one that holds it longest.
    #[default]
    Longest,
    Process {
        pid: Pid,
        name: String,
    },
    Command {
        line: String,
    },
    /// The threads of `Limits::threads`, in any process.
    Threads,
    /// Two or more, from `-p`.
    Processes(Vec<ListedProcess>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListedProcess {
    pub pid: Pid,
    pub name: String,
}

impl Workload {
    /// Its processes, if `-p` gave several.
    pub fn listed(&self) -> &[ListedProcess] {
        if let Self::Processes(listed) = self { listed } else { &[] }
    }
}

/// The limits, and whatever else changes what they are held against.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub intrusions: Option<u64>,
    pub preemption: Option<Nanos>,
    pub idle: Option<Nanos>,
    pub period: Option<Nanos>,
    pub smi: Option<u64>,
    pub irq_rate: Option<f64>,
    #[serde(default)]
    pub latency: Option<Nanos>,
    #[serde(default)]
    pub run: Option<Nanos>,
    #[serde(default)]
    pub irq_time: Option<Nanos>,
    #[serde(default)]
    pub noise: Option<Nanos>,
    /// The selectors of `--thread` and of `--allow`.
    #[serde(default)]
    pub threads: Vec<String>,
    #[serde(default)]
    pub allowed: Vec<String>,
    #[serde(default)]
    pub warmup: Option<Nanos>,
    /// The most cycles that any one thread may miss.
    #[serde(default)]
    pub missed: Option<u64>,
    /// These hold beside the limits on all threads.
    #[serde(default)]
    pub of_threads: Vec<ThreadLimit>,
    /// For each `--chain`, a selector for each stage.
    #[serde(default)]
    pub chains: Vec<Vec<String>>,
    #[serde(default)]
    pub chain: Option<Nanos>,
    /// The CPUs are watched because the workload may run there, and only those on which it does are reported.
    #[serde(default)]
    pub follows_workload: bool,
}

impl Limits {
    /// The tightest limit on a figure of one thread, or without one, of any thread.
    pub fn tightest(&self, figure: ThreadFigure, task: Option<&Task>) -> Option<u64> {
        let on_all = match figure {
            ThreadFigure::Latency => self.latency,
            ThreadFigure::Run => self.run,
            ThreadFigure::Period => self.period,
            ThreadFigure::Preemption => self.preemption,
            ThreadFigure::Missed => self.missed,
        };
        let binds = |own: &&ThreadLimit| {
            own.figure == figure && task.is_none_or(|task| selector::matches_thread(&own.thread, task))
        };
        self.of_threads.iter().filter(binds).map(|own| own.most).chain(on_all).min()
    }

    pub fn need_wakeups(&self) -> bool {
        let figures = [ThreadFigure::Latency, ThreadFigure::Run, ThreadFigure::Missed];
        !self.chains.is_empty() || figures.into_iter().any(|figure| self.tightest(figure, None).is_some())
    }

    /// The selectors of the threads whose figures are kept apart.
    pub fn singled_out(&self) -> Vec<String> {
        self.of_threads.iter().map(|own| own.thread.clone()).chain(self.chains.concat()).collect()
    }

    pub fn make_a_gate(&self) -> bool {
        Self {
            threads: Vec::new(),
            allowed: Vec::new(),
            warmup: None,
            chains: Vec::new(),
            follows_workload: false,
            ..self.clone()
        } != Self::default()
    }
}

/// Everything since the previous trace.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Trace {
    /// Counts from 0, so that a lost trace shows.
    pub sequence: u64,
    pub until: Nanos,
    pub tasks: Vec<Task>,
    /// Each CPU's events are in order of time.
    pub events: Vec<Event>,
    /// One for each watched CPU at a refresh, and none in the traces between.
    pub refreshes: Vec<CpuRefresh>,
    /// Why the watch ended, on its last trace.
    pub ending: Option<Ending>,
    /// Of kernel functions and interrupts.
    pub names: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Event {
    pub at: Nanos,
    pub cpu: CpuId,
    pub what: EventKind,
}

/// Tasks are indices into `Trace::tasks`, and functions into `Trace::names`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum EventKind {
    Switch {
        from: u32,
        to: u32,
        departure: Departure,
    },
    /// Anywhere on the machine.
    Exit {
        task: u32,
    },
    /// The task was preempted here and has since been moved to another CPU.
    Moved {
        task: u32,
    },
    /// At least this many records are missing.
    Lost {
        records: u64,
    },
    /// The CPU was offline at some time since the last refresh, and writes no more records.
    Offline,
    /// A task that last ran here was made runnable, by something that ran `on` any CPU.
    Woken {
        task: u32,
        on: CpuId,
        waker: Waker,
    },
    /// The task that has the CPU is about to block. `due_in` is the time until the end of a sleep by the clock.
    Blocking {
        wait: Wait,
        function: u32,
        due_in: Option<Nanos>,
        call: Option<WaitCall>,
    },
    /// The scheduler gave a task that last ran here to another CPU.
    Migrated {
        task: u32,
        to: CpuId,
    },
    /// The kworker that has the CPU begins a piece of work.
    WorkStarted {
        function: u32,
    },
    /// Another CPU asks this one to run a function. Without a sender, an interrupt or the idle task did.
    Called {
        sender: Option<u32>,
        on: CpuId,
        function: u32,
    },
    /// The task has a new name, by which it may have joined the workload or left it.
    Renamed {
        task: u32,
    },
    /// A handler has just ended, after this long. A softirq's time includes that of the interrupts within it.
    Handled {
        name: u32,
        length: Nanos,
        is_softirq: bool,
    },
    /// What the task that is about to leave the CPU has counted since it got it. `None` for an event that is absent.
    Counted {
        instructions: Option<u64>,
        cycles: Option<u64>,
        cache_misses: Option<u64>,
        page_faults: Option<u64>,
    },
    /// There were this many since the last switch.
    Smis {
        count: u64,
    },
    /// Records of wake-ups or interrupts are missing. They may have been about any watched CPU.
    TracepointsLost {
        records: u64,
    },
    /// The CPU enters the idle state of this name, whose driver declares `exit_latency`.
    IdleEntered {
        state: u32,
        exit_latency: Nanos,
    },
    /// Where the task that has the CPU is as it leaves, or without a `departure`, as a timer fires. `kernel` is a name
    /// with a function on each line, innermost first. `user` is the `id` of a `UserStack`.
    Stack {
        task: u32,
        departure: Option<Departure>,
        kernel: u32,
        user: Option<u32>,
    },
    /// The same lines for a stack in a program. They take time to find, so they may come in a later trace than its use.
    UserStack {
        id: u32,
        functions: u32,
    },
    /// A ticking probe has woken this late, by its own reading of the clock, and is next due in `due_in`.
    Ticked {
        late: Nanos,
        due_in: Nanos,
    },
    /// A spinning probe has just lost this much time.
    Noise {
        length: Nanos,
    },
    /// This many of the probe's measurements were overwritten before they were read.
    ProbeLost {
        records: u64,
    },
    /// Of a CPU that is not watched. While it is traced, it has `Switch` and `Lost` events too.
    Remote {
        tracing: RemoteTracing,
        /// For which it is wanted.
        task: Option<u32>,
    },
}

/// How a task left the CPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Departure {
    /// It still wanted to run. The idle task always does.
    Preempted,
    Blocked,
    /// It wrote no record of its own.
    Unrecorded,
}

/// What changed in one CPU's totals since the refresh before.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CpuRefresh {
    pub cpu: CpuId,
    /// `None` if `/proc/stat` cannot be read or believed.
    pub ticks: Option<Ticks>,
    pub sibling_ticks: Vec<(CpuId, Ticks)>,
    /// `None` if `/proc/interrupts` cannot be read.
    pub interrupts: Option<Vec<(String, u64)>>,
    pub softirqs: Vec<(String, u64)>,
    pub handlers: Vec<Handler>,
    /// By the name of the event, scaled for multiplexing.
    pub counts: Vec<(String, f64)>,
    /// Counter reads and ring wake-ups of our own.
    pub own_interrupts: u64,
    /// The events that were not counted for all of the time.
    pub estimated: Vec<String>,
    /// An estimate of the interrupts that our counters caused by overflowing and by taking turns.
    pub counter_interrupts: u64,
    /// The cpufreq governor, as it is now.
    pub governor: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Handler {
    pub name: String,
    pub count: u64,
    pub total: Nanos,
    pub longest: Nanos,
}

impl Handler {
    pub fn absorb(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.total = self.total.saturating_add(other.total);
        self.longest = self.longest.max(other.longest);
    }
}

/// x86 lists these beside the interrupts that already include them, or they are no interrupts at all.
pub fn is_tallied_elsewhere(source: &[u8]) -> bool {
    matches!(source.first_chunk(), Some(b"PMI" | b"TLB" | b"MCP" | b"RTR"))
}
