//! Turns the findings of each interval into episodes: what happened, from when to when, and when it was worst.

use super::{
    finding::{Finding, FindingTask, Severity},
    rules::clock::below_base,
    stream::Observation,
};
use crate::{
    base::units::Nanos,
    machine::CpuSet,
    sample::{Break, CLOCK_TOLERANCE, Period, SeriesFile},
};
use std::cmp::Reverse;

/// A finding that comes back within so many intervals goes on with its episode.
const LONGEST_PAUSE: u32 = 3;
const MOST_TASKS: usize = 8;
/// A build starts new processes without end, so only so many are counted for one episode.
const MOST_TASKS_COUNTED: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub struct Episode {
    pub id: &'static str,
    /// This and `text` are those of the worst moment.
    pub severity: Severity,
    pub text: String,
    /// The start of the first interval with the symptom, and the end of the last.
    pub from: Nanos,
    pub to: Nanos,
    /// The end of the interval in which the finding was worst.
    pub worst_at: Nanos,
    /// See `Strength::degree`.
    pub degree: f64,
    /// All that it affected at some time.
    pub cpus: CpuSet,
    /// The cgroup that it is about, if it is about one.
    pub cgroup: Option<String>,
    /// Those of the worst moment, and then those that were named most often.
    pub tasks: Vec<FindingTask>,
}

impl Episode {
    fn at_worst(finding: &Finding, period: Period) -> Self {
        Self {
            id: finding.id,
            severity: finding.severity,
            text: finding.text.clone(),
            from: period.from,
            to: period.to,
            worst_at: period.to,
            degree: finding.strength.degree,
            cpus: finding.cpus.clone(),
            cgroup: finding.cgroup.clone(),
            tasks: finding.tasks.clone(),
        }
    }

    pub fn is_worse_than(&self, other: &Self) -> bool {
        (self.severity, self.degree) > (other.severity, other.degree)
    }

    /// A slow CPU is reported at once, and its cause only when that has lasted. The episode of the cause then has it all.
    fn is_repeated_by(&self, other: &Self) -> bool {
        self.id == below_base::ID
            && below_base::FULLER.contains(&other.id)
            && other.severity >= self.severity
            && other.from <= self.from + CLOCK_TOLERANCE
            && other.to >= self.to
            && self.cpus.without(&other.cpus).is_empty()
    }
}

/// An episode that may go on.
#[derive(Debug, Clone)]
struct Ongoing {
    episode: Episode,
    /// Each process with the number of intervals that named it.
    named: Vec<(FindingTask, u64)>,
    /// The intervals since one had the finding.
    pause: u32,
}

impl Ongoing {
    fn is_of(&self, finding: &Finding) -> bool {
        self.episode.id == finding.id && self.episode.cgroup == finding.cgroup
    }

    fn extend(&mut self, finding: &Finding, period: Period) {
        let episode = &mut self.episode;
        let cpus = episode.cpus.iter().chain(finding.cpus.iter()).collect();
        let latest = Episode::at_worst(finding, period);
        if latest.is_worse_than(episode) {
            *episode = Episode { from: episode.from, ..latest };
        }
        (episode.to, episode.cpus) = (period.to, cpus);
        for task in &finding.tasks {
            if let Some((_, count)) = self.named.iter_mut().find(|(known, _)| known == task) {
                *count += 1;
                continue;
            }
            if self.named.len() == MOST_TASKS_COUNTED {
                self.named.sort_by_key(|(_, count)| Reverse(*count));
                self.named.truncate(MOST_TASKS_COUNTED / 2);
            }
            self.named.push((task.clone(), 1));
        }
    }

    fn finish(mut self) -> Episode {
        self.named.sort_by_key(|(_, count)| Reverse(*count));
        for (task, _) in self.named {
            if self.episode.tasks.len() < MOST_TASKS && !self.episode.tasks.contains(&task) {
                self.episode.tasks.push(task);
            }
        }
        self.episode
    }
}

#[derive(Debug, Clone, Default)]
pub struct Episodes {
    ended: Vec<Episode>,
    ongoing: Vec<Ongoing>,
    breaks: Vec<Break>,
    /// From the first sample, or the latest break, to the latest sample.
    unbroken: Option<Period>,
    file: Option<SeriesFile>,
}

impl Episodes {
    /// Takes each observation of a stream in turn.
    pub fn add(&mut self, Observation { snapshot, findings }: &Observation) {
        let period = Period::ending(snapshot.unix_time, snapshot.interval);
        self.add_findings(period, snapshot.context().series.as_ref(), findings);
    }

    fn add_findings(&mut self, period: Period, file: Option<&SeriesFile>, findings: &[Finding]) {
        let earliest = self.advance(period, file);
        self.ongoing.iter_mut().for_each(|ongoing| ongoing.pause += 1);
        for finding in findings.iter().filter(|finding| !finding.is_standing() && !finding.is_repetition) {
            let shows = finding.strength.held > 0;
            if shows && !self.ongoing.iter().any(|ongoing| ongoing.is_of(finding)) {
                // A lasting finding comes some intervals after its symptom, unless that was another cgroup's until now.
                let is_handed_over =
                    self.ongoing.iter().any(|other| other.episode.id == finding.id && other.pause == 1);
                let held = if is_handed_over { period.length() } else { finding.strength.held };
                let from = period.to.saturating_sub(held).max(earliest);
                let episode = Episode::at_worst(finding, Period { from, ..period });
                self.ongoing.push(Ongoing { episode, named: Vec::new(), pause: 0 });
            }
            if let Some(ongoing) = self.ongoing.iter_mut().find(|ongoing| ongoing.is_of(finding)) {
                ongoing.pause = 0;
                if shows {
                    ongoing.extend(finding, period);
                }
            }
        }
        let over = self.ongoing.extract_if(.., |ongoing| ongoing.pause >= LONGEST_PAUSE);
        self.ended.extend(over.map(Ongoing::finish));
    }

    /// Ends every episode, since nothing is known of the time up to the next observation but that it has these breaks.
    pub fn interrupt(&mut self, breaks: impl IntoIterator<Item = Break>) {
        self.breaks.extend(breaks);
        self.ended.extend(self.ongoing.drain(..).map(Ongoing::finish));
        self.unbroken = None;
    }

    /// Notes any break before this period. Returns where the unbroken time begins.
    fn advance(&mut self, period: Period, file: Option<&SeriesFile>) -> Nanos {
        if let Some(earlier) = self.unbroken
            && let Some(found) = Break::find(Period { from: earlier.to, to: period.from }, self.file.as_ref(), file)
        {
            self.interrupt([found]);
        }
        if self.file.as_ref() != file {
            self.file = file.cloned();
        }
        let unbroken = self.unbroken.get_or_insert(period);
        unbroken.to = period.to;
        unbroken.from
    }

    /// By their start, with those that are still going on.
    pub fn list(&self) -> Vec<Episode> {
        let mut all = self.ended.clone();
        all.extend(self.ongoing.iter().cloned().map(Ongoing::finish));
        let causes = Vec::from_iter(all.iter().filter(|episode| below_base::FULLER.contains(&episode.id)).cloned());
        all.retain(|episode| !causes.iter().any(|cause| episode.is_repeated_by(cause)));
        all.sort_by_key(|episode| episode.from);
        all
    }

    pub fn is_empty(&self) -> bool {
        self.ended.is_empty() && self.ongoing.is_empty()
    }

    pub fn breaks(&self) -> &[Break] {
        &self.breaks
    }

    /// Bounds their number where the times cannot be trusted.
    pub fn keep_latest(&mut self, count: usize) {
        self.ended.drain(..self.ended.len().saturating_sub(count));
        self.breaks.drain(..self.breaks.len().saturating_sub(count));
    }

    /// Drops what had ended by then.
    pub fn forget_before(&mut self, unix_time: Nanos) {
        self.ended.retain(|episode| episode.to >= unix_time);
        self.breaks.retain(|found| found.from.max(found.to) >= unix_time);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{base::units::SECOND, findings::finding::Strength};

    /// On the CPU and of the process whose number is `degree`.
    fn finding(held: u64, degree: u32) -> Finding {
        let task = FindingTask { pid: degree, name: "p".into() };
        let mut finding = Finding::new("busy", Severity::Warning, CpuSet::one(degree), degree.to_string());
        finding.strength = Strength { held: held * SECOND, degree: degree.into() };
        finding.with_tasks(vec![task])
    }

    /// Takes intervals of a second, each by its end.
    fn episodes(intervals: impl IntoIterator<Item = (u64, Option<Finding>)>) -> Episodes {
        let mut episodes = Episodes::default();
        for (second, finding) in intervals {
            episodes.add_findings(Period::ending(second * SECOND, SECOND), None, finding.as_slice());
        }
        episodes
    }

    fn times(episodes: &Episodes) -> Vec<[u64; 3]> {
        episodes.list().iter().map(|own| [own.from, own.worst_at, own.to].map(|time| time / SECOND)).collect()
    }

    #[test]
    fn an_episode_covers_the_symptom_and_has_the_words_of_its_worst_moment() {
        let reported = [(3, 2), (4, 7), (5, 4), (6, 4), (0, 4), (0, 4)].map(|(held, degree)| finding(held, degree));
        let episodes =
            episodes((1..20).map(|second| (second, reported.get((second as usize).wrapping_sub(5)).cloned())));
        assert_eq!(times(&episodes), [[2, 6, 8]]);
        let episode = &episodes.list()[0];
        assert_eq!((&*episode.text, episode.cpus.to_string()), ("7", "2,4,7".into()));
        assert_eq!(Vec::from_iter(episode.tasks.iter().map(|task| task.pid)), [7, 4, 2]);
    }

    #[test]
    fn a_short_pause_is_bridged_and_a_hole_is_not() {
        let held_in = [1, 4, 8, 20];
        let mut episodes =
            episodes((1..=8).chain([20]).map(|second| (second, held_in.contains(&second).then(|| finding(3, 1)))));
        assert_eq!(times(&episodes), [[0, 1, 4], [5, 8, 8], [19, 20, 20]]);
        assert_eq!(episodes.breaks()[0].text(), "Nothing was recorded for 11.0 s.");
        episodes.forget_before(5 * SECOND);
        assert_eq!((episodes.list().len(), episodes.breaks().len()), (2, 1));
    }

    #[test]
    fn a_clock_that_keeps_going_back_cannot_pile_them_up() {
        let mut episodes = episodes((1..100).rev().map(|second| (second, Some(finding(1, 1)))));
        episodes.keep_latest(2);
        assert_eq!((times(&episodes), episodes.breaks().len()), (vec![[0, 1, 1], [1, 2, 2], [2, 3, 3]], 2));
    }

    #[test]
    fn a_slow_cpu_has_no_episode_beside_that_of_its_cause() {
        let ids = |cause_held| {
            let [slow, hot] = [(below_base::ID, 1), ("thermal_throttle", cause_held)];
            let of = |second| if second < 6 { slow } else { hot };
            let all =
                episodes((1..8).map(|second| (second, Some(Finding { id: of(second).0, ..finding(of(second).1, 1) }))));
            Vec::from_iter(all.list().iter().map(|episode| episode.id))
        };
        assert_eq!(ids(6), ["thermal_throttle"]);
        assert_eq!(ids(3), [below_base::ID, "thermal_throttle"]);
    }

    #[test]
    fn each_cgroup_has_its_own_episode() {
        let of = |second| finding(second, 1).in_cgroup(Some(if (10..=11).contains(&second) { "/b" } else { "/a" }));
        assert_eq!(times(&episodes((1..=15).map(|second| (second, Some(of(second)))))), [[0, 1, 15], [9, 10, 11]]);
    }
}
