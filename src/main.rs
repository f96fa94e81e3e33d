//! `top` for CPU performance counters. Data flows one way: each module uses only those before it in docs/architecture.md.

mod base;
mod check;
mod cli;
mod collect;
mod compare;
mod config;
mod events;
mod findings;
mod machine;
mod metrics;
mod output;
mod profile;
mod recording;
mod remote;
mod sample;
#[cfg(test)]
mod testing;
mod ui;
mod watch;

fn main() -> std::process::ExitCode {
    cli::run()
}
