//! The kernel's own accounting of CPUs and of the tasks that wait for them.

mod loadavg;
mod pressure;
mod proc_interrupts;
mod proc_stat;
mod quota;
mod stalled_cgroups;
