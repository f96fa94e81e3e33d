//! A snapshot as one line of JSON.

use crate::{
    base::{
        SCHEMA,
        units::{seconds, timestamp},
    },
    findings::{Finding, Observation},
    machine::{CpuId, CpuSet},
    metrics::{
        Basis, ContainerKind, Evaluator, Figure, Grouping, Marks, Scope, Snapshot, TaskRow, UNATTRIBUTED,
        registry::MEMORY_USE,
    },
    output::json,
    sample::{AccessLevel, Pid, Reason},
};
use indexmap::IndexMap;
use serde::Serialize;

#[derive(Serialize)]
struct Report<'a> {
    schema: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
    time: String,
    interval_s: f64,
    source: AccessLevel,
    system: Row<'a>,
    packages: Vec<Row<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    caches: Vec<Row<'a>>,
    cores: Vec<Row<'a>>,
    cpus: Vec<Row<'a>>,
    #[serde(flatten)]
    tasks: Option<Tasks<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<Vec<Group<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cgroups: Vec<Cgroup<'a>>,
    /// By kind of core and metric.
    basis: IndexMap<&'a str, IndexMap<&'a str, Basis>>,
    findings: &'a [Finding],
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    identity: Identity<'a>,
    #[serde(flatten)]
    figures: Figures<'a>,
    #[serde(flatten)]
    coverage: Option<Coverage<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Identity<'a> {
    Cpu { cpu: CpuId, package: u32, siblings: CpuSet, kind: &'a str, source: AccessLevel },
    Core { cpus: &'a CpuSet, package: u32 },
    Cache { level: u8, cpus: &'a CpuSet },
    Package { package: u32 },
    System {},
}

#[derive(Serialize)]
struct Figures<'a> {
    metrics: IndexMap<&'a str, Option<f64>>,
    missing: IndexMap<&'a str, Reason>,
    #[serde(flatten)]
    marks: Marks,
    #[serde(skip_serializing_if = "Option::is_none")]
    counts: Option<IndexMap<&'a str, Option<Count>>>,
}

#[derive(Serialize)]
struct Coverage<'a> {
    coverage: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    coverages: Option<IndexMap<&'a str, Option<f64>>>,
}

#[derive(Serialize)]
struct Tasks<'a> {
    mode: &'static str,
    processes: Vec<Task<'a>>,
    threads: Vec<Task<'a>>,
}

#[derive(Serialize)]
struct Task<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pid: Option<Pid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tid: Option<Pid>,
    name: String,
    cpus: CpuSet,
    #[serde(flatten)]
    figures: Figures<'a>,
    user: Option<String>,
    command: Option<String>,
    cgroup: Option<String>,
    container: Option<String>,
    container_kind: Option<ContainerKind>,
    /// A group has none.
    #[serde(flatten)]
    status: Option<Status>,
}

#[derive(Serialize)]
struct Status {
    state: Option<char>,
    ppid: Option<Pid>,
    cpu_s: Option<f64>,
    started_s: Option<f64>,
}

#[derive(Serialize)]
struct Group<'a> {
    #[serde(flatten)]
    task: Task<'a>,
    tasks: usize,
    share_pct: Option<f64>,
}

#[derive(Serialize)]
struct Cgroup<'a> {
    cgroup: &'a str,
    #[serde(flatten)]
    figures: Figures<'a>,
}

/// A count is an integer, unless it was scaled or is in a unit such as joules.
#[derive(Serialize)]
#[serde(untagged)]
enum Count {
    Whole(u64),
    Fraction(f64),
}

impl Count {
    fn new(value: f64) -> Self {
        if value.fract() == 0.0 && value < u64::MAX as f64 { Self::Whole(value as u64) } else { Self::Fraction(value) }
    }
}

impl<'a> Figures<'a> {
    /// The `-e` events among the columns are added to `counts`, under the text that was typed.
    fn new(
        evaluator: &'a Evaluator,
        columns: &[usize],
        row: &[Figure],
        counts: Option<IndexMap<&'a str, Option<Count>>>,
    ) -> Self {
        let mut figures = Self { metrics: IndexMap::new(), missing: IndexMap::new(), marks: Marks::default(), counts };
        for &column in columns {
            let figure = row[column];
            let key = evaluator.metrics[column].key();
            if let Some(text) = evaluator.metrics[column].event() {
                figures.counts.get_or_insert_default().insert(text, figure.value().map(Count::new));
            } else {
                figures.metrics.insert(key, figure.value());
            }
            if let Some(reason) = figure.missing() {
                figures.missing.insert(key, reason);
            }
            figures.marks.set(key, figure.marks());
        }
        figures
    }
}

impl<'a> Row<'a> {
    fn new(snapshot: &'a Snapshot, index: usize) -> Self {
        let evaluator = &snapshot.evaluator;
        let machine = &snapshot.context().machine;
        let row = &evaluator.rows[index];
        let identity = match row.scope {
            Scope::Cpu(_) => return Self::of_cpu(snapshot, index),
            Scope::Core(core) => Identity::Core { cpus: &row.cpus, package: machine.cores[core].package },
            Scope::Cache(cache) => Identity::Cache { level: machine.caches[cache].level, cpus: &row.cpus },
            Scope::Package(package) => Identity::Package { package: machine.packages[package].id },
            Scope::Kind { .. } | Scope::System => Identity::System {},
        };
        let mut columns = evaluator.shown.clone();
        if index == snapshot.system_row() {
            let unshown = [UNATTRIBUTED].into_iter().chain(MEMORY_USE).filter(|key| evaluator.column_of(key).is_none());
            columns.extend(unshown.filter_map(|key| evaluator.builtin(key)));
        }
        Self { identity, figures: Figures::new(evaluator, &columns, snapshot.row(index), None), coverage: None }
    }

    /// A CPU's row also has every counter that is read there.
    fn of_cpu(snapshot: &'a Snapshot, index: usize) -> Self {
        let evaluator = &snapshot.evaluator;
        let machine = &snapshot.context().machine;
        let cpu = &machine.cpus[index];
        let mut counts = IndexMap::new();
        let mut coverages = IndexMap::new();
        for count in snapshot.counts(index) {
            coverages.insert(count.name, count.coverage);
            if !evaluator.shown.iter().any(|&column| evaluator.metrics[column].event() == Some(count.name)) {
                counts.insert(count.name, count.value.map(Count::new));
            }
        }
        let coverage = snapshot.coverage(index);
        let is_scaled = coverage.is_some_and(|coverage| coverage < 1.0);
        Self {
            identity: Identity::Cpu {
                cpu: cpu.id,
                package: cpu.package,
                siblings: machine.siblings(cpu.id),
                kind: &machine.kinds[cpu.kind].name,
                source: snapshot.access_level(index),
            },
            figures: Figures::new(evaluator, &evaluator.shown, snapshot.row(index), Some(counts)),
            coverage: Some(Coverage { coverage, coverages: if is_scaled { Some(coverages) } else { None } }),
        }
    }
}

impl<'a> Task<'a> {
    fn new(evaluator: &'a Evaluator, columns: &[usize], row: TaskRow) -> Self {
        let container = row.container();
        Self {
            figures: Figures::new(evaluator, columns, &row.figures, None),
            user: row.user().map(str::to_owned),
            command: row.command().map(str::to_owned),
            cgroup: row.cgroup().map(str::to_owned),
            container_kind: container.as_ref().map(|container| container.kind),
            container: container.map(|container| container.id),
            status: row.pid.map(|_| Status {
                state: row.state,
                ppid: row.ppid(),
                cpu_s: row.cpu_seconds(),
                started_s: row.started.map(seconds),
            }),
            pid: row.pid,
            tid: row.tid,
            name: row.name,
            cpus: row.cpus,
        }
    }
}

fn rows(snapshot: &Snapshot, is_wanted: fn(Scope) -> bool) -> Vec<Row<'_>> {
    let wanted = snapshot.shown_rows().filter(|(_, row)| is_wanted(row.scope));
    wanted.map(|(index, _)| Row::new(snapshot, index)).collect()
}

fn groups(snapshot: &Snapshot, grouping: Grouping) -> Vec<Group<'_>> {
    let columns = snapshot.evaluator.with_account_columns(snapshot.evaluator.task_columns());
    let group = |row: TaskRow| Group {
        tasks: row.threads,
        share_pct: row.share_pct.value(),
        task: Task::new(&snapshot.evaluator, &columns, row),
    };
    snapshot.tasks.grouped(None, grouping).into_iter().map(group).collect()
}

fn tasks(snapshot: &Snapshot) -> Tasks<'_> {
    let columns = snapshot.evaluator.with_account_columns(snapshot.evaluator.task_columns());
    let list = |grouping| {
        snapshot
            .tasks
            .grouped(None, grouping)
            .into_iter()
            .map(|row| Task::new(&snapshot.evaluator, &columns, row))
            .collect()
    };
    Tasks {
        mode: if snapshot.context().plan.user_only { "user" } else { "all" },
        processes: list(Grouping::Process),
        threads: list(Grouping::Thread),
    }
}

fn cgroups(snapshot: &Snapshot) -> Vec<Cgroup<'_>> {
    let columns = snapshot.evaluator.cgroup_columns();
    let mut cgroups = Vec::new();
    for row in snapshot.tasks.cgroups().into_iter().filter(|_| !columns.is_empty()) {
        cgroups.push(Cgroup {
            cgroup: row.path,
            figures: Figures::new(&snapshot.evaluator, &columns, &row.figures, None),
        });
    }
    cgroups
}

fn basis(evaluator: &Evaluator) -> IndexMap<&str, IndexMap<&str, Basis>> {
    let mut kinds = IndexMap::new();
    for (index, kind) in evaluator.context.machine.kinds.iter().enumerate() {
        let mut metrics = IndexMap::new();
        for &metric in &evaluator.shown {
            if let Some(basis) = evaluator.basis(metric, index) {
                metrics.insert(evaluator.metrics[metric].key(), basis);
            }
        }
        kinds.insert(kind.name.as_str(), metrics);
    }
    kinds
}

pub fn write_failure(out: &mut Vec<u8>, host: &str, reason: &str) {
    json::write(out, &serde_json::json!({ "host": host, "error": reason }));
    out.push(b'\n');
}

pub fn write(
    out: &mut Vec<u8>,
    host: Option<&str>,
    Observation { snapshot, findings }: &Observation,
    grouping: Option<Grouping>,
) {
    let context = snapshot.context();
    let report = Report {
        schema: SCHEMA,
        host,
        time: timestamp(snapshot.unix_time),
        interval_s: seconds(snapshot.interval),
        source: context.plan.access.level(),
        system: Row::new(snapshot, snapshot.system_row()),
        packages: rows(snapshot, |scope| matches!(scope, Scope::Package(_))),
        caches: rows(snapshot, |scope| matches!(scope, Scope::Cache(_))),
        cores: rows(snapshot, |scope| matches!(scope, Scope::Core(_))),
        cpus: rows(snapshot, |scope| matches!(scope, Scope::Cpu(_))),
        tasks: (context.plan.subject.lists_tasks() || grouping.is_some()).then(|| tasks(snapshot)),
        groups: grouping.map(|grouping| groups(snapshot, grouping)),
        cgroups: cgroups(snapshot),
        basis: basis(&snapshot.evaluator),
        findings,
    };
    json::write(out, &report);
    out.push(b'\n');
}
