//! Who ran. `accounting` says how long each thread ran, `switches` what was counted meanwhile, and `reconcile` joins
//! the two. `one_process` gives each thread of `-p` its own counters instead.

pub mod accounting;
pub mod following;
mod listing;
mod one_process;
mod reconcile;
mod switches;
