//! Changes to what a remote pmctop measures while it runs. Each goes to its standard input as a line of JSON.

use crate::{
    base::units::{LONGEST_DELAY, Nanos, SHORTEST_DELAY, nanos},
    collect::{Collector, Options, ThreadDetail},
    metrics::selection::Selection,
    sample::Pid,
};
use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// A pmctop skips one that it does not know.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Adjustment {
    Delay(Nanos),
    /// In the words of the flags.
    Plan {
        metrics: Vec<String>,
        events: Vec<String>,
        hands_off: Option<String>,
        surveys_tasks: bool,
    },
    /// The processes whose threads are read, beside the busiest.
    Threads(BTreeSet<Pid>),
}

impl Adjustment {
    /// One of each kind. Together they hold all that can change.
    pub fn all_of(options: &Options) -> [Self; 3] {
        let plan = Self::Plan {
            metrics: options.selection.metric_flags(),
            events: options.selection.event_flags(),
            hands_off: options.hands_off.as_ref().map(ToString::to_string),
            surveys_tasks: options.surveys_tasks,
        };
        let named = match &options.thread_detail {
            ThreadDetail::BusiestAnd(named) => named.clone(),
            ThreadDetail::All => BTreeSet::new(),
        };
        [Self::Delay(options.delay), plan, Self::Threads(named)]
    }

    /// Those of `pmctop record` that have the same effect from the start.
    pub fn flags(&self) -> Vec<String> {
        match self {
            Self::Delay(delay) => vec![format!("--delay={delay}ns")],
            Self::Plan { metrics, events, hands_off, surveys_tasks } => {
                let mut flags = Vec::from_iter(metrics.iter().map(|item| format!("--metrics={item}")));
                flags.extend(events.iter().map(|group| format!("--event={group}")));
                flags.extend(hands_off.iter().map(|cpus| format!("--hands-off={cpus}")));
                flags.extend((!surveys_tasks).then(|| "--no-tasks".into()));
                flags
            }
            Self::Threads(_) => Vec::new(),
        }
    }

    /// After an error the collector goes on as before.
    pub fn apply(self, collector: &mut Collector) -> Result<()> {
        match self {
            Self::Delay(delay) => collector.set_delay(delay.clamp(nanos(SHORTEST_DELAY), nanos(LONGEST_DELAY))),
            Self::Plan { metrics, events, hands_off, surveys_tasks } => {
                let mut selection = Selection::default();
                selection.apply_flags(&metrics, &events)?;
                let hands_off = hands_off.map(|cpus| cpus.parse()).transpose().map_err(|why: String| anyhow!(why))?;
                collector.change(|options| {
                    options.selection = selection;
                    options.hands_off = hands_off;
                    options.surveys_tasks = surveys_tasks && !options.subject.lists_tasks();
                })?;
            }
            Self::Threads(named) => collector.set_thread_detail(ThreadDetail::BusiestAnd(named)),
        }
        Ok(())
    }
}
