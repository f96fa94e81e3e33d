//! The screen. A data thread keeps the model up to date; the main thread draws it, and may fall behind without harm.

mod actions;
mod backend;
mod canvas;
mod click;
mod direction;
mod history;
mod input;
pub mod keymap;
mod live;
mod model;
#[cfg(test)]
mod overview_tests;
mod panes;
#[cfg(test)]
mod pointing_tests;
mod ranking;
mod replay;
mod screen;
mod scroll;
mod shared;
mod state;
mod targets;
#[cfg(test)]
mod tasks_tests;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod theme;
mod topdown;
#[cfg(test)]
mod topdown_tests;
mod trouble;
mod views;

pub use live::{Live, run_live};
pub use replay::{run_demo, run_replay};
pub use theme::Theme;
