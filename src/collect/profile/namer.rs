//! Turns a profile's records into named samples. It may wait for a file, so it runs beside the thread that drains.

use super::{
    processes::{Lookup, Processes, Region},
    records::{Happening, Record},
    rings::Rings,
    sites::Filter,
};
use crate::{
    base::units::{Nanos, SECOND},
    collect::{
        clock,
        perf::{call_chain::Addresses, ring::TaskId},
        proc::task_files,
        process,
        symbols::{
            mapping::Mapping,
            symbolizer::{Owner, Symbolizer},
        },
    },
    machine::SysDir,
    profile::{
        frame::{Frame, Mode},
        report::Incidents,
        sample::{Roles, Sample},
        window::Window,
    },
    sample::Pid,
};
use indexmap::IndexMap;
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    rc::{Rc, Weak},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

const SWEEP_EVERY: Nanos = SECOND;
const MOST_NAMES_IN_A_REGION: usize = 50_000;

pub fn lock(rings: &Mutex<Rings>) -> MutexGuard<'_, Rings> {
    rings.lock().unwrap_or_else(PoisonError::into_inner)
}

struct System<'a> {
    symbolizer: &'a mut Symbolizer,
    rings: &'a Mutex<Rings>,
    /// What follows the present record, of those that were taken with it.
    rest: &'a [Record],
}

impl Lookup for System<'_> {
    fn name(&mut self, pid: Pid) -> Option<String> {
        if pid == 0 {
            // A task outside our namespace has no pid either.
            return Some(if process::in_pid_namespace() { "[outside]" } else { "swapper" }.into());
        }
        task_files::name(&SysDir::live(), TaskId { pid, tid: pid })
    }

    fn mappings(&mut self, owner: Owner) -> Vec<Mapping> {
        self.symbolizer.mappings(owner)
    }

    fn later(&mut self, pid: Pid) -> Vec<Happening> {
        let mut rings = lock(self.rings);
        rings.drain();
        let changes = self.rest.iter().chain(&rings.backlog).filter(|record| match record.happening {
            Happening::Mapped(_) => record.task.pid == pid,
            Happening::Named { .. } | Happening::Forked { .. } => record.task.tid == pid,
            _ => false,
        });
        changes.map(|record| record.happening.clone()).collect()
    }
}

/// A sample whose user addresses have their regions, and may still lack their names.
struct Located<'a> {
    roles: Roles,
    weight: u64,
    owner: Owner,
    process: Arc<Frame>,
    addresses: &'a Addresses,
    regions: Vec<Rc<Region>>,
}

/// The addresses of one region that have no names yet.
struct Unnamed<'a> {
    region: &'a Rc<Region>,
    owner: Owner,
    addresses: BTreeSet<u64>,
}

pub struct Namer {
    roles: HashMap<u64, Roles>,
    filter: Filter,
    symbolizer: Symbolizer,
    processes: Processes,
    /// One of each, however many addresses and processes have it.
    frames: HashSet<Arc<Frame>>,
    /// Those whose names are asked for again after the next sweep.
    changing: Vec<Weak<Region>>,
    swept_at: Nanos,
}

impl Namer {
    pub fn new(roles: HashMap<u64, Roles>, filter: Filter) -> Self {
        let (symbolizer, processes, frames, changing, swept_at) = Default::default();
        Self { roles, filter, symbolizer, processes, frames, changing, swept_at }
    }

    fn locate<'a>(
        &mut self,
        records: &'a [Record],
        rings: &Mutex<Rings>,
        incidents: &mut Incidents,
    ) -> Vec<Located<'a>> {
        let mut located = Vec::new();
        for (index, record) in records.iter().enumerate() {
            let Record { time, task, .. } = *record;
            self.processes.apply(record);
            incidents.interrupts += u64::from(matches!(record.happening, Happening::Sample { .. }));
            match record.happening {
                Happening::Sample { event, weight, ref addresses } if self.filter.admits(task) => {
                    let mut system = System { symbolizer: &mut self.symbolizer, rings, rest: &records[index + 1..] };
                    located.push(Located {
                        roles: self.roles.get(&event).copied().unwrap_or_default(),
                        weight,
                        owner: self.processes.owner(task),
                        process: self.processes.name(task.pid, time, &mut system),
                        regions: self.processes.regions(task, &addresses.user, time, &mut system),
                        addresses,
                    });
                }
                Happening::Forked { parent } if task.pid == task.tid => self.filter.follow_fork(task.pid, parent.pid),
                Happening::Lost(count) => incidents.lost += count,
                Happening::Throttled => incidents.throttled += 1,
                _ => {}
            }
        }
        located
    }

    /// One question for each region.
    fn find_names(&mut self, located: &[Located]) {
        let mut unnamed = IndexMap::new();
        for sample in located {
            for (region, &address) in sample.regions.iter().zip(&sample.addresses.user) {
                if !region.frames.borrow().contains_key(&address) {
                    let first = || Unnamed { region, owner: sample.owner, addresses: BTreeSet::new() };
                    unnamed.entry(Rc::as_ptr(region)).or_insert_with(first).addresses.insert(address);
                }
            }
        }
        for Unnamed { region, owner, addresses } in unnamed.into_values() {
            let addresses = Vec::from_iter(addresses);
            let frames = self.symbolizer.user_frames(owner, &region.mapping, &addresses);
            let mut known = region.frames.borrow_mut();
            // A JIT compiler lists its code late, and uses addresses again.
            let is_compiled = frames.iter().any(|frame| ["[anon]", "[jit]"].contains(&frame.module.as_str()));
            if is_compiled || known.len() > MOST_NAMES_IN_A_REGION {
                self.changing.push(Rc::downgrade(region));
            }
            for (address, frame) in addresses.into_iter().zip(frames) {
                let frame = self.frames.get(&frame).cloned().unwrap_or(frame);
                self.frames.insert(frame.clone());
                known.insert(address, frame);
            }
        }
    }

    fn named(&mut self, located: Located, now: Nanos) -> Sample {
        let Located { roles, weight, process, addresses, regions, .. } = located;
        let mut stack =
            Vec::from_iter(addresses.kernel.iter().map(|&address| self.symbolizer.kernel_frame(address, now)));
        stack.dedup_by(|a, b| !a.has_symbol && a == b);
        for (region, address) in regions.iter().zip(&addresses.user) {
            stack.extend(region.frames.borrow().get(address).cloned());
        }
        if stack.is_empty() {
            stack.push(Frame::anywhere_in(if addresses.user.is_empty() { "[guest]" } else { "[unknown]" }, Mode::User));
        }
        Sample { roles, weight, process, stack }
    }

    fn sweep(&mut self, now: Nanos) {
        self.swept_at = now;
        for pid in self.processes.sweep(now) {
            // Its first thread may have left the others to go on.
            if !task_files::exists(&SysDir::live(), pid) {
                self.filter.forget(pid);
            }
        }
        for region in self.changing.drain(..).filter_map(|region| region.upgrade()) {
            region.frames.take();
        }
        self.frames.retain(|frame| Arc::strong_count(frame) > 1);
    }

    /// Adds all that the rings have to the window. Returns whether there was anything.
    pub fn catch_up(&mut self, rings: &Mutex<Rings>, window: &mut Window) -> bool {
        let records = lock(rings).take();
        let Some(last) = records.last() else { return false };
        let mut incidents = Incidents::default();
        let located = self.locate(&records, rings, &mut incidents);
        self.find_names(&located);
        let now = clock::now();
        for located in located {
            let is_idle_task = located.owner.pid == 0;
            let sample = self.named(located, now);
            if sample.is_idle(is_idle_task) {
                incidents.idle += u64::from(sample.roles.share);
            } else {
                window.add(&sample);
            }
        }
        window.add_incidents(incidents);
        if last.time >= self.swept_at + SWEEP_EVERY {
            self.sweep(last.time);
        }
        true
    }
}
