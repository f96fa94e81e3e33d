//! Text that opens over a view.

pub mod detail;
pub mod explain;
pub mod help;
pub mod task_detail;
