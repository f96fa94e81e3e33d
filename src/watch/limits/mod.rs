//! Judges a CPU's report: its verdict, each limit and the gate. `evidence` says what was not seen.

pub mod checks;
pub mod evidence;
pub mod verdict;
