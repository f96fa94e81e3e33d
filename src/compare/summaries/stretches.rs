//! Adds up a recording's samples, in batches whose differences show the noise.

use super::summary::Summary;
use crate::{
    base::units::{Nanos, span},
    compare::statistics::noise::Noise,
    metrics::{Evaluator, Snapshot},
    sample::{Context, Sample},
};
use anyhow::Result;
use std::sync::Arc;

/// A recording with more different plans than this is mostly hotplug, and the rest are left out.
const MOST_PLANS: usize = 64;
/// At this many, neighbours are joined.
const MOST_BATCHES: usize = 32;

/// The samples that were taken on one set of CPUs with one plan.
struct Stretch {
    context: Arc<Context>,
    /// Each is the sum of `batch_size` samples in a row, but for the last, which holds `in_last`.
    batches: Vec<Sample>,
    batch_size: usize,
    in_last: usize,
}

fn can_be_added(a: &Arc<Context>, b: &Arc<Context>) -> bool {
    Arc::ptr_eq(a, b) || (a.machine == b.machine && a.plan == b.plan && a.channels == b.channels)
}

fn sum<'a>(context: &Context, mut samples: impl Iterator<Item = &'a Sample>) -> Sample {
    let mut total = samples.next().cloned().unwrap_or_default();
    for sample in samples {
        total.absorb(sample, context);
    }
    total
}

impl Stretch {
    fn add(&mut self, sample: Sample) {
        if let Some(last) = self.batches.last_mut().filter(|_| self.in_last < self.batch_size) {
            last.absorb(&sample, &self.context);
            self.in_last += 1;
            return;
        }
        if self.batches.len() == MOST_BATCHES {
            self.batches = self.batches.chunks(2).map(|pair| sum(&self.context, pair.iter())).collect();
            self.batch_size *= 2;
        }
        self.batches.push(sample);
        self.in_last = 1;
    }

    fn length(&self) -> Nanos {
        self.batches.iter().map(|batch| batch.interval).fold(0, Nanos::saturating_add)
    }

    /// A stub at the end, such as `--for` leaves, would pass for one more observation.
    fn join_short_end(&mut self) {
        if let [.., before, last] = &mut self.batches[..]
            && last.interval < before.interval / 2
        {
            before.absorb(last, &self.context);
            self.batches.pop();
        }
    }

    /// A figure is a ratio of sums, not a mean of the batches' ratios, in which an idle batch would weigh as much as a
    /// busy one. Its noise therefore comes from leaving out each batch in turn (the jackknife).
    fn summary(mut self) -> Result<Summary> {
        self.join_short_end();
        let evaluator = Arc::new(Evaluator::new(self.context.clone())?);
        let without = |left_out: Option<usize>| {
            let kept = self.batches.iter().enumerate().filter(|&(index, _)| Some(index) != left_out);
            Summary::of_snapshot(&Snapshot::new(&evaluator, sum(&self.context, kept.map(|(_, batch)| batch))))
        };
        let mut whole = without(None);
        let count = self.batches.len();
        if count < 2 {
            return Ok(whole);
        }
        let remainders: Vec<Summary> = (0..count).map(|batch| without(Some(batch))).collect();
        for (index, line) in whole.lines.iter_mut().enumerate() {
            let influence = |rest: &Summary| {
                Some((count - 1) as f64 * (line.value.value()? - rest.lines.get(index)?.value.value()?))
            };
            let influences: Option<Vec<f64>> = remainders.iter().map(influence).collect();
            line.noise = influences.and_then(|series| Noise::of_series(&series));
        }
        Ok(whole)
    }
}

#[derive(Default)]
pub struct Stretches {
    stretches: Vec<Stretch>,
    whole: Nanos,
}

impl Stretches {
    pub fn add(&mut self, context: Arc<Context>, sample: Sample) {
        self.whole = self.whole.saturating_add(sample.interval);
        if let Some(stretch) = self.stretches.iter_mut().find(|stretch| can_be_added(&stretch.context, &context)) {
            // The next sample is likely to have this very context, which is quick to compare.
            stretch.context = context;
            stretch.add(sample);
        } else if self.stretches.len() < MOST_PLANS {
            self.stretches.push(Stretch { context, batches: vec![sample], batch_size: 1, in_last: 1 });
        }
    }

    /// If the CPUs or the plan changed on the way, the longest stretch stands for the whole. `None` without a sample.
    pub fn summary(self) -> Result<Option<Summary>> {
        let Some(longest) = self.stretches.into_iter().max_by_key(Stretch::length) else { return Ok(None) };
        let is_whole = longest.length() >= self.whole;
        let mut summary = longest.summary()?;
        if !is_whole {
            let whole = span(self.whole);
            summary.note = Some(format!("of {whole}: its CPUs or events changed, and this is the longest stretch"));
            summary.flaw = Some("its CPUs or events changed while it was recorded".into());
        }
        Ok(Some(summary))
    }
}
