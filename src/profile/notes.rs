//! The sentences that say what a profile lacks, and why.

use super::{
    frame::{Frame, Mode},
    report::{Incidents, Row},
    settings::Settings,
};
use crate::base::text::{counted, listed};
use std::{collections::HashMap, sync::Arc};

/// A smaller share is not worth a sentence.
const NOTABLE_PCT: f64 = 5.0;

/// The few names with a notable share, each with that share.
fn notable<'a>(shares: impl Iterator<Item = (&'a str, f64)>) -> Option<String> {
    let mut sums = HashMap::<&str, f64>::new();
    for (name, share) in shares {
        *sums.entry(name).or_default() += share;
    }
    let mut sums = Vec::from_iter(sums.into_iter().filter(|&(_, share)| share >= NOTABLE_PCT));
    sums.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
    let names = sums.iter().take(3).map(|(name, share)| format!("{name} ({share:.0}%)"));
    (!sums.is_empty()).then(|| listed(names, "and"))
}

pub fn of_incidents(incidents: Incidents) -> Vec<String> {
    let mut notes = Vec::new();
    if incidents.lost > 0 {
        let lost = counted(incidents.lost, "record");
        notes.push(format!("The kernel lost {lost} while pmctop fell behind, so the shares may be off."));
    }
    if incidents.throttled > 0 {
        let times = counted(incidents.throttled, "time");
        notes.push(format!("The kernel throttled the sampling {times} (kernel.perf_event_max_sample_rate)."));
    }
    notes
}

pub fn of_settings(settings: &Settings) -> Vec<String> {
    let mut notes = Vec::new();
    if settings.user_only {
        notes.push("Only user mode is sampled: the kernel's share needs sudo.".into());
    }
    if !settings.unable.is_empty() {
        notes.push(format!("Not sampled: {}, whose kind of core lacks {}.", settings.unable.phrase(), settings.event));
    }
    notes
}

pub fn of_names(rows: &[Row], settings: &Settings) -> Vec<String> {
    let unnamed = |is_meant: fn(&Frame) -> bool| {
        let rows = rows.iter().filter(|row| !row.site.function.has_symbol && is_meant(&row.site.function));
        notable(rows.map(|row| (row.site.function.module.as_str(), row.share_pct)))
    };
    let notes = [
        unnamed(|frame| !frame.module.starts_with('['))
            .map(|modules| format!("No names in {modules}: stripped, with no debug file, or not readable.")),
        unnamed(|frame| frame.module == "[anon]")
            .map(|code| format!("No names in {code}: a JIT compiler can give them in /tmp/perf-PID.map.")),
        unnamed(|frame| frame.mode == Mode::Kernel && frame.module == "[kernel]")
            // An interrupt can arrive after the program has entered the kernel, which has its own note then.
            .filter(|_| !settings.user_only)
            .map(|kernel| format!("No names in {kernel}: /proc/kallsyms does not give them to this user.")),
    ];
    notes.into_iter().flatten().collect()
}

/// `cut` is the weight of each process's stacks that are cut short, out of a `whole` for all processes.
pub fn of_cut_stacks(cut: &HashMap<Arc<Frame>, f64>, whole: f64) -> Option<String> {
    let processes = notable(cut.iter().map(|(process, weight)| (process.name.as_str(), 100.0 * weight / whole)))?;
    Some(format!(
        "Stacks are cut short in {processes}: code there has no frame pointers. Build it with -fno-omit-frame-pointer."
    ))
}
