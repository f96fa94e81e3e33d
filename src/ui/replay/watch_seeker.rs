//! Finds the state of a recorded watch at any place.
//!
//! A sample stands alone, but a watch is the sum of every trace before it and cannot be run backwards. So a seek starts
//! from the nearest saved copy of the state. There is a fixed number of copies, however long the recording is.

use crate::{recording::Recording, watch::Watch};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Copies that are spread evenly over the recording.
const CHECKPOINTS: usize = 16;
/// Copies from just before the last target, since one step back is usually followed by more.
const MOST_NEARBY: usize = 10;

/// The watch after a number of traces.
#[derive(Debug, Clone, Default)]
pub struct WatchState {
    pub traces: usize,
    pub watch: Option<Watch>,
}

impl WatchState {
    pub fn apply_next(&mut self, recording: &mut Recording) {
        // A damaged trace is skipped, and the watch learns of the loss from the next one's sequence number.
        if let Some((setup, trace)) = recording.trace(self.traces) {
            match &mut self.watch {
                Some(watch) if watch.is_of(&setup) => watch.apply(trace),
                _ => self.watch.insert(Watch::new(setup)).apply(trace),
            }
        }
        self.traces += 1;
    }
}

/// The scan fills these, on its own thread.
pub struct Checkpoints {
    spacing: usize,
    saved: Mutex<Vec<WatchState>>,
}

impl Checkpoints {
    pub fn new(trace_count: usize) -> Self {
        Self { spacing: trace_count.div_ceil(CHECKPOINTS).max(1), saved: Mutex::default() }
    }

    fn saved(&self) -> MutexGuard<'_, Vec<WatchState>> {
        self.saved.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Call with each state in turn.
    pub fn offer(&self, state: &WatchState) {
        // A recording that is still being made grows past the last one.
        if state.traces.is_multiple_of(self.spacing) && state.traces / self.spacing <= CHECKPOINTS {
            self.saved().push(state.clone());
        }
    }
}

/// 4, 16, 64 and so on. With copies at these distances, a long run of steps back applies only a few traces for each.
fn is_worth_saving(distance_to_target: usize) -> bool {
    distance_to_target >= 4
        && distance_to_target.is_power_of_two()
        && distance_to_target.trailing_zeros().is_multiple_of(2)
}

pub struct WatchSeeker {
    state: WatchState,
    target: usize,
    checkpoints: Arc<Checkpoints>,
    /// In order, and none beyond the target.
    nearby: Vec<WatchState>,
}

impl WatchSeeker {
    pub fn new(checkpoints: Arc<Checkpoints>) -> Self {
        Self { state: WatchState::default(), target: 0, checkpoints, nearby: Vec::new() }
    }

    /// Only chooses where to start. `step` does the work, so that the caller can answer keys in between.
    pub fn seek(&mut self, target: usize) {
        self.target = target;
        self.nearby.retain(|saved| saved.traces <= target);
        if self.state.traces > target {
            self.state = WatchState::default();
        }
        let checkpoints = self.checkpoints.saved();
        let usable = checkpoints.iter().chain(&self.nearby).filter(|saved| saved.traces <= target);
        if let Some(nearest) = usable.max_by_key(|saved| saved.traces)
            && nearest.traces > self.state.traces
        {
            self.state = nearest.clone();
        }
    }

    pub fn has_arrived(&self) -> bool {
        self.state.traces >= self.target
    }

    /// Applies one trace. Call it only before arriving.
    pub fn step(&mut self, recording: &mut Recording) {
        self.state.apply_next(recording);
        if is_worth_saving(self.target - self.state.traces) {
            if self.nearby.len() == MOST_NEARBY {
                self.nearby.remove(0);
            }
            self.nearby.push(self.state.clone());
        }
    }

    /// From 0 to 1.
    pub fn progress(&self) -> f64 {
        self.state.traces as f64 / self.target.max(1) as f64
    }

    pub fn watch(&self) -> Option<&Watch> {
        self.state.watch.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        base::units::SECOND,
        recording::Recorder,
        sample::{
            Record,
            trace::{Trace, WatchSetup},
        },
    };

    const TRACES: usize = 4000;

    /// Each trace covers a second.
    fn long_watch() -> Recording {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("watch.pmc");
        let mut recorder = Recorder::create(&path, false).unwrap();
        recorder.write(&Record::WatchStart(Arc::new(WatchSetup::default()))).unwrap();
        for sequence in 0..TRACES as u64 {
            let trace = Trace { sequence, until: (sequence + 1) * SECOND, ..Trace::default() };
            recorder.write(&Record::Trace(trace)).unwrap();
        }
        drop(recorder);
        Recording::new(crate::recording::Source::open(&path).unwrap()).unwrap()
    }

    /// Returns how many traces it took.
    fn arrive(seeker: &mut WatchSeeker, recording: &mut Recording, target: usize) -> usize {
        let mut steps = 0;
        seeker.seek(target);
        while !seeker.has_arrived() {
            seeker.step(recording);
            steps += 1;
        }
        assert_eq!(seeker.watch().map_or(0.0, |watch| watch.report().duration_s), target as f64);
        assert!(seeker.nearby.len() <= MOST_NEARBY);
        steps
    }

    #[test]
    fn stepping_back_applies_a_few_traces_and_a_jump_a_sixteenth() {
        let mut recording = long_watch();
        let checkpoints = Arc::new(Checkpoints::new(TRACES));
        let mut seeker = WatchSeeker::new(checkpoints.clone());
        // Ahead of the scan, the first seek has to read it all.
        assert_eq!(arrive(&mut seeker, &mut recording, TRACES), TRACES);
        let steps: usize = (1..=200).map(|back| arrive(&mut seeker, &mut recording, TRACES - back)).sum();
        assert!(steps < 200 * 10, "{steps}");

        let mut scanned = WatchState::default();
        while scanned.traces < TRACES {
            scanned.apply_next(&mut recording);
            checkpoints.offer(&scanned);
        }
        assert_eq!(checkpoints.saved().len(), CHECKPOINTS);
        for target in [0, 3999, 1249, 2700, 1] {
            assert!(arrive(&mut seeker, &mut recording, target) < TRACES / CHECKPOINTS);
        }
    }
}
