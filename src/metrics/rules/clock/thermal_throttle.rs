//! Heat slows a busy core.

use super::{
    diagnosis::{self, Cause, Diagnosis},
    wording::runs_at,
};
use crate::{
    base::text::counted,
    metrics::{
        finding::{Finding, Severity},
        rules::{
            Rule,
            survey::{Affected, others_are},
        },
        snapshot::Snapshot,
    },
    sample::sensors::limit_reason,
};

pub const ID: &str = "thermal_throttle";
pub const RULE: Rule = Rule::Lasting { symptoms: |snapshot| diagnosis::held_by(snapshot, Cause::Heat), describe };

const COOLING: &str = "Check the fans, the heatsink and the airflow.";

/// What follows "because": the evidence, and the remedy that goes with it.
fn reason(own: &Diagnosis) -> String {
    let readings = &own.readings;
    let now = readings.celsius.map_or(String::new(), |celsius| format!(" ({celsius:.0}°C)"));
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

fn describe(snapshot: &Snapshot, hot: &Affected) -> Option<Finding> {
    let id = snapshot.context().machine.cpus[hot.worst].id;
    let own = diagnosis::of(snapshot, hot.worst)?;
    let text = format!("{} because {}{}", runs_at(id, own), reason(own), others_are(&hot.cpus, id, "throttled"));
    // Many desktop and laptop processors are built to rise in turbo until they are this hot.
    let severity = if own.is_slow() { Severity::Critical } else { Severity::Warning };
    Some(Finding::new(ID, severity, hot.cpus.clone(), text))
}
