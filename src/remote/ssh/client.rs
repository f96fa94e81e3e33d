//! What all the connections of one run share.

use super::{
    binary::Binary,
    connection::Connection,
    logins::{LONGEST_TURN, Logins},
    shell::Shell,
    stop::Stop,
};
use crate::{collect::process, remote::host::Host};
use anyhow::{Result, ensure};
use std::{env, io, os::unix::net::UnixStream, sync::Arc, time::Duration};

/// For a command that prints one result.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Of its standard output.
    pub bytes: usize,
    /// From its start.
    pub time: Duration,
}

#[derive(Debug)]
pub struct Output {
    pub status: u8,
    pub stdout: Vec<u8>,
    /// The last line on its standard error.
    pub complaint: String,
}

/// Use it from one thread for each host. An error is a clause that says what is wrong with the host, without its name.
pub struct Ssh {
    sudo: bool,
    /// What `--copy` sends.
    binary: Option<Binary>,
    logins: Logins,
    stop: Arc<Stop>,
}

impl Ssh {
    pub fn new(sudo: bool, copy: bool) -> Result<Self> {
        let has_ssh =
            env::var_os("PATH").is_none_or(|path| env::split_paths(&path).any(|bin| bin.join("ssh").is_file()));
        ensure!(has_ssh, "other hosts are reached with ssh, which is not in PATH: install OpenSSH's client");
        // Each host takes three.
        process::raise_descriptor_limit();
        let binary = copy.then(Binary::own).transpose()?;
        Ok(Self { sudo, binary, logins: Logins::new(LONGEST_TURN), stop: Arc::new(Stop::new()?) })
    }

    /// Each remote pmctop gets SIGTERM, and `run` returns what it then prints. No other is started.
    pub fn stop(&self) {
        self.stop.raise();
    }

    /// A byte that is written to this, as by a signal handler, does what `stop` does.
    pub fn stop_socket(&self) -> io::Result<UnixStream> {
        self.stop.sender.try_clone()
    }

    /// Sleeps for this long at most.
    pub fn is_stopped_within(&self, time: Duration) -> bool {
        self.stop.is_raised_within(time)
    }

    /// Starts pmctop with these arguments.
    pub fn start(&self, host: &Host, args: &[String]) -> Result<Connection> {
        let turn = self.logins.wait_for_turn();
        ensure!(!self.is_stopped_within(Duration::ZERO), "it was interrupted before it began");
        let mut shell = Shell::log_in(Connection::open(host, self.stop.clone())?, self.sudo)?;
        drop(turn);
        match &self.binary {
            Some(binary) => shell.copy_pmctop(binary)?,
            None => shell.find_pmctop()?,
        }
        shell.check_version()?;
        shell.start(args)
    }

    /// Runs pmctop with these arguments to its end.
    pub fn run(&self, host: &Host, args: &[String], limits: Limits, on_start: impl FnOnce()) -> Result<Output> {
        let mut connection = self.start(host, args)?;
        on_start();
        connection.is_read_after_stop = true;
        connection.allow(limits.time);
        let mut stdout = Vec::new();
        let mut bytes = [0; 16 << 10];
        while let length @ 1.. = connection.read(&mut bytes)? {
            stdout.extend(&bytes[..length]);
            ensure!(stdout.len() <= limits.bytes, "it sends more than the limit of {} KiB", limits.bytes >> 10);
        }
        Ok(Output { status: connection.status()?, stdout, complaint: connection.complaint() })
    }
}
