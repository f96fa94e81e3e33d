//! A stored watch.

use super::{
    html::{
        charts::{self, Bar},
        parts,
    },
    section::{Section, Tone, Verdict},
};
use crate::{
    base::units::grouped,
    output::{document::Document, grid::Grid, text::or_empty, watch},
    watch::{
        Report,
        report::{self, ChainReport, CpuReport, Gaps, Outcome, SpikeReport},
    },
};
use maud::{Markup, html};

/// Of each CPU.
const MOST_SPIKES: usize = 5;

fn tone(outcome: Outcome) -> Tone {
    match outcome {
        Outcome::Pass => Tone::Good,
        Outcome::Unknown => Tone::Doubtful,
        Outcome::Fail => Tone::Bad,
    }
}

/// The gate's, or without limits that of the worst CPU.
fn verdict(report: &Report) -> Verdict {
    if let Some(gate) = &report.gate {
        let mut text = format!("In this watch, {}.", gate.text);
        if let Some(first) =
            report.limits.iter().find(|limit| limit.status == gate.status && gate.status != Outcome::Pass)
        {
            text += &format!(" cpu{} {}", first.cpu, first.text);
        }
        return Verdict { tone: tone(gate.status), word: gate.status.into_str(), text };
    }
    let with = |verdict| Vec::from_iter(report.cpus.iter().filter(|cpu| cpu.verdict == verdict));
    let (tone, verdict) =
        match [report::Verdict::Disturbed, report::Verdict::Unknown].into_iter().find(|&own| !with(own).is_empty()) {
            Some(report::Verdict::Disturbed) => (Tone::Bad, report::Verdict::Disturbed),
            None if !report.cpus.is_empty() => (Tone::Good, report::Verdict::Exclusive),
            _ => (Tone::Doubtful, report::Verdict::Unknown),
        };
    let sentences = Vec::from_iter(with(verdict).iter().map(|cpu| format!("cpu{}: {}", cpu.cpu, cpu.evidence)));
    Verdict { tone, word: verdict.into_str(), text: sentences.join(" ") }
}

/// On a scale of logarithms, since one spike in a million is what matters. Empty bins keep the tail at its distance.
fn histogram(subject: &str, gaps: &Gaps) -> Markup {
    let is_used = |bin: &report::Bin| bin.count > 0;
    let (Some(first), Some(last)) = (gaps.histogram.iter().position(is_used), gaps.histogram.iter().rposition(is_used))
    else {
        return html! {};
    };
    let bar = |bin: &report::Bin| Bar {
        label: watch::bin_label(bin),
        length: (bin.count as f64).ln_1p(),
        text: if bin.count > 0 { grouped(bin.count as f64) } else { String::new() },
    };
    let title = format!("Histogram of {subject}: p99 {}, longest {} (counts on a log scale)", gaps.p99_us, gaps.max_us);
    charts::bars(&title, &Vec::from_iter(gaps.histogram[first..=last].iter().map(bar)))
}

fn spike(spike: &SpikeReport) -> Markup {
    let bar =
        |part: &report::Part| Bar { label: part.name.clone(), length: part.us.0 as f64, text: part.us.to_string() };
    let title =
        format!("{} of {} in {} at {}", spike.kind.into_str(), spike.duration_us, spike.thread, watch::time_of(spike));
    html! {
        div.spike {
            h3 { "Spike: " (title) }
            p { (spike.text) }
            @if let Some(fix) = &spike.fix { p { b { "Fix: " } (fix) } }
            (charts::bars("", &Vec::from_iter(spike.parts.iter().map(bar))))
            @for stack in watch::spike_stacks(spike) { pre { (stack.join("\n")) } }
        }
    }
}

fn scheduling(cpu: &CpuReport) -> Grid {
    let mut grid = Grid::new("<<>");
    grid.row(["Thread", "policy", "priority"]);
    for thread in &cpu.threads {
        if let Some(policy) = &thread.policy {
            grid.row([format!("{} {}", thread.name, thread.tid), policy.clone(), or_empty(thread.priority)]);
        }
    }
    grid
}

fn cpu_page(report: &Report, cpu: &CpuReport) -> Markup {
    let worst = report.worst_spike(cpu);
    let others = cpu.spikes.iter().filter(|own| !worst.is_some_and(|worst| std::ptr::eq(*own, worst)));
    html! {
        h2 { "cpu" (cpu.cpu) ": " (cpu.verdict.into_str()) }
        p { (cpu.evidence) }
        @for limit in report.limits.iter().filter(|limit| limit.cpu == cpu.cpu) {
            p { (parts::tag(tone(limit.status), limit.status.into_str())) " cpu" (limit.cpu) " " (limit.text) }
        }
        @if let Some(latency) = &cpu.latency { (histogram("wake-up latency", latency)) }
        (histogram("preemptions", &cpu.preemptions))
        @for own in worst.into_iter().chain(others).take(MOST_SPIKES) { (spike(own)) }
        (parts::table(&scheduling(cpu)))
        @for grid in watch::grids(cpu, report.duration_s) { (parts::table(&grid)) }
        p.note { (watch::remarks(cpu)) }
    }
}

fn chains(chains: &[ChainReport]) -> Markup {
    html! {
        h2 { "Chains" }
        (parts::table(&watch::chain_grid(chains)))
        @for remark in watch::chain_remarks(chains) { p { (remark) } }
        @for chain in chains { @if let Some(time) = &chain.time { (histogram(&chain.name(), time)) } }
    }
}

pub fn section(name: &str, report: &Report) -> Section {
    let audit = Vec::from_iter(report.audit.iter().map(|finding| finding.text.clone()));
    let page = html! {
        p { (watch::length(report)) }
        @if !report.chains.is_empty() { (chains(&report.chains)) }
        @for cpu in &report.cpus { (cpu_page(report, cpu)) }
        (parts::list("What it cost other CPUs", &watch::tracing_costs(report)))
        (parts::list("Isolation audit", &audit))
        @if let Some(host) = &report.host { (parts::machine(&host.processor, Some(host))) }
    };
    let mut lines = report.text();
    for grid in report.cpus.iter().map(scheduling).filter(|grid| grid.rows().len() > 1) {
        lines.push(String::new());
        lines.extend(grid.lines());
    }
    Section::new(format!("Watch in {name}"), verdict(report), lines, page)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn the_page_says_which_other_cpus_were_traced() {
        let traced =
            json!({"cpu": 1, "tasks": ["low"], "traced_s": 0.5, "records": 4, "losses": [], "left_out": false});
        let report = json!({
            "started": "2026-12-30T02:00:00Z", "duration_s": 1.0, "cpus": [], "limits": [], "audit": [], "traced_cpus": [traced]
        });
        let page = section("w", &serde_json::from_value(report).unwrap()).html.into_string();
        assert!(page.contains("To follow low, cpu1 was traced for 500 ms."), "{page}");
    }
}
