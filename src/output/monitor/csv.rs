//! Snapshots as one rectangular CSV table.

use crate::{
    base::{text::inert, units::timestamp},
    metrics::{Evaluator, Figure, Grouping, Scope, Snapshot, TaskRow, UniqueKeys},
    output::text::or_empty,
};
use anyhow::Result;
use std::fmt::Write;

/// Comes first, with `--host`.
const HOST_FIELD: &str = "host";
const ROW_FIELDS: [&str; 3] = ["time", "scope", "cpus"];
const TASK_FIELDS: [&str; 3] = ["pid", "tid", "name"];
/// Follow the metrics in a table of tasks.
const OWNER_FIELDS: [&str; 8] = ["user", "cgroup", "container", "command", "tasks", "state", "ppid", "cpu_s"];
/// Follows the metrics, if some of them describe cgroups.
const CGROUP_FIELD: &str = "cgroup";
/// The last column of every table. It has `HEADING:MARK` for each mark of the row's figures.
const MARKS_FIELD: &str = "marks";

type Writer<'a> = csv::Writer<&'a mut Vec<u8>>;

struct Column {
    key: String,
    heading: String,
    /// Its metric in the present plan.
    metric: Option<usize>,
}

/// The first sample fixes the columns. If a recording's plan changes later, the table stays rectangular.
pub struct CsvTable {
    /// What the rows add up, one list after another. A table of CPUs has none.
    groupings: Vec<Grouping>,
    lists_cgroups: bool,
    /// Until it is written.
    header: Option<Vec<String>>,
    columns: Vec<Column>,
    /// That of the rows that are being written.
    host: Option<String>,
}

/// Four decimals, which is beyond any counter's accuracy; a value that they would blur keeps all its digits.
fn rounded(value: f64) -> f64 {
    if (0.1..1e11).contains(&value.abs()) { (value * 1e4).round() / 1e4 } else { value }
}

fn write_texts(writer: &mut Writer, texts: &[impl AsRef<str>]) -> csv::Result<()> {
    texts.iter().try_for_each(|text| writer.write_field(&*inert(text.as_ref())))
}

impl CsvTable {
    pub fn new(evaluator: &Evaluator, grouping: Option<Grouping>, lists_hosts: bool) -> Self {
        let groupings = match grouping {
            Some(grouping) => vec![grouping],
            None if evaluator.context.plan.subject.lists_tasks() => vec![Grouping::Process, Grouping::Thread],
            None => Vec::new(),
        };
        let of_tasks = !groupings.is_empty();
        let lists_cgroups = !of_tasks && !evaluator.cgroup_columns().is_empty();
        let mut table = Self { groupings, lists_cgroups, header: None, columns: Vec::new(), host: None };

        let mut keys = UniqueKeys::default();
        let marks_heading = keys.claim(MARKS_FIELD);
        let mut header = Vec::from_iter(lists_hosts.then(|| keys.claim(HOST_FIELD)));
        header.extend(ROW_FIELDS.map(|field| keys.claim(field)));
        if of_tasks {
            header.extend(TASK_FIELDS.map(|field| keys.claim(field)));
        }
        for metric in table.metrics_of(evaluator) {
            let key = evaluator.metrics[metric].key();
            let heading = keys.claim(key);
            header.push(heading.clone());
            table.columns.push(Column { key: key.into(), heading, metric: Some(metric) });
        }
        if of_tasks {
            header.extend(OWNER_FIELDS.map(|field| keys.claim(field)));
        } else if lists_cgroups {
            header.push(keys.claim(CGROUP_FIELD));
        }
        header.push(marks_heading);
        Self { header: Some(header), ..table }
    }

    fn metrics_of(&self, evaluator: &Evaluator) -> Vec<usize> {
        if self.groupings.is_empty() {
            evaluator.shown.clone()
        } else {
            evaluator.with_account_columns(evaluator.task_columns())
        }
    }

    /// `before` and `after` are the fields on either side of the figures.
    fn write_row(&self, writer: &mut Writer, before: &[&str], figures: &[Figure], after: &[&str]) -> Result<()> {
        write_texts(writer, self.host.as_slice())?;
        write_texts(writer, before)?;
        let mut number = String::new();
        let mut marks = String::new();
        for column in &self.columns {
            number.clear();
            if let Some(figure) = column.metric.map(|metric| figures[metric])
                && let Some(value) = figure.value()
            {
                write!(number, "{}", rounded(value))?;
                for mark in figure.marks() {
                    write!(marks, "{}:{} ", column.heading, mark.into_str())?;
                }
            }
            writer.write_field(&number)?;
        }
        write_texts(writer, after)?;
        Ok(writer.write_record([&*inert(marks.trim_end())])?)
    }

    fn write_task(&self, writer: &mut Writer, time: &str, scope: &str, task: &TaskRow) -> Result<()> {
        let [pid, tid] = [task.pid, task.tid].map(or_empty);
        let identity = [time, scope, &task.cpus.to_string(), &pid, &tid, &task.name];
        let [user, cgroup, command] = [task.user(), task.cgroup(), task.command()].map(Option::unwrap_or_default);
        let container = or_empty(task.container().map(|container| container.id));
        let [state, ppid, cpu_s] =
            [or_empty(task.state), or_empty(task.ppid()), or_empty(task.cpu_seconds().map(rounded))];
        let owner = [user, cgroup, &container, command, &task.threads.to_string(), &state, &ppid, &cpu_s];
        self.write_row(writer, &identity, &task.figures, &owner)
    }

    fn write_cpus(&self, writer: &mut Writer, time: &str, snapshot: &Snapshot) -> Result<()> {
        let no_cgroup: &[&str] = if self.lists_cgroups { &[""] } else { &[] };
        for (index, row) in snapshot.shown_rows() {
            let scope = match row.scope {
                Scope::Cpu(_) => "cpu",
                Scope::Core(_) => "core",
                Scope::Cache(cache) => &format!("l{}", snapshot.context().machine.caches[cache].level),
                Scope::Package(_) => "package",
                Scope::System => "system",
                Scope::Kind { .. } => continue,
            };
            self.write_row(writer, &[time, scope, &row.cpus.to_string()], snapshot.row(index), no_cgroup)?;
        }
        if self.lists_cgroups {
            for cgroup in snapshot.tasks.cgroups() {
                self.write_row(writer, &[time, "cgroup", ""], &cgroup.figures, &[cgroup.path])?;
            }
        }
        Ok(())
    }

    pub fn write(&mut self, out: &mut Vec<u8>, host: Option<&str>, snapshot: &Snapshot) -> Result<()> {
        self.host = host.map(String::from);
        let evaluator = &snapshot.evaluator;
        let metrics = self.metrics_of(evaluator);
        for column in &mut self.columns {
            column.metric = metrics.iter().copied().find(|&metric| evaluator.metrics[metric].key() == column.key);
        }
        let mut writer = Writer::from_writer(out);
        if let Some(header) = self.header.take() {
            writer.write_record(header.iter().map(|heading| inert(heading).into_owned()))?;
        }
        let time = timestamp(snapshot.unix_time);
        if self.groupings.is_empty() {
            self.write_cpus(&mut writer, &time, snapshot)?;
        }
        for &grouping in &self.groupings {
            for task in snapshot.tasks.grouped(None, grouping) {
                self.write_task(&mut writer, &time, grouping.into_str(), &task)?;
            }
        }
        if let Some(rest) = self.groupings.first().and_then(|&grouping| snapshot.tasks.unattributed(grouping)) {
            self.write_task(&mut writer, &time, "unattributed", &rest)?;
        }
        Ok(writer.flush()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_what_matters() {
        let values = [0.0, 1.5, 1.00004, 2.0105, 17.08, 40.0, 99.99999, 3e-7, -2.5, 2e9];
        let texts = values.map(|value| rounded(value).to_string());
        assert_eq!(texts.join(" "), "0 1.5 1 2.0105 17.08 40 100 0.0000003 -2.5 2000000000");
    }
}
