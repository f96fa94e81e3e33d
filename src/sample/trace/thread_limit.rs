//! A limit that binds only the threads that it names, as in `--max-run ctl=800us`.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThreadFigure {
    Latency,
    Run,
    Period,
    Preemption,
    Missed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ThreadLimit {
    /// A selector, like those of `--thread`.
    pub thread: String,
    pub figure: ThreadFigure,
    /// Nanoseconds, or a count of cycles.
    pub most: u64,
}
