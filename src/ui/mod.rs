//! The screen. A source thread keeps the model up to date; this thread draws it, and may fall behind without harm.

mod actions;
mod canvas;
mod history;
pub mod keymap;
mod link;
mod live;
mod model;
mod paint;
mod panes;
mod player;
mod screen;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;

pub use live::{Live, run_live};
pub use player::run_replay;
pub use theme::Theme;
