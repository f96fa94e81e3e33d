//! Tells joined recordings apart, and gives each sample and trace the description that it belongs to.

use super::scanner::{Damage, Found, Scanner};
use crate::recording::format::frame::{Frame, FrameKind};
use anyhow::Result;
use std::{collections::VecDeque, io::Read, sync::Arc};

/// Where both copies of a description are lost, this many bytes of frames may wait for its next repeat.
const MOST_WAITING: usize = 128 << 20;

pub enum Item {
    /// What follows was written by another run of pmctop.
    Start,
    /// A watch began here, and the frame that says how is damaged.
    LostWatchStart,
    /// A sample or a trace has its description, unless that is lost.
    Frame(Arc<Frame>, Option<Arc<Frame>>),
}

pub struct Frames {
    scanner: Scanner,
    /// The latest context and the latest start of a watch. No frame refers to an earlier one.
    descriptions: Vec<Arc<Frame>>,
    waiting: VecDeque<Item>,
    waiting_bytes: usize,
    /// The number of items at the front of `waiting` for which no description can come any more.
    settled: usize,
    has_ended: bool,
}

fn describes(description: &Frame, frame: &Frame) -> bool {
    Some(description.header.kind) == frame.header.kind.description() && description.id == frame.id
}

fn size_in_memory(frame: &Frame) -> usize {
    size_of::<Frame>() + frame.body.len()
}

impl Frames {
    pub fn new(stream: Box<dyn Read>, offset: u64) -> Self {
        Self::resuming(Scanner::new(stream, offset), Vec::new())
    }

    /// `descriptions` are those that held where the scanner starts.
    pub fn resuming(scanner: Scanner, descriptions: Vec<Arc<Frame>>) -> Self {
        Self { scanner, descriptions, waiting: VecDeque::new(), waiting_bytes: 0, settled: 0, has_ended: false }
    }

    pub fn descriptions(&self) -> &[Arc<Frame>] {
        &self.descriptions
    }

    pub fn damage(&self) -> &Damage {
        &self.scanner.damage
    }

    pub fn next(&mut self) -> Result<Option<Item>> {
        while !self.has_ended && self.must_wait() {
            let found = self.scanner.next()?;
            self.waiting.extend(self.scanner.has_lost_watch_start.then_some(Item::LostWatchStart));
            match found {
                Some(Found::FileHeader) => self.start(),
                Some(Found::Frame(frame)) => self.add(Arc::new(frame)),
                None => self.has_ended = true,
            }
        }
        let item = self.waiting.pop_front();
        self.settled = self.settled.saturating_sub(1);
        if let Some(Item::Frame(frame, _)) = &item {
            self.waiting_bytes -= size_in_memory(frame);
        }
        Ok(item)
    }

    fn must_wait(&self) -> bool {
        let Some(Item::Frame(frame, None)) = self.waiting.front() else { return self.waiting.is_empty() };
        let Some(kind) = frame.header.kind.description() else { return false };
        let is_superseded = self.descriptions.iter().any(|known| known.header.kind == kind && known.id > frame.id);
        !is_superseded && self.settled == 0 && self.waiting_bytes < MOST_WAITING
    }

    fn start(&mut self) {
        self.descriptions.clear();
        self.waiting.push_back(Item::Start);
        self.settled = self.waiting.len();
    }

    fn add(&mut self, frame: Arc<Frame>) {
        let is_new = !self.descriptions.iter().any(|known| known.header == frame.header);
        if is_new && matches!(frame.header.kind, FrameKind::Context | FrameKind::WatchStart) {
            self.add_description(&frame);
        }
        let description = self.descriptions.iter().find(|description| describes(description, &frame)).cloned();
        self.waiting_bytes += size_in_memory(&frame);
        self.waiting.push_back(Item::Frame(frame, description));
    }

    fn add_description(&mut self, new: &Arc<Frame>) {
        let is_same_kind = |known: &Frame| known.header.kind == new.header.kind;
        // The numbers only rise, so one that comes again is a joined recording's, whose file header was lost.
        if self.descriptions.iter().any(|known| known.id == new.id || (known.id > new.id && is_same_kind(known))) {
            self.start();
        }
        self.descriptions.retain(|known| !is_same_kind(known));
        self.descriptions.push(new.clone());
        for item in self.waiting.iter_mut().skip(self.settled) {
            if let Item::Frame(frame, description @ None) = item
                && describes(new, frame)
            {
                *description = Some(new.clone());
            }
        }
    }
}
