//! The findings about what a busy CPU waits for. They describe programs, and no fault.

pub mod bad_speculation;
mod busy_cpu;
pub mod frontend_bound;
pub mod memory_bound;
#[cfg(test)]
mod tests;
