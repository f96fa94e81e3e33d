//! Decides which events share a group, by trying each group on the kernel.

mod checker;
pub mod outcome;
mod packer;
pub mod planner;
mod trial;
