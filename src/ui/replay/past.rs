//! What a player moves through: a recording, a folder of them, or the samples that a live screen has kept.

use crate::{
    base::{units::Nanos, zone::Zone},
    recording::{Position, RecentSamples, Recording, Timeline},
    sample::{Break, Context, Period, Sample},
};
use anyhow::{Result, bail};
use std::{ops::RangeInclusive, sync::Arc};

/// What comes after the last sample.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// The live screen.
    Present,
    /// Whatever a recorder adds to the folder.
    Open,
    /// Nothing, unless the file turns out to grow.
    Closed,
}

pub trait Past {
    type Position: Copy + Ord;

    fn end(&self) -> End;
    fn span(&self) -> Period;
    fn first(&mut self) -> Option<Self::Position>;
    fn last(&mut self) -> Option<Self::Position>;
    fn next(&mut self, from: Self::Position) -> Option<Self::Position>;
    fn previous(&mut self, from: Self::Position) -> Option<Self::Position>;
    /// So many samples earlier, or as many as there are, for the charts and the findings.
    fn lead_in(&mut self, to: Self::Position, count: usize) -> Vec<Self::Position>;
    /// The sample that ends soonest from this time on, or else the last.
    fn at(&mut self, unix_time: Nanos) -> Option<Self::Position>;
    fn period(&mut self, position: Self::Position) -> Option<Period>;
    fn sample(&mut self, position: Self::Position) -> Option<(Arc<Context>, Sample)>;
    /// How many samples came before it, where that is known without reading them.
    fn number(&self, position: Self::Position) -> Option<usize>;
    /// Looks for new samples, and returns whether anything may have changed.
    fn refresh(&mut self) -> bool;

    /// Those that are known without reading the samples.
    fn breaks(&self) -> Vec<Break> {
        Vec::new()
    }

    /// A single file, which may have a watch.
    fn recording(&mut self) -> Option<&mut Recording> {
        None
    }
}

/// The samples of a timeline that end between `--from` and `--to`.
#[derive(Debug, Clone)]
pub struct Excerpt {
    pub timeline: Timeline,
    pub times: RangeInclusive<Nanos>,
}

impl Excerpt {
    /// Fails if it has no sample.
    pub fn new(timeline: Timeline, times: RangeInclusive<Nanos>) -> Result<Self> {
        let Some(Period { from, to }) = timeline.span() else {
            bail!("the recording has no sample to show on the screen: -b prints what it holds")
        };
        let mut excerpt = Self { timeline, times };
        if excerpt.first().is_none() {
            let [from, to] = [from, to].map(|time| Zone::local().date_time(time));
            bail!("nothing was recorded at that time: the samples run from {from} to {to}");
        }
        Ok(excerpt)
    }

    /// What `--from` gave.
    pub fn from(&self) -> Option<Nanos> {
        Some(*self.times.start()).filter(|&from| from > 0)
    }

    fn holds(&mut self, position: Position) -> bool {
        self.timeline.period(position).is_none_or(|period| self.times.contains(&period.to))
    }
}

impl Past for Excerpt {
    type Position = Position;

    fn end(&self) -> End {
        let reaches_end = self.timeline.span().is_some_and(|span| span.to < *self.times.end());
        if self.timeline.is_folder() && reaches_end { End::Open } else { End::Closed }
    }

    fn span(&self) -> Period {
        let whole = self.timeline.span().unwrap_or_default();
        Period { from: whole.from.max(*self.times.start()), to: whole.to.min(*self.times.end()) }
    }

    fn first(&mut self) -> Option<Position> {
        self.timeline.next_within(None, &self.times)
    }

    fn last(&mut self) -> Option<Position> {
        let last = self.timeline.last().filter(|&last| self.holds(last));
        let near = last.or_else(|| self.timeline.at(*self.times.end()))?;
        if self.holds(near) { Some(near) } else { self.previous(near).or_else(|| self.first()) }
    }

    fn next(&mut self, from: Position) -> Option<Position> {
        self.timeline.next_within(Some(from), &self.times)
    }

    fn previous(&mut self, from: Position) -> Option<Position> {
        self.timeline.previous(from).filter(|&previous| self.holds(previous))
    }

    /// It reaches back beyond `--from`, so that the first frame has its charts and findings too.
    fn lead_in(&mut self, to: Position, count: usize) -> Vec<Position> {
        let earlier = std::iter::successors(Some(to), |&later| self.timeline.previous(later));
        let mut positions = Vec::from_iter(earlier.skip(1).take(count));
        positions.reverse();
        positions
    }

    fn at(&mut self, unix_time: Nanos) -> Option<Position> {
        let found = self.timeline.at(unix_time.max(*self.times.start()));
        found.filter(|&found| self.holds(found)).or_else(|| self.last())
    }

    fn period(&mut self, position: Position) -> Option<Period> {
        self.timeline.period(position)
    }

    fn sample(&mut self, position: Position) -> Option<(Arc<Context>, Sample)> {
        self.timeline.sample(position)
    }

    fn number(&self, position: Position) -> Option<usize> {
        (!self.timeline.is_folder()).then_some(position.index)
    }

    fn refresh(&mut self) -> bool {
        self.timeline.refresh()
    }

    fn breaks(&self) -> Vec<Break> {
        self.timeline.breaks()
    }

    fn recording(&mut self) -> Option<&mut Recording> {
        self.timeline.recording()
    }
}

impl Past for RecentSamples {
    type Position = usize;

    fn end(&self) -> End {
        End::Present
    }

    fn span(&self) -> Period {
        self.span().unwrap_or_default()
    }

    fn first(&mut self) -> Option<usize> {
        self.numbers().next()
    }

    fn last(&mut self) -> Option<usize> {
        self.numbers().next_back()
    }

    fn next(&mut self, from: usize) -> Option<usize> {
        let held = self.numbers();
        (held.start.max(from + 1)..held.end).next()
    }

    fn previous(&mut self, from: usize) -> Option<usize> {
        (self.numbers().start..from).next_back()
    }

    fn lead_in(&mut self, to: usize, count: usize) -> Vec<usize> {
        (self.numbers().start.max(to.saturating_sub(count))..to).collect()
    }

    fn at(&mut self, unix_time: Nanos) -> Option<usize> {
        Self::at(self, unix_time)
    }

    fn period(&mut self, position: usize) -> Option<Period> {
        Self::period(self, position)
    }

    fn sample(&mut self, position: usize) -> Option<(Arc<Context>, Sample)> {
        self.sample(position)
    }

    fn number(&self, position: usize) -> Option<usize> {
        Some(position)
    }

    fn refresh(&mut self) -> bool {
        true
    }
}
