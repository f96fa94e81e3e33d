//! What keys and clicks do.

pub mod actions;
pub mod click;
pub mod keymap;
