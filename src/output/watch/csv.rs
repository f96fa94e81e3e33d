//! A watch's report as CSV. Rows of every kind share the columns, and leave empty those that do not apply.

use super::tables::{NamedGaps, gap_kinds};
use crate::{
    output::text::{or_empty, strings},
    watch::{
        Report,
        report::{ChainReport, CpuReport, Gaps, Length},
    },
};

#[derive(Default)]
struct Row<'a> {
    record: &'static str,
    name: &'a str,
    count: Option<f64>,
    total: Option<Length>,
    max: Option<Length>,
    p99: Option<Length>,
    period: Option<Length>,
    text: String,
}

impl<'a> Row<'a> {
    fn counted(record: &'static str, name: &'a str, count: u64) -> Self {
        Self { record, name, count: Some(count as f64), ..Self::default() }
    }

    fn of_gaps(record: &'static str, name: &'a str, gaps: &Gaps) -> Self {
        let row = Self::counted(record, name, gaps.count);
        Self { total: Some(gaps.total_us), max: Some(gaps.max_us), p99: Some(gaps.p99_us), ..row }
    }

    fn of_chain(name: &'a str, chain: &ChainReport) -> Self {
        match &chain.time {
            Some(time) => Self::of_gaps("chain", name, time),
            None => Self::worded("chain", name, chain.time_missing.as_deref().unwrap_or_default()),
        }
    }

    fn worded(record: &'static str, name: &'a str, text: &str) -> Self {
        Self { record, name, text: text.into(), ..Self::default() }
    }
}

fn figures(cpu: &CpuReport) -> Vec<Row<'_>> {
    let mut rows = vec![Row::worded("verdict", cpu.verdict.into_str(), &cpu.evidence)];
    for NamedGaps { name, gaps } in gap_kinds(cpu) {
        rows.push(match gaps {
            Some(gaps) => Row::of_gaps("gaps", name, gaps),
            None => Row { record: "gaps", name, ..Row::default() },
        });
    }
    for source in cpu.probe.iter().flat_map(|probe| probe.sources()) {
        rows.push(Row::of_gaps("noise", source.name.into_str(), &source.time));
    }
    for intruder in &cpu.intruders {
        let row = Row::counted("intruder", &intruder.name, intruder.runs);
        rows.push(Row {
            total: Some(intruder.total_us),
            max: Some(intruder.max_us),
            period: intruder.period_us,
            text: if intruder.allowed { "allowed".into() } else { String::new() },
            ..row
        });
    }
    for thread in &cpu.threads {
        let row = Row::counted("period", &thread.name, thread.activations);
        rows.push(Row { max: Some(thread.period.max_us), p99: thread.period.p99_us, ..row });
    }
    for thread in &cpu.threads {
        if let Some(latency) = &thread.wakeups.latency {
            rows.push(Row::of_gaps("latency", &thread.name, latency));
        }
    }
    for thread in &cpu.threads {
        rows.extend(thread.missed_cycles.map(|count| Row::counted("missed", &thread.name, count)));
    }
    rows.extend(cpu.migrations.map(|count| Row::counted("migrations", "", count)));
    for spike in &cpu.spikes {
        rows.push(Row { max: Some(spike.duration_us), ..Row::worded("spike", spike.kind.into_str(), &spike.text) });
    }
    for interrupt in &cpu.interrupts {
        rows.push(Row::counted("interrupt", &interrupt.name, interrupt.count));
    }
    for softirq in &cpu.softirqs {
        rows.push(Row::counted("softirq", &softirq.name, softirq.count));
    }
    for handler in &cpu.handlers {
        let row = Row::counted("handler", &handler.name, handler.count);
        rows.push(Row { total: Some(handler.total_us), max: Some(handler.max_us), ..row });
    }
    for (name, &count) in &cpu.counts {
        let note = cpu.marks.of(name).first().map_or("", |mark| mark.into_str());
        rows.push(Row { count, ..Row::worded("event", name, note) });
    }
    rows
}

fn judgements<'a>(report: &'a Report, cpu: &CpuReport) -> Vec<Row<'a>> {
    let mut rows = Vec::new();
    for finding in report.audit.iter().filter(|finding| finding.cpus.contains(cpu.cpu)) {
        rows.push(Row::worded("audit", finding.id, &finding.text));
    }
    for limit in report.limits.iter().filter(|limit| limit.cpu == cpu.cpu) {
        rows.push(Row::worded("limit", limit.limit.flag(), &format!("{}: {}", limit.status.into_str(), limit.text)));
    }
    if let Some(gate) = &report.gate {
        rows.push(Row::worded("gate", gate.status.into_str(), &gate.text));
    }
    rows
}

pub fn records(report: &Report) -> Vec<Vec<String>> {
    let microseconds = |length: Option<Length>| or_empty(length.map(|length| length.0 as f64 / 1e3));
    let mut records =
        vec![strings(["cpu", "record", "name", "count", "total_us", "max_us", "p99_us", "period_us", "text"])];
    let names: Vec<String> = report.chains.iter().map(ChainReport::name).collect();
    let of_cpu = |cpu| figures(cpu).into_iter().chain(judgements(report, cpu)).collect();
    let mut groups: Vec<(String, Vec<Row>)> =
        report.cpus.iter().map(|cpu| (cpu.cpu.to_string(), of_cpu(cpu))).collect();
    groups.push((
        String::new(),
        report.chains.iter().zip(&names).map(|(chain, name)| Row::of_chain(name, chain)).collect(),
    ));
    for (cpu, rows) in groups {
        for row in rows {
            records.push(vec![
                cpu.clone(),
                row.record.into(),
                row.name.into(),
                or_empty(row.count),
                microseconds(row.total),
                microseconds(row.max),
                microseconds(row.p99),
                microseconds(row.period),
                row.text,
            ]);
        }
    }
    records
}
