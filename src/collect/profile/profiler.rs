//! A running profile. One thread empties the rings and waits for nothing else, and another names what they held.

use super::{
    events,
    namer::{Namer, lock},
    request::{Request, Scope},
    rings::Rings,
    sites::{Filter, Sites},
};
use crate::{
    base::units::{Nanos, SECOND},
    collect::{clock, perf::grace_period, process},
    events::Catalog,
    machine::{Machine, SysDir},
    profile::{report::Report, tally::Tally, window::Window},
};
use anyhow::{Result, anyhow};
use std::{
    sync::{
        Arc, Mutex,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// A ring holds several times as many, with their stacks.
const SAMPLES_IN_A_PAUSE: u32 = 100;
/// The pauses and the reports start this short and double, so that the first names come at once.
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const REPORT_EVERY: Nanos = SECOND;

/// Gets a report of the latest samples about once a second, on the profiler's thread.
pub type Listener = Box<dyn FnMut(Report) + Send>;

/// What the naming thread gets once the events are open.
struct Start {
    tally: Tally,
    filter: Filter,
}

/// Dropping it ends the sampling, without waiting for any name.
pub struct Profiler {
    rings: Arc<Mutex<Rings>>,
    naming: Option<JoinHandle<Option<Report>>>,
    /// Each thread ends when its sender is dropped.
    keeps_naming: Option<Sender<Start>>,
    _keeps_draining: Sender<()>,
}

fn is_wanted_after<T>(pause: Duration, receiver: &Receiver<T>) -> bool {
    !matches!(receiver.recv_timeout(pause), Err(RecvTimeoutError::Disconnected))
}

fn name_samples(rings: &Mutex<Rings>, control: &Receiver<Start>, mut listener: Option<Listener>) -> Option<Report> {
    let Start { tally, filter } = control.recv().ok()?;
    let started = tally.started;
    let mut window = if listener.is_some() { Window::of_latest(tally) } else { Window::of_all(tally) };
    let mut namer = Namer::new(std::mem::take(&mut lock(rings).roles), filter);
    let (mut pause, mut report_due) = (FIRST_PAUSE, started);
    while is_wanted_after(pause, control) {
        namer.catch_up(rings, &mut window);
        pause = LONGEST_PAUSE.min(pause * 2);
        let now = clock::now();
        if let Some(listener) = listener.as_mut().filter(|_| now >= report_due) {
            listener(window.report(now));
            report_due = now + REPORT_EVERY.min(now - started);
        }
    }
    while listener.is_none() && namer.catch_up(rings, &mut window) {}
    Some(window.report(lock(rings).stopped_at?))
}

impl Profiler {
    /// With a listener, a report covers the latest samples. Without one, `finish` reports on them all.
    pub fn start(request: &Request, machine: &Machine, catalog: &Catalog, listener: Option<Listener>) -> Result<Self> {
        let root = SysDir::live();
        process::raise_descriptor_limit();
        // The kernel's records say all that there is to know of a command.
        if request.scope != Scope::Command {
            process::require_own_proc()?;
        }
        if !matches!(request.scope, Scope::Machine | Scope::Cpus(_)) {
            grace_period::require(&root, machine)?;
        }
        let choice = events::choose(request, machine, catalog, &root)?;
        let sites = Sites::of(request, machine, &root, &choice)?;
        let rings = Arc::new(Mutex::new(Rings::default()));

        // This thread starts the helper. It must not inherit the events of a command, so it comes before them.
        let (keeps_naming, control) = mpsc::channel();
        let shared = rings.clone();
        let naming = thread::Builder::new()
            .name("pmctop-names".into())
            .spawn(move || name_samples(&shared, &control, listener))?;
        *lock(&rings) = Rings::open(&choice, &sites, machine, &root)?;

        let pause = LONGEST_PAUSE.min(Duration::from_secs(1) * SAMPLES_IN_A_PAUSE / choice.settings.frequency as u32);
        let (keeps_draining, control) = mpsc::channel();
        let shared = rings.clone();
        thread::Builder::new().name("pmctop-samples".into()).spawn(move || {
            while is_wanted_after(pause, &control) {
                lock(&shared).drain();
            }
        })?;
        keeps_naming
            .send(Start { tally: Tally::new(Arc::new(choice.settings), clock::now()), filter: sites.filter })
            .ok();
        Ok(Self { rings, naming: Some(naming), keeps_naming: Some(keeps_naming), _keeps_draining: keeps_draining })
    }

    /// Ends the sampling, and waits for the last names.
    pub fn finish(mut self) -> Result<Report> {
        let is_starved = lock(&self.rings).is_starved();
        lock(&self.rings).stop();
        self.keeps_naming = None;
        let report = self.naming.take().and_then(|naming| naming.join().ok()).flatten();
        let mut report = report.ok_or_else(|| anyhow!("the profiler's thread failed"))?;
        if is_starved {
            report.notes.push("Another program holds the counters. '-e cpu-clock' samples without them.".into());
        }
        Ok(report)
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        lock(&self.rings).stop();
    }
}
