//! Heat slows a busy core.

use super::{
    diagnosis::{Cause, Diagnosis},
    wording::runs_at,
};
use crate::{
    base::text::counted,
    findings::{
        facts::Facts,
        finding::Finding,
        rule::Rule,
        survey::{Affected, others_are},
    },
    machine::limit_reason,
};

pub const ID: &str = "thermal_throttle";
pub const RULE: Rule = Rule::Lasting { symptoms: |facts| facts.clock_faults(Cause::Heat), describe };
pub const NOTICE: Rule = Rule::Lasting { symptoms: |facts| facts.clock_notices(Cause::Heat), describe };

const COOLING: &str = "Check the fans, the heatsink and the airflow.";

fn celsius_aside(own: &Diagnosis) -> String {
    own.readings.celsius.map_or(String::new(), |celsius| format!(" ({celsius:.0}°C)"))
}

/// What follows "because": the evidence, and the remedy that goes with it.
fn reason(own: &Diagnosis) -> String {
    let readings = &own.readings;
    let now = celsius_aside(own);
    if own.is_at_thermal_limit() {
        format!("it is at its thermal limit{now}. {COOLING}")
    } else if own.has_begun_throttling() {
        let episodes = counted(readings.throttles.unwrap_or_default() as u64, "episode");
        format!("of heat{now}: the kernel counted {episodes} of thermal throttling in this interval. {COOLING}")
    } else if readings.reports(limit_reason::THERMAL | limit_reason::AVERAGE_THERMAL) {
        format!("the processor reports that its package is too hot. {COOLING}")
    } else if readings.reports(limit_reason::REGULATOR_THERMAL) {
        "the processor reports that its voltage regulator is too hot. Check the airflow over the board.".into()
    } else if readings.reports(limit_reason::PROCHOT) {
        format!(
            "something outside the processor{now} signals overheating (PROCHOT). Check the power supply, the board's \
             own sensors and the BMC's log."
        )
    } else {
        format!("it is hot enough to throttle{now}, though this processor does not state its limit. {COOLING}")
    }
}

fn describe(facts: &Facts, hot: &Affected) -> Option<Finding> {
    let id = facts.context().machine.cpus[hot.worst].id;
    let own = facts.clock(hot.worst)?;
    let text = if own.is_fault() {
        format!("{} because {}{}", runs_at(id, own), reason(own), others_are(&hot.cpus, id, "throttled"))
    } else {
        format!(
            "cpu{id} reaches its thermal limit{} and keeps {:.2} GHz. Many processors are built to boost until they are \
             this hot, and better cooling would only let it boost further.{}",
            celsius_aside(own),
            own.ghz,
            others_are(&hot.cpus, id, "at the limit"),
        )
    };
    Some(Finding::new(ID, own.severity(), hot.cpus.clone(), text))
}
