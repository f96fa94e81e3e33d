//! Reads a whole recording once, while it already plays, for the places that keys can jump to.

use super::watch_seeker::{Checkpoints, WatchState};
use crate::{findings::Stream, recording::Recording, ui::shared::Shared, watch::Watch};
use anyhow::Result;

pub fn run(mut recording: Recording, checkpoints: &Checkpoints, shared: &Shared) -> Result<()> {
    let mut stream = Stream::default();
    let mut last_findings = Vec::new();
    let mut state = WatchState::default();
    let mut worst_gap = 0;
    for index in 0..recording.len() {
        while state.traces < recording.traces_before(index) {
            state.apply_next(&mut recording);
            checkpoints.offer(&state);
        }
        let Some((context, sample)) = recording.sample(index) else { continue };
        stream.set_context(&context)?;
        let Some(observed) = stream.observe(&sample) else { continue };
        // A finding that always holds, such as a missing PMU, is no place to jump to.
        let findings = observed.findings.iter().filter(|finding| !finding.is_standing());
        let begun = findings.clone().filter(|finding| !last_findings.contains(&finding.id));
        if let Some(severity) = begun.map(|finding| finding.severity).max()
            && let Some(playback) = &mut shared.model().playback
        {
            playback.onsets.insert(index, severity);
        }
        let gap = state.watch.as_ref().map_or(0, Watch::latest_worst);
        if gap > worst_gap
            && let Some(playback) = &mut shared.model().playback
        {
            worst_gap = gap;
            playback.worst_gap = Some(index);
        }
        last_findings = findings.map(|finding| finding.id).collect();
    }
    let warnings = recording.warnings();
    if let Some(playback) = &mut shared.model().playback {
        playback.is_scanned = true;
    }
    if !warnings.is_empty() {
        shared.notify(warnings.join(". "));
    }
    shared.redraw();
    Ok(())
}
