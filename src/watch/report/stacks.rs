//! The stacks of a spike, in the shape of their JSON.

use crate::sample::Pid;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SpikeStack {
    /// Of the task that had the CPU longest in the spike.
    pub holder: Option<TaskStack>,
    /// Of the spike's own thread, where it blocked or faulted.
    pub blocked: Option<TaskStack>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StackOccasion {
    Timer,
    Preemption,
    Block,
}

/// Each list has the innermost function first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TaskStack {
    pub task: String,
    pub tid: Pid,
    pub taken_at: StackOccasion,
    /// Empty if the task was in user mode.
    pub kernel: Vec<String>,
    pub user: Vec<String>,
}
