//! What the screen's thread shares with the data thread, which samples the machine or plays a recording.

use super::{
    model::Model,
    profiling::wish::Wish,
    state::{Direction, Level, SignalQuestion},
};
use crate::{
    base::units::Nanos,
    collect::{
        ThreadDetail,
        clock::{Poller, Waker},
    },
    machine::CpuSet,
};
use anyhow::Result;
use crossterm::event::Event;
use std::sync::{
    Arc, Mutex, MutexGuard, PoisonError,
    atomic::{AtomicBool, Ordering},
    mpsc::{self, Receiver, Sender, SyncSender},
};

/// A storm of keys waits in the terminal, not in our memory.
const MOST_MESSAGES: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stride {
    Sample,
    Minute,
    /// Of all that there is to go through.
    Twentieth,
}

/// A move through the past.
#[derive(Debug, Clone, PartialEq)]
pub enum Jump {
    By(Stride, Direction),
    Finding(Direction),
    WorstGap,
    Moment(Nanos),
    /// A time as the user wrote it.
    Typed(String),
    /// The present, or the newest sample of a replay.
    End,
}

/// From the screen to the data thread.
#[derive(Debug, Clone, PartialEq)]
pub enum Request {
    Stop,
    Pause,
    Faster,
    Slower,
    NextPreset,
    /// Counts this level of top-down in place of the other.
    Topdown(Level),
    HandsOff,
    /// Adds this event's column, or removes it.
    Column(String),
    Watch(CpuSet),
    StopWatch,
    /// Profiles this in place of anything else, or nothing.
    Profile(Option<Wish>),
    /// To a file of this name.
    Record(String),
    /// The same, beginning with the samples that are in memory.
    RecordWithPast(String),
    StopRecording,
    ReadThreads(ThreadDetail),
    /// The user has agreed to it.
    Signal(SignalQuestion),
    Jump(Jump),
    NextDemo,
    /// Puts this host's figures into the model.
    OpenHost(usize),
    /// On this host in place of any other.
    FollowTasks(usize),
}

/// To the screen.
pub enum Message {
    Input(Event),
    /// The model or a flag has changed.
    Changed,
}

/// Set from any thread. Unlike a message, a flag cannot be dropped when the screen is behind.
#[derive(Default)]
pub struct Flags {
    pub quit: AtomicBool,
    pub suspend: AtomicBool,
    pub resumed: AtomicBool,
    /// The data thread has yet to end its recording and save its report.
    pub has_unsaved: AtomicBool,
}

pub struct Shared {
    model: Mutex<Model>,
    pub flags: Flags,
    pub messages: SyncSender<Message>,
    requests: RequestSender,
}

pub struct RequestSender {
    requests: Sender<Request>,
    waker: Waker,
}

impl RequestSender {
    pub fn send(&self, request: Request) {
        // A thread that has ended needs no telling.
        let _ = self.requests.send(request);
        self.waker.wake();
    }
}

/// The data thread sleeps on the poller, which each request wakes.
pub struct RequestQueue {
    pub poller: Poller,
    pub requests: Receiver<Request>,
}

impl RequestQueue {
    pub fn new() -> Result<(Self, RequestSender)> {
        let (sender, requests) = mpsc::channel();
        let (poller, waker) = Poller::new()?;
        Ok((Self { poller, requests }, RequestSender { requests: sender, waker }))
    }
}

/// The shared state, and the receiving end of each thread.
pub struct Channels {
    pub shared: Arc<Shared>,
    pub messages: Receiver<Message>,
    pub queue: RequestQueue,
}

impl Channels {
    pub fn new(model: Model) -> Result<Self> {
        let (message_sender, messages) = mpsc::sync_channel(MOST_MESSAGES);
        let (queue, requests) = RequestQueue::new()?;
        let shared = Shared { model: Mutex::new(model), flags: Flags::default(), messages: message_sender, requests };
        Ok(Self { shared: Arc::new(shared), messages, queue })
    }
}

impl Shared {
    /// Keys and frames wait while this is held, so do nothing slow with it.
    pub fn model(&self) -> MutexGuard<'_, Model> {
        self.model.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Never waits: a screen that is behind drops the frame.
    pub fn redraw(&self) {
        let _ = self.messages.try_send(Message::Changed);
    }

    pub fn raise(&self, flag: &AtomicBool) {
        flag.store(true, Ordering::SeqCst);
        self.redraw();
    }

    pub fn quit(&self) {
        self.raise(&self.flags.quit);
    }

    pub fn is_quitting(&self) -> bool {
        self.flags.quit.load(Ordering::SeqCst)
    }

    /// Shows a sentence in the footer until the next key.
    pub fn notify(&self, notice: impl Into<String>) {
        self.model().notice = Some(notice.into());
        self.redraw();
    }

    pub fn request(&self, request: Request) {
        self.requests.send(request);
    }
}
