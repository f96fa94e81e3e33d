//! Finds, for each figure of each machine, package and core, the figures that it should equal.

use super::{
    limits::{ChangeLimit, change_from_zero},
    summaries::summary::{Part, Side, Summary},
};
use crate::{
    findings::peers::{
        LEAST_ALIKE,
        margins::{Level, Norm, Tolerance},
    },
    machine::CpuSet,
    metrics::Mark,
};
use indexmap::IndexMap;

/// One figure of one machine or part.
pub struct Reading<'a> {
    /// Index of the file.
    pub side: usize,
    pub key: &'a str,
    pub level: Level,
    /// `None` for the whole machine.
    pub part: Option<&'a Part>,
    pub value: f64,
    pub is_partial: bool,
    /// `None` if too few are like it.
    pub likes: Option<Likes>,
}

#[derive(Debug, Clone, Copy)]
pub struct Likes {
    /// Tells the sets of likes apart.
    pub id: usize,
    /// The reading itself is one of them.
    pub count: usize,
    pub norm: Norm,
    /// Where they are cores of any place: the value at this core's own place in the only other file that has it.
    pub counterpart: Option<f64>,
}

fn change_pct(value: f64, median: f64) -> f64 {
    if median == 0.0 { change_from_zero(Some(value)) } else { 100.0 * (value - median) / median.abs() }
}

impl Reading<'_> {
    pub fn median(&self) -> f64 {
        self.likes.map_or(self.value, |likes| likes.norm.median)
    }

    pub fn distance(&self) -> f64 {
        (self.value - self.median()).abs()
    }

    pub fn breaks(&self, limit: &ChangeLimit) -> bool {
        limit.names(self.key) && limit.is_broken_by(change_pct(self.value, self.median()))
    }

    pub fn exceeds_tolerance(&self, allowance: f64) -> bool {
        let (Some(tolerance), Some(likes)) = (Tolerance::of(self.key), self.likes) else { return false };
        let differs_from = |norm| tolerance.is_exceeded(self.value, norm, allowance);
        !self.is_partial && differs_from(likes.norm) && likes.counterpart.map(Norm::exactly).is_none_or(differs_from)
    }

    pub fn cpus(&self) -> CpuSet {
        self.part.map(|part| part.cpus.clone()).unwrap_or_default()
    }
}

/// What two readings must share to be alike.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Likeness<'a> {
    processor: &'a str,
    key: &'a str,
    /// The mode, unit and events that were counted.
    basis: String,
    level: Level,
    kind: Option<&'a str>,
    rated_lower: bool,
    place: Option<usize>,
}

fn parts(summary: &Summary, level: Level) -> &[Part] {
    match level {
        Level::Core => &summary.cores,
        Level::Package => &summary.packages,
        Level::Machine => &[],
    }
}

/// The figures that have a tolerance, at their level, and those that a limit names, for the whole machine.
fn readings_of<'a>(side: usize, summary: &'a Summary, limits: &[ChangeLimit]) -> Vec<Reading<'a>> {
    let mut readings = Vec::new();
    for key in summary.keys() {
        let line = summary.lines.iter().find(|line| line.key == key);
        let tolerance = Tolerance::of(key).filter(|_| line.is_none_or(|line| line.builtin));
        if tolerance.is_none() && !limits.iter().any(|limit| limit.names(key)) {
            continue;
        }
        // A sensor may cover a whole package, as AMD's does.
        let finest = tolerance.map_or(Level::Machine, |tolerance| tolerance.level);
        let has_it = |level: &Level| parts(summary, *level).iter().any(|part| part.figures.contains_key(key));
        let level = [Level::Core, Level::Package].into_iter().filter(|&level| level >= finest).find(has_it);
        let figures: Vec<_> = match level {
            Some(level) => parts(summary, level).iter().map(|part| (Some(part), part.figures.get(key))).collect(),
            // The machine's clock would be that of idle cores.
            None if finest == Level::Core && !summary.cores.is_empty() => Vec::new(),
            None => vec![(None, line.map(|line| &line.value))],
        };
        for (part, figure) in figures {
            if let Some(figure) = figure
                && let Some(value) = figure.value()
            {
                let (level, is_partial) = (level.unwrap_or(Level::Machine), figure.has(Mark::Partial));
                readings.push(Reading { side, key, level, part, value, is_partial, likes: None });
            }
        }
    }
    readings
}

fn likeness<'a>(sides: &'a [Side], reading: &Reading<'a>) -> Likeness<'a> {
    let summary = &sides[reading.side].summary;
    let line = summary.lines.iter().find(|line| line.key == reading.key);
    Likeness {
        processor: &summary.processor,
        key: reading.key,
        basis: line.map(|line| line.basis_id()).unwrap_or_default(),
        level: reading.level,
        kind: reading.part.and_then(|part| part.kind.as_deref()),
        rated_lower: reading.part.is_some_and(|part| part.rated_lower),
        place: reading.part.map(|part| part.place),
    }
}

/// A core is held against the core at its place in the other machines, since a load may give each core other work.
/// Where too few files have that core, as when there are two or the load moves about, all cores of its kind stand in.
pub fn readings<'a>(sides: &'a [Side], limits: &[ChangeLimit]) -> Vec<Reading<'a>> {
    let mut readings = Vec::new();
    for (index, side) in sides.iter().enumerate() {
        readings.extend(readings_of(index, &side.summary, limits));
    }
    let mut groups: IndexMap<Likeness, Vec<usize>> = IndexMap::new();
    for (index, reading) in readings.iter().enumerate() {
        let at_its_place = likeness(sides, reading);
        if reading.level == Level::Core {
            groups.entry(Likeness { place: None, ..at_its_place.clone() }).or_default().push(index);
        }
        groups.entry(at_its_place).or_default().push(index);
    }
    let likes_in = |(id, members): (usize, &Vec<usize>)| {
        let spans_files = members.iter().any(|&member| readings[member].side != readings[members[0]].side);
        let values: Vec<f64> = members.iter().map(|&member| readings[member].value).collect();
        (spans_files && values.len() >= LEAST_ALIKE).then(|| Likes {
            id,
            count: values.len(),
            norm: Norm::of(&values),
            counterpart: None,
        })
    };
    let likes: Vec<Option<Likes>> = groups.values().enumerate().map(likes_in).collect();
    for index in 0..readings.len() {
        let at_its_place = likeness(sides, &readings[index]);
        let likes_of = |likeness: &Likeness| likes[groups.get_index_of(likeness)?];
        let counterpart =
            groups[&at_its_place].iter().find(|&&other| other != index).map(|&other| readings[other].value);
        let of_its_kind = likes_of(&Likeness { place: None, ..at_its_place.clone() });
        readings[index].likes = likes_of(&at_its_place).or(of_its_kind.map(|likes| Likes { counterpart, ..likes }));
    }
    readings
}
