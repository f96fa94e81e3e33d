//! Names the kernel's part of a stack.

use crate::collect::{clock, symbols::symbolizer::Symbolizer};
use std::collections::HashMap;

const MOST_REMEMBERED: usize = 4096;
/// How an interrupt enters the kernel, on x86 and on arm64.
const INTERRUPT_ENTRIES: [&str; 4] = ["asm_sysvec_", "asm_common_interrupt", "el1h_64_irq", "el0t_64_irq"];
const TRACING: [&str; 3] = ["perf_trace_", "__traceiter_", "trace_"];

fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    // On arm64, the entry calls a handler whose name starts like its own.
    starts.iter().any(|start| name.starts_with(start)) && !name.ends_with("_irq_handler")
}

/// What the task itself was doing, without the interrupt that broke into it and without the tracepoint. Nothing is
/// left of a task that was in user mode.
fn own_part(functions: &[String]) -> &[String] {
    match functions.iter().position(|name| starts_with_any(name, &INTERRUPT_ENTRIES)) {
        Some(entry) => &functions[entry + 1..],
        None => &functions[functions.iter().take_while(|name| starts_with_any(name, &TRACING)).count()..],
    }
}

pub struct KernelStacks {
    symbolizer: Symbolizer,
    known: HashMap<Vec<u64>, String>,
}

impl KernelStacks {
    pub fn new() -> Self {
        let mut symbolizer = Symbolizer::default();
        // This reads the kernel's list, which takes too long to do while rings fill.
        symbolizer.kernel_frame(0, clock::now());
        Self { symbolizer, known: HashMap::new() }
    }

    pub fn lines(&mut self, addresses: Vec<u64>) -> &str {
        if self.known.len() == MOST_REMEMBERED {
            self.known.clear();
        }
        self.known.entry(addresses).or_insert_with_key(|addresses| {
            let now = clock::now();
            let mut frames =
                Vec::from_iter(addresses.iter().map(|&address| self.symbolizer.kernel_frame(address, now)));
            frames.dedup_by(|a, b| !a.has_symbol && a == b);
            own_part(&Vec::from_iter(frames.iter().map(|frame| frame.name.clone()))).join("\n")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_starts_where_the_task_was() {
        for (whole, own) in [
            ("perf_trace_sched_switch __schedule do_nanosleep", "__schedule do_nanosleep"),
            ("hrtimer_interrupt asm_sysvec_apic_timer_interrupt clear_page vfs_read", "clear_page vfs_read"),
            ("hrtimer_interrupt el1h_64_irq_handler el1h_64_irq clear_page", "clear_page"),
            ("__schedule irqentry_exit_to_user_mode asm_sysvec_reschedule_ipi", ""),
            ("__schedule filemap_fault asm_exc_page_fault", "__schedule filemap_fault asm_exc_page_fault"),
        ] {
            assert_eq!(own_part(&Vec::from_iter(whole.split(' ').map(String::from))).join(" "), own);
        }
    }
}
