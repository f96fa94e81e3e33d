//! The findings about tasks that wait for memory or for I/O.

pub mod io;
pub mod memory;
mod stalled;
#[cfg(test)]
mod tests;
