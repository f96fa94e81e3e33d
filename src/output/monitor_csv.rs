//! Snapshots as one rectangular CSV table.

use super::or_empty;
use crate::{
    base::{text::inert, units::timestamp},
    metrics::{Evaluator, Figure, Grouping, Scope, Snapshot, TaskRow, UniqueKeys},
};
use anyhow::Result;

const ROW_FIELDS: [&str; 3] = ["time", "scope", "cpus"];
const TASK_FIELDS: [&str; 3] = ["pid", "tid", "name"];
/// Follows the metrics, if some of them describe cgroups.
const CGROUP_FIELD: &str = "cgroup";
/// The last column of every table. It has `HEADING:MARK` for each mark of the row's figures.
const MARKS_FIELD: &str = "marks";
/// Follow the metrics in a table of tasks.
const OWNER_FIELDS: [&str; 5] = ["user", "cgroup", "container", "command", "tasks"];

struct Column {
    key: String,
    heading: String,
    /// Its metric in the present plan.
    metric: Option<usize>,
}

struct Row {
    index: usize,
    /// Its `scope` and `cpus`, quoted once for all samples.
    fields: Vec<u8>,
}

/// The first sample fixes the columns. If a recording's plan changes later, the table stays rectangular.
pub struct CsvTable {
    /// What the rows add up, one list after another. A table of CPUs has none.
    groupings: Vec<Grouping>,
    lists_cgroups: bool,
    /// Empty once it is written.
    header: Vec<u8>,
    columns: Vec<Column>,
    rows: Vec<Row>,
}

/// The fields of a line, without its end.
fn quoted<S: AsRef<str>>(fields: impl IntoIterator<Item = S>) -> Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(128).from_writer(Vec::new());
    writer.write_record(fields.into_iter().map(|field| inert(field.as_ref()).into_owned()))?;
    let mut bytes = writer.into_inner()?;
    bytes.pop();
    Ok(bytes)
}

/// Four decimals, which is beyond any counter's accuracy; a value that they would blur keeps all its digits.
fn push_number(out: &mut Vec<u8>, value: f64) {
    if value != 0.0 && !(0.1..1e14).contains(&value) {
        return out.extend(ryu::Buffer::new().format(value).as_bytes());
    }
    let fixed = (value * 1e4 + 0.5) as u64;
    let whole = fixed / 10_000;
    // Most figures have one or two digits, and a call to format or copy so few would cost more than they do.
    if whole < 100 {
        if whole >= 10 {
            out.push(b'0' + (whole / 10) as u8);
        }
        out.push(b'0' + (whole % 10) as u8);
    } else {
        out.extend(itoa::Buffer::new().format(whole).as_bytes());
    }
    let fraction = (fixed % 10_000) as u32;
    if fraction != 0 {
        let digits = [fraction / 1000, fraction / 100 % 10, fraction / 10 % 10, fraction % 10];
        let digits = u32::from_be_bytes([digits[0] as u8, digits[1] as u8, digits[2] as u8, digits[3] as u8]);
        out.push(b'.');
        out.extend_from_slice(&(digits | u32::from_be_bytes(*b"0000")).to_be_bytes());
        // Without a loop, whose end the processor could not foresee.
        out.truncate(out.len() - digits.trailing_zeros() as usize / 8);
    }
}

impl CsvTable {
    pub fn new(first: &Snapshot, grouping: Option<Grouping>) -> Result<Self> {
        let evaluator = &first.evaluator;
        let groupings = match grouping {
            Some(grouping) => vec![grouping],
            None if evaluator.context.plan.subject.lists_tasks() => vec![Grouping::Process, Grouping::Thread],
            None => Vec::new(),
        };
        let of_tasks = !groupings.is_empty();
        let metrics = if of_tasks { evaluator.task_columns() } else { evaluator.shown.clone() };

        let mut keys = UniqueKeys::default();
        let marks_heading = keys.claim(MARKS_FIELD);
        let mut header = Vec::from(ROW_FIELDS.map(|field| keys.claim(field)));
        if of_tasks {
            header.extend(TASK_FIELDS.map(|field| keys.claim(field)));
        }
        let mut columns = Vec::new();
        for metric in metrics {
            let key = evaluator.metrics[metric].key();
            let heading = keys.claim(key);
            header.push(heading.clone());
            columns.push(Column { key: key.into(), heading, metric: None });
        }
        let lists_cgroups = !of_tasks && !evaluator.cgroup_columns().is_empty();
        if lists_cgroups {
            header.push(keys.claim(CGROUP_FIELD));
        }
        if of_tasks {
            header.extend(OWNER_FIELDS.map(|field| keys.claim(field)));
        }
        header.push(marks_heading);
        let mut header = quoted(header)?;
        header.push(b'\n');
        let mut table = Self { groupings, lists_cgroups, header, columns, rows: Vec::new() };
        table.change_plan(evaluator)?;
        Ok(table)
    }

    pub fn change_plan(&mut self, evaluator: &Evaluator) -> Result<()> {
        let metrics = if self.groupings.is_empty() { evaluator.shown.clone() } else { evaluator.task_columns() };
        for column in &mut self.columns {
            column.metric = metrics.iter().copied().find(|&metric| evaluator.metrics[metric].key() == column.key);
        }
        self.rows.clear();
        for (index, row) in evaluator.rows.iter().enumerate().filter(|(_, row)| row.shown) {
            let scope = match row.scope {
                Scope::Cpu(_) => "cpu".into(),
                Scope::Core(_) => "core".into(),
                Scope::Cache(cache) => format!("l{}", evaluator.context.machine.caches[cache].level),
                Scope::Package(_) => "package".into(),
                Scope::System => "system".into(),
                Scope::Kind { .. } => continue,
            };
            self.rows.push(Row { index, fields: quoted([scope, row.cpus.to_string()])? });
        }
        Ok(())
    }

    /// `fields` and `cgroup` are already quoted. The caller ends the line.
    fn write_figures(
        &self,
        out: &mut Vec<u8>,
        time: &str,
        fields: &[u8],
        figures: &[Figure],
        cgroup: &[u8],
    ) -> Result<()> {
        out.extend(time.as_bytes());
        out.push(b',');
        out.extend(fields);
        for column in &self.columns {
            out.push(b',');
            if let Some(value) = column.metric.and_then(|metric| figures[metric].value()) {
                push_number(out, value);
            }
        }
        if self.lists_cgroups {
            out.push(b',');
            out.extend(cgroup);
        }
        Ok(())
    }

    fn end_line(&self, out: &mut Vec<u8>, figures: &[Figure]) -> Result<()> {
        let mut marks = Vec::new();
        for column in &self.columns {
            for mark in column.metric.map(|metric| figures[metric].marks()).unwrap_or_default() {
                marks.push(format!("{}:{}", column.heading, mark.id()));
            }
        }
        out.push(b',');
        if !marks.is_empty() {
            out.extend(quoted([marks.join(" ")])?);
        }
        out.push(b'\n');
        Ok(())
    }

    fn write_task(&self, out: &mut Vec<u8>, time: &str, grouping: Grouping, task: &TaskRow) -> Result<()> {
        let fields =
            quoted([grouping.id(), &task.cpus.to_string(), &or_empty(task.pid), &or_empty(task.tid), &task.name])?;
        self.write_figures(out, time, &fields, &task.figures, b"")?;
        let container = task.container().map(|container| container.id);
        let owner = [task.user(), task.cgroup(), container.as_deref(), task.command()].map(or_empty);
        out.push(b',');
        out.extend(quoted(owner.into_iter().chain([task.threads.to_string()]))?);
        self.end_line(out, &task.figures)
    }

    pub fn write(&mut self, out: &mut Vec<u8>, snapshot: &Snapshot) -> Result<()> {
        out.append(&mut self.header);
        let time = timestamp(snapshot.unix_time);
        if self.groupings.is_empty() {
            for row in &self.rows {
                self.write_figures(out, &time, &row.fields, snapshot.row(row.index), b"")?;
                self.end_line(out, snapshot.row(row.index))?;
            }
            if self.lists_cgroups {
                for cgroup in snapshot.cgroups() {
                    self.write_figures(out, &time, b"cgroup,", &cgroup.figures, &quoted([cgroup.path])?)?;
                    self.end_line(out, &cgroup.figures)?;
                }
            }
            return Ok(());
        }
        for &grouping in &self.groupings {
            for task in snapshot.grouped_tasks(None, grouping) {
                self.write_task(out, &time, grouping, &task)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_what_matters() {
        let mut out = Vec::new();
        for value in [0.0, 1.5, 1.00004, 2.0105, 17.08, 40.0, 99.99999, 3e-7, -2.5, 2e9] {
            push_number(&mut out, value);
            out.push(b' ');
        }
        assert_eq!(String::from_utf8(out).unwrap(), "0 1.5 1 2.0105 17.08 40 100 3e-7 -2.5 2000000000 ");
    }
}
