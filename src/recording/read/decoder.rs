//! Turns frames into the working types, and keeps what the user must be told about those that it could not use.

use super::scanner::Damage;
use crate::{
    base::{
        text::{counted, listed},
        units::Nanos,
        zone::Zone,
    },
    recording::format::{
        frame::Frame,
        shared_table::SharedTable,
        stored::{StoredContext, StoredWatch, Unusable},
    },
    sample::{
        Context, Sample,
        trace::{Trace, WatchSetup},
    },
};
use anyhow::anyhow;
use std::{collections::BTreeSet, sync::Arc};

/// A warning names no more than this many of the things that a newer pmctop recorded.
const MOST_NAMED: usize = 8;

#[derive(Debug, Clone, Default)]
pub struct Decoder {
    /// Of the file, for messages.
    name: String,
    context: Latest<StoredContext>,
    watch: Latest<StoredWatch>,
    process_table: SharedTable,
    /// The number of frames that are sound and whose contents are not, and the offset of the last.
    unreadable: u64,
    last_unreadable: u64,
    /// What a newer pmctop recorded, and the frames read so far were given without.
    left_out: BTreeSet<String>,
    /// Why some frames of a newer pmctop could not be used at all.
    too_new: Option<String>,
    unknown_limits: BTreeSet<String>,
    last_time: Option<Nanos>,
}

/// The description that was used last, which the next frame nearly always needs too, with its offset.
type Latest<T> = Option<(u64, Result<T, Unusable>)>;

fn load<'a, T>(
    latest: &'a mut Latest<T>,
    description: Option<&Frame>,
    read: impl FnOnce(&Frame) -> Result<T, Unusable>,
) -> Result<&'a T, Unusable> {
    let frame = description.ok_or(Unusable::Damaged)?;
    latest.take_if(|(offset, _)| *offset != frame.offset);
    let (_, stored) = latest.get_or_insert_with(|| (frame.offset, read(frame)));
    stored.as_ref().map_err(Unusable::clone)
}

impl Decoder {
    pub fn new(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    /// `None` if it cannot be read, which `warnings` then tells.
    pub fn sample(&mut self, frame: &Frame, description: Option<&Frame>) -> Option<(Arc<Context>, Sample)> {
        let decoded = load(&mut self.context, description, StoredContext::read).and_then(|stored| {
            note(&mut self.left_out, &stored.left_out);
            Ok((stored.context.clone(), stored.sample(frame).ok_or(Unusable::Damaged)?))
        });
        let (context, mut sample) = decoded.map_err(|unusable| self.skip(frame, unusable)).ok()?;
        self.process_table.put_back(&mut sample);
        self.last_time = Some(sample.unix_time);
        Some((context, sample))
    }

    /// `None` if it cannot be read, which `warnings` then tells.
    pub fn trace(&mut self, frame: &Frame, description: Option<&Frame>) -> Option<(Arc<WatchSetup>, Trace)> {
        let decoded = load(&mut self.watch, description, StoredWatch::read).and_then(|stored| {
            note(&mut self.unknown_limits, &stored.unknown_limits);
            Ok((stored.setup.clone(), StoredWatch::trace(frame).ok_or(Unusable::Damaged)?))
        });
        decoded.map_err(|unusable| self.skip(frame, unusable)).ok()
    }

    fn skip(&mut self, frame: &Frame, unusable: Unusable) {
        match unusable {
            Unusable::Newer(cause) => self.too_new = Some(cause),
            // The screen may come to the same frame again.
            Unusable::Damaged if frame.offset <= self.last_unreadable => {}
            Unusable::Damaged => (self.unreadable, self.last_unreadable) = (self.unreadable + 1, frame.offset),
        }
    }

    /// Whether a watch that was read so far has a limit that only a newer pmctop can judge.
    pub fn has_unknown_limit(&self) -> bool {
        !self.unknown_limits.is_empty()
    }

    /// For a file in which nothing could be used.
    pub fn why_empty(&self, damage: &Damage) -> anyhow::Error {
        let name = &self.name;
        match (&self.too_new, &damage.read_error) {
            (Some(cause), _) => {
                anyhow!("{name} has something that this pmctop does not know ({cause}): use a newer pmctop")
            }
            (None, Some(error)) => anyhow!("{name} could not be read up to its first whole sample: {error}"),
            (None, None) => anyhow!("{name} ends or is damaged before its first whole sample"),
        }
    }

    /// What the user should know of the frames read so far, among which were this many samples.
    pub fn warnings(&self, damage: &Damage, samples: usize) -> Vec<String> {
        let name = &self.name;
        let mut warnings = Vec::new();
        if let Some(error) = &damage.read_error {
            warnings.push(format!("{name} could not be read to its end: {error}"));
        }
        if let Some(offset) = damage.cut_at {
            let time =
                self.last_time.map(|time| format!(", at {}", Zone::local().date_time_millis(time))).unwrap_or_default();
            let samples = counted(samples as u64, "sample");
            warnings.push(format!("{name} is cut short at byte {offset}: it ends after {samples}{time}"));
        }
        let damaged = damage.places + self.unreadable;
        if damaged > 0 {
            warnings.push(format!("{name} is damaged in {}; the frames there are skipped", counted(damaged, "place")));
        }
        if self.has_unknown_limit() {
            let limits = some_of(&self.unknown_limits);
            warnings.push(format!("{name} has a limit that this pmctop cannot judge ({limits}): use a newer pmctop"));
        }
        if !self.left_out.is_empty() {
            warnings.push(format!("{name} was made by a newer pmctop, and this one lacks {}", some_of(&self.left_out)));
        }
        if let Some(cause) = &self.too_new {
            warnings.push(format!("some of {name} needs a newer pmctop ({cause}); the frames there are skipped"));
        }
        warnings
    }
}

/// A stream may never end, so no more names are kept than a warning needs.
fn note(known: &mut BTreeSet<String>, names: &[String]) {
    if known.len() <= MOST_NAMED {
        known.extend(names.iter().cloned());
    }
}

fn some_of(names: &BTreeSet<String>) -> String {
    let named = names.iter().take(MOST_NAMED).map(String::as_str);
    listed(named.chain((names.len() > MOST_NAMED).then_some("more")), "and")
}
