//! The checks or soaks of many hosts, and the one verdict on them all.

use super::{
    check::CheckResult,
    diff::SurveyReport,
    document::Document,
    text::{hanging, strings},
};
use crate::{
    base::{
        error::Status,
        text::{counted, listed},
    },
    check::Grade,
    compare::{self, ChangeLimit, Side, Survey},
    watch::report::Outcome,
};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

pub struct HostResult {
    pub name: String,
    /// Or why the host gave none.
    pub result: Result<CheckResult, String>,
}

/// From worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Standing {
    /// It failed a check, or lacks hardware that its like have.
    Fail,
    NoResult,
    /// Its result is too thin to pass.
    Unknown,
    /// It passed, with a figure far from that of its like.
    Outlier,
    Pass,
}

impl Standing {
    /// Completes "2 of 20 hosts ...".
    fn phrase(self) -> &'static str {
        match self {
            Self::Fail => "failed",
            Self::NoResult => "gave no result",
            Self::Unknown => "could not be judged",
            Self::Outlier => "passed, but differed from the rest",
            Self::Pass => "passed",
        }
    }

    fn status(self) -> Status {
        match self {
            Self::Fail => Status::FAILED,
            Self::NoResult | Self::Unknown => Status::UNMEASURABLE,
            Self::Outlier | Self::Pass => Status::FINE,
        }
    }
}

pub struct RackReport {
    pub hosts: Vec<HostResult>,
    /// Those that gave a result.
    sides: Vec<Side>,
    pub survey: Survey,
}

impl RackReport {
    pub fn new(hosts: Vec<HostResult>, limits: &[ChangeLimit]) -> Self {
        let side = |host: &HostResult| {
            Some(Side { file: host.name.clone(), summary: super::check::summary(host.result.as_ref().ok()?) })
        };
        let sides = Vec::from_iter(hosts.iter().filter_map(side));
        let mut survey = Survey::named(&sides, sides.iter().map(|side| side.file.clone()).collect(), limits);
        let silent = hosts.iter().filter_map(|host| {
            let error = format!("{} gave no result: {}", host.name, host.result.as_ref().err()?.trim_end_matches('.'));
            Some(compare::Unread { file: host.name.clone(), error })
        });
        survey = survey.leaving_out(compare::LeftOut { unread: silent.collect(), duplicates: Vec::new() });
        Self { hosts, sides, survey }
    }

    pub fn comparison(&self) -> SurveyReport<'_> {
        SurveyReport { sides: &self.sides, survey: &self.survey }
    }

    pub fn standing(&self, host: &HostResult) -> Standing {
        let Ok(result) = &host.result else { return Standing::NoResult };
        let outliers = || self.survey.outliers.iter().filter(|outlier| outlier.file == host.name);
        let is_limited = |key: &str| self.survey.verdicts.iter().any(|verdict| verdict.limit.names(key));
        match result.status() {
            Status::FAILED => Standing::Fail,
            _ if outliers().any(|outlier| outlier.lacks_hardware || is_limited(&outlier.key)) => Standing::Fail,
            Status::UNMEASURABLE => Standing::Unknown,
            _ if outliers().next().is_some() => Standing::Outlier,
            _ => Standing::Pass,
        }
    }

    pub fn status(&self) -> Status {
        let of_hosts = self.hosts.iter().map(|host| self.standing(host).status());
        of_hosts.fold(compare::status(&self.survey.verdicts), Status::or_worse)
    }

    pub fn outcome(&self) -> Outcome {
        match self.status() {
            Status::FINE => Outcome::Pass,
            Status::FAILED => Outcome::Fail,
            _ => Outcome::Unknown,
        }
    }

    /// It names every host but those that simply passed.
    pub fn verdict(&self) -> String {
        use Standing::{Fail, NoResult, Outlier, Pass, Unknown};
        let mut sentences = Vec::new();
        for standing in [Fail, NoResult, Unknown, Outlier, Pass] {
            let names =
                Vec::from_iter(self.hosts.iter().filter(|host| self.standing(host) == standing).map(|host| &host.name));
            if names.is_empty() {
                continue;
            }
            let whole = if sentences.is_empty() {
                format!(" of {}", counted(self.hosts.len() as u64, "host"))
            } else {
                String::new()
            };
            let named = if standing == Pass { String::new() } else { format!(": {}", listed(&names, "and")) };
            sentences.push(format!("{}{whole} {}{named}.", names.len(), standing.phrase()));
        }
        sentences.join(" ")
    }

    /// One sentence for all the hosts of which `say` says the same. What holds for most sets no host apart.
    fn shared(&self, say: impl Fn(&CheckResult) -> Vec<String>) -> Vec<String> {
        let mut sharers = IndexMap::<String, Vec<&str>>::new();
        for host in &self.hosts {
            for sentence in host.result.iter().flat_map(&say) {
                sharers.entry(sentence).or_default().push(&host.name);
            }
        }
        let mut sentences = Vec::new();
        for (sentence, mut names) in sharers {
            names.dedup();
            let is_common = names.len() > 2 && 2 * names.len() > self.sides.len();
            let who = if is_common { counted(names.len() as u64, "host") } else { names.join(", ") };
            sentences.push(format!("{who}: {sentence}"));
        }
        sentences
    }

    /// Lists of sentences, by their headings.
    pub fn remarks(&self) -> Vec<(&'static str, Vec<String>)> {
        let graded = |grade| {
            self.shared(|result| {
                let checks = result.checks.iter().filter(|check| check.status == grade);
                checks.map(|check| format!("{}. {}", check.id, check.text)).collect()
            })
        };
        let doubts = self.shared(|result| Vec::from_iter(result.lack_of_evidence().map(|why| format!("{why}."))));
        let mut remarks = self.comparison().remarks();
        remarks.extend([
            ("Too little evidence", doubts),
            ("Warnings", graded(Grade::Warn)),
            ("Skipped", graded(Grade::Skipped)),
        ]);
        remarks.retain(|(_, sentences)| !sentences.is_empty());
        remarks
    }

    /// All but the verdict.
    pub fn evidence(&self) -> Vec<String> {
        match &self.hosts[..] {
            [HostResult { result: Ok(only), .. }] if self.survey.verdicts.is_empty() => only.text(),
            _ => self.comparison().lines("host", &self.remarks()),
        }
    }
}

impl Document for RackReport {
    fn text(&self) -> Vec<String> {
        let verdict = hanging(&format!("Verdict: {}. ", self.outcome().into_str()), &self.verdict());
        [self.evidence(), verdict].join(&String::new())
    }

    fn records(&self) -> Vec<Vec<String>> {
        let mut records = vec![strings(["host", "status", "text"])];
        for host in &self.hosts {
            let mut sentences = match &host.result {
                Ok(result) => super::check::failures(result),
                Err(error) => vec![error.clone()],
            };
            let outliers = self.survey.outliers.iter().filter(|outlier| outlier.file == host.name);
            sentences.extend(outliers.map(|outlier| outlier.text.clone()));
            records.push(strings([&host.name, self.standing(host).into_str(), &sentences.join(" ")]));
        }
        records
    }

    fn json(&self) -> impl Serialize {
        let host = |host: &HostResult| {
            let (status, result) = (self.standing(host).into_str(), host.result.as_ref());
            json!({"host": host.name, "status": status, "error": result.err(), "result": result.ok().map(Document::json)})
        };
        let mut whole = json!(self.comparison().json());
        whole["verdict"] = json!({"status": self.outcome(), "text": self.verdict()});
        whole["hosts"] = self.hosts.iter().map(host).collect();
        whole
    }
}
