//! The mean, sum or maximum of a metric whose channel describes cores, packages or other places wider than a CPU.
//!
//! The formula is applied to each place, and a row rolls up its places. Rolling up its CPUs would count a package
//! once for each of them.

use super::{aggregate::Aggregate, binding::PlaceRollup, channels::Places, evaluator::Evaluator, values::Values};
use crate::{
    events::EventScope,
    metrics::{define::set::RowType, figure::Figure},
    sample::{ChannelScope, Reason, Value},
};

/// A metric's figure at each place of a channel.
pub struct PlaceFigures {
    /// Index into `Binding::channels`.
    pub channel: usize,
    figures: Vec<Figure>,
}

/// `values` are a sample's channels.
pub fn place_figures(
    evaluator: &Evaluator,
    metric: usize,
    cpus: &[Values],
    values: &[Vec<Value>],
) -> Option<PlaceFigures> {
    let &PlaceRollup { widest, ref used } = evaluator.binding.place_rollups[metric].as_ref()?;
    let mut channels = vec![Figure::absent(Reason::OtherScope); evaluator.binding.channels.len()];
    let mut figures = Vec::new();
    for (place, members) in evaluator.binding.channels[widest].members.iter().enumerate() {
        for &(channel, is_paired) in used {
            let bound = &evaluator.binding.channels[channel];
            let places =
                if is_paired { Places { indices: vec![place], partial: false } } else { bound.places_of(members) };
            channels[channel] = bound.figure(values, Some(&places));
        }
        let over = Aggregate {
            evaluator,
            values: cpus,
            // A place without CPUs takes the length of the interval from the first.
            members: if members.is_empty() { &[0] } else { members },
            row_type: RowType::Cpus,
            event_scope: match evaluator.binding.declared(widest).scope {
                ChannelScope::Package | ChannelScope::System => EventScope::Package,
                _ => EventScope::Core,
            },
            channels: &channels,
            earlier: &[],
        };
        figures.push(over.figure(metric));
    }
    Some(PlaceFigures { channel: widest, figures })
}

pub fn roll_up_places(evaluator: &Evaluator, metric: usize, row: usize, figures: &PlaceFigures) -> Figure {
    match &evaluator.binding.channels[figures.channel].rows[row] {
        Some(places) => places.roll_up(evaluator.metrics[metric].definition.rollup, |place| figures.figures[place]),
        None => Figure::absent(Reason::OtherScope),
    }
}
