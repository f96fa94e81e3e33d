//! When a limit passes, fails, or cannot be judged.

mod gate;
mod held_back;
mod named_limits;
mod open_ends;
mod planted;
mod selection;

use super::*;
