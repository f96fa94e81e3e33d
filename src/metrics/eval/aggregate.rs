//! One metric over one set of CPUs, or over one task. Every figure of every command is worked out here.

use super::{
    binding::{BoundFormula, Operand},
    evaluator::Evaluator,
    plausibility,
    rows::{Row, Scope},
    values::{FULL_COVERAGE, Values},
};
use crate::{
    events::EventScope,
    metrics::{
        define::{
            formula::MOST_TERMS,
            registry::Quantity,
            set::{ParsedFormula, RowType},
        },
        figure::{Figure, Flags},
    },
    sample::Reason,
};
use std::collections::BTreeSet;

/// While two threads run, nothing tells how a core's slots are divided. A thread with this `Values::core_share` has had
/// too little of such time for that to matter, and with the second it is at most a few points out.
const ALONE: f64 = 0.99;
const NEARLY_ALONE: f64 = 0.92;

/// What a metric is evaluated over: the CPUs of a row, or a task on each kind of core that it ran on.
#[derive(Clone, Copy)]
pub struct Aggregate<'a> {
    pub evaluator: &'a Evaluator,
    pub values: &'a [Values],
    /// Indices into `values`, in ascending order.
    pub members: &'a [usize],
    pub row_type: RowType,
    /// A count that is read for something wider than this does not apply.
    pub event_scope: EventScope,
    /// The row's value of each of `Binding::channels`.
    pub channels: &'a [Figure],
    /// The row's figures so far, for formulas that use other metrics.
    pub earlier: &'a [Figure],
}

/// The formula that a row follows.
pub struct Choice<'a> {
    /// Into `Metric::formulas`.
    pub index: usize,
    formula: &'a ParsedFormula,
    on_kinds: &'a [BoundFormula],
    /// Some members cannot follow it, and are left out.
    partial: bool,
}

impl<'a> Aggregate<'a> {
    pub fn of_row(evaluator: &'a Evaluator, row: &'a Row, values: &'a [Values], channels: &'a [Figure]) -> Self {
        let row_type = if matches!(row.scope, Scope::Core(_)) { RowType::Core } else { RowType::Cpus };
        Self {
            evaluator,
            values,
            members: &row.members,
            row_type,
            event_scope: row.event_scope,
            channels,
            earlier: &[],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Values> {
        self.members.iter().map(|&member| &self.values[member])
    }

    fn of_whole_row(&self, operand: Operand) -> Option<Figure> {
        match operand {
            Operand::Channel(index) => Some(self.channels[index]),
            Operand::Metric(index) => Some(self.earlier[index]),
            Operand::Value { .. } | Operand::Absent(_) => None,
        }
    }

    /// Why one of its members cannot follow a formula.
    fn obstacle(&self, bound: &BoundFormula, member: &Values) -> Option<Reason> {
        let missing = self.missing_term(bound, member);
        if missing.is_some() || !bound.needs_whole_core {
            return missing;
        }
        match (member.core_share, self.sibling_of(member)) {
            (Some(share), _) if share >= NEARLY_ALONE => None,
            (Some(_), Some(sibling)) => self.missing_term(bound, sibling),
            _ => Some(Reason::SharedCore),
        }
    }

    /// The other thread of a member's core, if that is a member too.
    fn sibling_of(&self, member: &Values) -> Option<&Values> {
        let sibling = member.sibling?;
        self.members.binary_search(&sibling).is_ok().then(|| &self.values[sibling])
    }

    /// A member's part of a count that is its whole core's. The parts of two siblings add up to the whole.
    fn part_of_core(&self, member: &Values, whole: Figure) -> Figure {
        let share = member.core_share.unwrap_or(0.0);
        let part = whole.map(|count| count * share);
        if share < ALONE && self.sibling_of(member).is_none() {
            part.with_flags(Flags::APPROXIMATE_FORMULA)
        } else {
            part
        }
    }

    fn missing_term(&self, bound: &BoundFormula, member: &Values) -> Option<Reason> {
        match bound.absent {
            // The planner leaves out a kind of core whose CPUs are all unread, and why they are is the true cause.
            Some(Reason::NotSelected) => return member.unread.or(bound.absent),
            Some(reason) => return Some(reason),
            None => {}
        }
        bound.operands.iter().find_map(|operand| match *operand {
            Operand::Value { event_scope, shared: true, .. } if event_scope > self.event_scope => {
                Some(Reason::OtherScope)
            }
            Operand::Value { slot, .. } => member.figures[slot].missing(),
            Operand::Channel(index) => self.channels[index].missing(),
            Operand::Metric(index) => self.earlier[index].missing(),
            Operand::Absent(reason) => Some(reason),
        })
    }

    /// By formula and kind of core.
    fn formulas(&self, metric: usize) -> &'a [Vec<BoundFormula>] {
        &self.evaluator.binding.formulas[metric]
    }

    /// The first formula that a kind of core can follow. If it can follow none, the one whose absence says most.
    fn best_formula(&self, metric: usize, kind: usize) -> Option<usize> {
        let candidates = || self.evaluator.metrics[metric].formulas_for(self.row_type);
        let bound = |formula: usize| &self.formulas(metric)[formula][kind];
        let planned = candidates().find(|&formula| bound(formula).absent.is_none());
        planned.or_else(|| candidates().find(|&formula| !bound(formula).is_foreign)).or_else(|| candidates().next())
    }

    /// Why no member can follow any formula: the first member's obstacle to the formula that was planned for it.
    fn why_none(&self, metric: usize) -> Reason {
        let Some(member) = self.iter().next() else { return Reason::Offline };
        let best = self.best_formula(metric, member.kind);
        best.and_then(|formula| self.obstacle(&self.formulas(metric)[formula][member.kind], member))
            .unwrap_or(Reason::OtherScope)
    }

    /// The first formula that the most members can follow.
    pub fn choose(&self, metric: usize) -> Result<Choice<'a>, Reason> {
        let mut best = None;
        let mut most = 0;
        for index in self.evaluator.metrics[metric].formulas_for(self.row_type) {
            let on_kinds = &self.formulas(metric)[index];
            let followers =
                self.iter().filter(|member| self.obstacle(&on_kinds[member.kind], member).is_none()).count();
            if followers > most {
                let formula = &self.evaluator.metrics[metric].formulas[index];
                best = Some(Choice { index, formula, on_kinds, partial: followers < self.members.len() });
                most = followers;
            }
            if most == self.members.len() {
                break;
            }
        }
        best.ok_or_else(|| self.why_none(metric))
    }

    /// The members that can follow the chosen formula, each with that as its kind of core has it.
    fn followers(&self, choice: &Choice<'a>) -> impl Iterator<Item = (&Values, &BoundFormula)> {
        let all = self.iter().map(|member| (member, &choice.on_kinds[member.kind]));
        all.filter(|(member, bound)| !choice.partial || self.obstacle(bound, member).is_none())
    }

    /// One term of the chosen formula, added up over its followers.
    pub fn term(&self, choice: &Choice<'a>, position: usize) -> Figure {
        // Metrics and channels have a value for the whole row, and are bound alike on every kind of core.
        if let Some(figure) = self.of_whole_row(choice.on_kinds[0].operands[position]) {
            return figure;
        }
        let mut sum = Figure::exact(0.0);
        let mut added = 0.0;
        // Most rows have one member, and need no set.
        let mut domains = (self.members.len() > 1).then(BTreeSet::new);
        for (member, bound) in self.followers(choice) {
            let Operand::Value { slot, event_scope, .. } = bound.operands[position] else { continue };
            // Each CPU of a core, cache or package holds the count of the whole, which is added only once.
            if bound.needs_whole_core && event_scope == EventScope::Core {
                sum = sum.plus(self.part_of_core(member, member.figures[slot]));
            } else if domains.as_mut().zip(member.domain(event_scope)).is_none_or(|(seen, own)| seen.insert(own)) {
                sum = sum.plus(member.figures[slot]);
                added += 1.0;
            }
        }
        if choice.formula.terms[position].is_averaged() { sum.map(|sum| sum / added) } else { sum }
    }

    /// The metric's formula, applied to the sums of its terms over the members.
    pub fn figure(&self, metric: usize) -> Figure {
        let choice = match self.choose(metric) {
            Ok(choice) => choice,
            Err(reason) => return Figure::absent(reason),
        };
        let definition = &self.evaluator.metrics[metric].definition;
        // One thread's instructions over the cycles of both would be a wrong number, not a partial one.
        if choice.partial && self.row_type == RowType::Core && definition.core.is_some() {
            return Figure::absent(Reason::NotCounted);
        }
        let formula = choice.formula;
        let mut numbers = [0.0; MOST_TERMS];
        let mut flags = if choice.partial { Flags::PARTIAL } else { Flags::empty() };
        for (position, number) in numbers[..formula.terms.len()].iter_mut().enumerate() {
            let sum = self.term(&choice, position);
            *number = sum.value().unwrap_or(f64::NAN);
            flags |= sum.flags;
        }
        if formula.minimums.iter().any(|minimum| numbers[minimum.term] < minimum.value) {
            return Figure::absent(Reason::Idle);
        }
        let Some(value) = formula.expression.value(&numbers) else { return Figure::absent(Reason::Idle) };

        let scale_cancels = || self.followers(&choice).all(|(_, bound)| bound.scale_cancels);
        if flags.intersects(Flags::MULTIPLEXED) && (!scale_cancels() || self.sums_unlike_scales()) {
            flags |= Flags::SCALED;
        }
        if formula.estimated {
            flags |= Flags::APPROXIMATE_FORMULA;
        }
        // A task's own formula measures it against one CPU, and a process can use several.
        let is_share =
            definition.unit == Quantity::Percent && !(self.row_type == RowType::Task && definition.task.is_some());
        plausibility::check_result(value, formula.highest, is_share).with_flags(flags.difference(Flags::MULTIPLEXED))
    }

    /// Each member's counts have a scale of their own, so even a ratio of their sums depends on the scaling.
    fn sums_unlike_scales(&self) -> bool {
        self.members.len() > 1 && self.iter().any(|member| member.coverage().is_some_and(|share| share < FULL_COVERAGE))
    }
}
