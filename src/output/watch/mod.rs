//! A watch's report.

mod chrome;
mod csv;
mod stacks;
mod tables;

pub use chrome::ChromeTrace;
pub use stacks::spike_stacks;
pub use tables::{
    bin_label, chain_grid, chain_remarks, chains, grids, remarks, spike_timeline, tables, time_of, used_bins,
};

use super::{document::Document, text::hanging};
use crate::{
    base::{
        text::{counted, listed},
        units::{Nanos, span},
        zone::{DATE_TIME_MILLIS, Zone},
    },
    watch::{
        Report,
        report::{CpuReport, TracedCpu},
    },
};
use serde::Serialize;

/// The verdict, the limits and the worst spike.
fn headline(report: &Report, cpu: &CpuReport) -> Vec<String> {
    let mut lines = vec![format!("cpu{}: {}", cpu.cpu, cpu.verdict.into_str())];
    lines.extend(hanging("  ", &cpu.evidence));
    for limit in report.limits.iter().filter(|limit| limit.cpu == cpu.cpu) {
        lines
            .extend(hanging(&format!("  {:<9}", limit.status.into_str()), &format!("cpu{} {}", limit.cpu, limit.text)));
    }
    if let Some(spike) = report.worst_spike(cpu) {
        lines.push(String::new());
        lines.extend(hanging("  ", &format!("Worst spike, at {}: {}", time_of(spike), spike.text)));
        if let Some(fix) = &spike.fix {
            lines.extend(hanging("  Fix: ", fix));
        }
        for stack in spike_stacks(spike) {
            lines.push(String::new());
            lines.extend(stack.iter().map(|line| format!("  {line}")));
        }
    }
    lines
}

fn figures(cpu: &CpuReport, duration_s: f64) -> Vec<String> {
    let mut lines = Vec::new();
    for table in tables::for_print(cpu, duration_s) {
        lines.extend(table.iter().map(|line| format!("  {}", line.trim_start())));
        lines.push(String::new());
    }
    lines.extend(hanging("  ", &remarks(cpu)));
    lines
}

/// When and for how long it watched, and why it ended.
pub(super) fn length(report: &Report) -> String {
    let ending = match &report.ended {
        Some(why) => format!("It ended because {why}"),
        None => "It has no recorded end".into(),
    };
    let duration = span((report.duration_s * 1e9) as Nanos);
    let warmup = report.warmup_s.map(|length| format!(", after a warm-up of {}", span((length * 1e9) as Nanos)));
    let started = Zone::local().restate(&report.started, DATE_TIME_MILLIS);
    format!("Watched for {duration} from {started}{}. {ending}.", warmup.unwrap_or_default())
}

/// A sentence or two for each CPU that is not watched, and wrote records for the trails.
pub fn tracing_costs(report: &Report) -> Vec<String> {
    let length = |own: &TracedCpu| span((own.traced_s * 1e9) as Nanos);
    let mut costs = Vec::new();
    for own in &report.traced_cpus {
        let what = format!("To follow {}, cpu{} was traced for {}.", listed(&own.tasks, "and"), own.cpu, length(own));
        costs.push(tracing_cost(&what, own));
    }
    for own in &report.followed_threads {
        let (threads, cpu, length) = (listed(&own.tasks, "and"), own.cpu, length(own));
        let what =
            format!("In case of a priority inversion, cpu{cpu} recorded the switches of {threads} for {length}.");
        costs.push(tracing_cost(&what, own));
    }
    costs
}

fn tracing_cost(what: &str, traced: &TracedCpu) -> String {
    let records = counted(traced.records, "record");
    let mut text = format!("{what} It wrote {records}, which take it about a microsecond each.");
    if !traced.losses.is_empty() {
        let times = traced.losses.iter().map(|time| Zone::local().restate(time, DATE_TIME_MILLIS));
        text += &format!(" The trail was lost there at {}, as records came too fast.", listed(times, "and"));
    }
    if traced.left_out {
        text += " At times it was wanted and could not be traced.";
    }
    text
}

fn circumstances(report: &Report) -> Vec<String> {
    let mut lines = hanging("", &length(report));
    if let Some(count @ 1..) = report.migrations {
        let moves = format!("The workload's threads migrated {}", counted(count, "time"));
        lines.extend(hanging("", &format!("{moves}. Each is listed under the CPU on which it ran last.")));
    }
    if let Some(host) = &report.host {
        // What follows `--` is for init.
        let for_kernel = host.cmdline.as_deref().and_then(|line| line.split(" -- ").next());
        let boot_line = for_kernel.map(|line| format!(", booted with: {line}")).unwrap_or_default();
        lines.extend(hanging("", &format!("Host {}, Linux {}{boot_line}", host.name, host.kernel)));
    }
    lines
}

impl Document for Report {
    fn text(&self) -> Vec<String> {
        let mut blocks = Vec::new();
        if let Some(gate) = &self.gate {
            blocks.push(hanging("Gate: ", &format!("{}, as {}.", gate.status.into_str(), gate.text)));
        }
        blocks.extend(self.cpus.iter().map(|cpu| headline(self, cpu)));
        if !self.chains.is_empty() {
            let remarks = chain_remarks(&self.chains).into_iter().flat_map(|remark| hanging("", &remark));
            blocks.push(chains(&self.chains).into_iter().chain(remarks).collect());
        }
        for cpu in &self.cpus {
            let title = (self.cpus.len() > 1).then(|| format!("Figures of cpu{}", cpu.cpu));
            blocks.push(title.into_iter().chain(figures(cpu, self.duration_s)).collect());
        }
        let costs: Vec<String> = tracing_costs(self).iter().flat_map(|cost| hanging("", cost)).collect();
        if !costs.is_empty() {
            blocks.push(costs);
        }
        if !self.audit.is_empty() {
            let findings = self.audit.iter().flat_map(|finding| hanging("  ! ", &finding.text));
            blocks.push(["Isolation audit".into()].into_iter().chain(findings).collect());
        }
        blocks.push(circumstances(self));
        blocks.join(&String::new())
    }

    fn records(&self) -> Vec<Vec<String>> {
        csv::records(self)
    }

    fn json(&self) -> impl Serialize {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_traced_cpu_has_its_cost_and_its_losses() {
        let tasks = vec!["low".into()];
        let mut traced = TracedCpu { cpu: 1, tasks, traced_s: 2.5, records: 142, losses: Vec::new(), left_out: false };
        assert_eq!(tracing_cost("So.", &traced), "So. It wrote 142 records, which take it about a microsecond each.");
        traced.losses.push("2026-01-15T12:00:01.250Z".into());
        assert!(tracing_cost("", &traced).contains("The trail was lost there at 2026-01-1"));
    }
}
