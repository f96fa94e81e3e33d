//! `pmctop replay --summary`.

use super::monitor::warn_if_reduced;
use crate::{
    base::{error::Status, units::Nanos, zone::Zone},
    cli::{args::ReplayArgs, console::print},
    findings::{Episodes, Stream, WARM_UP_SAMPLES},
    output::Summary,
    recording::Timeline,
    sample::Period,
};
use anyhow::{Result, ensure};
use std::ops::RangeInclusive;

pub fn run(timeline: &mut Timeline, times: &RangeInclusive<Nanos>, args: &ReplayArgs) -> Result<Status> {
    let mut summary =
        Summary { zone: Zone::local(), period: None, samples: 0, episodes: Vec::new(), breaks: Vec::new() };
    let mut stream = Stream::default();
    let mut episodes = Episodes::default();
    let mut position = timeline.next_within(None, times);
    for (context, sample) in position.map(|first| timeline.samples_before(first, WARM_UP_SAMPLES)).unwrap_or_default() {
        stream.set_context(&context)?;
        stream.observe(&sample);
    }
    while let Some(here) = position {
        position = timeline.next_within(position, times);
        let Some((context, sample)) = timeline.sample(here) else { continue };
        if summary.samples == 0 {
            warn_if_reduced(&context);
        }
        stream.set_context(&context)?;
        if let Some(observed) = stream.observe(&sample) {
            episodes.add(&observed);
        }
        let period = Period::ending(sample.unix_time, sample.interval);
        summary.period = Some(summary.period.map_or(period, |all| all.spanning(period)));
        summary.samples += 1;
    }
    summary.episodes = episodes.list();
    // The samples do not show a break in which the chosen time begins or ends, and the files do not show one within them.
    summary.breaks = timeline.breaks();
    summary.breaks.retain(|found| found.touches(times) && !episodes.breaks().contains(found));
    summary.breaks.extend(episodes.breaks());
    summary.breaks.sort_by_key(|found| found.from);
    ensure!(summary.samples > 0 || !summary.breaks.is_empty(), args.why_no_sample(timeline));
    print(&summary, &args.display.format)
}
