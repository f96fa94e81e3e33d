//! From named samples to functions, their callers and their estimates. It makes no system call.

pub mod calls;
pub mod frame;
mod notes;
pub mod report;
pub mod sample;
pub mod settings;
pub mod tally;
#[cfg(test)]
pub mod tests;
pub mod tree;
mod weights;
pub mod window;
