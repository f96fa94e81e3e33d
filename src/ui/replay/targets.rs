//! Where each key leads in the past. An error says, for the footer, why it leads nowhere.

use super::past::{End, Past};
use crate::{
    base::{
        typed_time::{Reference, TypedTime},
        units::{Nanos, SECOND},
        zone::Zone,
    },
    collect::clock,
    sample::CLOCK_TOLERANCE,
    ui::{
        model::Model,
        shared::{Jump, Stride},
        state::Direction,
    },
};

const PARTS: Nanos = 20;

pub enum Target<Position> {
    Sample(Position),
    /// It is not quite what was asked for, and the sentence says why.
    Nearest(Position, String),
    /// Whatever comes after the last sample.
    End,
}

/// What the model knows of the places to jump to. It is copied out, since the model is not held while files are read.
pub struct Marks {
    /// The worst moment of each episode.
    findings: Vec<Nanos>,
    worst_gap: Option<Nanos>,
    is_scanned: bool,
}

impl Marks {
    pub fn of(model: &Model) -> Self {
        let playback = model.playback.as_ref();
        Self {
            findings: model.episodes.iter().flat_map(|episodes| episodes.list()).map(|own| own.worst_at).collect(),
            worst_gap: playback.and_then(|playback| playback.worst_gap),
            is_scanned: playback.is_none_or(|playback| playback.scan_progress.is_none()),
        }
    }

    fn missing(&self, what: &str) -> String {
        let caveat = if self.is_scanned { "" } else { " so far; the recording is still being read" };
        format!("There is no {what}{caveat}.")
    }
}

fn step<P: Past>(past: &mut P, here: P::Position, direction: Direction) -> Target<P::Position> {
    match direction {
        Direction::Backward => Target::Sample(past.previous(here).unwrap_or(here)),
        Direction::Forward => match past.next(here) {
            Some(next) => Target::Sample(next),
            None if past.end() == End::Present => Target::End,
            None => Target::Sample(here),
        },
    }
}

/// It moves by one sample at least, so that neither a hole nor a long delay stops it.
fn seek<P: Past>(past: &mut P, here: P::Position, time: Nanos, by: Nanos, direction: Direction) -> Target<P::Position> {
    let target = match direction {
        Direction::Backward => past.at(time.saturating_sub(by)).filter(|&target| target < here),
        Direction::Forward => past.at(time.saturating_add(by)).filter(|&target| target > here),
    };
    target.map_or_else(|| step(past, here, direction), Target::Sample)
}

/// Says so if the sample that was found for a time does not cover it.
pub fn remark_on<P: Past>(past: &mut P, position: P::Position, time: Nanos) -> Option<String> {
    let period = past.period(position)?;
    let which = match time {
        _ if time > period.to => "last",
        _ if time >= period.from.saturating_sub(CLOCK_TOLERANCE) => return None,
        _ if time < past.span().from => "first",
        _ => "next",
    };
    Some(format!("There is no sample of {}. This is the {which} one.", Zone::local().date_time(time)))
}

fn at<P: Past>(past: &mut P, time: Nanos) -> Result<Target<P::Position>, String> {
    if time > past.span().to && past.end() == End::Present {
        return Ok(Target::End);
    }
    let position = past.at(time).ok_or("There is no sample yet.")?;
    Ok(remark_on(past, position, time).map_or(Target::Sample(position), |why| Target::Nearest(position, why)))
}

fn typed_time(past: &impl Past, text: &str) -> Result<Nanos, String> {
    let span = past.span();
    let reference = Reference { zone: Zone::local(), now: clock::unix_time(), recorded: span.from..=span.to };
    let time = text.parse::<TypedTime>().and_then(|typed| typed.resolve(&reference));
    time.map_err(|error| format!("Cannot go there: {error}."))
}

/// `here` is none in the present.
pub fn find<P: Past>(
    jump: &Jump,
    past: &mut P,
    here: Option<P::Position>,
    shown_time: Nanos,
    marks: &Marks,
) -> Result<Target<P::Position>, String> {
    let from = here.or_else(|| past.at(shown_time)).ok_or("There is no sample yet.")?;
    let time = past.period(from).map_or(shown_time, |period| period.to);
    let findings = marks.findings.iter().copied();
    let moment = match *jump {
        Jump::By(Stride::Sample, direction) => return Ok(step(past, from, direction)),
        Jump::By(Stride::Minute, direction) => return Ok(seek(past, from, time, 60 * SECOND, direction)),
        Jump::By(Stride::Twentieth, direction) => {
            let by = past.span().length() / PARTS;
            return Ok(seek(past, from, time, by, direction));
        }
        Jump::End => return Ok(Target::End),
        Jump::Finding(Direction::Forward) => {
            findings.filter(|&worst| worst > time).min().ok_or_else(|| marks.missing("later finding"))?
        }
        Jump::Finding(Direction::Backward) => {
            let earlier = findings.filter(|&worst| worst < time || (worst == time && here.is_none()));
            earlier.max().ok_or_else(|| marks.missing("earlier finding"))?
        }
        Jump::WorstGap => marks.worst_gap.ok_or_else(|| marks.missing("gap of a watch"))?,
        Jump::Moment(moment) => moment,
        Jump::Typed(ref text) => typed_time(past, text)?,
    };
    at(past, moment)
}
