//! The latest samples of a live screen, in a bounded amount of memory.

mod backlog;
mod block;
mod recent;
#[cfg(test)]
mod tests;

pub use backlog::Backlog;
pub use recent::RecentSamples;
