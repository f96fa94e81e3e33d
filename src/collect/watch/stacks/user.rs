//! Names the stacks of programs. That may wait for a file, so a thread of its own does it, and a trace refers to a
//! stack by a number until then.

use crate::{
    base::text::printable,
    collect::{
        perf::ring::TaskId,
        symbols::{
            mapping::Mapping,
            symbolizer::{Owner, Symbolizer},
        },
    },
    sample::Pid,
};
use std::{
    collections::{HashMap, HashSet},
    io,
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::{Duration, Instant},
};

/// A program blocks in few places. Beyond these, a new place gets no names.
const MOST_STACKS: usize = 65_536;
const MOST_PROCESSES: usize = 1024;
const PATIENCE_AT_END: Duration = Duration::from_secs(10);

struct UnnamedStack {
    id: u32,
    task: TaskId,
    addresses: Vec<u64>,
}

pub struct NamedStack {
    pub id: u32,
    pub lines: String,
}

#[derive(Default)]
struct Namer {
    symbolizer: Symbolizer,
    /// As last seen, for a process that has exited since.
    mappings: HashMap<Pid, Vec<Mapping>>,
}

impl Namer {
    fn read_mappings(&mut self, owner: Owner) {
        let mappings = self.symbolizer.mappings(owner);
        if !mappings.is_empty() {
            if self.mappings.len() == MOST_PROCESSES {
                self.mappings.clear();
            }
            self.mappings.insert(owner.pid, mappings);
        }
    }

    /// It ends at the first address that is no code, since a stack without frame pointers can hold any number.
    fn lines(&mut self, owner: Owner, addresses: &[u64]) -> String {
        let mappings = self.mappings.get(&owner.pid).map_or(&[][..], Vec::as_slice);
        let mut lines = Vec::new();
        for &address in addresses {
            let Some(mapping) = mappings.iter().find(|own| own.addresses.contains(&address)) else { break };
            for frame in self.symbolizer.user_frames(owner, mapping, &[address]) {
                let line =
                    if frame.has_symbol { format!("{} ({})", frame.name, frame.module) } else { frame.name.clone() };
                lines.push(printable(&line).into_owned());
                if frame.hides_caller {
                    lines.push("...".into());
                }
            }
        }
        lines.join("\n")
    }

    fn serve(mut self, batches: &Receiver<Vec<UnnamedStack>>, named: &Sender<NamedStack>) {
        for batch in batches {
            let mut read = HashSet::new();
            for UnnamedStack { id, task, addresses } in batch {
                let owner = Owner { pid: task.pid, tid: task.tid, parent: None };
                if read.insert(task.tid) {
                    self.read_mappings(owner);
                }
                if named.send(NamedStack { id, lines: self.lines(owner, &addresses) }).is_err() {
                    return;
                }
            }
        }
    }
}

pub struct UserStacks {
    ids: HashMap<(Pid, Vec<u64>), u32>,
    unsent: Vec<UnnamedStack>,
    /// How many have come back.
    answered: usize,
    batches: Sender<Vec<UnnamedStack>>,
    named: Receiver<NamedStack>,
}

impl UserStacks {
    pub fn start() -> io::Result<Self> {
        let (batches, incoming) = mpsc::channel();
        let (outgoing, named) = mpsc::channel();
        thread::Builder::new()
            .name("pmctop-stacks".into())
            .spawn(move || Namer::default().serve(&incoming, &outgoing))?;
        Ok(Self { ids: HashMap::new(), unsent: Vec::new(), answered: 0, batches, named })
    }

    pub fn id_of(&mut self, task: TaskId, addresses: Vec<u64>) -> Option<u32> {
        let key = (task.pid, addresses);
        if let Some(&id) = self.ids.get(&key) {
            return Some(id);
        }
        if key.1.is_empty() || self.ids.len() == MOST_STACKS {
            return None;
        }
        let id = self.ids.len() as u32;
        self.unsent.push(UnnamedStack { id, task, addresses: key.1.clone() });
        self.ids.insert(key, id);
        Some(id)
    }

    /// Hands the new stacks to the thread, and returns those that it has named.
    pub fn exchange(&mut self, waits_for_all: bool) -> Vec<NamedStack> {
        if !self.unsent.is_empty() {
            // Without the thread, stacks have no names.
            let _ = self.batches.send(std::mem::take(&mut self.unsent));
        }
        let deadline = Instant::now() + if waits_for_all { PATIENCE_AT_END } else { Duration::ZERO };
        let mut found = Vec::new();
        while self.answered < self.ids.len()
            && let Ok(stack) = self.named.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            self.answered += 1;
            found.push(stack);
        }
        found
    }
}
