//! The raw, serialisable stream. A live machine and a recording both produce it, and nothing after knows which.
//!
//! A sample holds the *change* of each counter over its interval, so any one of them stands alone: it can be stored,
//! sought to, added up or lost without touching its neighbours.

mod accounting;
mod channel;
mod context;
mod counts;
mod filter;
mod interval;
mod plan;
mod process;
mod reason;
mod record;
mod series;
mod stat_run;
mod task;
pub mod trace;

pub use accounting::*;
pub use channel::*;
pub use context::*;
pub use counts::*;
pub use filter::{ProcessFilter, is_named};
pub use interval::Sample;
pub use plan::{Absent, Access, AccessLevel, Columns, Counter, Denial, Group, Plan, PmuInstance, Subject, UserMetric};
pub use process::*;
pub use reason::Reason;
pub use record::Record;
pub use series::*;
pub use stat_run::{Counted, StatRun};
pub use task::*;
