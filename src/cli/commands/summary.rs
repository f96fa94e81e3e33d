//! `pmctop replay --summary`.

use super::monitor::warn_if_reduced;
use crate::{
    base::{error::Status, units::Nanos, zone::Zone},
    cli::{
        args::ReplayArgs,
        console::{print, warn},
    },
    collect::clock,
    findings::{Episodes, Stream, WARM_UP_SAMPLES},
    output::Summary,
    recording::Timeline,
    sample::Period,
};
use anyhow::{Result, ensure};
use std::ops::RangeInclusive;

/// The time that should have samples. `--from` alone asks a folder for all up to now, and a file for all up to its end.
fn asked_period(timeline: &Timeline, times: &RangeInclusive<Nanos>, args: &ReplayArgs) -> Period {
    let span = timeline.span().unwrap_or_default();
    let has_end = args.to.is_some() || (args.from.is_some() && timeline.is_folder());
    Period {
        from: if args.from.is_some() { *times.start() } else { span.from },
        to: if has_end { clock::unix_time().min(*times.end()) } else { span.to },
    }
}

pub fn run(timeline: &mut Timeline, times: &RangeInclusive<Nanos>, args: &ReplayArgs) -> Result<Status> {
    let asked = asked_period(timeline, times, args);
    let mut summary = Summary {
        zone: Zone::local(),
        period: None,
        samples: 0,
        episodes: Vec::new(),
        breaks: Vec::new(),
        left_out: Vec::new(),
    };
    let mut stream = Stream::default();
    let mut episodes = Episodes::default();
    let mut latest = None;
    while let Some(position) = timeline.next_within(latest, times) {
        if let Some(breaks) = timeline.entry(latest.replace(position), position) {
            episodes.interrupt(breaks);
            for (context, sample) in timeline.samples_before(position, WARM_UP_SAMPLES) {
                stream.set_context(&context)?;
                stream.observe(sample);
            }
        }
        let Some((context, sample)) = timeline.sample(position) else { continue };
        if summary.samples == 0 {
            warn_if_reduced(&context);
        }
        let period = Period::ending(sample.unix_time, sample.interval);
        summary.period = Some(summary.period.map_or(period, |all| all.spanning(period)));
        summary.samples += 1;
        stream.set_context(&context)?;
        if let Some(observed) = stream.observe(sample) {
            episodes.add(&observed);
        }
    }
    summary.episodes = episodes.list();
    // The samples do not show a break in which the chosen time begins or ends, and the files do not show one within them.
    summary.breaks = timeline.breaks();
    summary.breaks.extend(timeline.holes_at_ends(asked, summary.period));
    summary.breaks.retain(|found| found.touches(times) && !episodes.breaks().contains(found));
    summary.breaks.extend(episodes.breaks());
    summary.breaks.sort_by_key(|found| found.from);
    ensure!(summary.samples > 0 || !summary.breaks.is_empty(), args.why_no_sample(timeline));
    summary.left_out = timeline.warnings();
    if timeline.recording().is_some_and(|recording| recording.is_of_watch() || recording.trace_count() > 0) {
        let text =
            format!("{} holds a watch, which a summary leaves out: 'pmctop report' shows it", args.path().display());
        warn(&text);
        summary.left_out.push(text);
    }
    print(&summary, &args.display.format)
}
