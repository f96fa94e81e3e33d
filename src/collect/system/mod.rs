//! The machine's settings and accounting, apart from any one task. No read interrupts a CPU.

pub mod cgroup;
pub mod cpu_times;
pub mod governors;
pub mod isolation;
pub mod kallsyms;
pub mod pressure;
pub mod quota;
