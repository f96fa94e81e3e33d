//! The JSON of `pmctop check`, as `pmctop diff` reads it back.

use crate::{
    check::{Grade, PartFigures, SoakLength},
    compare::{Part, Summary},
    machine::{CpuSet, HostIdentity},
};
use serde::Deserialize;

/// Its words are text, since a newer pmctop may have more of them.
#[derive(Deserialize)]
struct CheckLine {
    id: String,
    cpus: CpuSet,
    status: String,
    text: String,
}

#[derive(Deserialize)]
pub struct CheckResult {
    processor: String,
    checks: Vec<CheckLine>,
    host: Option<HostIdentity>,
    #[serde(default)]
    cores: Vec<PartFigures>,
    #[serde(default)]
    packages: Vec<PartFigures>,
    soak: Option<SoakLength>,
}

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

impl CheckResult {
    pub fn is_of_soak(&self) -> bool {
        self.soak.is_some()
    }

    pub fn summary(self) -> Summary {
        let failed = self.checks.iter().filter(|check| check.status == Grade::Fail.into_str());
        let failure = |CheckLine { id, cpus, text, .. }: &CheckLine| match cpus.is_empty() {
            true => format!("failed {id}: {text}"),
            false => format!("failed {id} on {}: {text}", cpus.phrase()),
        };
        Summary {
            processor: self.processor,
            seconds: self.soak.as_ref().map_or(0.0, |soak| soak.duration_s),
            cores: self.cores.iter().map(part).collect(),
            packages: self.packages.iter().map(part).collect(),
            host: self.host,
            failures: failed.map(failure).collect(),
            flaw: self.soak.filter(|soak| !soak.complete).map(|_| "its soak was interrupted".into()),
            ..Summary::default()
        }
        .with_lines_from_parts()
    }
}
