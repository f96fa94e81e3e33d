//! Divides a stretch of time among its causes, so that the parts add up to the whole.

use crate::{
    base::units::Nanos,
    watch::report::{Cause, Length, Part},
};
use std::ops::Range;

/// Beyond these, the smallest parts of each cause share one.
const MOST_PARTS: usize = 16;

#[derive(Debug, Clone)]
pub struct Span {
    pub time: Range<Nanos>,
    pub cause: Cause,
    pub name: String,
}

pub struct Breakdown {
    whole: Range<Nanos>,
    /// In order, with no hole and no overlap.
    spans: Vec<Span>,
}

impl Breakdown {
    /// All of it is unknown at first.
    pub fn new(whole: Range<Nanos>) -> Self {
        Self { spans: vec![Span { time: whole.clone(), cause: Cause::Unknown, name: "unknown".into() }], whole }
    }

    /// Returns the index of the span that starts at `at`.
    fn split(&mut self, at: Nanos) -> usize {
        let index = self.spans.partition_point(|span| span.time.start < at);
        if let Some(before) = self.spans[..index].last_mut()
            && before.time.end > at
        {
            let rest = Span { time: at..before.time.end, ..before.clone() };
            before.time.end = at;
            self.spans.insert(index, rest);
        }
        index
    }

    /// Gives some of the time to a cause, in place of whatever had it.
    pub fn assign(&mut self, time: Range<Nanos>, cause: Cause, name: &str) {
        let time = time.start.max(self.whole.start)..time.end.min(self.whole.end);
        if !time.is_empty() {
            let replaced = self.split(time.start)..self.split(time.end);
            self.spans.splice(replaced, [Span { time, cause, name: name.into() }]);
        }
    }

    /// The stretches that a cause has so far.
    pub fn times_of(&self, cause: Cause) -> Vec<Range<Nanos>> {
        self.spans.iter().filter(|span| span.cause == cause).map(|span| span.time.clone()).collect()
    }

    pub fn into_spans(self) -> Vec<Span> {
        self.spans
    }

    pub fn into_parts(self) -> Vec<Part> {
        let mut parts = Vec::new();
        for Span { time, cause, name } in self.spans {
            add_part(&mut parts, Part { cause, name, us: Length(time.end.saturating_sub(time.start)) });
        }
        let mut lengths: Vec<Length> = parts.iter().map(|part| part.us).collect();
        lengths.sort_unstable_by(|a, b| b.cmp(a));
        let Some(&too_small) = lengths.get(MOST_PARTS) else { return parts };
        let mut merged = Vec::new();
        for part in parts {
            add_part(&mut merged, if part.us > too_small { part } else { Part { name: "others".into(), ..part } });
        }
        merged
    }
}

pub fn add_part(parts: &mut Vec<Part>, more: Part) {
    match parts.iter_mut().find(|part| part.cause == more.cause && part.name == more.name) {
        Some(part) => part.us.0 += more.us.0,
        None => parts.push(more),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn the_parts_add_up_however_they_overlap(times in prop::collection::vec((0..300u64, 0..300u64), 0..60)) {
            let mut breakdown = Breakdown::new(50..250);
            for (start, end) in times {
                breakdown.assign(start..end, Cause::Task, &start.to_string());
            }
            prop_assert_eq!(breakdown.into_parts().iter().map(|part| part.us.0).sum::<u64>(), 200);
        }
    }
}
