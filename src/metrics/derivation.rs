//! How one figure came about, for the explanation on the screen.

use super::{
    define::{inputs::Input, set::Term},
    eval::{binding::Operand, row_figures},
    figure::{Figure, Flags, Mark},
    snapshot::Snapshot,
};
use crate::{events::Event, sample::Reason};

#[derive(Default)]
pub struct Derivation<'a> {
    pub formula: String,
    pub terms: Vec<TermValue<'a>>,
    /// Why the figure is not a plain measurement.
    pub caveats: Vec<Caveat<'a>>,
}

pub struct TermValue<'a> {
    pub name: &'a str,
    pub value: Figure,
    /// One for each kind of core that counts it differently.
    pub events: Vec<&'a Event>,
    pub about: &'a str,
}

pub struct Caveat<'a> {
    pub label: &'static str,
    pub text: &'a str,
}

/// `note` is what the metric table says of the formula that was followed.
fn caveats(figure: Figure, note: Option<&str>) -> Vec<Caveat<'_>> {
    if let Some(reason) = figure.missing() {
        return vec![Caveat { label: "No value", text: reason.sentence() }];
    }
    let mut caveats = Vec::new();
    if figure.flags.intersects(Flags::SCALED) {
        caveats
            .push(Caveat { label: "Scaled", text: "Its counts were scaled up, since their group had to take turns." });
    }
    if figure.flags.intersects(Flags::APPROXIMATE_FORMULA) {
        caveats.push(Caveat { label: "Estimate", text: note.unwrap_or("It builds on a figure that is an estimate.") });
    }
    if figure.flags.intersects(Flags::SAMPLED) {
        let text = "A CPU switched tasks too often to count at each switch, so this rests on a sample of its time.";
        caveats.push(Caveat { label: "Estimate", text });
    }
    if figure.flags.intersects(Flags::INDEPENDENT_SIBLINGS) {
        let text = "No event gives this core's active cycles, so they are worked out as if its threads were busy independently.";
        caveats.push(Caveat { label: "Estimate", text });
    }
    if figure.flags.intersects(Flags::PARTIAL) {
        caveats.push(Caveat { label: "Partial", text: "Some of this row's CPUs have no value, and are left out." });
    }
    caveats
}

/// The events that one term of a formula is counted by on a row's CPUs, each once.
fn events_of_term(snapshot: &Snapshot, row: usize, metric: usize, formula: usize, position: usize) -> Vec<&Event> {
    let evaluator = &snapshot.evaluator;
    let term = &evaluator.metrics[metric].formulas[formula].terms[position];
    let mut events: Vec<&Event> = Vec::new();
    for &cpu in &evaluator.rows[row].members {
        let kind = snapshot.cpus[cpu].kind;
        let slot = match (term, evaluator.binding.formulas[metric][formula][kind].operands[position]) {
            (Term::Input(Input::ActiveCycles | Input::ActiveShare | Input::OverlapShare), _) => {
                evaluator.binding.key_counters[kind]
                    .distributed_cycles
                    .or(evaluator.binding.key_counters[kind].core_cycles)
            }
            (_, Operand::Value { slot, .. }) => Some(slot),
            _ => None,
        };
        if let Some(event) = slot.and_then(|slot| evaluator.binding.event_at(slot))
            && events.iter().all(|known| known.mnemonic != event.mnemonic)
        {
            events.push(event);
        }
    }
    events
}

pub fn of(snapshot: &Snapshot, row: usize, metric: usize) -> Derivation<'_> {
    let evaluator = &snapshot.evaluator;
    let figure = snapshot.row(row)[metric];
    let over = snapshot.aggregate(row);
    let choice = over.choose(metric).ok();
    // A figure with no value still shows the formula that it would have had.
    let first = evaluator.metrics[metric].formulas_for(over.row_type).start;
    let index = choice.as_ref().map_or(first, |choice| choice.index);
    let Some(formula) = evaluator.metrics[metric].formulas.get(index) else {
        return Derivation { caveats: caveats(figure, None), ..Derivation::default() };
    };

    let mut derivation = Derivation {
        formula: formula.expression.text.clone(),
        terms: Vec::new(),
        caveats: caveats(figure, formula.note.as_deref()),
    };
    let rollup = evaluator.metrics[metric].definition.rollup_phrase();
    if let Some(by_place) = &evaluator.binding.place_rollups[metric] {
        if evaluator.binding.channels[by_place.widest].rows[row].as_ref().is_some_and(|places| places.indices.len() > 1)
        {
            derivation.formula += &format!(" for each value, then {rollup}");
        }
    } else if row_figures::rolls_up_figures(evaluator, metric, &evaluator.rows[row]) {
        derivation.formula += &format!(" for each CPU, then {rollup}");
    }
    for (position, term) in formula.terms.iter().enumerate() {
        let value = choice.as_ref().map_or(Figure::absent(Reason::NotCounted), |choice| over.term(choice, position));
        derivation.terms.push(TermValue {
            name: &formula.expression.names[position].text,
            value: if value.flags.intersects(Flags::MULTIPLEXED) { value.with_mark(Mark::Scaled) } else { value },
            events: events_of_term(snapshot, row, metric, index, position),
            about: match term {
                Term::Input(input) => input.about(),
                Term::Metric(other) => &evaluator.metrics[*other].definition.title,
                Term::Channel(name) => {
                    let declared = snapshot.context().channels.iter().find(|channel| channel.name == *name);
                    declared.map_or("", |channel| &channel.about)
                }
                Term::Event(_) => "",
            },
        });
    }
    derivation
}
