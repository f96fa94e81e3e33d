//! What a watch counts and times.

mod chains;
mod cycles;
mod latency;
mod many_threads;
mod migrations;
mod occupancy;
mod places;
mod probes;
mod tally;

use super::*;
