//! Adds samples up by function and by stack, in bounded memory.

use super::{
    calls,
    frame::{Frame, Site},
    notes,
    report::{Incidents, Report, Row},
    sample::Sample,
    settings::Settings,
    tree::TreeBuilder,
    weights::Weights,
};
use crate::base::units::Nanos;
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

/// With more, the rarer half becomes one row.
const MOST_FUNCTIONS: usize = 20_000;

#[derive(Debug, Clone)]
pub struct Tally {
    settings: Arc<Settings>,
    pub started: Nanos,
    pub incidents: Incidents,
    functions: HashMap<Site, Weights>,
    tree: TreeBuilder,
    /// For each process, the weight of its stacks that are cut short.
    cut: HashMap<Arc<Frame>, f64>,
}

impl Tally {
    pub fn new(settings: Arc<Settings>, started: Nanos) -> Self {
        let (functions, tree, cut) = Default::default();
        Self { settings, started, incidents: Incidents::default(), functions, tree, cut }
    }

    /// An empty one with the same settings.
    pub fn restarted(&self, now: Nanos) -> Self {
        Self::new(self.settings.clone(), now)
    }

    pub fn add(&mut self, sample: &Sample) {
        let Some(function) = sample.stack.first() else { return };
        let site = Site { process: sample.process.clone(), function: function.clone() };
        self.functions.entry(site).or_default().merge(Weights::of(sample));
        if self.functions.len() > MOST_FUNCTIONS {
            self.merge_rare();
        }
        if sample.roles.share && self.settings.has_stacks {
            let weight = if self.settings.is_clock { 1 } else { sample.weight };
            self.tree.add([&sample.process].into_iter().chain(sample.stack.iter().rev()), weight);
            if sample.is_cut_short() {
                *self.cut.entry(sample.process.clone()).or_default() += sample.weight as f64;
            }
        }
    }

    fn merge_rare(&mut self) {
        let mut samples = Vec::from_iter(self.functions.values().map(Weights::samples));
        let (_, &mut median, _) = samples.select_nth_unstable(self.functions.len() / 2);
        let mut rare = Weights::default();
        for (_, weights) in self.functions.extract_if(|_, weights| weights.samples() <= median) {
            rare.merge(weights);
        }
        self.functions.entry(Site { process: Frame::rare(), function: Frame::rare() }).or_default().merge(rare);
        let processes: HashSet<_> = self.functions.keys().map(|site| &site.process).collect();
        self.cut.retain(|process, _| processes.contains(process));
    }

    pub fn report(&self, now: Nanos) -> Report {
        let whole: f64 = self.functions.values().map(|weights| weights.share.events).sum();
        let mut rows = Vec::new();
        for (site, weights) in self.functions.iter().filter(|(_, weights)| weights.share.events > 0.0) {
            let (samples, share_pct) = (weights.share.samples, 100.0 * weights.share.events / whole);
            rows.push(Row { site: site.clone(), samples, share_pct, ipc: weights.ipc(), mpki: weights.mpki() });
        }
        rows.sort_unstable_by(|a, b| {
            let by_name =
                || (&a.site.function.name, &a.site.process.name).cmp(&(&b.site.function.name, &b.site.process.name));
            b.share_pct.total_cmp(&a.share_pct).then_with(by_name)
        });
        let tree = self.tree.build();
        Report {
            settings: self.settings.clone(),
            elapsed: now.saturating_sub(self.started),
            samples: rows.iter().map(|row| row.samples).sum(),
            incidents: self.incidents,
            notes: [
                notes::of_incidents(self.incidents),
                notes::of_settings(&self.settings),
                notes::of_names(&rows, &self.settings),
            ]
            .concat(),
            cut_stacks: notes::of_cut_stacks(&self.cut, whole),
            rows,
            calls: calls::of_all(&tree),
            tree,
        }
    }
}
