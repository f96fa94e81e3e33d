//! Turns a frame of either format into what this pmctop can work with, leaving out what a newer one added.

use super::{
    frame::{Format, Frame, FrameKind},
    v1,
    v2::{self, Wire},
};
use crate::{
    base::{text::printable, units::Nanos},
    machine::MAX_CPUS,
    metrics::{Evaluator, registry},
    sample::{
        Channel, Context, Period, Reason, Sample, SeriesFile,
        trace::{Trace, WatchSetup},
    },
    watch::Report,
};
use serde::Deserialize;
use std::sync::Arc;

/// No watch lasts this long, some 70 years, and the sums of such times would overflow.
const LONGEST_WATCH: Nanos = 1 << 61;

#[derive(Debug, Clone)]
pub enum Unusable {
    Damaged,
    /// It is whole, and says something that this pmctop cannot follow.
    Newer(String),
}

impl From<serde_json::Error> for Unusable {
    fn from(error: serde_json::Error) -> Self {
        if !error.is_data() {
            return Self::Damaged;
        }
        // After its first clause, serde lists every name that it expected.
        let message = error.to_string();
        let clause = message.split([',', '\n']).next().unwrap_or_default();
        Self::Newer(printable(clause).chars().take(100).collect())
    }
}

#[derive(Debug, Clone)]
pub struct StoredContext {
    pub context: Arc<Context>,
    /// For each channel in the file, whether `context` has it.
    has_channel: Vec<bool>,
    /// What a newer pmctop recorded and `context` lacks, such as "the metric celsius".
    pub left_out: Vec<String>,
}

impl StoredContext {
    pub fn read(frame: &Frame) -> Result<Self, Unusable> {
        let json = frame.json().ok_or(Unusable::Damaged)?;
        let mut context = match frame.header.format {
            Format::One => v1::context(&json)?,
            Format::Two => serde_json::from_slice(&json)?,
        };
        if !context.is_consistent() {
            return Err(Unusable::Damaged);
        }
        let has_channel = context.channels.iter().map(Channel::is_known).collect();
        let left_out = leave_out_unknown(&mut context);
        let context = Arc::new(context);
        Evaluator::new(context.clone()).map_err(|error| Unusable::Newer(format!("{error:#}")))?;
        Ok(Self { context, has_channel, left_out })
    }

    /// `None` if the bytes are not a sample of this context.
    pub fn sample(&self, frame: &Frame) -> Option<Sample> {
        let mut sample = match frame.header.format {
            Format::One => v1::sample(&frame.body, &self.context)?,
            Format::Two => Sample::take(&mut &frame.body[..])?,
        };
        if sample.channels.len() != self.has_channel.len() {
            return None;
        }
        let mut has_channel = self.has_channel.iter();
        sample.channels.retain(|_| has_channel.next() == Some(&true));
        sample.fits(&self.context).then_some(sample)
    }
}

/// Removes what this pmctop does not know from a context, and names it.
fn leave_out_unknown(context: &mut Context) -> Vec<String> {
    let mut left_out = Vec::new();
    let mut keep = |is_known: bool, what: &str, name: &str| {
        if !is_known {
            left_out.push(format!("the {what} {name}"));
        }
        is_known
    };
    let columns = &mut context.plan.columns;
    let is_users = |key: &str| columns.user_metrics.iter().any(|own| own.key.eq_ignore_ascii_case(key));
    columns.metrics.retain(|key| keep(registry::metric(key).is_some() || is_users(key), "metric", key));
    columns.insisted.retain(|key| columns.metrics.contains(key));
    columns.presets.retain(|name| keep(registry::preset(name).is_some(), "preset", name));
    context.channels.retain(|channel| keep(channel.is_known(), "channel", &channel.name));
    for absent in &context.plan.absent {
        keep(absent.reason != Reason::Newer, "reason for the absence of", &absent.name);
    }
    for channel in &context.channels {
        keep(channel.absent != Some(Reason::Newer), "reason for the absence of", &channel.name);
    }
    left_out
}

#[derive(Debug, Clone)]
pub struct StoredWatch {
    pub setup: Arc<WatchSetup>,
    /// The limits of a newer pmctop. They are not judged, so the watch must not pass.
    pub unknown_limits: Vec<String>,
}

impl StoredWatch {
    pub fn read(frame: &Frame) -> Result<Self, Unusable> {
        let json = frame.json().ok_or(Unusable::Damaged)?;
        let setup: WatchSetup = serde_json::from_slice(&json)?;
        if setup.cpus.len() > MAX_CPUS as usize {
            return Err(Unusable::Damaged);
        }
        Ok(Self { unknown_limits: v2::unknown_limits(&json, &setup)?, setup: Arc::new(setup) })
    }

    pub fn trace(frame: &Frame) -> Option<Trace> {
        let trace = match frame.header.format {
            Format::One => v1::trace(&frame.body)?,
            Format::Two => v2::within_budget(|| Trace::take(&mut &frame.body[..]))?,
        };
        (trace.until < LONGEST_WATCH && trace.events.iter().all(|event| event.at < LONGEST_WATCH)).then_some(trace)
    }
}

/// That of a sample, which both formats give first, and without its context.
pub fn period(frame: &Frame) -> Option<Period> {
    let mut body = Some(&frame.body[..]).filter(|_| frame.header.kind == FrameKind::Sample)?;
    if frame.header.format == Format::Two {
        let _length = usize::take(&mut body)?;
    }
    Wire::take(&mut body).map(|(unix_time, interval)| Period::ending(unix_time, interval))
}

/// The parts of a context that say where its file comes from.
#[derive(Default, Deserialize)]
pub struct Provenance {
    pub series: Option<SeriesFile>,
    pub host: Option<NamedHost>,
}

#[derive(Deserialize)]
pub struct NamedHost {
    pub name: String,
}

/// That of a context, even one of which this pmctop can use nothing else.
pub fn provenance(frame: &Frame) -> Option<Provenance> {
    serde_json::from_slice(&frame.json()?).ok()
}

pub fn report(frame: &Frame) -> Option<Report> {
    serde_json::from_slice(&frame.json()?).ok()
}
