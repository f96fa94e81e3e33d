//! Begins a recording with the samples that are in memory. That takes a thread of its own, so that it delays no sample.

use super::recent::RecentSamples;
use crate::{
    recording::write::Recorder,
    sample::{Context, Record},
};
use anyhow::{Result, anyhow};
use std::{
    sync::Arc,
    thread::{self, JoinHandle},
};

struct Writer {
    recent: RecentSamples,
    recorder: Recorder,
    context: Option<Arc<Context>>,
    /// The number of the next sample to write.
    next: usize,
}

impl Writer {
    /// Writes those that have come so far.
    fn catch_up(mut self) -> Result<Self> {
        let held = self.recent.numbers();
        for number in self.next.max(held.start)..held.end {
            let Some((context, sample)) = self.recent.sample(number) else { continue };
            if self.context.replace(context.clone()).is_none_or(|written| !Arc::ptr_eq(&written, &context)) {
                self.recorder.write(&Record::Context(context))?;
            }
            self.recorder.write(&Record::Sample(sample))?;
        }
        Ok(Self { next: held.end, ..self })
    }
}

pub struct Backlog(JoinHandle<Result<Writer>>);

impl Backlog {
    pub fn start(recent: RecentSamples, recorder: Recorder) -> Result<Self> {
        let writer = Writer { recent, recorder, context: None, next: 0 };
        Ok(Self(thread::Builder::new().name("pmctop-save".into()).spawn(|| writer.catch_up())?))
    }

    pub fn is_written(&self) -> bool {
        self.0.is_finished()
    }

    /// Waits for it, and adds the samples that came meanwhile. The recorder can then go on with the next.
    pub fn finish(self) -> Result<Recorder> {
        let writer = self.0.join().map_err(|_| anyhow!("the samples in memory could not be saved"))??;
        Ok(writer.catch_up()?.recorder)
    }
}
