//! The machines, packages and cores that differ from the median of their like.

use super::{
    hardware::{Shortfall, shortfalls},
    left_out::LeftOut,
    likes::{Reading, readings},
    limits::{ChangeLimit, LimitVerdict},
    models::{OddModel, odd_models},
    settings::{OddSetting, odd_settings},
    summaries::summary::Side,
};
use crate::{
    base::{
        text::{counted, some_of},
        units::compact,
    },
    findings::peers::margins::{Level, Norm, is_only_a_symptom, worded},
    machine::CpuSet,
    watch::report::Outcome,
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// The settings in an outlier's sentence.
const MOST_NAMED: usize = 3;

/// All the parts of one file that lie on the same side of the median, with the figures of the furthest.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outlier {
    /// Index of the file.
    #[serde(skip)]
    pub side: usize,
    /// It has less hardware than its like, which no noise explains.
    #[serde(skip)]
    pub lacks_hardware: bool,
    pub file: String,
    /// Empty for a figure of the whole machine.
    pub cpus: CpuSet,
    pub key: String,
    pub value: f64,
    pub median: f64,
    pub text: String,
}

/// The values of one key that were held against their like.
#[derive(Debug, Clone, Serialize)]
pub struct Range {
    pub key: String,
    pub scope: &'static str,
    pub count: usize,
    pub min: f64,
    pub median: f64,
    pub max: f64,
    /// Each value, after the index of its file.
    #[serde(skip)]
    pub values: Vec<(usize, f64)>,
}

#[derive(Debug, Default)]
pub struct Survey {
    /// What a sentence calls each file: its host, if that tells it from the others.
    pub names: Vec<String>,
    pub ranges: Vec<Range>,
    pub outliers: Vec<Outlier>,
    pub odd_settings: Vec<OddSetting>,
    /// Indices of the files of which no figure of speed had enough like it.
    pub unjudged: Vec<usize>,
    pub verdicts: Vec<LimitVerdict>,
    pub left_out: LeftOut,
}

fn names(sides: &[Side]) -> Vec<String> {
    let host = |side: &Side| side.summary.host.as_ref().map(|host| host.name.clone()).filter(|name| !name.is_empty());
    let mut uses = HashMap::<String, usize>::new();
    for name in sides.iter().filter_map(host) {
        *uses.entry(name).or_default() += 1;
    }
    sides.iter().map(|side| host(side).filter(|name| uses[name] == 1).unwrap_or_else(|| side.file.clone())).collect()
}

/// The share by which slow or fast cores change a package's work, and so its power and its traffic.
fn explained_by_cores(package: &Reading, odd_cores: &[&Reading]) -> f64 {
    let cpus = package.cpus();
    let is_inside = |core: &&&Reading| core.side == package.side && core.cpus().overlaps(&cpus);
    let of_speed = odd_cores.iter().filter(is_inside).filter(|core| ["ghz", "ipc"].contains(&core.key));
    of_speed.map(|core| core.distance() / core.median() * core.cpus().len() as f64 / cpus.len() as f64).sum()
}

/// A limit takes the place of its key's tolerance.
fn odd_readings<'a>(all: &'a [Reading], limits: &[ChangeLimit]) -> Vec<&'a Reading<'a>> {
    let is_odd = |reading: &Reading, allowance: f64| match limits.iter().any(|limit| limit.names(reading.key)) {
        true => limits.iter().any(|limit| reading.breaks(limit)),
        false => reading.exceeds_tolerance(allowance),
    };
    let mut odd: Vec<&Reading> = all.iter().filter(|own| own.level == Level::Core && is_odd(own, 0.0)).collect();
    let wider = all.iter().filter(|own| own.level != Level::Core && is_odd(own, explained_by_cores(own, &odd)));
    odd.extend(wider.collect::<Vec<_>>());
    odd
}

fn ranges(all: &[Reading]) -> Vec<Range> {
    let mut by_key = IndexMap::<_, Vec<(usize, f64)>>::new();
    for reading in all.iter().filter(|reading| reading.likes.is_some()) {
        by_key.entry((reading.key, reading.level)).or_default().push((reading.side, reading.value));
    }
    let mut ranges = Vec::new();
    for ((key, level), values) in by_key {
        let numbers = Vec::from_iter(values.iter().map(|(_, value)| *value));
        ranges.push(Range {
            key: key.into(),
            scope: level.into_str(),
            count: numbers.len(),
            min: numbers.iter().copied().fold(f64::INFINITY, f64::min),
            median: Norm::of(&numbers).median,
            max: numbers.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            values,
        });
    }
    ranges
}

impl Survey {
    pub fn of(sides: &[Side], limits: &[ChangeLimit]) -> Self {
        Self::named(sides, names(sides), limits)
    }

    /// With a name for each side.
    pub fn named(sides: &[Side], names: Vec<String>, limits: &[ChangeLimit]) -> Self {
        let all = readings(sides, limits);
        let mut is_judged = vec![false; sides.len()];
        for reading in all.iter().filter(|reading| reading.likes.is_some()) {
            is_judged[reading.side] |= !reading.is_partial && !is_only_a_symptom(reading.key);
        }
        let mut survey = Self {
            names,
            ranges: ranges(&all),
            odd_settings: odd_settings(sides),
            unjudged: (0..sides.len()).filter(|&side| !is_judged[side]).collect(),
            ..Self::default()
        };
        let odd = odd_readings(&all, limits);
        let mut merged = IndexMap::<_, Vec<&Reading>>::new();
        for &reading in &odd {
            merged.entry((reading.side, reading.key, reading.value > reading.median())).or_default().push(reading);
        }
        survey.outliers = merged.values().filter_map(|parts| survey.outlier(sides, parts, &odd)).collect();
        for Shortfall { side, key, value, usual, text } in shortfalls(sides) {
            survey.outliers.push(Outlier {
                side,
                lacks_hardware: true,
                file: sides[side].file.clone(),
                cpus: CpuSet::default(),
                key: key.into(),
                value: value as f64,
                median: usual as f64,
                text: format!("{}: {text}", survey.names[side]),
            });
        }
        for OddModel { side, key, count, usual_count, text } in odd_models(sides) {
            survey.outliers.push(Outlier {
                side,
                lacks_hardware: false,
                file: sides[side].file.clone(),
                cpus: CpuSet::default(),
                key: key.into(),
                value: count as f64,
                median: usual_count as f64,
                text: format!("{}: {text}", survey.names[side]),
            });
        }
        survey.outliers.sort_by_key(|outlier| (outlier.side, !outlier.lacks_hardware));
        survey.verdicts = limits.iter().map(|limit| survey.judge(limit, sides, &all)).collect();
        survey
    }

    /// No limit passes while a file could not be read.
    pub fn leaving_out(mut self, left_out: LeftOut) -> Self {
        let unread = left_out.unread.len() as u64;
        for verdict in self.verdicts.iter_mut().filter(|verdict| unread > 0 && verdict.status == Outcome::Pass) {
            let text = format!("Cannot tell: {} could not be read. The rest are within it.", counted(unread, "file"));
            *verdict = verdict.limit.verdict(Outcome::Unknown, text);
        }
        Self { left_out, ..self }
    }

    fn outlier(&self, sides: &[Side], parts: &[&Reading], all_odd: &[&Reading]) -> Option<Outlier> {
        let furthest = parts.iter().max_by(|a, b| a.distance().total_cmp(&b.distance()))?;
        let Reading { side, key, value, .. } = **furthest;
        let (likes, median) = (furthest.likes?, furthest.median());
        let cpus = parts.iter().fold(CpuSet::default(), |cpus, part| cpus.union(&part.cpus()));
        let place = if cpus.is_empty() { String::new() } else { format!(" {}", cpus.phrase()) };
        let extreme = match parts.len() {
            1 => "",
            _ if value > median => "up to ",
            _ => "down to ",
        };
        let odd_likes = all_odd.iter().filter(|other| other.likes.is_some_and(|own| own.id == likes.id)).count();
        let others = match likes.count - odd_likes {
            0 => "the median is".into(),
            1 => "1 other has".into(),
            count => format!("{count} others have"),
        };
        let mut text = format!(
            "{}{place}: {extreme}{}, where {others} {}.",
            self.names[side],
            worded(key, value),
            compact(median)
        );
        let settings: Vec<_> = self.odd_settings.iter().filter(|setting| setting.side == side).collect();
        // Of two files neither has the usual setting, and their table lists the changes.
        if sides.len() > 2 {
            for OddSetting { name, value, usual, .. } in settings.iter().take(MOST_NAMED) {
                text += &format!(" Its {name} is {value}, theirs {usual}.");
            }
            if settings.len() > MOST_NAMED {
                text += &format!(" It differs in {}.", counted((settings.len() - MOST_NAMED) as u64, "more setting"));
            }
        }
        Some(Outlier {
            side,
            lacks_hardware: false,
            file: sides[side].file.clone(),
            cpus,
            key: key.into(),
            value,
            median,
            text,
        })
    }

    /// `a, b, c and 7 more`.
    pub fn some_names(&self, sides: impl Iterator<Item = usize>) -> Option<String> {
        some_of(sides.map(|side| &self.names[side]))
    }

    /// It passes only if every file has the figure, and enough others like it.
    fn judge(&self, limit: &ChangeLimit, sides: &[Side], all: &[Reading]) -> LimitVerdict {
        let mut by_side: Vec<Vec<&Reading>> = vec![Vec::new(); sides.len()];
        for reading in all.iter().filter(|reading| limit.names(reading.key)) {
            by_side[reading.side].push(reading);
        }
        let those = |test: &dyn Fn(usize) -> bool| self.some_names((0..sides.len()).filter(|&side| test(side)));
        let any_reading = |test: &dyn Fn(&Reading) -> bool| those(&|side| by_side[side].iter().any(|own| test(own)));
        if let Some(names) = any_reading(&|reading| reading.breaks(limit)) {
            return limit.verdict(Outcome::Fail, format!("It is further from the median in {names}."));
        }
        // A core that was idle or not read, where most machines have the figure, may be the sick one.
        let lacks_parts = |side: usize| by_side[side].len() < usual_count(side, sides, &by_side);
        let doubts = [
            ("there is no value under load in", those(&|side| by_side[side].is_empty())),
            ("too few files are like", any_reading(&|reading| reading.likes.is_none())),
            ("some CPUs or runs are missing from", any_reading(&|reading| reading.is_partial)),
            ("some cores or packages have no value under load in", those(&lacks_parts)),
            ("the run was not whole in", those(&|side| sides[side].has_flaw())),
        ];
        match doubts.into_iter().find_map(|(why, names)| Some(format!("Cannot tell: {why} {}.", names?))) {
            Some(text) => limit.verdict(Outcome::Unknown, text),
            None => limit.verdict(Outcome::Pass, "Every file is within the limit of the median."),
        }
    }
}

/// The median number of readings in the files that have this one's processor.
fn usual_count(side: usize, sides: &[Side], by_side: &[Vec<&Reading>]) -> usize {
    let alike = sides.iter().zip(by_side).filter(|(other, _)| other.summary.processor == sides[side].summary.processor);
    Norm::of(&alike.map(|(_, readings)| readings.len() as f64).collect::<Vec<_>>()).median.ceil() as usize
}
