//! The samples of a recording.

use super::{
    html::{
        charts::{self, Curve, quantity},
        parts,
    },
    section::{Section, Tone, Verdict},
};
use crate::{
    base::{
        text::{counted, listed},
        units::{Nanos, compact, seconds, span},
        zone::Zone,
    },
    compare::{Part, Summary},
    findings::{Episodes, Observation, Severity},
    metrics::{
        Figure,
        history::{HistoryBuilder, SeriesName},
    },
    output::{document::Document, grid::Grid, summary, text::hanging},
    sample::{CLOCK_TOLERANCE, Period},
};
use indexmap::IndexSet;
use maud::html;

const CHARTED: [&str; 5] = ["busy_pct", "ghz", "ipc", "celsius", "watts"];

/// What happened over a recording, gathered as it is read.
#[derive(Default)]
pub struct Course {
    episodes: Episodes,
    history: HistoryBuilder,
    period: Option<Period>,
    samples: u64,
    /// Without its holes, which would squeeze the curves.
    recorded: Nanos,
    /// What the machine or our rights kept from being measured.
    shortcomings: IndexSet<String>,
}

impl Course {
    pub fn add(&mut self, observation: &Observation) {
        let Observation { snapshot, findings } = observation;
        self.episodes.add(observation);
        self.shortcomings.extend(findings.iter().filter(|own| own.is_standing()).map(|own| own.text.clone()));
        self.period.get_or_insert(Period::ending(snapshot.unix_time, snapshot.interval)).to = snapshot.unix_time;
        self.samples += 1;
        self.recorded = self.recorded.saturating_add(snapshot.interval);
        self.history.advance(seconds(self.recorded));
        let row = snapshot.system_row();
        for key in CHARTED {
            if let Some(column) = snapshot.evaluator.column_of(key) {
                let name = SeriesName { key: key.into(), scope: "system".into(), id: 0 };
                self.history.add(name, &snapshot.evaluator.rows[row].cpus, snapshot.row(row)[column]);
            }
        }
    }

    fn verdict(&self, flaw: Option<&str>) -> Verdict {
        let episodes = self.episodes.list();
        let worst = episodes.iter().reduce(|worst, next| if next.is_worse_than(worst) { next } else { worst });
        let length = span(self.recorded);
        let mut text = match worst {
            None => format!("{length} were recorded."),
            Some(worst) => {
                let ids: IndexSet<_> = episodes.iter().map(|episode| episode.id).collect();
                let count = counted(episodes.len() as u64, "episode");
                format!("{count} of {} in {length}. At the worst: {}", listed(ids, "and"), worst.text)
            }
        };
        let unrecorded = self.episodes.breaks().iter().map(|found| found.unrecorded()).fold(0, Nanos::saturating_add);
        if unrecorded > CLOCK_TOLERANCE {
            text += &format!(" Nothing is known of {} in between.", span(unrecorded));
        }
        text.extend(flaw.map(|flaw| format!(" The figures are not whole, as {flaw}.")));
        text.extend(self.shortcomings.iter().map(|shortcoming| format!(" {shortcoming}")));
        let (tone, word) = match worst.map(|worst| worst.severity) {
            Some(Severity::Critical) => (Tone::Bad, "critical"),
            Some(Severity::Warning) => (Tone::Doubtful, "warning"),
            _ if flaw.is_some() => (Tone::Doubtful, "not whole"),
            Some(Severity::Notice) => (Tone::Neutral, "notice"),
            None => (Tone::Neutral, "no finding"),
        };
        Verdict { tone, word, text }
    }
}

fn totals(summary: &Summary) -> Grid {
    let mut grid = Grid::new("<>");
    grid.row(["Over the whole time", ""]);
    for line in summary.lines.iter().filter(|line| line.value.value().is_some()) {
        grid.row([line.key.clone(), line.value.marked(compact)]);
    }
    grid
}

fn cores(cores: &[Part]) -> Grid {
    let keys =
        Vec::from_iter(CHARTED.into_iter().filter(|key| cores.iter().any(|core| core.figures.contains_key(*key))));
    let mut grid = Grid::new("<<>");
    grid.row(["Core", "CPUs"].iter().chain(&keys));
    for core in cores {
        let cell = |key: &&str| core.figures.get(*key).map_or("-".into(), |figure| Figure::marked(*figure, compact));
        grid.row([core.place.to_string(), core.cpus.to_string()].into_iter().chain(keys.iter().map(cell)));
    }
    grid
}

pub fn section(name: &str, course: &Course, figures: &Summary) -> Section {
    let Course { period, samples, .. } = *course;
    let (episodes, breaks) = (course.episodes.list(), course.episodes.breaks().into());
    let events = summary::Summary { zone: Zone::local(), period, samples, episodes, breaks, left_out: Vec::new() };
    let (totals, cores) = (totals(figures), cores(&figures.cores));
    let history = course.history.history();
    let page = html! {
        h2 { "What happened" }
        p { (events.headline()) }
        @for entry in events.entries() { h3 { (entry.title) } div.note { (events.times(entry.period)) } div { (entry.text) } }
        h2 { "The figures" }
        @for series in &history.series {
            @let title = format!("{} of the machine, over the recorded time", quantity(&series.name.key));
            (charts::over_time(&title, &history.times_s, vec![Curve { label: title.clone(), series, is_flagged: false }], &[]))
        }
        (parts::table(&totals))
        (parts::table(&cores))
        p.note { (parts::MARKS) " A core has no clock or IPC here where they would only tell how idle it was." }
        (parts::machine(&figures.processor, figures.host.as_ref()))
    };
    let host = figures.host.as_ref().map(|host| format!("Host {}, Linux {}, ", host.name, host.kernel));
    let mut blocks = vec![hanging("", &(host.unwrap_or_default() + &figures.processor)), events.text(), totals.lines()];
    blocks.extend((!figures.cores.is_empty()).then(|| cores.lines()));
    Section::new(
        format!("Recording in {name}"),
        course.verdict(figures.flaw.as_deref()),
        blocks.join(&String::new()),
        page,
    )
}
