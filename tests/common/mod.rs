//! Runs the real binary.
#![allow(dead_code, reason = "each test crate uses its own share of this")]

pub mod pty;
pub mod sshd;

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

pub const PMCTOP: &str = env!("CARGO_BIN_EXE_pmctop");
/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Outcome {
    pub fn lines(&self) -> Vec<Value> {
        self.out
            .lines()
            .map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {self:?}")))
            .collect()
    }

    pub fn json(&self) -> Value {
        self.lines().pop().unwrap_or_else(|| panic!("{self:?}"))
    }

    #[track_caller]
    pub fn with_status(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{self:?}");
        self
    }
}

/// A shell line in which `$P` is pmctop. The user's own config file plays no part, nor does a `nohup` around the tests.
pub fn shell(line: &str) -> Command {
    let mut command = Command::new("env");
    command
        .args(["--default-signal=HUP,INT,QUIT", "sh", "-c", line])
        .env("P", PMCTOP)
        .env("XDG_CONFIG_HOME", "/nonexistent")
        .stdin(Stdio::null());
    command
}

pub fn finish(command: &mut Command) -> Outcome {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Outcome { status: output.status.code().unwrap_or(-1), out, err }
}

pub fn run(line: &str) -> Outcome {
    finish(&mut shell(line))
}

/// In a new empty folder.
pub fn run_in(folder: &tempfile::TempDir, line: &str) -> Outcome {
    finish(shell(line).current_dir(folder))
}

pub fn folder() -> tempfile::TempDir {
    tempfile::tempdir().unwrap()
}

#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(Duration::from_millis(20));
    }
}

pub fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid as i32), signal).unwrap();
}

/// A number from `/proc/PID/status`.
pub fn status_of(pid: u32, key: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.split_once(&format!("\n{key}:")).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

/// `R`, `S`, `T` or `Z`; none if it is gone.
pub fn state_of(pid: u32) -> Option<char> {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(") ")?.1.chars().next()
}

/// A process group of ours, ended with the test.
pub struct Job(pub Child);

impl Job {
    pub fn start(line: &str) -> Self {
        Self(
            shell(&format!("exec {line}"))
                .process_group(0)
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn output(mut self) -> Outcome {
        let [mut out, mut err] = [String::new(), String::new()];
        self.0.stdout.take().unwrap().read_to_string(&mut out).unwrap();
        self.0.stderr.take().unwrap().read_to_string(&mut err).unwrap();
        Outcome { status: self.0.wait().unwrap().code().unwrap_or(-1), out, err }
    }

    /// The address that `serve` announces.
    pub fn address(&mut self) -> String {
        let mut line = String::new();
        BufReader::new(self.0.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        line.split('/').nth(2).unwrap_or_else(|| panic!("{line}")).to_owned()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            let group = Pid::from_raw(-(self.pid() as i32));
            let _ = (kill(group, Signal::SIGTERM), kill(group, Signal::SIGCONT), self.0.wait());
        }
    }
}

pub fn exchange(address: &str, request: &[u8]) -> std::io::Result<String> {
    let (mut stream, mut response) = (TcpStream::connect(address)?, String::new());
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(request)?;
    stream.read_to_string(&mut response).map(|_| response)
}

pub fn get(address: &str, path: &str) -> Option<String> {
    let response = exchange(address, format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
    Some(response.split_once("\r\n\r\n")?.1.to_owned())
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
pub fn assert_close(value: &Value, expected: f64, tolerance: f64) {
    assert!((number(value) - expected).abs() <= tolerance * expected.abs(), "{value}, expected {expected}");
}

/// The item of a list that has this value under this key.
#[track_caller]
pub fn find<'a>(list: &'a Value, key: &str, value: impl Into<Value>) -> &'a Value {
    let value = value.into();
    list.as_array()
        .unwrap()
        .iter()
        .find(|item| item[key] == value)
        .unwrap_or_else(|| panic!("no {key} {value} in {list}"))
}

/// The folder of simulated machines and guests.
pub fn lab() -> String {
    format!("{}/lab", env!("CARGO_MANIFEST_DIR"))
}
