//! Format 1 as it was released. Never edit this file: its names are the keys of stored JSON, and the order of its
//! fields and variants is the layout of stored bytes.

use serde::Deserialize;

pub type Cpus = Vec<u32>;

// ---- A context, stored as JSON ----

#[derive(Deserialize)]
pub struct Context {
    pub machine: Machine,
    pub plan: Plan,
    pub settings: Settings,
}

#[derive(Deserialize)]
pub struct Settings {
    pub delay: u64,
    pub governors: Vec<(String, Cpus)>,
    pub idle_polls: bool,
}

#[derive(Deserialize)]
pub struct Machine {
    pub host: String,
    pub kernel: String,
    pub processor: Processor,
    pub cpus: Vec<Cpu>,
    pub cores: Vec<Core>,
    pub packages: Vec<Domain>,
    pub nodes: Vec<Domain>,
    pub caches: Vec<Cache>,
    pub kinds: Vec<Kind>,
    pub offline: Cpus,
    pub isolated: Cpus,
    pub nohz_full: Cpus,
    pub pmus: Vec<Pmu>,
}

#[derive(Deserialize)]
pub struct Processor {
    pub vendor: Vendor,
    pub name: String,
    pub family: Option<u32>,
    pub model: Option<u32>,
    pub stepping: Option<u32>,
    pub virtualised: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Vendor {
    Intel,
    Amd,
    Arm,
    Other,
}

#[derive(Deserialize)]
pub struct Cpu {
    pub id: u32,
    pub package: u32,
    pub core: usize,
    pub kind: usize,
}

#[derive(Deserialize)]
pub struct Core {
    pub cpus: Cpus,
    pub package: u32,
    pub kind: usize,
}

#[derive(Deserialize)]
pub struct Domain {
    pub id: u32,
    pub cpus: Cpus,
}

#[derive(Deserialize)]
pub struct Cache {
    pub level: u8,
    pub holds: String,
    pub size_kib: Option<u64>,
    pub cpus: Cpus,
}

#[derive(Deserialize)]
pub struct Kind {
    pub name: String,
    pub class: Option<String>,
    pub design: Option<String>,
    pub pmu: Option<String>,
    pub cpus: Cpus,
    pub base_khz: Option<u64>,
    pub max_khz: Option<u64>,
}

#[derive(Deserialize)]
pub struct Pmu {
    pub name: String,
    #[serde(rename = "type")]
    pub type_id: u32,
    pub cpus: Option<Cpus>,
    pub cpumask: Option<Cpus>,
}

#[derive(Deserialize)]
pub struct Plan {
    pub subject: Subject,
    pub columns: Columns,
    pub shown: Cpus,
    pub hands_off: Cpus,
    pub access: Access,
    pub user_only: bool,
    pub reads_interrupts: bool,
    pub groups: Vec<Group>,
    pub absent: Vec<Absent>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Cpus,
    CpusAndTasks,
    Process(u32),
    Command,
}

#[derive(Deserialize)]
pub struct Columns {
    pub presets: Vec<String>,
    pub metrics: Vec<String>,
    pub insisted: Vec<String>,
    pub user_metrics: Vec<UserMetric>,
    pub events: Vec<Vec<String>>,
}

#[derive(Deserialize)]
pub struct UserMetric {
    pub key: String,
    pub formula: String,
}

#[derive(Deserialize)]
pub struct Access {
    pub has_pmu: bool,
    pub denial: Option<Denial>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Denial {
    Paranoid(Option<i32>),
    Filtered,
    Unsupported,
    Descriptors { needed: u64, limit: u64 },
}

#[derive(Deserialize)]
pub struct Group {
    pub kind: Option<usize>,
    pub cpus: Cpus,
    pub counters: Vec<Counter>,
}

#[derive(Deserialize)]
pub struct Counter {
    pub names: Vec<String>,
    pub event: Event,
}

#[derive(Deserialize)]
pub struct Absent {
    pub kind: usize,
    pub name: String,
    pub reason: Reason,
}

#[derive(Deserialize)]
pub struct Event {
    pub mnemonic: String,
    pub title: String,
    pub encoding: Encoding,
    pub reach: Reach,
    pub unit: Option<String>,
    pub scale: Option<f64>,
}

#[derive(Deserialize)]
pub struct Encoding {
    pub pmu: String,
    pub role: PmuRole,
    pub type_id: u32,
    pub config: [u64; 4],
    pub modes: Modes,
    pub generic: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PmuRole {
    Core,
    Software,
    Register,
    Shared,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Modes {
    All,
    User,
    Kernel,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    Thread,
    Core,
    L2,
    Package,
}

/// A context names a reason, and a sample gives its number.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    NoPmu,
    NoPermission,
    NotSupported,
    UnknownModel,
    NoCounter,
    NotCounted,
    HandsOff,
    NotSelected,
    Offline,
    Reset,
    Implausible,
    Idle,
    TooShort,
    OtherScope,
    NoSmt,
    OptIn,
    NeedsKernelMode,
    Unreadable,
    NoDescriptors,
}

// ---- A sample, stored with postcard ----

#[derive(Deserialize)]
pub struct Sample {
    pub unix_time: u64,
    pub interval: u64,
    /// Each CPU's ticks and interrupts, and then the readings of the groups.
    pub words: Vec<u64>,
    pub tasks: Vec<TaskSample>,
    pub tasks_incomplete: bool,
}

#[derive(Deserialize)]
pub struct TaskSample {
    pub pid: u32,
    pub tid: u32,
    pub name: String,
    pub process_name: String,
    pub cpu: u32,
    pub run_time: u64,
    pub switches: u64,
    pub readings: Vec<(usize, Result<Counts, Reason>)>,
}

#[derive(Deserialize)]
pub struct Counts {
    pub enabled: u64,
    pub running: u64,
    pub values: Vec<u64>,
}

// ---- The start of a watch, stored as JSON ----

#[derive(Deserialize)]
pub struct WatchSetup {
    pub unix_time: u64,
    pub cpus: Vec<WatchedCpu>,
    pub workload: Workload,
    pub in_pid_namespace: bool,
    pub traces_handlers: bool,
    pub limits: Limits,
    pub system: SystemIsolation,
    pub searched_until: u64,
}

#[derive(Deserialize)]
pub struct WatchedCpu {
    pub cpu: u32,
    pub siblings: Cpus,
    pub runnable: Vec<Task>,
    pub governor: Option<String>,
    pub routed_irqs: Vec<u32>,
    pub idle_states: Vec<(String, u64)>,
    pub fair_server: Option<u64>,
}

#[derive(Deserialize)]
pub struct SystemIsolation {
    pub online: Cpus,
    pub isolated: Cpus,
    pub nohz_full: Cpus,
    pub rcu_nocbs: Cpus,
    pub workqueues: Option<Cpus>,
    pub watchdog: Cpus,
    pub rt_throttle: Option<(u64, u64)>,
    pub has_fair_server: bool,
    pub real_time: Cpus,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Workload {
    Longest,
    Process { pid: u32, name: String },
    Command { line: String },
}

#[derive(Deserialize)]
pub struct Limits {
    pub intrusions: Option<u64>,
    pub preemption: Option<u64>,
    pub idle: Option<u64>,
    pub period: Option<u64>,
    pub smi: Option<u64>,
    pub irq_rate: Option<f64>,
}

#[derive(Deserialize)]
pub struct Task {
    pub pid: u32,
    pub tid: u32,
    pub name: String,
    pub chosen: bool,
}

// ---- A trace, stored with postcard ----

#[derive(Deserialize)]
pub struct Trace {
    pub sequence: u64,
    pub until: u64,
    pub tasks: Vec<Task>,
    pub events: Vec<TraceEvent>,
    pub tallies: Vec<Tally>,
    pub ending: Option<String>,
}

#[derive(Deserialize)]
pub struct TraceEvent {
    /// The time since the event before it. It wraps where time steps back from one CPU to another.
    pub step: u64,
    pub cpu: u32,
    pub what: TraceEventKind,
}

#[derive(Deserialize)]
pub enum TraceEventKind {
    Switch { from: u32, to: u32, departure: Departure },
    Exit { task: u32 },
    Moved { task: u32 },
    Lost { records: u64 },
}

#[derive(Deserialize)]
pub enum Departure {
    Preempted,
    Blocked,
    Unrecorded,
}

#[derive(Deserialize)]
pub struct Tally {
    pub cpu: u32,
    pub ticks: Ticks,
    pub sibling_ticks: Vec<(u32, Ticks)>,
    pub interrupts: Option<Vec<(String, u64)>>,
    pub softirqs: Vec<(String, u64)>,
    pub handlers: Vec<Handler>,
    pub counts: Vec<(String, f64)>,
    pub own_interrupts: u64,
}

#[derive(Deserialize)]
pub struct Ticks {
    pub user: u64,
    pub system: u64,
    pub interrupt: u64,
    pub idle: u64,
    pub steal: u64,
}

#[derive(Deserialize)]
pub struct Handler {
    pub name: String,
    pub count: u64,
    pub total: u64,
    pub longest: u64,
}
