//! Gives each stack of a program a number, by which a trace refers to it until it has been named.

use super::{
    namer::{NamedStack, Namer, UnnamedStack},
    unwind,
};
use crate::{
    base::units::Nanos,
    collect::{
        perf::{ring::TaskId, user_state::UserState},
        symbols::caller_rule::CallerRule,
    },
    sample::Pid,
};
use std::{
    collections::HashMap,
    io,
    sync::mpsc::{self, Receiver, SyncSender},
    thread,
    time::{Duration, Instant},
};

/// A program blocks in few places. Beyond these, a new place gets no names.
const MOST_STACKS: u32 = 250_000;
const MOST_WAITING: usize = 8192;
const PATIENCE_AT_END: Duration = Duration::from_secs(10);

enum Request {
    FollowStart(Pid),
    Name(UnnamedStack),
}

pub struct UserStacks {
    /// What the namer has learnt. With these, a stack that recurs is recognised without it.
    rules: HashMap<(Pid, u64), CallerRule>,
    ids: HashMap<(Pid, Vec<u64>), u32>,
    sent: u32,
    answered: u32,
    unnamed: SyncSender<Request>,
    named: Receiver<NamedStack>,
}

impl UserStacks {
    pub fn start() -> io::Result<Self> {
        let (unnamed, incoming) = mpsc::sync_channel(MOST_WAITING);
        let (outgoing, named) = mpsc::channel();
        thread::Builder::new().name("pmctop-stacks".into()).spawn(move || {
            let mut namer = Namer::default();
            for request in incoming {
                match request {
                    Request::FollowStart(pid) => namer.follow_start(pid),
                    Request::Name(stack) => _ = outgoing.send(namer.name(stack)),
                }
            }
        })?;
        Ok(Self { rules: HashMap::new(), ids: HashMap::new(), sent: 0, answered: 0, unnamed, named })
    }

    pub fn follow_start(&self, command: Pid) {
        let _ = self.unnamed.try_send(Request::FollowStart(command));
    }

    pub fn id_of(&mut self, at: Nanos, task: TaskId, state: UserState) -> Option<u32> {
        let addresses = unwind::addresses(&state, |address| self.rules.get(&(task.pid, address)).copied());
        let key = addresses.map(|addresses| (task.pid, addresses));
        if let Some(&id) = key.as_ref().and_then(|key| self.ids.get(key)) {
            return Some(id);
        }
        let id = Some(self.sent).filter(|&id| id < MOST_STACKS)?;
        self.unnamed.try_send(Request::Name(UnnamedStack { id, at, task, state })).ok()?;
        self.sent += 1;
        self.ids.extend(key.map(|key| (key, id)));
        Some(id)
    }

    /// Those that have been named since the last call.
    pub fn take_named(&mut self, waits_for_all: bool) -> Vec<NamedStack> {
        let deadline = Instant::now() + if waits_for_all { PATIENCE_AT_END } else { Duration::ZERO };
        let mut found = Vec::new();
        while self.answered < self.sent
            && let Ok(stack) = self.named.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            self.answered += 1;
            self.rules.extend(stack.rules.iter().map(|&(address, rule)| ((stack.pid, address), rule)));
            found.push(stack);
        }
        found
    }
}
