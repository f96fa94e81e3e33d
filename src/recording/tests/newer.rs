//! Files as a newer pmctop would write them, made by editing what this one writes.

use super::open_bytes;
use crate::{
    recording::{
        Recording,
        format::{
            frame::*,
            v2::{FieldWriter, Wire},
        },
    },
    sample::{
        Channel, Context, Reason, Sample,
        trace::{Event, EventKind, WatchSetup},
    },
    testing::{FakeRoot, ScriptedPmu, sample, uneven},
};
use serde_json::{Value as Json, json};
use std::sync::Arc;

fn frames(description_kind: FrameKind, description: &Json, data_kind: FrameKind, data: &[u8]) -> Vec<u8> {
    let mut bytes = file_header();
    bytes.extend(encode(description_kind, &pack_json(0, description).unwrap()));
    bytes.extend(encode(data_kind, data));
    bytes
}

fn context() -> Arc<Context> {
    FakeRoot::nehalem(1, 2).context(&ScriptedPmu::with(4), &[], &[])
}

fn open_edited(context: &Context, sample: &Sample, edit: impl FnOnce(&mut Json)) -> anyhow::Result<Recording> {
    let mut json = serde_json::to_value(context).unwrap();
    edit(&mut json);
    open_bytes(&frames(FrameKind::Context, &json, FrameKind::Sample, &pack(0, sample)))
}

#[test]
fn a_channel_of_an_unknown_kind_or_scope_is_left_out_and_the_others_keep_their_values() {
    let known = context();
    let expected = sample(&known, uneven);
    let mut newer = (*known).clone();
    let mut recorded = expected.clone();
    for name in ["rack_watts", "latencies"] {
        newer.channels.insert(0, Channel { name: name.into(), ..Channel::default() });
        recorded.channels.insert(0, vec![Ok(1.5), Ok(7.0), Err(Reason::Offline)]);
    }
    let mut recording = open_edited(&newer, &recorded, |json| {
        json["channels"][0]["kind"] = "histogram".into();
        json["channels"][0]["buckets"] = json!([1, 10]);
        json["channels"][1]["scope"] = "rack".into();
    })
    .unwrap();
    let (context, sample) = recording.sample(0).unwrap();
    assert_eq!(context.channels, known.channels);
    assert_eq!(sample, expected);
    let warnings = recording.warnings().concat();
    assert!(warnings.ends_with("newer pmctop, and this one lacks the channel latencies and the channel rack_watts"));
}

#[test]
fn an_unknown_metric_preset_or_reason_is_named_and_the_rest_is_kept() {
    let context = context();
    let mut recording = open_edited(&context, &sample(&context, uneven), |json| {
        json["plan"]["columns"]["metrics"] = json!(["ipc", "qubits"]);
        json["plan"]["columns"]["presets"] = json!(["quantum"]);
        json["plan"]["absent"] = json!([{"kind": 0, "name": "spin", "reason": "decohered"}]);
        json["plan"]["a_new_field"] = true.into();
    })
    .unwrap();
    let plan = &recording.sample(0).unwrap().0.plan;
    assert_eq!(plan.columns.metrics, ["ipc"]);
    assert_eq!(plan.why_absent(0, "spin"), Reason::Newer);
    let warnings = recording.warnings().concat();
    for part in ["newer pmctop", "metric qubits", "preset quantum", "absence of spin"] {
        assert!(warnings.contains(part), "{warnings}");
    }
}

#[test]
fn a_context_that_cannot_be_followed_asks_for_a_newer_pmctop() {
    let context = context();
    let opened = open_edited(&context, &sample(&context, uneven), |json| json["plan"]["subject"] = "gpus".into());
    let message = opened.unwrap_err().to_string();
    assert!(message.contains("`gpus`") && message.ends_with("use a newer pmctop"), "{message}");
}

/// A trace with an event of kind 99 between two known ones. The second has one more field than this pmctop knows.
fn newer_trace() -> Vec<u8> {
    let event = |out: &mut Vec<u8>, number, fields: &[u64]| {
        // It comes 10 ns after the one before, on CPU 1.
        out.extend([10, 1]);
        let mut variant = FieldWriter::new(out);
        fields.iter().for_each(|field| variant.put(field));
        variant.finish_variant(number);
    };
    let mut payload = vec![0];
    let mut trace = FieldWriter::new(&mut payload);
    // Its sequence number, its end, and no tasks.
    [0u64, 30, 0].iter().for_each(|field| trace.put(field));
    trace.put_with(|out| {
        3usize.put(out);
        event(out, 3, &[4]);
        event(out, 99, &[u64::MAX; 20]);
        event(out, 3, &[5, 77]);
    });
    trace.finish_struct();
    payload
}

#[test]
fn unknown_events_and_fields_of_a_trace_are_skipped() {
    let setup = serde_json::to_value(WatchSetup::default()).unwrap();
    let mut recording = open_bytes(&frames(FrameKind::WatchStart, &setup, FrameKind::Trace, &newer_trace())).unwrap();
    let lost = |at, records| Event { at, cpu: 1, what: EventKind::Lost { records } };
    assert_eq!(recording.trace(0).unwrap().1.events, [lost(10, 4), lost(30, 5)]);
    assert_eq!(recording.warnings(), [""; 0]);
}

#[test]
fn an_unknown_limit_counts_only_if_it_was_set() {
    for (limit, is_set) in [(json!(null), false), (json!([]), false), (json!(0), true), (json!(["loop"]), true)] {
        let mut setup = serde_json::to_value(WatchSetup::default()).unwrap();
        setup["limits"]["jitter"] = limit;
        let mut recording =
            open_bytes(&frames(FrameKind::WatchStart, &setup, FrameKind::Trace, &newer_trace())).unwrap();
        let mut reader = super::reader_of(std::io::Cursor::new(frames(
            FrameKind::WatchStart,
            &setup,
            FrameKind::Trace,
            &newer_trace(),
        )));
        while reader.next().unwrap().is_some() {}
        assert_eq!(reader.has_unknown_limit(), is_set);
        assert_eq!(recording.warnings().concat().contains("cannot judge (jitter)"), is_set);
    }
}
