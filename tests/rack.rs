//! What someone with many machines does: soaks them, compares them and scrapes them.
#![cfg(test)]

mod acceptance;
mod common;
mod diff;
mod fleet;
mod hosts;
mod report;
mod soak;
