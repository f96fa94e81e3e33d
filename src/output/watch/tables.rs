//! The tables and remarks about one watched CPU, which the printed report and the Watch view share.

use crate::{
    base::{
        text::counted,
        units::compact,
        zone::{TIME_MILLIS, Zone},
    },
    output::{grid::Grid, text::strings},
    watch::report::{Bin, ChainReport, CpuReport, Gaps, Length, Named, ProbeReport, SpikeReport},
};

const MOST_LISTED: usize = 12;
const BAR_WIDTH: u64 = 30;

/// Its first row is the heading. With nothing to list, it has no rows at all.
type Table = Grid;

pub struct NamedGaps<'a> {
    pub name: &'static str,
    /// `None` if they are unknown.
    pub gaps: Option<&'a Gaps>,
}

pub fn gap_kinds(cpu: &CpuReport) -> Vec<NamedGaps<'_>> {
    let mut kinds = vec![
        NamedGaps { name: "preemptions", gaps: Some(&cpu.preemptions) },
        NamedGaps { name: "sleeps", gaps: Some(&cpu.sleeps) },
        NamedGaps { name: "idle", gaps: cpu.idle.as_ref() },
    ];
    if cpu.latency.is_some() {
        kinds.push(NamedGaps { name: "latency", gaps: cpu.latency.as_ref() });
    }
    if cpu.interrupt_time.is_some() {
        kinds.push(NamedGaps { name: "interrupts", gaps: cpu.interrupt_time.as_ref() });
    }
    if cpu.noise().is_some() {
        kinds.push(NamedGaps { name: "noise", gaps: cpu.noise() });
    }
    kinds
}

fn table(alignments: &'static str, heading: &[&str], rows: Vec<Vec<String>>) -> Table {
    if rows.is_empty() {
        return Table::default();
    }
    let left_out = rows.len().saturating_sub(MOST_LISTED);
    let mut grid = Grid::new(alignments);
    grid.row(heading);
    for row in rows.into_iter().take(MOST_LISTED) {
        grid.row(row);
    }
    grid.footnote = (left_out > 0).then(|| format!("and {left_out} more, which --format json lists"));
    grid
}

fn or_dash(length: Option<Length>) -> String {
    length.map_or("-".into(), |length| length.to_string())
}

fn gap_totals(cpu: &CpuReport) -> Table {
    let mut rows = Vec::new();
    for NamedGaps { name, gaps } in gap_kinds(cpu) {
        rows.push(match gaps {
            Some(Gaps { count: 0, .. }) if name != "preemptions" => continue,
            // The threads' own table gives it.
            Some(_) if name == "latency" && !cpu.threads.is_empty() => continue,
            Some(_) if name == "noise" => continue,
            Some(Gaps { count, total_us, p99_us, max_us, .. }) => {
                vec![name.into(), count.to_string(), total_us.to_string(), p99_us.to_string(), max_us.to_string()]
            }
            None => strings([name, "-", "-", "-", "-"]),
        });
    }
    table("<>", &["Gaps", "count", "total", "p99", "max"], rows)
}

/// All that a spinning probe lost, and then each source's part in it.
fn noise(cpu: &CpuReport) -> Table {
    let sources = cpu.probe.iter().flat_map(ProbeReport::sources).map(|source| (source.name.into_str(), &source.time));
    let mut rows = Vec::new();
    for (name, gaps) in cpu.noise().map(|noise| ("all", noise)).into_iter().chain(sources) {
        let Gaps { count, total_us, p99_us, max_us, .. } = gaps;
        rows.push(vec![name.into(), count.to_string(), total_us.to_string(), p99_us.to_string(), max_us.to_string()]);
    }
    table("<>", &["Noise", "count", "total", "p99", "max"], rows)
}

fn intruders(cpu: &CpuReport) -> Table {
    let mut rows = Vec::new();
    for intruder in &cpu.intruders {
        rows.push(vec![
            if intruder.allowed { format!("{} (allowed)", intruder.name) } else { intruder.name.clone() },
            intruder.tasks.to_string(),
            intruder.runs.to_string(),
            intruder.total_us.to_string(),
            intruder.max_us.to_string(),
            or_dash(intruder.period_us),
        ]);
    }
    table("<>", &["Intruders", "tasks", "runs", "total", "longest", "period"], rows)
}

fn worst_gaps(cpu: &CpuReport) -> Table {
    let mut rows = Vec::new();
    for gap in &cpu.worst_gaps {
        let time = Zone::local().restate(&gap.time, TIME_MILLIS);
        let cause = if gap.open { format!("{} (still open)", gap.cause) } else { gap.cause.clone() };
        rows.push(vec![gap.kind.into_str().into(), gap.length_us.to_string(), time, cause]);
    }
    table("<><", &["Worst gaps", "length", "at", "cause"], rows)
}

fn periodic_threads(cpu: &CpuReport) -> Table {
    let mut rows = Vec::new();
    for thread in &cpu.threads {
        let mut row = vec![format!("{} {}", thread.name, thread.tid), thread.activations.to_string()];
        for spread in [&thread.period, &thread.run] {
            row.extend([spread.min_us.to_string(), or_dash(spread.p99_us), spread.max_us.to_string()]);
        }
        rows.push(row);
    }
    table("<>", &["Periodic", "wakes", "period min", "p99", "max", "run min", "p99", "max"], rows)
}

/// They belong to the whole watch, and not to one CPU.
pub fn chains(chains: &[ChainReport]) -> Vec<String> {
    chain_grid(chains).lines()
}

pub fn chain_grid(chains: &[ChainReport]) -> Table {
    let mut rows = Vec::new();
    for chain in chains {
        rows.push(match &chain.time {
            Some(time) => vec![chain.name(), time.count.to_string(), time.p99_us.to_string(), time.max_us.to_string()],
            None => strings([&chain.name(), "-", "-", "-"]),
        });
    }
    table("<>", &["Chains", "cycles", "p99", "max"], rows)
}

/// Why the chains that have no time have none.
pub fn chain_remarks(chains: &[ChainReport]) -> Vec<String> {
    let remark =
        |chain: &ChainReport| Some(format!("{} has no time, as {}.", chain.name(), chain.time_missing.as_ref()?));
    chains.iter().filter_map(remark).collect()
}

/// These would make the table of periodic threads wider than 80 columns.
fn cycles(cpu: &CpuReport) -> Table {
    let count = |count: Option<u64>| count.map_or("-".into(), |count| count.to_string());
    let mut rows = Vec::new();
    for thread in cpu.threads.iter().filter(|own| own.missed_cycles.is_some() || own.migrations > Some(0)) {
        rows.push(vec![
            format!("{} {}", thread.name, thread.tid),
            count(thread.missed_cycles),
            count(thread.migrations),
        ]);
    }
    table("<>", &["Threads", "missed cycles", "migrations"], rows)
}

fn latencies(cpu: &CpuReport) -> Table {
    let mut rows = Vec::new();
    for thread in &cpu.threads {
        let Some(latency) = &thread.wakeups.latency else { continue };
        let mut row = vec![format!("{} {}", thread.name, thread.tid), latency.count.to_string()];
        row.extend([latency.p99_us.to_string(), latency.max_us.to_string()]);
        for part in [&thread.wakeups.timer_latency, &thread.wakeups.thread_latency] {
            row.push(or_dash(part.as_ref().filter(|part| part.count > 0).map(|part| part.max_us)));
        }
        rows.push(row);
    }
    table("<>", &["Wake-up latency", "count", "p99", "max", "timer max", "thread max"], rows)
}

fn typical_runs(cpu: &CpuReport) -> Table {
    let count = |value: Option<u64>| value.map_or("-".into(), |value| compact(value as f64));
    let ratio = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.2}"));
    let mut rows = Vec::new();
    for thread in &cpu.threads {
        let Some(run) = thread.typical else { continue };
        let name = format!("{} {}", thread.name, thread.tid);
        rows.push(vec![
            name,
            count(run.instructions),
            ratio(run.ipc),
            ratio(run.ghz),
            ratio(run.cache_mpki),
            count(run.page_faults),
        ]);
    }
    table("<>", &["Typical run", "instructions", "IPC", "GHz", "cache MPKI", "page faults"], rows)
}

fn rates(title: &str, sources: &[Named], duration_s: f64) -> Table {
    let mut rows = Vec::new();
    for Named { name, count } in sources {
        rows.push(vec![name.clone(), count.to_string(), compact(*count as f64 / duration_s.max(1e-9))]);
    }
    table("<>", &[title, "count", "per s"], rows)
}

fn handlers(cpu: &CpuReport) -> Table {
    let mut rows = Vec::new();
    for handler in &cpu.handlers {
        rows.push(vec![
            handler.name.clone(),
            handler.count.to_string(),
            handler.total_us.to_string(),
            handler.max_us.to_string(),
        ]);
    }
    table("<>", &["Handlers", "count", "total", "longest"], rows)
}

fn events(cpu: &CpuReport) -> Table {
    let mut rows = Vec::new();
    for (name, count) in &cpu.counts {
        rows.push(vec![name.clone(), marked(cpu, name, count.map(compact))]);
    }
    table("<>", &["Events", "count"], rows)
}

/// Those that have any rows.
pub fn grids(cpu: &CpuReport, duration_s: f64) -> Vec<Table> {
    let mut tables = vec![
        noise(cpu),
        latencies(cpu),
        gap_totals(cpu),
        intruders(cpu),
        worst_gaps(cpu),
        periodic_threads(cpu),
        cycles(cpu),
        typical_runs(cpu),
        rates("Interrupts", &cpu.interrupts, duration_s),
        rates("Softirqs", &cpu.softirqs, duration_s),
        handlers(cpu),
        events(cpu),
    ];
    tables.retain(|table| !table.rows().is_empty());
    tables
}

/// The same as lines of text.
pub fn tables(cpu: &CpuReport, duration_s: f64) -> Vec<Vec<String>> {
    grids(cpu, duration_s).iter().map(Grid::lines).collect()
}

/// The few that a printed report needs. What they leave out is on the screen and in the JSON.
pub fn for_print(cpu: &CpuReport, duration_s: f64) -> Vec<Vec<String>> {
    let has_latency = cpu.latency.as_ref().is_some_and(|latency| latency.count > 0);
    let mut tables = vec![noise(cpu), latencies(cpu), periodic_threads(cpu), cycles(cpu), typical_runs(cpu)];
    let has_lost_time = cpu.preemptions.count > 0 || !cpu.handlers.is_empty();
    if has_lost_time || (cpu.threads.is_empty() && cpu.sleeps.count > 0) {
        tables.push(gap_totals(cpu));
    }
    tables.push(intruders(cpu));
    // Without latencies, a late wake-up shows only here.
    if cpu.preemptions.count > 0 || (!has_latency && !cpu.intruders.is_empty()) {
        tables.push(worst_gaps(cpu));
    }
    tables.extend([rates("Interrupts", &cpu.interrupts, duration_s), handlers(cpu), events(cpu)]);
    tables.push(match (cpu.noise(), &cpu.latency) {
        (Some(noise), _) => histogram("noise", noise),
        (None, Some(latency)) if has_latency => histogram("latency", latency),
        _ => histogram("preemptions", &cpu.preemptions),
    });
    tables.iter().map(Grid::lines).filter(|lines| !lines.is_empty()).collect()
}

pub fn time_of(spike: &SpikeReport) -> String {
    Zone::local().restate(&spike.time, TIME_MILLIS)
}

/// A spike's parts, and its events to the microsecond.
pub fn spike_timeline(spike: &SpikeReport) -> [Vec<String>; 2] {
    let microseconds = |length: Length| format!("{:.1}", length.0 as f64 / 1e3);
    let mut parts = Grid::new("><");
    parts.row(["us", "Parts"]);
    for part in &spike.parts {
        parts.row([microseconds(part.us), part.name.clone()]);
    }
    let mut events = Grid::new("><");
    events.row(["at us", "Events"]);
    for event in &spike.events {
        events.row([microseconds(event.at_us), event.text.clone()]);
    }
    events.row([microseconds(spike.duration_us), if spike.open { "it goes on" } else { "it ends" }.into()]);
    [parts.lines(), events.lines()]
}

/// A figure, with `~` before it if it is an estimate.
fn marked(cpu: &CpuReport, key: &str, figure: Option<String>) -> String {
    match figure {
        Some(figure) if !cpu.marks.of(key).is_empty() => format!("~{figure}"),
        Some(figure) => figure,
        None => "-".into(),
    }
}

/// The figures that need no table.
pub fn remarks(cpu: &CpuReport) -> String {
    let ratio = |value: f64| format!("{value:.2}");
    let mut text = format!(
        "IPC {}, {} {}, SMIs {}, steal {}",
        marked(cpu, "ipc", cpu.ipc.map(ratio)),
        cpu.vendor.clock_names().ratio(),
        marked(cpu, "thread_per_ref", cpu.thread_per_ref.map(ratio)),
        marked(cpu, "smi", cpu.smi.map(|count| count.to_string())),
        or_dash(cpu.steal_us),
    );
    if let Some(median) = cpu.probe.as_ref().and_then(|probe| probe.median_us) {
        text += &format!(", median {} {median}", if cpu.noise().is_some() { "noise" } else { "latency" });
    }
    if let Some(available) = cpu.available_pct {
        text += &format!(", CPU {available:.4}% available");
    }
    for sibling in &cpu.siblings {
        let busy = sibling.busy_pct.map_or("-".into(), |busy| format!("{busy:.0}%"));
        text += &format!(", sibling cpu{} {busy} busy", sibling.cpu);
    }
    text += &format!(
        ". pmctop interrupted this CPU {} during the watch, and a few times to set up and tear down.",
        marked(cpu, "own_interrupts", Some(counted(cpu.own_interrupts, "time")))
    );
    if let Some(count @ 1..) = cpu.migrations {
        text += &format!(" A thread of the workload came here from another CPU {}.", counted(count, "time"));
    }
    if cpu.counter_interrupts > 0 {
        text += &format!(
            " Its counters caused about {} of those, by overflowing or by taking turns.",
            cpu.counter_interrupts
        );
    }
    if let Some(why) = cpu.latency_missing.as_ref().filter(|_| cpu.sleeps.count > 0) {
        text += &format!(" Wake-up latency is missing, as {why}.");
    }
    if !cpu.marks.is_empty() {
        text += " Figures marked ~ are estimates.";
    }
    text
}

pub fn bin_label(bin: &Bin) -> String {
    match bin.below_us.map(|below| below.0 as f64 / 1e3) {
        Some(us @ ..1e3) => format!("< {us} us"),
        Some(us @ ..1e6) => format!("< {} ms", us / 1e3),
        Some(us) => format!("< {} s", us / 1e6),
        None => "longer".into(),
    }
}

/// Those with anything in them. A spike lies many empty bins away from the rest.
pub fn used_bins(gaps: &Gaps) -> Vec<&Bin> {
    gaps.histogram.iter().filter(|bin| bin.count > 0).collect()
}

fn histogram(name: &str, gaps: &Gaps) -> Table {
    let bins = used_bins(gaps);
    let Some(most) = bins.iter().map(|bin| bin.count).max() else { return Table::default() };
    // No bin is left out, since the last ones matter most.
    let mut grid = Grid::new("<><");
    grid.row([&format!("Histogram of {name}"), "count"]);
    for bin in bins {
        let bar = "#".repeat(bin.count.saturating_mul(BAR_WIDTH).div_ceil(most) as usize);
        grid.row([bin_label(bin), bin.count.to_string(), bar]);
    }
    grid
}
