//! The usual case of `Evaluator::apply_formula`, decided once for a context: CPUs of one kind that can all follow their
//! best formula. A large machine comes here ten thousand times for each sample.

use super::{Aggregate, Choice};
use crate::{
    events::EventScope,
    metrics::{
        binding::{Evaluator, Operand},
        figure::{Figure, Flags},
        formula::MOST_TERMS,
        inputs::Input,
        set::RowType,
    },
    sample::Reason,
};
use smallvec::SmallVec;

#[derive(Debug)]
pub enum Shortcut {
    /// A formula whose terms are all found in a row's totals.
    Formula {
        formula: usize,
        slots: SmallVec<[u16; 8]>,
        scale_cancels: bool,
    },
    /// No sample can give a figure.
    Absent(Reason),
    None,
}

/// The shortcuts of one kind of core, by metric.
#[derive(Debug)]
pub struct Shortcuts {
    of_cpus: Vec<Shortcut>,
    of_cores: Vec<Shortcut>,
}

/// A row that can take shortcuts.
pub struct UsualRow<'a> {
    shortcuts: &'a [Shortcut],
    /// By slot, the sum over its members. What cannot simply be added up is absent.
    totals: &'a [Figure],
}

impl Evaluator {
    pub(in crate::metrics) fn find_shortcuts(&self, kind: usize) -> Shortcuts {
        let of = |row_type| (0..self.metrics.len()).map(|metric| self.find_shortcut(metric, kind, row_type)).collect();
        Shortcuts { of_cpus: of(RowType::Cpus), of_cores: of(RowType::Core) }
    }

    fn find_shortcut(&self, metric: usize, kind: usize, row_type: RowType) -> Shortcut {
        let Some(formula) = self.best_formula(metric, kind, row_type) else {
            return Shortcut::Absent(Reason::OtherScope);
        };
        let bound = &self.bound[metric][formula][kind];
        match bound.absent {
            // The cause then depends on the CPU.
            Some(Reason::NotSelected) => return Shortcut::None,
            Some(reason) => return Shortcut::Absent(reason),
            None => {}
        }
        let slot_in_totals = |operand: &Operand| match *operand {
            Operand::Value { slot, event_scope, shared: false }
                if event_scope == EventScope::Thread || slot < Input::ALL.len() =>
            {
                u16::try_from(slot).ok()
            }
            _ => None,
        };
        match bound.operands.iter().map(slot_in_totals).collect() {
            Some(slots) if !bound.needs_whole_core => {
                Shortcut::Formula { formula, slots, scale_cancels: bound.scale_cancels }
            }
            _ => Shortcut::None,
        }
    }

    /// `None` if the members are not of one kind. `buffer` is room for their totals.
    #[inline]
    pub(in crate::metrics) fn usual_row<'a>(
        &'a self,
        over: &Aggregate<'a>,
        buffer: &'a mut Vec<Figure>,
    ) -> Option<UsualRow<'a>> {
        let (first, others) = over.members.split_first()?;
        let first = &over.values[*first];
        let of_kind = &self.shortcuts[first.kind];
        let is_core = over.row_type == RowType::Core;
        let shortcuts = if is_core { &of_kind.of_cores } else { &of_kind.of_cpus };
        if others.is_empty() {
            return Some(UsualRow { shortcuts, totals: &first.figures });
        }
        buffer.clone_from(&first.figures);
        for &member in others {
            let member = &over.values[member];
            if member.kind != first.kind {
                return None;
            }
            for (total, figure) in buffer.iter_mut().zip(&member.figures) {
                *total = total.plus(*figure);
            }
        }
        for (input, total) in Input::ALL.iter().zip(buffer.iter_mut()) {
            match input.event_scope() {
                EventScope::Thread if input.is_averaged() => *total = total.map(|sum| sum / over.members.len() as f64),
                EventScope::Thread => {}
                // The threads of a core all hold the same value of such an input.
                EventScope::Core if is_core => *total = first.input(*input),
                _ => *total = Figure::absent(Reason::OtherScope),
            }
        }
        Some(UsualRow { shortcuts, totals: buffer })
    }

    /// What `apply_formula` would give, or `None` if only it can tell.
    #[inline(always)]
    pub(in crate::metrics) fn take_shortcut(&self, metric: usize, row: &UsualRow, over: &Aggregate) -> Option<Figure> {
        match &row.shortcuts[metric] {
            Shortcut::Formula { formula, slots, scale_cancels } => {
                let mut numbers = [0.0; MOST_TERMS];
                let mut flags = Flags::NONE;
                for (number, &slot) in numbers.iter_mut().zip(slots) {
                    let total = &row.totals[usize::from(slot)];
                    *number = total.value()?;
                    flags = flags.with(total.flags);
                }
                let choice = Choice { formula: *formula, flags, scale_cancels: *scale_cancels };
                Some(self.result(metric, over, &choice, &numbers))
            }
            Shortcut::Absent(reason) => Some(Figure::absent(*reason)),
            Shortcut::None => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        sample::Reason,
        testing::{FakeRoot, ScriptedPmu, sample, snapshot, uneven},
    };

    #[test]
    fn a_shortcut_gives_what_the_whole_evaluation_gives() {
        let hands_off = FakeRoot::nehalem(2, 2);
        hands_off.set_cpus("nohz_full", "2");
        let roots = [FakeRoot::nehalem(2, 1), hands_off, FakeRoot::skylake(), FakeRoot::alder_lake()];
        let mut taken = 0;
        for root in roots {
            for metrics in [&[][..], &["cache"], &["topdown", "thermal"]] {
                let context = root.context(&ScriptedPmu::with(8), metrics, &[]);
                let mut sample = sample(&context, uneven);
                sample.readings[0] = Err(Reason::Reset);
                sample.readings[1].as_mut().unwrap().running /= 2;
                let snapshot = snapshot(&context, &sample);
                let evaluator = &snapshot.evaluator;
                for row in 0..evaluator.rows.len() {
                    let over = snapshot.aggregate(row);
                    let mut buffer = Vec::new();
                    let Some(usual) = evaluator.usual_row(&over, &mut buffer) else { continue };
                    for metric in 0..evaluator.metrics.len() {
                        let Some(figure) = evaluator.take_shortcut(metric, &usual, &over) else { continue };
                        let key = evaluator.metrics[metric].key();
                        assert_eq!(figure, evaluator.apply_formula(metric, &over), "{key} of row {row}");
                        taken += usize::from(figure.value().is_some());
                    }
                }
            }
        }
        assert!(taken > 300, "{taken}");
    }
}
