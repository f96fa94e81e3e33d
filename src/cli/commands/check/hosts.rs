//! `check --hosts`: the same check on many machines at once.

use super::result_folder::ResultFolder;
use crate::{
    base::{
        error::Status,
        text::listed,
        units::{nanos, span},
    },
    cli::{
        args::CheckArgs,
        console::{print, warn},
        interrupt::ending_signals,
        progress::Progress,
        stored::{LARGEST_RESULT_KIB, find_result, require_known_schema},
    },
    output::{
        check::{self, CheckResult},
        rack::{HostResult, RackReport},
    },
    remote::{Host, Limits, Output, Rack},
};
use anyhow::{Context as _, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::Value as Json;
use signal_hook::iterator::Signals;
use std::{
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread,
    time::{Duration, Instant},
};

/// What a host may take beyond its soak. The short checks of a large machine take a part of this.
const PATIENCE: Duration = Duration::from_secs(600);
const TICK: Duration = Duration::from_millis(250);

enum Stage {
    Connecting,
    Running(Instant),
    Done(Result<Box<CheckResult>, String>),
}

fn remote_args(args: &CheckArgs) -> Vec<String> {
    let mut words = vec!["check".into(), "--format=json".into()];
    words.extend(args.soak.map(|length| format!("--soak={}ms", length.as_millis())));
    words.extend(args.cpus.as_ref().map(|cpus| format!("--cpus={cpus}")));
    words
}

/// The result as the host wrote it, which keeps any fields of a newer pmctop, and as we read it.
fn result_in(host: &Host, output: &Output, args: &CheckArgs) -> Result<(Json, Box<CheckResult>)> {
    let mut json = find_result(&String::from_utf8_lossy(&output.stdout)).map_err(|error| match &*output.complaint {
        "" => error.context(format!("pmctop ended with status {}, and its output is no result", output.status)),
        complaint => anyhow!("{complaint}"),
    })?;
    require_known_schema(&json, "its result")?;
    json["asked_as"] = host.name().into();
    json["limits"] = serde_json::to_value(&args.limits)?;
    let result = Deserialize::deserialize(&json).context("its output is no result of check")?;
    Ok((json, result))
}

/// What the threads of all the hosts share.
struct Run<'a> {
    rack: &'a Rack,
    args: &'a CheckArgs,
    folder: Option<ResultFolder>,
}

impl Run<'_> {
    /// Returns whether all that was to be stored is.
    fn check(&self, index: usize, news: &Sender<(usize, Stage)>) -> bool {
        let host = &self.rack.hosts[index];
        let limits =
            Limits { bytes: LARGEST_RESULT_KIB as usize * 1024, time: self.args.soak.unwrap_or_default() + PATIENCE };
        let output = self.rack.ssh.run(host, &remote_args(self.args), limits, || {
            let _ = news.send((index, Stage::Running(Instant::now())));
        });
        let outcome =
            output.and_then(|output| result_in(host, &output, self.args)).map_err(|error| format!("{error:#}"));
        let stored = self.folder.as_ref().map(|folder| folder.keep(host, outcome.as_ref().map(|(json, _)| json)));
        let _ = news.send((index, Stage::Done(outcome.map(|(_, result)| result))));
        stored.transpose().inspect_err(|error| warn(&format!("{error:#}"))).is_ok()
    }

    /// The share that is done, and a line on it.
    fn progress(&self, stages: &[Stage]) -> (f64, String) {
        let (mut connecting, mut running, mut done, mut failed, mut silent) = (0, 0, 0, 0, 0);
        let mut shortest = None;
        for stage in stages {
            match stage {
                Stage::Connecting => connecting += 1,
                Stage::Running(since) => {
                    running += 1;
                    shortest = Some(since.elapsed().min(shortest.unwrap_or(Duration::MAX)));
                }
                Stage::Done(Ok(result)) if result.status() == Status::FAILED => failed += 1,
                Stage::Done(Ok(_)) => done += 1,
                Stage::Done(Err(_)) => silent += 1,
            }
        }
        let counts = [
            (connecting, "connecting"),
            (running, "running"),
            (done, "done"),
            (failed, "failed"),
            (silent, "without a result"),
        ];
        let mut parts = Vec::from_iter(
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")),
        );
        let mut share = f64::from(done + failed + silent) / stages.len() as f64;
        if let Some(soak) = self.args.soak.filter(|_| connecting + running > 0) {
            let elapsed = shortest.unwrap_or_default();
            share = elapsed.div_duration_f64(soak);
            parts.push(format!("about {} left", span(nanos(soak.saturating_sub(elapsed)))));
        }
        (share, parts.join(", "))
    }

    /// A signal ends the check on every host, which then sends what it has.
    fn on_all(&self) -> Result<(Vec<Stage>, bool)> {
        let mut signals = Signals::new(ending_signals())?;
        let mut stages = Vec::from_iter(self.rack.hosts.iter().map(|_| Stage::Connecting));
        let progress = Progress::new(true);
        let (sender, news) = mpsc::channel();
        let is_stored = thread::scope(|scope| {
            let mut threads = Vec::new();
            for index in 0..stages.len() {
                let sender = sender.clone();
                threads.push(scope.spawn(move || self.check(index, &sender)));
            }
            drop(sender);
            loop {
                match news.recv_timeout(TICK) {
                    Ok((index, stage)) => stages[index] = stage,
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
                if signals.pending().next().is_some() {
                    self.rack.ssh.stop();
                }
                let (share, line) = self.progress(&stages);
                progress.show(Some(share), || line);
            }
            threads.into_iter().all(|thread| thread.join().unwrap_or(false))
        });
        Ok((stages, is_stored))
    }
}

pub fn run(args: &CheckArgs, rack: &Rack) -> Result<Status> {
    let keys = check::figure_keys(args.soak.is_some());
    for limit in &args.limits {
        let is_known = keys.iter().any(|key| limit.names(key));
        ensure!(is_known, "--max-change: this check has no figure '{}', only {}", limit.key, listed(&keys, "and"));
    }
    let folder = args.dir.as_deref().map(ResultFolder::open).transpose()?;
    let (stages, is_stored) = Run { rack, args, folder }.on_all()?;
    let mut hosts = Vec::new();
    for (host, stage) in rack.hosts.iter().zip(stages) {
        let result = if let Stage::Done(result) = stage { result } else { Err("its check did not end".into()) };
        hosts.push(HostResult { name: host.name().into(), result: result.map(|result| *result) });
    }
    let report = RackReport::new(hosts, &args.limits);
    print(&report, &args.format)?;
    Ok(report.status().or_worse(if is_stored { Status::FINE } else { Status::UNMEASURABLE }))
}
