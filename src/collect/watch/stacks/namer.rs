//! Unwinds and names the stacks of programs. That may wait for a file, so it runs on a thread of its own.

use super::unwind;
use crate::{
    base::{text::printable, units::Nanos},
    collect::{
        clock,
        perf::{ring::TaskId, user_state::UserState},
        symbols::{
            caller_rule::CallerRule,
            mapping::Mapping,
            symbolizer::{Owner, Symbolizer},
        },
    },
    sample::Pid,
};
use std::{collections::HashMap, thread, time::Duration};

const MOST_PROCESSES: usize = 1024;
const PAUSES_AT_START_MS: [u64; 3] = [10, 40, 150];

pub struct UnnamedStack {
    pub id: u32,
    pub at: Nanos,
    pub task: TaskId,
    pub state: UserState,
}

pub struct NamedStack {
    pub id: u32,
    pub pid: Pid,
    pub lines: String,
    /// Those that it took, by their addresses.
    pub rules: Vec<(u64, CallerRule)>,
}

#[derive(Clone)]
struct Place {
    /// `None` if it is no code.
    name: Option<String>,
    rule: CallerRule,
}

#[derive(Default)]
struct Process {
    /// They stay when it exits.
    mappings: Vec<Mapping>,
    read_at: Nanos,
    places: HashMap<u64, Place>,
}

impl Process {
    fn place(&mut self, owner: Owner, address: u64, symbolizer: &mut Symbolizer) -> &Place {
        self.places.entry(address).or_insert_with(|| {
            let Some(mapping) = self.mappings.iter().find(|own| own.addresses.contains(&address)) else {
                return Place { name: None, rule: CallerRule::NO_CALLER };
            };
            let name = symbolizer.user_frames(owner, mapping, &[address]).pop().map(|frame| {
                let name =
                    if frame.has_symbol { format!("{} ({})", frame.name, frame.module) } else { frame.name.clone() };
                printable(&name).into_owned()
            });
            Place { name, rule: symbolizer.caller_rule(owner, mapping, address) }
        })
    }
}

#[derive(Default)]
pub struct Namer {
    symbolizer: Symbolizer,
    processes: HashMap<Pid, Process>,
}

impl Namer {
    fn read_mappings(&mut self, owner: Owner) {
        if self.processes.len() > MOST_PROCESSES {
            self.processes.clear();
        }
        let read_at = clock::now();
        let mut mappings = self.symbolizer.mappings(owner);
        // The thread may have exited, and left the others to go on.
        if mappings.is_empty() {
            mappings = self.symbolizer.mappings(Owner { tid: owner.pid, ..owner });
        }
        let process = self.processes.entry(owner.pid).or_default();
        if mappings.is_empty() {
            process.read_at = read_at;
        } else {
            *process = Process { mappings, read_at, places: HashMap::new() };
        }
    }

    /// A command may be gone before its first stack is read, so this looks at it a few times as it starts.
    pub fn follow_start(&mut self, pid: Pid) {
        for pause in PAUSES_AT_START_MS {
            thread::sleep(Duration::from_millis(pause));
            self.read_mappings(Owner { pid, tid: pid, parent: None });
        }
    }

    pub fn name(&mut self, UnnamedStack { id, at, task, state }: UnnamedStack) -> NamedStack {
        let owner = Owner { pid: task.pid, tid: task.tid, parent: None };
        if self.processes.get(&task.pid).is_none_or(|process| process.read_at < at) {
            self.read_mappings(owner);
        }
        let process = self.processes.entry(task.pid).or_default();
        let (mut names, mut rules) = (Vec::new(), Vec::new());
        unwind::addresses(&state, |address| {
            let Place { name, rule } = process.place(owner, address, &mut self.symbolizer).clone();
            names.extend(name);
            rules.push((address, rule));
            Some(rule)
        });
        NamedStack { id, pid: task.pid, lines: names.join("\n"), rules }
    }
}
