//! Why a delay happened, and what would mend it.

mod advice;
mod causes;
mod idle_exits;
mod machine;
mod spikes;
mod stacks;
mod trails;

use super::*;
use crate::{
    machine::{CpuId, CpuSet},
    sample::trace::{Policy, RemoteTracing, WaitCall},
};
