//! What one host is to measure. Any thread can change it, and it outlives a connection.

use super::adjustment::Adjustment;
use crate::collect::Options;
use std::{
    fs::File,
    io::Write,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub struct Controls(Mutex<Inner>);

struct Inner {
    /// Only what an `Adjustment` holds is used.
    options: Options,
    /// What the remote pmctop has been told.
    sent: [Adjustment; 3],
    /// Its standard input, while it runs. A write never waits.
    input: Option<File>,
}

impl Inner {
    fn send_changes(&mut self) {
        let Some(input) = &mut self.input else { return };
        for (wanted, sent) in Adjustment::all_of(&self.options).into_iter().zip(&mut self.sent) {
            // The first newline ends what a full pipe may have left of the line before.
            if wanted != *sent
                && let Ok(json) = serde_json::to_string(&wanted)
                && input.write_all(format!("\n{json}\n").as_bytes()).is_ok()
            {
                *sent = wanted;
            }
        }
    }
}

impl Controls {
    pub fn new(options: Options) -> Self {
        Self(Mutex::new(Inner { sent: Adjustment::all_of(&options), options, input: None }))
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn options(&self) -> Options {
        self.inner().options.clone()
    }

    pub fn delay(&self) -> Duration {
        Duration::from_nanos(self.inner().options.delay)
    }

    pub fn change(&self, change: impl FnOnce(&mut Options)) {
        let mut inner = self.inner();
        change(&mut inner.options);
        inner.send_changes();
    }

    /// For a new remote pmctop.
    pub fn flags(&self) -> Vec<String> {
        let mut inner = self.inner();
        inner.sent = Adjustment::all_of(&inner.options);
        // No flag says this one.
        inner.sent[2] = Adjustment::Threads([].into());
        inner.sent.iter().flat_map(Adjustment::flags).collect()
    }

    /// Changes go to this input, from those that were made since `flags` on.
    pub fn connect(&self, input: Option<File>) {
        let mut inner = self.inner();
        inner.input = input;
        inner.send_changes();
    }
}
