//! A profile's JSON. docs/formats.md describes it.

use crate::{
    base::{SCHEMA, units::seconds},
    profile::{
        calls::Call,
        frame::Mode,
        report::{Report, Row},
    },
};
use serde_json::{Map, Value, json};

pub fn mode(mode: Mode) -> &'static str {
    if mode == Mode::Kernel { "kernel" } else { "user" }
}

fn calls(report: &Report, calls: &[Call]) -> Value {
    let call = |Call { function, weight }: &Call| json!({"name": function.name, "module": function.module, "share_pct": report.tree.share_pct(*weight)});
    calls.iter().map(call).collect()
}

fn function(report: &Report, row: &Row) -> Value {
    let (settings, frame) = (&report.settings, &row.site.function);
    let (mut marks, mut missing) = (Map::new(), Map::new());
    for (key, value, is_sampled) in
        [("ipc", row.ipc, settings.has_ipc), ("cache_mpki", row.mpki, settings.missed_cache.is_some())]
    {
        match value {
            Some(_) => marks.insert(key.into(), json!(["estimated"])),
            None if is_sampled => missing.insert(key.into(), "too_few_samples".into()),
            None => missing.insert(key.into(), if settings.has_ipc { "not_supported" } else { "no_pmu" }.into()),
        };
    }
    let mut function = json!({
        "name": frame.name,
        "module": frame.module,
        "process": row.site.process.name,
        "mode": mode(frame.mode),
        "samples": row.samples,
        "share_pct": row.share_pct,
        "ipc": row.ipc,
        "cache_mpki": row.mpki,
        "missing": missing,
    });
    if !marks.is_empty() {
        function["marks"] = marks.into();
    }
    if let Some(own) = report.calls_of(&row.site) {
        function["total_pct"] = report.tree.share_pct(own.total).into();
        function["hides_caller"] = frame.hides_caller.into();
        function["callers"] = calls(report, &own.callers);
        function["callees"] = calls(report, &own.callees);
    }
    function
}

pub fn of(report: &Report, notes: &[String]) -> Value {
    let Report { settings, incidents, .. } = report;
    json!({
        "schema": SCHEMA,
        "type": "profile",
        "subject": settings.subject,
        "event": settings.event,
        "frequency_hz": settings.frequency,
        "elapsed_s": seconds(report.elapsed),
        "samples": report.samples,
        "idle_samples": incidents.idle,
        "lost": incidents.lost,
        "throttled": incidents.throttled,
        "interrupts": incidents.interrupts,
        "notes": notes,
        "functions": Value::from_iter(report.rows.iter().map(|row| function(report, row))),
    })
}
