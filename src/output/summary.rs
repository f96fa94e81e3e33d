//! What `replay --summary` prints: the episodes of a recording, with its reboots and holes.

use super::{
    document::Document,
    text::{hanging, strings},
};
use crate::{
    base::{
        SCHEMA,
        text::{counted, listed},
        units::{Nanos, span, timestamp},
        zone::Zone,
    },
    findings::{Episode, FindingTask, Severity},
    machine::CpuSet,
    sample::{Break, Period},
};
use indexmap::IndexMap;
use serde::Serialize;
use std::{cmp::Reverse, hash::Hash};

/// So many fit on a page. Beyond them, the episodes of a finding that recurs share one entry.
const MOST_ENTRIES: usize = 10;
/// More breaks of one kind share one entry.
const MOST_BREAKS: usize = 3;
const MOST_ALSO_NAMED: usize = 4;

pub struct Summary<'a> {
    pub zone: &'a Zone,
    /// That of the samples. `None` if the chosen time lies within a break.
    pub period: Option<Period>,
    pub samples: u64,
    pub episodes: Vec<Episode>,
    pub breaks: Vec<Break>,
    /// What the recording has and the episodes do not cover, such as a file that cannot be read.
    pub left_out: Vec<String>,
}

/// An episode or a break, for scripts.
#[derive(Serialize)]
struct Row {
    id: &'static str,
    severity: Option<Severity>,
    from: String,
    to: String,
    worst_at: Option<String>,
    cpus: CpuSet,
    cgroup: Option<String>,
    tasks: Vec<FindingTask>,
    text: String,
}

impl Row {
    fn of_episode(episode: &Episode) -> Self {
        let Episode { id, severity, from, to, worst_at, cpus, cgroup, tasks, text, .. } = episode.clone();
        let [from, to, worst_at] = [from, to, worst_at].map(timestamp);
        Self { id, severity: Some(severity), from, to, worst_at: Some(worst_at), cpus, cgroup, tasks, text }
    }

    fn of_break(found: &Break) -> Self {
        Self {
            id: found.kind.into_str(),
            severity: None,
            from: timestamp(found.from),
            to: timestamp(found.to),
            worst_at: None,
            cpus: CpuSet::default(),
            cgroup: None,
            tasks: Vec::new(),
            text: found.text(),
        }
    }
}

/// One or more episodes, or breaks, in the table.
pub(super) struct Entry {
    pub period: Period,
    pub title: String,
    pub text: String,
}

fn grouped<T, K: Hash + Eq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut groups = IndexMap::<K, Vec<T>>::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups.into_values().collect()
}

/// Joins entries that have the same key until they fit the page. The commonest go first, so a rare one stays apart.
fn fold<'a, K: Hash + Eq>(entries: Vec<Vec<&'a Episode>>, key: impl Fn(&'a Episode) -> K) -> Vec<Vec<&'a Episode>> {
    let mut count = entries.len();
    let mut groups = grouped(entries, |entry| key(entry[0]));
    groups.sort_by_key(|group| Reverse(group.len()));
    let mut folded = Vec::new();
    for group in groups {
        if count > MOST_ENTRIES {
            count -= group.len() - 1;
            folded.push(group.concat());
        } else {
            folded.extend(group);
        }
    }
    folded
}

fn named(task: &FindingTask) -> String {
    format!("{} ({})", task.name, task.pid)
}

impl Summary<'_> {
    /// Without its date and zone where they are those of `beside`.
    fn time_beside(&self, time: Nanos, beside: Nanos) -> String {
        let [own, other] = [time, beside].map(|time| (self.zone.date(time), self.zone.abbreviation(time)));
        if own == other { self.zone.time_of_day(time) } else { self.zone.date_time(time) }
    }

    pub(super) fn times(&self, Period { from, to }: Period) -> String {
        format!("{} to {}", self.zone.date_time(from), self.time_beside(to, from))
    }

    fn entry_of_episodes(&self, episodes: &[&Episode]) -> Option<Entry> {
        let worst = episodes.iter().reduce(|worst, next| if next.is_worse_than(worst) { next } else { worst })?;
        let from = episodes.iter().map(|episode| episode.from).min()?;
        let to = episodes.iter().map(|episode| episode.to).max()?;
        let cpus: CpuSet = episodes.iter().flat_map(|episode| episode.cpus.iter()).collect();
        let place = if cpus.is_empty() { String::new() } else { format!(" on {}", cpus.phrase()) };
        let length = span(episodes.iter().map(|episode| episode.to.saturating_sub(episode.from)).sum());
        let length = if episodes.len() == 1 { length } else { format!("{} times, {length} in all", episodes.len()) };
        let mut text = format!("{length}, worst at {}: {}", self.time_beside(worst.worst_at, from), worst.text);
        let tasks = episodes.iter().flat_map(|episode| &episode.tasks);
        let mut others = grouped(tasks.filter(|task| !worst.text.contains(&named(task))), |task| task.pid);
        others.sort_by_key(|times| Reverse(times.len()));
        if !others.is_empty() {
            let names = others.iter().take(MOST_ALSO_NAMED).map(|times| named(times[0]));
            let more = (others.len() > MOST_ALSO_NAMED).then(|| "more".to_owned());
            text += &format!(" Also named: {}.", listed(names.chain(more), "and"));
        }
        let title = format!("{} ({}){place}", worst.id, worst.severity.into_str());
        Some(Entry { period: Period { from, to }, title, text })
    }

    /// They are of one kind.
    fn entry_of_breaks(&self, breaks: &[&Break]) -> Option<Entry> {
        let longest = breaks.iter().max_by_key(|found| found.unrecorded())?;
        let period = Period { from: breaks.first()?.from, to: breaks.last()?.to };
        let mut text = longest.text();
        if breaks.len() > 1 {
            let unrecorded = span(breaks.iter().map(|found| found.unrecorded()).sum());
            let time = self.time_beside(longest.from, period.from);
            text = format!("{} times, {unrecorded} in all, longest at {time}: {text}", breaks.len());
        }
        Some(Entry { period, title: longest.kind.into_str().into(), text })
    }

    pub(super) fn headline(&self) -> String {
        let found =
            if self.episodes.is_empty() { "no finding".into() } else { counted(self.episodes.len() as u64, "episode") };
        let doubt = if self.left_out.is_empty() { "" } else { " in what was read" };
        match self.period {
            Some(period) => format!("{}: {}, {found}{doubt}", self.times(period), counted(self.samples, "sample")),
            None => "No sample ends at these times.".into(),
        }
    }

    pub(super) fn entries(&self) -> Vec<Entry> {
        let apart = self.episodes.iter().map(|episode| vec![episode]).collect();
        let folded = fold(fold(apart, |episode| (episode.id, &episode.cgroup)), |episode| episode.id);
        let mut entries = Vec::from_iter(folded.iter().filter_map(|episodes| self.entry_of_episodes(episodes)));
        for kind in grouped(&self.breaks, |found| found.kind.into_str()) {
            let together = if kind.len() > MOST_BREAKS { kind.len() } else { 1 };
            entries.extend(kind.chunks(together).filter_map(|breaks| self.entry_of_breaks(breaks)));
        }
        entries.sort_by_key(|entry| entry.period.from);
        entries
    }

    fn rows(&self) -> Vec<Row> {
        let mut rows = Vec::from_iter(self.episodes.iter().map(Row::of_episode));
        rows.extend(self.breaks.iter().map(Row::of_break));
        rows.sort_by(|a, b| a.from.cmp(&b.from));
        rows
    }
}

impl Document for Summary<'_> {
    fn text(&self) -> Vec<String> {
        let mut lines = vec![self.headline()];
        for Entry { period, title, text } in self.entries() {
            lines.extend([String::new(), format!("{}  {title}", self.times(period))]);
            lines.extend(hanging("  ", &text));
        }
        lines
    }

    fn records(&self) -> Vec<Vec<String>> {
        let mut records =
            vec![strings(["id", "severity", "from", "to", "worst_at", "cpus", "cgroup", "tasks", "text"])];
        for Row { id, severity, from, to, worst_at, cpus, cgroup, tasks, text } in self.rows() {
            let severity = severity.map_or("", |severity| severity.into_str()).into();
            let tasks = Vec::from_iter(tasks.iter().map(named)).join(", ");
            let [worst_at, cgroup] = [worst_at, cgroup].map(Option::unwrap_or_default);
            records.push(vec![id.into(), severity, from, to, worst_at, cpus.to_string(), cgroup, tasks, text]);
        }
        records
    }

    fn json(&self) -> impl Serialize {
        serde_json::json!({
            "schema": SCHEMA,
            "from": self.period.map(|period| timestamp(period.from)),
            "to": self.period.map(|period| timestamp(period.to)),
            "samples": self.samples,
            "episodes": self.rows(),
            "left_out": self.left_out,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{base::units::SECOND, sample::BreakKind};

    /// 2026-12-29 22:00 in Central Europe.
    const EVENING: Nanos = 1_798_578_000 * SECOND;

    fn episode(id: &'static str, minute: u64, cgroup: &str) -> Episode {
        let from = EVENING + minute * 60 * SECOND;
        Episode {
            id,
            severity: Severity::Warning,
            text: format!("{cgroup} is held."),
            from,
            to: from + 10 * SECOND,
            worst_at: from + 5 * SECOND,
            degree: (minute % 7) as f64,
            cpus: CpuSet::one(minute as u32 % 2),
            cgroup: Some(cgroup.into()),
            tasks: vec![FindingTask { pid: 7, name: "a\x1b[2J".into() }],
        }
    }

    #[test]
    fn it_claims_no_calm_for_what_it_could_not_read() {
        let (zone, period) = (&Zone::central_europe(), Some(Period::ending(EVENING, SECOND)));
        let left_out = vec!["a.pmc is damaged".into()];
        let summary = Summary { zone, period, samples: 1, episodes: Vec::new(), breaks: Vec::new(), left_out };
        assert!(summary.headline().ends_with("no finding in what was read"));
        assert_eq!(serde_json::to_value(summary.json()).unwrap()["left_out"][0], "a.pmc is damaged");
    }

    #[test]
    fn a_restless_night_fits_on_a_page_and_what_happened_once_stands_apart() {
        let mut episodes = Vec::from_iter((0..400).map(|minute| episode("quota_throttle", minute, "/often")));
        episodes.push(episode("quota_throttle", 300, "/once"));
        let gap = |kind, minute: u64| {
            let from = EVENING + minute * 60 * SECOND;
            Break { kind, from, to: from + minute * SECOND }
        };
        let breaks = (10..40).map(|minute| gap(BreakKind::Hole, minute)).chain([gap(BreakKind::Reboot, 100)]).collect();
        let period = Some(Period { from: EVENING, to: EVENING + 8 * 3600 * SECOND });
        let summary =
            Summary { zone: &Zone::central_europe(), period, samples: 2880, episodes, breaks, left_out: Vec::new() };
        let expected = "\
2026-12-29 22:00:00 CET to 2026-12-30 06:00:00 CET: 2880 samples, 401 episodes

2026-12-29 22:00:00 CET to 2026-12-30 04:39:10 CET  quota_throttle (warning) on CPUs 0-1
  400 times, 1h 06m in all, worst at 22:06:05: /often is held. Also named: a?[2J
  (7).

2026-12-29 22:10:00 CET to 22:39:39  hole
  30 times, 12m 15s in all, longest at 22:39:00: Nothing was recorded for 39.0
  s.

2026-12-29 23:40:00 CET to 23:41:40  reboot
  The machine rebooted, and nothing was recorded for 100 s.

2026-12-30 03:00:00 CET to 03:00:10  quota_throttle (warning) on cpu0
  10.0 s, worst at 03:00:05: /once is held. Also named: a?[2J (7).";
        assert_eq!(summary.text().join("\n"), expected);
        let json = serde_json::to_value(summary.json()).unwrap();
        assert_eq!(json["episodes"].as_array().unwrap().len(), 432);
        assert_eq!(json["episodes"][0]["from"], "2026-12-29T21:00:00.000Z");
        assert_eq!(summary.records().len(), 433);
    }
}
