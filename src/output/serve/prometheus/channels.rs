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
    /// The places that the latest sample has a value for. A counter that is not being read would pass for one at rest.
    latest: BTreeMap<Place, f64>,
    /// A counter's sums, which outlast a gap.
    totals: BTreeMap<Place, f64>,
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
        for own in self.0.values_mut() {
            own.latest.clear();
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
            for (place, value) in places(channel, sample).into_iter().zip(values) {
                let Ok(value) = *value else { continue };
                // Two meters or sensors may cover the same CPUs, and must not make two series with the same labels.
                if channel.kind == ChannelKind::Counter {
                    let total = own.totals.entry(place.clone()).or_default();
                    *total += value;
                    own.latest.insert(place, *total);
                } else {
                    own.latest.entry(place).and_modify(|known| *known = known.max(value)).or_insert(value);
                }
            }
            // Cgroups come and go for ever.
            own.totals.retain(|place, _| matches!(place, Place::Cpus(_)) || own.latest.contains_key(place));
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
                for (place, value) in &values.latest {
                    writeln!(out, "{name}{{channel=\"{channel}\",unit=\"{unit}\",{}}} {value}", labels(place, totals))?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        sample::{Reason, Value},
        testing::{FakeRoot, ScriptedPmu},
    };

    #[test]
    fn a_counter_adds_up_a_gauge_does_not_and_neither_shows_while_it_is_unread() {
        let mut context = (*FakeRoot::nehalem(2, 2).context(&ScriptedPmu::with(4), &[], &[])).clone();
        let channel = |name: &str, kind| Channel {
            name: name.into(),
            kind,
            unit: "u".into(),
            places: vec!["1,3".parse().unwrap()],
            ..Channel::default()
        };
        context.channels = vec![channel("count", ChannelKind::Counter), channel("level", ChannelKind::Gauge)];
        let mut totals = Totals::default();
        totals.change_context(&context);
        let mut channels = ChannelTotals::default();
        let mut series_after = |value: Value| {
            channels.add(&context, &Sample { channels: vec![vec![value]; 2], ..Sample::default() });
            let mut page = String::new();
            channels.write(&mut page, &totals).unwrap();
            page.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect::<Vec<_>>()
        };
        series_after(Ok(2.0));
        assert_eq!(series_after(Err(Reason::NotRead)), [""; 0]);
        assert_eq!(
            series_after(Ok(3.0)),
            [
                r#"pmctop_channel_total{channel="count",unit="u",cpus="1,3",core="1",package="0"} 5"#,
                r#"pmctop_channel{channel="level",unit="u",cpus="1,3",core="1",package="0"} 3"#,
            ]
        );
    }
}
