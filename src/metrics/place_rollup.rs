//! The mean, sum or maximum of a metric whose channel describes cores, packages or other places wider than a CPU.
//!
//! The formula is applied to each place, and a row rolls up its places. Rolling up its CPUs would count a package
//! once for each of them.

use super::{
    binding::{Evaluator, Operand},
    channels::{Places, width},
    evaluate::Aggregate,
    figure::Figure,
    registry::Rollup,
    set::RowType,
    values::Values,
};
use crate::{
    events::EventScope,
    sample::{ChannelScope, Reason, Value},
};

/// A metric's figure at each place of a channel.
pub struct PlaceFigures {
    /// Index into `Evaluator::channels`.
    pub channel: usize,
    figures: Vec<Figure>,
}

impl Evaluator {
    /// The channels in the formulas of a metric that this machine can follow.
    fn channels_in_formulas(&self, metric: usize) -> Vec<usize> {
        let formulas = &self.bound[metric][self.metrics[metric].formulas_for(RowType::Cpus)];
        let usable = formulas.iter().flatten().filter(|bound| bound.absent.is_none());
        let channel = |operand: &Operand| if let Operand::Channel(channel) = operand { Some(*channel) } else { None };
        usable.flat_map(|formula| &formula.operands).filter_map(channel).collect()
    }

    /// The channel over whose places a metric is rolled up, if it is: the widest in its formula.
    pub(super) fn rollup_channel(&self, metric: usize) -> Option<usize> {
        if self.metrics[metric].channels.is_empty() || self.metrics[metric].definition.rollup == Rollup::Sums {
            return None;
        }
        let own_width = |&channel: &usize| width(self.declared(channel).scope);
        let widest = self.channels_in_formulas(metric).into_iter().max_by_key(own_width)?;
        if own_width(&widest) > width(ChannelScope::Cpu) { Some(widest) } else { None }
    }

    /// `values` are a sample's channels.
    pub(super) fn place_figures(&self, metric: usize, cpus: &[Values], values: &[Vec<Value>]) -> Option<PlaceFigures> {
        let widest = self.rollup_channel(metric)?;
        let used = self.channels_in_formulas(metric);
        // Channels with the same places pair up one to one, even where two places have the same CPUs.
        let is_paired: Vec<bool> =
            used.iter().map(|&own| self.declared(own).places == self.declared(widest).places).collect();
        let mut channels = vec![Figure::absent(Reason::OtherScope); self.channels.len()];
        let mut figures = Vec::new();
        for (place, members) in self.channels[widest].members.iter().enumerate() {
            for (&channel, &is_paired) in used.iter().zip(&is_paired) {
                let bound = &self.channels[channel];
                let places =
                    if is_paired { Places { indices: vec![place], partial: false } } else { bound.places_of(members) };
                channels[channel] = bound.figure(values, Some(&places));
            }
            let over = Aggregate {
                values: cpus,
                // A place without CPUs takes the length of the interval from the first.
                members: if members.is_empty() { &[0] } else { members },
                row_type: RowType::Cpus,
                event_scope: match self.declared(widest).scope {
                    ChannelScope::Package | ChannelScope::System => EventScope::Package,
                    _ => EventScope::Core,
                },
                channels: &channels,
                earlier: &[],
            };
            figures.push(self.apply_formula(metric, &over));
        }
        Some(PlaceFigures { channel: widest, figures })
    }

    pub(super) fn roll_up_places(&self, metric: usize, row: usize, figures: &PlaceFigures) -> Figure {
        match &self.channels[figures.channel].rows[row] {
            Some(places) => places.roll_up(self.metrics[metric].definition.rollup, |place| figures.figures[place]),
            None => Figure::absent(Reason::OtherScope),
        }
    }
}
