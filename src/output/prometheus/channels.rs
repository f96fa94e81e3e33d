//! The series of the channels, which give each source's values as they were read.

use super::{
    text::{escaped, family},
    totals::Totals,
};
use crate::{
    machine::CpuSet,
    sample::{AccountingChannels, Channel, ChannelKind, ChannelScope, Context, Sample},
};
use std::{
    collections::BTreeMap,
    fmt::{self, Write},
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Cpus(CpuSet),
    Cgroup(String),
}

#[derive(Debug, Default)]
struct Values {
    kind: ChannelKind,
    unit: String,
    /// A counter's totals, or a gauge's latest values.
    by_place: BTreeMap<Place, f64>,
}

#[derive(Debug, Default)]
pub struct ChannelTotals(BTreeMap<String, Values>);

fn places(channel: &Channel, sample: &Sample) -> Vec<Place> {
    match channel.scope {
        ChannelScope::Cgroup => sample.cgroups.iter().cloned().map(Place::Cgroup).collect(),
        _ => channel.places.iter().cloned().map(Place::Cpus).collect(),
    }
}

/// The labels that are the same for all the CPUs of a place, so that a query can join on them.
fn labels(place: &Place, totals: &Totals) -> String {
    let cpus = match place {
        Place::Cgroup(path) => return format!("cgroup=\"{}\"", escaped(path)),
        Place::Cpus(cpus) => cpus,
    };
    let mut labels = format!("cpus=\"{cpus}\"");
    let members: Vec<_> = cpus.iter().filter_map(|cpu| totals.cpus.get(&cpu)).collect();
    let Some(first) = members.first() else { return labels };
    if members.len() == 1 {
        labels += &format!(",cpu=\"{cpus}\"");
    }
    if members.iter().all(|member| member.core == first.core) {
        labels += &format!(",core=\"{}\"", first.core);
    }
    if members.iter().all(|member| member.package == first.package) {
        labels += &format!(",package=\"{}\"", first.package);
    }
    labels
}

impl ChannelTotals {
    pub fn add(&mut self, context: &Context, sample: &Sample) {
        for gauge in self.0.values_mut().filter(|own| own.kind == ChannelKind::Gauge) {
            gauge.by_place.clear();
        }
        let accounting = AccountingChannels::find(&context.channels);
        for (index, (channel, values)) in context.channels.iter().zip(&sample.channels).enumerate() {
            // The ticks have a family of their own, and tasks come and go too fast to be series.
            if accounting.is_of_ticks(index) || channel.scope == ChannelScope::Task {
                continue;
            }
            let own = self.0.entry(channel.name.clone()).or_default();
            own.kind = channel.kind;
            own.unit.clone_from(&channel.unit);
            own.by_place.retain(|place, _| !matches!(place, Place::Cgroup(path) if !sample.cgroups.contains(path)));
            for (place, value) in places(channel, sample).into_iter().zip(values) {
                let Ok(value) = *value else { continue };
                // Two meters or sensors may cover the same CPUs, and must not make two series with the same labels.
                let join = |known: &mut f64| match channel.kind {
                    ChannelKind::Counter => *known += value,
                    _ => *known = known.max(value),
                };
                own.by_place.entry(place).and_modify(join).or_insert(value);
            }
        }
    }

    pub fn write(&self, out: &mut String, totals: &Totals) -> fmt::Result {
        for (kind, name, type_name, help) in [
            (
                ChannelKind::Counter,
                "pmctop_channel_total",
                "counter",
                "A channel's sum over the intervals that read it.",
            ),
            (ChannelKind::Gauge, "pmctop_channel", "gauge", "A channel's level at the end of the last interval."),
        ] {
            family(out, name, type_name, help)?;
            for (channel, values) in self.0.iter().filter(|(_, values)| values.kind == kind) {
                let (channel, unit) = (escaped(channel), escaped(&values.unit));
                for (place, value) in &values.by_place {
                    writeln!(out, "{name}{{channel=\"{channel}\",unit=\"{unit}\",{}}} {value}", labels(place, totals))?;
                }
            }
        }
        Ok(())
    }
}
