//! Ties each formula to the counters of a plan, once, so that each sample is only arithmetic.

use super::{
    channels::{self, BoundChannel, width},
    rows::Row,
    slots::Slots,
};
use crate::{
    events::{Event, EventScope, PmuRole},
    machine::TopdownMethod,
    metrics::define::{
        inputs::Input,
        registry::Rollup,
        set::{Metric, ParsedFormula, RowType, Term},
    },
    sample::{Channel, ChannelScope, Context, Reason},
};
use std::{ops::Range, sync::Arc};

/// Where a term's value is found.
#[derive(Debug, Clone, Copy)]
pub enum Operand {
    /// An input or a counter.
    Value {
        slot: usize,
        event_scope: EventScope,
        /// It is counted by a PMU of whole cores or packages, and means nothing for a part of one.
        shared: bool,
    },
    /// Index into `Binding::channels`.
    Channel(usize),
    Metric(usize),
    Absent(Reason),
}

/// A formula as one kind of core can follow it.
#[derive(Debug, Clone)]
pub struct BoundFormula {
    /// One for each term.
    pub operands: Vec<Operand>,
    /// Why this kind can never follow it.
    pub absent: Option<Reason>,
    /// It is written for other cores, so its absence explains nothing.
    pub is_foreign: bool,
    /// It holds for a thread only together with its sibling, or while that rests.
    pub needs_whole_core: bool,
    /// It is a ratio of counts from one group, which were all scaled alike.
    pub scale_cancels: bool,
}

/// The slots of the counters that plausibility and a core's activity rest on, for one kind of core.
#[derive(Debug, Clone, Copy)]
pub struct KeyCounters {
    pub cycles: Option<usize>,
    pub instructions: Option<usize>,
    pub uops: Option<usize>,
    pub tsc: Option<usize>,
    pub reference: Option<usize>,
    pub core_cycles: Option<usize>,
    pub distributed_cycles: Option<usize>,
}

/// How a metric is rolled up over places that are wider than a CPU. The channels are indices into `Binding::channels`.
#[derive(Debug)]
pub struct PlaceRollup {
    /// The channel whose places those are.
    pub widest: usize,
    /// Each channel in its formulas, and whether that has the same places. Such channels pair up one to one, even where
    /// two places have the same CPUs.
    pub used: Vec<(usize, bool)>,
}

#[derive(Debug)]
pub struct Binding {
    context: Arc<Context>,
    pub slots: Slots,
    pub channels: Vec<BoundChannel>,
    /// By metric, formula and kind of core.
    pub formulas: Vec<Vec<Vec<BoundFormula>>>,
    /// By metric and kind of core, the slots behind it; `None` where it cannot be had.
    pub slots_used: Vec<Vec<Option<Vec<usize>>>>,
    /// By metric.
    pub place_rollups: Vec<Option<PlaceRollup>>,
    /// By kind of core.
    pub key_counters: Vec<KeyCounters>,
}

impl Binding {
    pub fn new(context: &Arc<Context>, metrics: &[Metric], rows: &[Row]) -> Self {
        let mut binding = Self {
            context: context.clone(),
            slots: Slots::new(&context.plan),
            channels: channels::bind(context, metrics, rows),
            formulas: Vec::new(),
            slots_used: Vec::new(),
            place_rollups: Vec::new(),
            key_counters: Vec::new(),
        };
        binding.key_counters = binding.kinds().map(|kind| binding.find_key_counters(kind)).collect();
        for (index, metric) in metrics.iter().enumerate() {
            let on_each_kind = |formula| binding.kinds().map(|kind| binding.bind(formula, kind)).collect();
            let formulas = metric.formulas.iter().map(on_each_kind).collect();
            binding.formulas.push(formulas);
            let slots_used = binding.kinds().map(|kind| binding.find_slots_used(index, metric, kind)).collect();
            binding.slots_used.push(slots_used);
            binding.place_rollups.push(binding.find_place_rollup(index, metric));
        }
        binding
    }

    pub fn kinds(&self) -> Range<usize> {
        0..self.context.machine.kinds.len()
    }

    /// The groups whose counts a kind of core has.
    fn groups_of(&self, kind: usize) -> impl Iterator<Item = usize> {
        let groups = &self.context.plan.groups;
        (0..groups.len()).filter(move |&group| groups[group].kind.is_none_or(|own| own == kind))
    }

    fn slot_in(&self, group: usize, event: &str) -> Option<usize> {
        Some(self.slots.of_group(group).start + self.context.plan.groups[group].position(event)?)
    }

    /// The slot of the first counter with this name.
    pub fn slot_of(&self, kind: usize, event: &str) -> Option<usize> {
        self.groups_of(kind).find_map(|group| self.slot_in(group, event))
    }

    pub fn event_at(&self, slot: usize) -> Option<&Event> {
        let group = self.slots.group_at(slot)?;
        Some(&self.context.plan.groups[group].counters[slot - self.slots.of_group(group).start].event)
    }

    fn find_key_counters(&self, kind: usize) -> KeyCounters {
        let slot = |name| self.slot_of(kind, name);
        KeyCounters {
            cycles: slot("cycles"),
            instructions: slot("instructions"),
            uops: slot("uops"),
            tsc: slot("tsc"),
            reference: slot("ref_cycles").or(slot("mperf")).or(slot("p0_cycles")),
            core_cycles: slot("core_cycles"),
            distributed_cycles: slot("distributed_cycles"),
        }
    }

    /// The first group that counts all the events of a formula.
    fn common_group(&self, formula: &ParsedFormula, kind: usize) -> Option<usize> {
        self.groups_of(kind).find(|&group| {
            formula.terms.iter().all(|term| match term {
                Term::Event(name) => self.slot_in(group, name).is_some(),
                _ => true,
            })
        })
    }

    /// What the context says of one of `channels`.
    pub fn declared(&self, channel: usize) -> &Channel {
        &self.context.channels[self.channels[channel].index]
    }

    fn bind_channel(&self, name: &str) -> Operand {
        if let Some(channel) = (0..self.channels.len()).find(|&channel| self.declared(channel).name == name) {
            return Operand::Channel(channel);
        }
        // A recording has only the channels that were read when it was made.
        let declared = self.context.channels.iter().find(|channel| channel.name == name);
        Operand::Absent(declared.and_then(|channel| channel.absent).unwrap_or(Reason::NotRead))
    }

    fn bind_term(&self, term: &Term, kind: usize, common_group: Option<usize>) -> Operand {
        let plan = &self.context.plan;
        match term {
            Term::Metric(index) => Operand::Metric(*index),
            Term::Channel(name) => self.bind_channel(name),
            Term::Input(Input::Interrupts) if !plan.reads_interrupts => Operand::Absent(Reason::OptIn),
            Term::Input(input) => match input.event() {
                Some(name) if self.slot_of(kind, name).is_none() => Operand::Absent(plan.why_absent(kind, name)),
                _ => Operand::Value { slot: input.slot(), event_scope: input.event_scope(), shared: false },
            },
            Term::Event(name) => {
                let slot = match common_group {
                    Some(group) => self.slot_in(group, name),
                    None => self.slot_of(kind, name),
                };
                if let Some(slot) = slot
                    && let Some(event) = self.event_at(slot)
                {
                    Operand::Value { slot, event_scope: event.scope, shared: event.encoding.role == PmuRole::Shared }
                } else {
                    Operand::Absent(plan.why_absent(kind, name))
                }
            }
        }
    }

    fn bind(&self, formula: &ParsedFormula, kind: usize) -> BoundFormula {
        let common_group = self.common_group(formula, kind);
        let operands: Vec<_> = formula.terms.iter().map(|term| self.bind_term(term, kind, common_group)).collect();
        let counts_tasks = !self.context.plan.subject.counts_cpus();
        let is_foreign =
            formula.method.is_some_and(|method| method != self.context.machine.topdown_method(kind, counts_tasks));
        let mut absent = is_foreign.then_some(Reason::NotSupported);
        for operand in &operands {
            // An event that was left out only because its companion is absent explains nothing, so prefer another.
            if let Operand::Absent(reason) = operand
                && absent.is_none_or(|known| known == Reason::NotSelected)
            {
                absent = Some(*reason);
            }
        }
        // A core's active cycles come from the first group that counts cycles, which need not be the common one.
        let cycles_group = self.key_counters[kind].cycles.and_then(|slot| self.slots.group_at(slot));
        let is_one_group =
            common_group.is_some() && (!formula.uses(Input::ActiveCycles) || cycles_group == common_group);
        // A ratio to a clock is a rate or a share of time. It speaks of the whole interval, like a scaled count.
        let is_count = |term: usize| match (&formula.terms[term], operands[term]) {
            (Term::Event(_), Operand::Value { slot, .. }) => {
                self.event_at(slot).is_some_and(|event| !event.encoding.is_wall_clock())
            }
            (term, _) => *term == Term::Input(Input::ActiveCycles),
        };
        let scale_cancels = is_one_group && formula.expression.ignores_scale(&is_count);
        BoundFormula {
            operands,
            absent,
            is_foreign,
            needs_whole_core: formula.method.is_some_and(TopdownMethod::needs_whole_core),
            scale_cancels,
        }
    }

    fn find_place_rollup(&self, index: usize, metric: &Metric) -> Option<PlaceRollup> {
        let formulas = self.formulas[index][metric.formulas_for(RowType::Cpus)].iter().flatten();
        let operands = formulas.filter(|bound| bound.absent.is_none()).flat_map(|bound| &bound.operands);
        let channel = |operand: &Operand| if let Operand::Channel(channel) = operand { Some(*channel) } else { None };
        let channels = operands.filter_map(channel);
        let own_width = |&channel: &usize| width(self.declared(channel).scope);
        let widest = channels.clone().max_by_key(own_width)?;
        if metric.definition.rollup == Rollup::Sums || own_width(&widest) <= width(ChannelScope::Cpu) {
            return None;
        }
        let used = channels.map(|own| (own, self.declared(own).places == self.declared(widest).places)).collect();
        Some(PlaceRollup { widest, used })
    }

    /// Each metric builds on the lists of earlier ones, which keeps a long chain of user metrics linear.
    fn find_slots_used(&self, index: usize, metric: &Metric, kind: usize) -> Option<Vec<usize>> {
        let candidates = &self.formulas[index][metric.formulas_for_cpus_and_cores()];
        let bound = candidates.iter().map(|kinds| &kinds[kind]).find(|bound| bound.absent.is_none())?;
        let mut used = Vec::new();
        for operand in &bound.operands {
            let slots = match operand {
                Operand::Value { slot, .. } => std::slice::from_ref(slot),
                Operand::Metric(other) => self.slots_used[*other][kind].as_deref()?,
                Operand::Channel(_) | Operand::Absent(_) => &[],
            };
            for slot in slots {
                if !used.contains(slot) {
                    used.push(*slot);
                }
            }
        }
        Some(used)
    }
}
