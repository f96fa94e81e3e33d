//! What keys and clicks do.

pub mod actions;
pub mod click;
mod functions;
pub mod keymap;
mod tasks;
