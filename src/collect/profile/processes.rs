//! Each process's name and code, as the records change them. A process is looked up in `/proc` only once it is sampled.

use super::records::{Happening, Record};
use crate::{
    base::units::{Nanos, SECOND},
    collect::{
        perf::ring::TaskId,
        symbols::{mapping::Mapping, ranges::Ranges, symbolizer::Owner},
    },
    profile::frame::Frame,
    sample::Pid,
};
use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc};

/// A process is sampled for a while after the record of its exit, as the kernel frees its memory.
const KEPT_AFTER_EXIT: Nanos = 2 * SECOND;
const KEPT_WHILE_QUIET: Nanos = 60 * SECOND;
const READ_AGAIN_AFTER: Nanos = 2 * SECOND;

/// A mapping, with the names that were found in it. A child shares it with its parent.
pub struct Region {
    pub mapping: Mapping,
    pub frames: RefCell<HashMap<u64, Arc<Frame>>>,
}

/// What is asked of the system about a process that began before the records did.
pub trait Lookup {
    fn name(&mut self, pid: Pid) -> Option<String>;

    /// What it has mapped now.
    fn mappings(&mut self, owner: Owner) -> Vec<Mapping>;

    /// What the process has done from the present record until now.
    fn later(&mut self, pid: Pid) -> Vec<Happening>;
}

#[derive(Clone, Default)]
struct Process {
    name: Option<Arc<Frame>>,
    regions: Rc<Ranges<Rc<Region>>>,
    parent: Option<Pid>,
    /// Everything since its `exec` is known.
    is_complete: bool,
    read_at: Option<Nanos>,
    last_seen: Nanos,
    has_exited: bool,
}

impl Process {
    fn map(&mut self, mapping: Mapping) {
        Rc::make_mut(&mut self.regions)
            .insert(mapping.addresses.clone(), Rc::new(Region { mapping, frames: RefCell::default() }));
    }

    /// Adds what `/proc` shows, less what has changed since the present record.
    fn read(&mut self, owner: Owner, now: Nanos, lookup: &mut impl Lookup) {
        if self.read_at.is_some_and(|read_at| now < read_at + READ_AGAIN_AFTER) {
            return;
        }
        self.read_at = Some(now);
        let mappings = lookup.mappings(owner);
        let later = lookup.later(owner.pid);
        if mappings.is_empty() || later.iter().any(starts_anew) {
            return;
        }
        let known = self.regions.clone();
        for mapping in mappings {
            let is_known = known.get(mapping.addresses.start).is_some_and(|region| region.mapping.is_same_as(&mapping));
            let is_later =
                |happening: &Happening| matches!(happening, Happening::Mapped(later) if later.hides(&mapping));
            if !is_known && !later.iter().any(is_later) {
                self.map(mapping);
            }
        }
        self.is_complete = true;
    }
}

/// From here on, the pid has other code.
fn starts_anew(happening: &Happening) -> bool {
    matches!(happening, Happening::Named { by_exec: true, .. } | Happening::Forked { .. })
}

#[derive(Default)]
pub struct Processes(HashMap<Pid, Process>);

impl Processes {
    fn entry(&mut self, pid: Pid, now: Nanos) -> &mut Process {
        let process = self.0.entry(pid).or_default();
        process.last_seen = now;
        process
    }

    pub fn apply(&mut self, record: &Record) {
        let Record { time, task, .. } = *record;
        let is_first_thread = task.pid == task.tid;
        match &record.happening {
            // Any of them may have been an `exec` or a mapping.
            Happening::Lost(_) => self.0.clear(),
            // All the tasks outside our pid namespace have this id, so one's name and code are not the next one's.
            _ if task.pid == 0 => {}
            Happening::Mapped(mapping) => self.entry(task.pid, time).map(Mapping::clone(mapping)),
            Happening::Named { name, by_exec } if is_first_thread => {
                let process = self.entry(task.pid, time);
                if *by_exec {
                    *process =
                        Process { is_complete: true, parent: process.parent, last_seen: time, ..Process::default() };
                }
                process.name = Some(Frame::process(name));
            }
            Happening::Forked { parent } if is_first_thread => {
                let copy = self.entry(parent.pid, time).clone();
                self.0.insert(task.pid, Process { parent: Some(parent.pid), read_at: None, has_exited: false, ..copy });
            }
            Happening::Exited if is_first_thread => self.entry(task.pid, time).has_exited = true,
            _ => {}
        }
    }

    pub fn owner(&self, task: TaskId) -> Owner {
        Owner { pid: task.pid, tid: task.tid, parent: self.0.get(&task.pid).and_then(|process| process.parent) }
    }

    pub fn name(&mut self, pid: Pid, now: Nanos, lookup: &mut impl Lookup) -> Arc<Frame> {
        let process = self.entry(pid, now);
        let parent = process.parent;
        // A child that has no name from a record still has its parent's.
        let find = || {
            let name = parent.and_then(|parent| lookup.name(parent)).or_else(|| lookup.name(pid));
            Frame::process(name.as_deref().unwrap_or("[exited]"))
        };
        process.name.get_or_insert_with(find).clone()
    }

    /// The regions of a stack, up to the first address that is in no code: past that, the stack is not to be trusted.
    pub fn regions(
        &mut self,
        task: TaskId,
        addresses: &[u64],
        now: Nanos,
        lookup: &mut impl Lookup,
    ) -> Vec<Rc<Region>> {
        let Some(&running) = addresses.first() else { return Vec::new() };
        let owner = self.owner(task);
        let process = self.entry(task.pid, now);
        // Code that runs is mapped, so a record is missing, such as one from a CPU that is left alone.
        if !process.is_complete || process.regions.get(running).is_none() {
            process.read(owner, now, lookup);
        }
        // A child that is gone already had what its parent has.
        if let Some(pid) = owner.parent.filter(|_| !process.is_complete) {
            let parent = self.entry(pid, now);
            if !parent.is_complete {
                parent.read(Owner { pid, tid: pid, parent: None }, now, lookup);
            }
            let regions = parent.regions.clone();
            let process = self.entry(task.pid, now);
            return addresses
                .iter()
                .map_while(|&address| process.regions.get(address).or(regions.get(address)).cloned())
                .collect();
        }
        let regions = &self.entry(task.pid, now).regions;
        addresses.iter().map_while(|&address| regions.get(address).cloned()).collect()
    }

    /// Forgets the processes that have ended or are quiet, and returns the former.
    pub fn sweep(&mut self, now: Nanos) -> Vec<Pid> {
        let kept_for = |process: &Process| if process.has_exited { KEPT_AFTER_EXIT } else { KEPT_WHILE_QUIET };
        let forgotten = self.0.extract_if(|_, process| now > process.last_seen + kept_for(process));
        forgotten.filter(|(_, process)| process.has_exited).map(|(pid, _)| pid).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collect::symbols::mapping::FileId;

    /// Only pid 1 lives, as `sh`, with code at 0x1000.
    #[derive(Default)]
    struct Shell {
        reads: usize,
        later: Vec<Happening>,
    }

    fn mapping(path: &str, start: u64) -> Mapping {
        let file = FileId { device: 1, inode: path.len() as u64 };
        Mapping { addresses: start..start + 0x1000, path: path.into(), file, ..Mapping::default() }
    }

    impl Lookup for Shell {
        fn name(&mut self, pid: Pid) -> Option<String> {
            ["[outside]", "sh"].get(pid as usize).map(|&name| name.into())
        }

        fn mappings(&mut self, owner: Owner) -> Vec<Mapping> {
            self.reads += 1;
            Vec::from_iter((owner.pid == 1).then(|| mapping("/sh", 0x1000)))
        }

        fn later(&mut self, _: Pid) -> Vec<Happening> {
            self.later.clone()
        }
    }

    fn task(pid: Pid) -> TaskId {
        TaskId { pid, tid: pid }
    }

    fn exec(name: &str) -> Happening {
        Happening::Named { name: name.into(), by_exec: true }
    }

    fn mapped(path: &str, start: u64) -> Happening {
        Happening::Mapped(mapping(path, start).into())
    }

    fn apply(processes: &mut Processes, pid: Pid, time: Nanos, happenings: impl IntoIterator<Item = Happening>) {
        happenings.into_iter().for_each(|happening| processes.apply(&Record { time, task: task(pid), happening }));
    }

    fn stack(processes: &mut Processes, pid: Pid, addresses: &[u64], shell: &mut Shell) -> String {
        let regions = processes.regions(task(pid), addresses, 0, shell);
        let paths = regions.iter().map(|region| region.mapping.path.display().to_string());
        format!("{}{}", processes.name(pid, 0, shell).name, String::from_iter(paths))
    }

    #[test]
    fn a_child_runs_its_parents_code_until_it_has_its_own() {
        let (mut processes, mut shell) = (Processes::default(), Shell::default());
        apply(&mut processes, 2, 0, [Happening::Forked { parent: task(1) }]);
        assert_eq!(stack(&mut processes, 2, &[0x1010], &mut shell), "sh/sh");
        apply(&mut processes, 2, 0, [exec("cc"), mapped("/cc", 0x1000), mapped("/late.so", 0x5000)]);
        let reads = shell.reads;
        assert_eq!(stack(&mut processes, 2, &[0x5010, 0x1010, 0x9, 0x1020], &mut shell), "cc/late.so/cc");
        assert_eq!(stack(&mut processes, 1, &[0x1010], &mut shell), "sh/sh");
        assert_eq!(shell.reads, reads);
    }

    #[test]
    fn what_was_mapped_after_a_sample_does_not_name_it() {
        for later in [exec("other"), mapped("/sh", 0x1000)] {
            let mut shell = Shell { later: vec![later], reads: 0 };
            assert_eq!(stack(&mut Processes::default(), 1, &[0x1010], &mut shell), "sh");
        }
    }

    #[test]
    fn a_task_outside_the_pid_namespace_names_no_other() {
        let (mut processes, mut shell) = (Processes::default(), Shell::default());
        apply(&mut processes, 0, 0, [Happening::Forked { parent: task(1) }, exec("cc"), mapped("/cc", 0x1000)]);
        assert_eq!(stack(&mut processes, 0, &[0x1010], &mut shell), "[outside]");
    }

    #[test]
    fn after_a_loss_nothing_that_was_known_is_trusted() {
        let mut processes = Processes::default();
        apply(&mut processes, 1, 0, [exec("old"), mapped("/old", 0x1000), Happening::Lost(1)]);
        assert_eq!(stack(&mut processes, 1, &[0x1010], &mut Shell::default()), "sh/sh");
    }

    #[test]
    fn an_hour_of_short_lived_processes_leaves_only_the_last_few() {
        let mut processes = Processes::default();
        for pid in 2..36_000 {
            let now = Nanos::from(pid) * SECOND / 10;
            let life = [Happening::Forked { parent: task(1) }, exec("cc"), mapped("/cc", 0x1000), Happening::Exited];
            apply(&mut processes, pid, now, life);
            processes.sweep(now);
            assert!(processes.0.len() <= 22);
        }
    }
}
