//! The page that `serve` offers, in Prometheus's text format 0.0.4, which `promtool` checks and every scraper reads.

mod channels;
mod text;
mod totals;
mod watch;

use super::http::Page;
use crate::{
    base::units::seconds,
    findings::{Finding, Observation, Stream, shortcomings},
    machine::CpuId,
    metrics::{Evaluator, Figure, Scope, Snapshot},
    sample::{Context, Record, Ticks},
    watch::CpuTally,
};
use anyhow::Result;
use channels::ChannelTotals;
use std::{
    fmt::{self, Write},
    sync::Arc,
};
use text::{escaped, family};
use totals::{CpuTotals, EventTotal, Totals};

/// A counter that has a series for each event on each CPU.
struct EventFamily {
    name: &'static str,
    help: &'static str,
    value: fn(&EventTotal) -> Option<f64>,
}

const EVENT_FAMILIES: [EventFamily; 3] = [
    EventFamily {
        name: "pmctop_events_total",
        help: "Events counted, not scaled for multiplexing.",
        // A group that never ran has no count, rather than one of zero.
        value: |total| if total.running > 0 { Some(total.count as f64 * total.scale) } else { None },
    },
    EventFamily {
        name: "pmctop_event_running_seconds_total",
        help: "Time for which the event was on a counter.",
        value: |total| Some(seconds(total.running)),
    },
    EventFamily {
        name: "pmctop_event_enabled_seconds_total",
        help: "Time for which the event wanted a counter.",
        value: |total| Some(seconds(total.enabled)),
    },
];

/// In the order of `Ticks::to_array`.
const MODES: [&str; 5] = ["user", "system", "interrupt", "idle", "steal"];

#[derive(Debug, Default)]
pub struct Exporter {
    stream: Stream,
    totals: Totals,
    channels: ChannelTotals,
    watched: Vec<CpuTally>,
    /// The last sample under the present context.
    latest: Option<Observation>,
    /// Rendered for the first scrape after each sample, and shared by the rest.
    page: Option<Arc<Page>>,
}

fn core_labels(totals: &CpuTotals) -> String {
    format!("core=\"{}\",package=\"{}\",kind=\"{}\"", totals.core, totals.package, escaped(&totals.kind))
}

fn cpu_labels(cpu: CpuId, totals: &CpuTotals) -> String {
    format!("cpu=\"{cpu}\",{}", core_labels(totals))
}

fn write_machine(out: &mut String, context: &Context) -> fmt::Result {
    family(out, "pmctop_machine_info", "gauge", "The machine, and where its figures come from.")?;
    writeln!(
        out,
        "pmctop_machine_info{{host=\"{}\",kernel=\"{}\",processor=\"{}\",source=\"{}\",version=\"{}\"}} 1",
        escaped(&context.machine.host),
        escaped(&context.machine.kernel),
        escaped(&context.machine.processor.name),
        context.plan.access.level().into_str(),
        env!("CARGO_PKG_VERSION"),
    )
}

fn write_findings(out: &mut String, findings: &[Finding]) -> fmt::Result {
    family(out, "pmctop_finding", "gauge", "A finding that held in the last interval.")?;
    for finding in findings {
        if finding.cpus.is_empty() {
            writeln!(out, "pmctop_finding{{id=\"{}\"}} 1", finding.id)?;
        }
        for cpu in finding.cpus.iter() {
            writeln!(out, "pmctop_finding{{id=\"{}\",cpu=\"{cpu}\"}} 1", finding.id)?;
        }
    }
    // As a label of the finding itself, a severity that changes would split its series.
    family(out, "pmctop_finding_severity", "gauge", "Whether that finding is a notice, a warning or critical.")?;
    for Finding { id, severity, .. } in findings {
        writeln!(out, "pmctop_finding_severity{{id=\"{id}\",severity=\"{}\"}} 1", severity.into_str())?;
    }
    Ok(())
}

impl Exporter {
    pub fn absorb(&mut self, record: &Record) -> Result<()> {
        match (record, self.stream.apply(record)?) {
            (Record::Context(context), _) => {
                self.totals.change_context(context);
                self.latest = None;
            }
            (Record::Sample(sample), Some(observed)) => {
                self.totals.add(sample, &observed.snapshot);
                self.channels.add(observed.snapshot.context(), sample);
                self.latest = Some(observed);
            }
            _ => return Ok(()),
        }
        self.page = None;
        Ok(())
    }

    pub fn set_watched(&mut self, cpus: &[CpuTally]) {
        self.watched = cpus.to_vec();
        self.page = None;
    }

    fn write_events(&self, out: &mut String) -> fmt::Result {
        for EventFamily { name, help, value } in EVENT_FAMILIES {
            family(out, name, "counter", help)?;
            for (&cpu, totals) in &self.totals.cpus {
                let labels = cpu_labels(cpu, totals);
                for (event, total) in totals.events.iter().filter(|(_, total)| total.is_live) {
                    if let Some(value) = value(total) {
                        writeln!(out, "{name}{{event=\"{}\",{labels}}} {value}", escaped(event))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn write_accounting(&self, out: &mut String, context: &Context) -> fmt::Result {
        family(out, "pmctop_cpu_seconds_total", "counter", "The kernel's accounting of each CPU's time.")?;
        for (&cpu, totals) in self.totals.cpus.iter().filter(|(cpu, _)| context.plan.shown.contains(**cpu)) {
            let Some(ticks) = totals.ticks else { continue };
            let labels = cpu_labels(cpu, totals);
            for (mode, ticks) in MODES.into_iter().zip(ticks.to_array()) {
                let seconds = ticks as f64 / Ticks::PER_SECOND;
                writeln!(out, "pmctop_cpu_seconds_total{{mode=\"{mode}\",{labels}}} {seconds}")?;
            }
        }
        Ok(())
    }

    /// The labels of a row's series. The rows that CSV leaves out have none.
    fn row_labels(&self, evaluator: &Evaluator, row: usize) -> Option<String> {
        let machine = &evaluator.context.machine;
        let row = &evaluator.rows[row];
        let first_cpu = || self.totals.cpus.get(&row.cpus.first()?);
        Some(match row.scope {
            Scope::Cpu(cpu) => format!("scope=\"cpu\",{}", cpu_labels(machine.cpus[cpu].id, first_cpu()?)),
            Scope::Core(_) => format!("scope=\"core\",{}", core_labels(first_cpu()?)),
            Scope::Cache(cache) => format!("scope=\"l{}\",cpus=\"{}\"", machine.caches[cache].level, row.cpus),
            Scope::Package(package) => format!("scope=\"package\",package=\"{}\"", machine.packages[package].id),
            Scope::System => "scope=\"system\"".into(),
            Scope::Kind { .. } => return None,
        })
    }

    /// The figures of the last interval, for the metrics that the default series do not already give.
    fn write_metrics(&self, out: &mut String, snapshot: &Snapshot) -> fmt::Result {
        let evaluator = &snapshot.evaluator;
        let metrics: Vec<usize> = evaluator
            .shown
            .iter()
            .copied()
            .filter(|&metric| evaluator.is_asked_for(metric) || evaluator.uses_channels(metric))
            .collect();
        if metrics.is_empty() {
            return Ok(());
        }
        family(out, "pmctop_metric", "gauge", "A metric's figure for the last interval.")?;
        let mut marks = String::new();
        let mut write_row = |labels: &str, metrics: &[usize], figures: &[Figure]| {
            for &metric in metrics {
                let Some(value) = figures[metric].value() else { continue };
                let key = escaped(evaluator.metrics[metric].key());
                writeln!(out, "pmctop_metric{{key=\"{key}\",{labels}}} {value}")?;
                // As a label of the figure itself, a mark that comes and goes would split its series.
                for mark in figures[metric].marks() {
                    writeln!(marks, "pmctop_metric_mark{{key=\"{key}\",mark=\"{}\",{labels}}} 1", mark.into_str())?;
                }
            }
            Ok(())
        };
        for (row, _) in snapshot.shown_rows() {
            if let Some(labels) = self.row_labels(evaluator, row) {
                write_row(&labels, &metrics, snapshot.row(row))?;
            }
        }
        let of_cgroups = evaluator.cgroup_columns();
        for cgroup in snapshot.tasks.cgroups() {
            write_row(&format!("scope=\"cgroup\",cgroup=\"{}\"", escaped(cgroup.path)), &of_cgroups, &cgroup.figures)?;
        }
        family(out, "pmctop_metric_mark", "gauge", "A figure of pmctop_metric that is scaled, estimated or partial.")?;
        out.write_str(&marks)
    }

    fn render(&self, out: &mut String) -> fmt::Result {
        let Some(evaluator) = self.stream.evaluator() else { return Ok(()) };
        write_machine(out, &evaluator.context)?;
        self.write_events(out)?;
        self.write_accounting(out, &evaluator.context)?;
        self.channels.write(out, &self.totals)?;
        watch::write(out, &self.watched)?;
        let Some(Observation { snapshot, findings }) = &self.latest else {
            return write_findings(out, &shortcomings(&evaluator.context));
        };
        write_findings(out, findings)?;
        self.write_metrics(out, snapshot)
    }

    pub fn page(&mut self) -> Arc<Page> {
        if let Some(page) = &self.page {
            return page.clone();
        }
        let mut page = String::new();
        self.render(&mut page).expect("a String takes any write");
        self.page.insert(Arc::new(Page::new(page))).clone()
    }
}
