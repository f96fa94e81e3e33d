//! The flags, the commands, and what the commands share.

mod args;
mod commands;
mod console;
mod interrupt;
mod output_file;
mod process_choice;
mod progress;
mod setup;
mod stored;

use crate::{
    base::error::{Status, is_closed_pipe},
    collect::{perf::closer, probe, symbols::helper},
    machine::{Machine, SysDir},
    remote::{Heartbeat, askpass},
};
use anyhow::{Result, anyhow};
use args::{Cli, Command};
use clap::Parser;
use commands::{check, demo, diff, generate, hosts, lookup, monitor, profile, replay, report, serve, stat, watch};
use console::{print, warn};
use std::process::ExitCode;

/// clap's message without its usage, as one line.
fn one_line(error: &clap::Error) -> anyhow::Error {
    let text = error.render().to_string();
    let lines = text.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let words: Vec<_> = lines.map(str::trim).filter(|line| !line.is_empty()).collect();
    anyhow!("{}", words.join(" ").trim_start_matches("error: ").replace(" tip: ", "; "))
}

fn opens_events(command: Option<&Command>) -> bool {
    use Command::{Check, Profile, Record, Serve, Stat, Watch};
    matches!(command, None | Some(Watch(_) | Check(_) | Stat(_) | Profile(_) | Record(_) | Serve(_)))
}

fn dispatch() -> Result<Status> {
    if probe::is_this_process() {
        return Ok(probe::serve().map(|()| Status::FINE)?);
    }
    if helper::is_this_process() {
        return Ok(helper::serve().map(|()| Status::FINE)?);
    }
    if askpass::is_this_process() {
        askpass::refuse();
        return Ok(Status::FAILED);
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => return Err(one_line(&error)),
        // clap hands over the help and the version as errors too.
        Err(help) => {
            help.print()?;
            return Ok(Status::FINE);
        }
    };
    if opens_events(cli.command.as_ref()) {
        closer::start(&SysDir::live());
    }
    let heartbeat = cli.heartbeat.then(Heartbeat::require).transpose()?;
    match cli.command {
        None => match cli.hosts.connect()? {
            Some(rack) => hosts::run(&cli.monitor, rack),
            None => monitor::run(&cli.monitor),
        },
        Some(Command::Topology(args)) => {
            print(&Machine::read(&args.sysroot.map_or(SysDir::live(), SysDir::new))?, &args.format)
        }
        Some(Command::Watch(args)) => watch::run(*args),
        Some(Command::Events(args)) => lookup::events(&args),
        Some(Command::Explain(args)) => lookup::explain(&args),
        Some(Command::Check(args)) => check::run(&args),
        Some(Command::Stat(args)) => stat::run(&args),
        Some(Command::Profile(args)) => profile::run(&args),
        Some(Command::Record(args)) => monitor::record(&args, heartbeat),
        Some(Command::Replay(args)) => replay::run(&args),
        Some(Command::Demo(args)) => demo::run(&args),
        Some(Command::Diff(args)) => diff::run(&args),
        Some(Command::Report(args)) => report::run(&args),
        Some(Command::Serve(args)) => serve::run(&args),
        Some(Command::Generate { what }) => generate::run(what),
    }
}

/// The one way out.
pub fn run() -> ExitCode {
    let status = match dispatch() {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => Status::FINE,
        Err(error) => {
            warn(&format!("{error:#}"));
            Status::of(&error)
        }
    };
    status.0.into()
}
