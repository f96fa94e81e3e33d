//! How to keep a CPU out of the idle states that are slow to leave.

use super::{case::Case, remedy::Remedy};
use crate::sample::trace::{ThreadFigure, WatchedCpu};

/// Disables the states with this latency or more. `-D` also enables all the others, so any that is off is disabled again.
pub fn disabling_command(watched: &WatchedCpu, latency_us: u64) -> String {
    let tool = format!("cpupower -c {} idle-set", watched.cpu);
    let mut command = format!("{tool} -D {latency_us}");
    for (number, _) in watched.disabled_idle_states.iter().filter(|(_, own)| *own < latency_us) {
        command += &format!("; {tool} -d {number}");
    }
    command
}

/// `part` names the state that was left. The CPU would use the next shallower one instead, so any goes too that could
/// break the thread's limit.
pub fn remedy(case: &Case, part: &str) -> Remedy {
    let limit = case.setup.limits.tightest(ThreadFigure::Latency, Some(case.thread()));
    let is_too_slow = |(state, latency_us): &&(String, u64)| {
        let breaks_limit = limit.is_some_and(|most| latency_us.saturating_mul(1000) >= most);
        *latency_us > 0 && (breaks_limit || part.contains(&format!(" {state} (")))
    };
    if let Some(watched) = case.watched()
        && let Some((state, latency_us)) = watched.idle_states.iter().filter(is_too_slow).min_by_key(|(_, own)| own)
    {
        let action = format!("Keep cpu{} out of the idle state {state} and any deeper one", case.cpu);
        return Remedy::run(&action, disabling_command(watched, *latency_us));
    }
    Remedy::new(format!("Keep cpu{} out of {part} and any deeper one, with cpupower idle-set.", case.cpu))
}
