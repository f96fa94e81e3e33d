//! The JSON of `pmctop check`, as it is read back.

use crate::{
    check::{Check, CheckId, CheckReport, Grade, PartFigures},
    compare::{Part, Summary},
};

pub type CheckResult = CheckReport<String>;

/// The speed of a loop whose check warned of other tasks tells of those, and not of the machine.
fn was_disturbed(result: &CheckResult, part: &PartFigures, key: &str) -> bool {
    let id = match key {
        "rounds_per_s" => CheckId::Compute,
        "loop_gbs" => CheckId::Memory,
        _ => return false,
    };
    let mut warnings = result.checks.iter().filter(|check| check.id == id.as_ref() && check.status == Grade::Warn);
    warnings.any(|check| check.cpus.overlaps(&part.cpus))
}

fn part(result: &CheckResult, own: &PartFigures) -> Part {
    let keys = own.metrics.keys().filter(|key| !was_disturbed(result, own, key));
    let figures = keys.filter_map(|key| Some((key.clone(), own.figure(key)?)));
    Part {
        place: own.id,
        cpus: own.cpus.clone(),
        kind: own.kind.clone(),
        rated_lower: own.rated_lower,
        figures: figures.collect(),
    }
}

/// Each completes a sentence that starts with the machine's name.
pub fn failures(result: &CheckResult) -> Vec<String> {
    let failure = |Check { id, cpus, text, .. }: &Check<String>| match cpus.is_empty() {
        true => format!("failed {id}: {text}"),
        false => format!("failed {id} on {}: {text}", cpus.phrase()),
    };
    result.checks.iter().filter(|check| check.status == Grade::Fail).map(failure).collect()
}

pub fn summary(result: &CheckResult) -> Summary {
    Summary {
        processor: result.processor.clone(),
        seconds: result.soak.map_or(0.0, |soak| soak.duration_s),
        cores: result.cores.iter().map(|core| part(result, core)).collect(),
        packages: result.packages.iter().map(|package| part(result, package)).collect(),
        host: Some(result.host.clone()),
        failures: failures(result),
        flaw: result.soak.filter(|soak| !soak.complete).map(|_| "its soak was interrupted".into()),
        ..Summary::default()
    }
    .with_lines_from_parts()
}
