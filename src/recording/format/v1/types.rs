//! The samples and traces of format 1, in postcard's encoding. Never edit these types: the order of their fields and
//! variants is the layout of stored bytes.

use serde::Deserialize;

/// In the order of `Ticks::from_array`.
type Ticks = [u64; 5];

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
    /// A reason has the number that it has in format 2.
    pub readings: Vec<(usize, Result<Counts, u64>)>,
}

#[derive(Deserialize)]
pub struct Counts {
    pub enabled: u64,
    pub running: u64,
    pub values: Vec<u64>,
}

#[derive(Deserialize)]
pub struct Task {
    pub pid: u32,
    pub tid: u32,
    pub name: String,
    pub chosen: bool,
}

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
    Switch { from: u32, to: u32, how: Departure },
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
pub struct Handler {
    pub name: String,
    pub count: u64,
    pub total: u64,
    pub longest: u64,
}
