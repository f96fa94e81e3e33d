//! The mean, sum or maximum of a metric whose channel describes cores, packages or other places wider than a CPU.
//!
//! The formula is applied to each place, and a row rolls up its places. Rolling up its CPUs would count a package
//! once for each of them.

use super::{
    aggregate::Aggregate,
    binding::Operand,
    channels::{Places, width},
    evaluator::Evaluator,
    values::Values,
};
use crate::{
    events::EventScope,
    metrics::{
        define::{registry::Rollup, set::RowType},
        figure::Figure,
    },
    sample::{ChannelScope, Reason, Value},
};

/// A metric's figure at each place of a channel.
pub struct PlaceFigures {
    /// Index into `Binding::channels`.
    pub channel: usize,
    figures: Vec<Figure>,
}

/// The channels in the formulas of a metric that this machine can follow.
fn channels_in_formulas(evaluator: &Evaluator, metric: usize) -> Vec<usize> {
    let formulas = &evaluator.binding.formulas[metric][evaluator.metrics[metric].formulas_for(RowType::Cpus)];
    let usable = formulas.iter().flatten().filter(|bound| bound.absent.is_none());
    let channel = |operand: &Operand| if let Operand::Channel(channel) = operand { Some(*channel) } else { None };
    usable.flat_map(|formula| &formula.operands).filter_map(channel).collect()
}

/// The channel over whose places a metric is rolled up, if it is: the widest in its formula.
pub fn rollup_channel(evaluator: &Evaluator, metric: usize) -> Option<usize> {
    if evaluator.metrics[metric].channels.is_empty() || evaluator.metrics[metric].definition.rollup == Rollup::Sums {
        return None;
    }
    let own_width = |&channel: &usize| width(evaluator.binding.declared(channel).scope);
    let widest = channels_in_formulas(evaluator, metric).into_iter().max_by_key(own_width)?;
    if own_width(&widest) > width(ChannelScope::Cpu) { Some(widest) } else { None }
}

/// `values` are a sample's channels.
pub fn place_figures(
    evaluator: &Evaluator,
    metric: usize,
    cpus: &[Values],
    values: &[Vec<Value>],
) -> Option<PlaceFigures> {
    let widest = rollup_channel(evaluator, metric)?;
    let used = channels_in_formulas(evaluator, metric);
    // Channels with the same places pair up one to one, even where two places have the same CPUs.
    let is_paired: Vec<bool> = used
        .iter()
        .map(|&own| evaluator.binding.declared(own).places == evaluator.binding.declared(widest).places)
        .collect();
    let mut channels = vec![Figure::absent(Reason::OtherScope); evaluator.binding.channels.len()];
    let mut figures = Vec::new();
    for (place, members) in evaluator.binding.channels[widest].members.iter().enumerate() {
        for (&channel, &is_paired) in used.iter().zip(&is_paired) {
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
