//! A spike's stacks as text, which the printed report and the Watch view share.

use crate::{
    base::text::printable,
    watch::report::{SpikeReport, StackOccasion, TaskStack},
};

fn lines(stack: &TaskStack, occasion: &str) -> Vec<String> {
    let mut lines = vec![format!("Stack of {} ({}), {occasion}", stack.task, stack.tid)];
    lines.extend(stack.kernel.iter().map(|function| format!("  kernel  {function}")));
    lines.extend(stack.user.iter().map(|function| format!("  user    {function}")));
    if lines.len() == 1 {
        lines.push("  It was in user mode.".into());
    }
    lines.iter().map(|line| printable(line).into_owned()).collect()
}

/// Each has its heading as its first line.
pub fn spike_stacks(spike: &SpikeReport) -> Vec<Vec<String>> {
    let Some(stack) = &spike.stack else { return Vec::new() };
    let holder = stack.holder.as_ref().map(|holder| match holder.taken_at {
        StackOccasion::Timer => lines(holder, "while it held the CPU"),
        StackOccasion::Preemption | StackOccasion::Block => lines(holder, "as it left the CPU"),
    });
    holder.into_iter().chain(stack.blocked.as_ref().map(|blocked| lines(blocked, "where it blocked"))).collect()
}
