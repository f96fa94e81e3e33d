//! Keeps Intel's top-down register precise while a task is counted for a long time.
//!
//! The register holds each share in 8 bits, and the kernel saves and restores it at every task switch. Once the total
//! is large, one time slice moves no share by a whole step, so the shares stay at what they were early in the run.
//! A read while the task runs on another CPU adds the register to the counts, and clears it.

use crate::{
    collect::{counters::task_counters::TaskCounters, process},
    sample::Context,
};
use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// With thousands of threads to read, the pause grows so that reading takes at most this part of the time.
const PAUSE_PER_READING: u32 = 100;

/// A read interrupts the CPU that the task is running on, and nothing keeps the task off the nohz_full ones. If we have
/// only one CPU, a command that inherits it never runs while we read.
pub fn can_be_cleared(context: &Context) -> bool {
    context.machine.nohz_full.is_empty() && process::affinity().len() > 1
}

/// Runs `work`, and meanwhile clears the register of each of `counters` that uses it.
pub fn cleared_during<T>(context: &Context, mut counters: Vec<&mut TaskCounters>, work: impl FnOnce() -> T) -> T {
    let groups = context.plan.groups.iter().enumerate();
    let with_register: Vec<_> = groups
        .filter(|(_, group)| group.counters.iter().any(|counter| counter.event.encoding.is_topdown_share()))
        .map(|(index, _)| index)
        .collect();
    if with_register.is_empty() || !context.machine.nohz_full.is_empty() {
        return work();
    }
    let (running, has_ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut pause = SHORTEST_PAUSE;
            while has_ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let began = Instant::now();
                for task in &mut counters {
                    task.flush(&with_register);
                }
                pause = SHORTEST_PAUSE.max(began.elapsed() * PAUSE_PER_READING);
            }
        });
        let result = work();
        drop(running);
        result
    })
}
