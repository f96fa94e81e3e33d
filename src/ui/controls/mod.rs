//! What keys and clicks do.

pub mod actions;
pub mod click;
mod functions;
mod hosts;
pub mod keymap;
mod tasks;
