//! The JSON of `pmctop check`, as it is read back.

use crate::{
    check::{Check, CheckReport, Grade, PartFigures},
    compare::{Part, Summary},
};

pub type CheckResult = CheckReport<String>;

fn part(own: &PartFigures) -> Part {
    let figures = own.metrics.keys().filter_map(|key| Some((key.clone(), own.figure(key)?)));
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
        cores: result.cores.iter().map(part).collect(),
        packages: result.packages.iter().map(part).collect(),
        host: Some(result.host.clone()),
        failures: failures(result),
        flaw: result.soak.filter(|soak| !soak.complete).map(|_| "its soak was interrupted".into()),
        ..Summary::default()
    }
    .with_lines_from_parts()
}
