//! The screen. A data thread keeps the model up to date; the main thread draws it, and may fall behind without harm.

mod controls;
mod draw;
mod history;
mod host_table;
mod live;
mod model;
mod panes;
mod profiling;
mod remote;
mod replay;
mod screen;
mod shared;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod tuning;
mod views;

pub use controls::keymap;
pub use draw::Theme;
pub use live::{Live, run_live};
pub use remote::run_remote;
pub use replay::{run_demo, run_replay};
