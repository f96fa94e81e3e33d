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
use std::collections::HashMap;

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

/// Of several names that led to one machine, one keeps its result. The machines that the others stand for were not checked.
fn count_each_machine_once(hosts: &mut [HostResult]) {
    let mut hosts = Vec::from_iter(hosts);
    // No failure may be lost.
    hosts.sort_by_key(|host| !host.result.as_ref().is_ok_and(|result| result.status() == Status::FAILED));
    let mut names = HashMap::new();
    for host in hosts {
        let Ok(result) = &host.result else { continue };
        let instance = result.host.inventory.as_ref().and_then(|inventory| inventory.instance());
        let (Some((boot_id, address)), Some(name)) = (instance, &result.asked_as) else { continue };
        let first = names.entry((boot_id.to_owned(), address.to_owned())).or_insert_with(|| name.clone());
        if first != name {
            host.result = Err(format!("it is the same machine as {first}"));
        }
    }
}

impl RackReport {
    pub fn new(mut hosts: Vec<HostResult>, limits: &[ChangeLimit]) -> Self {
        count_each_machine_once(&mut hosts);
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

    pub fn outliers_of(&self, host: &HostResult) -> Vec<&compare::Outlier> {
        self.survey.outliers.iter().filter(|outlier| outlier.file == host.name).collect()
    }

    pub fn standing(&self, host: &HostResult) -> Standing {
        let Ok(result) = &host.result else { return Standing::NoResult };
        let outliers = self.outliers_of(host);
        let is_limited = |key: &str| self.survey.verdicts.iter().any(|verdict| verdict.limit.names(key));
        match result.status() {
            Status::FAILED => Standing::Fail,
            _ if outliers.iter().any(|outlier| outlier.lacks_hardware || is_limited(&outlier.key)) => Standing::Fail,
            Status::UNMEASURABLE => Standing::Unknown,
            _ if !outliers.is_empty() => Standing::Outlier,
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

    fn with_standing(&self, standings: &[Standing]) -> Vec<&str> {
        let hosts = self.hosts.iter().filter(|host| standings.contains(&self.standing(host)));
        hosts.map(|host| host.name.as_str()).collect()
    }

    /// Where no host passed, as in a rack without counters, too little evidence sets none apart.
    fn is_unknown_usual(&self) -> bool {
        self.with_standing(&[Standing::Pass, Standing::Outlier]).is_empty()
            && self.with_standing(&[Standing::Unknown]).len() > 2
    }

    /// Whether the verdict names it.
    pub fn stands_out(&self, host: &HostResult) -> bool {
        match self.standing(host) {
            Standing::Pass => false,
            Standing::Unknown => !self.outliers_of(host).is_empty() || !self.is_unknown_usual(),
            _ => true,
        }
    }

    pub fn verdict(&self) -> String {
        use Standing::{Fail, NoResult, Outlier, Pass, Unknown};
        let groups = [
            (self.with_standing(&[Fail]), "failed", true),
            (self.with_standing(&[NoResult]), "gave no result", true),
            (self.with_standing(&[Unknown]), "could not be judged", !self.is_unknown_usual()),
            (self.with_standing(&[Outlier, Pass]), "passed", false),
        ];
        let mut whole = Some(format!(" of {}", counted(self.hosts.len() as u64, "host")));
        let mut sentences = Vec::new();
        for (names, what, is_named) in groups.into_iter().filter(|(names, ..)| !names.is_empty()) {
            let named = if is_named { format!(": {}", listed(&names, "and")) } else { String::new() };
            sentences.push(format!("{}{} {what}{named}.", names.len(), whole.take().unwrap_or_default()));
        }
        let odd =
            Vec::from_iter(self.hosts.iter().filter(|host| !self.outliers_of(host).is_empty()).map(|host| &host.name));
        sentences.extend((!odd.is_empty()).then(|| format!("Unlike the rest: {}.", listed(odd, "and"))));
        for limit in self.survey.verdicts.iter().filter(|limit| limit.status == Outcome::Unknown) {
            sentences.push(format!("The limit on {} could not be judged.", limit.limit.key));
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
            sentences.extend(self.outliers_of(host).iter().map(|outlier| outlier.text.clone()));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Inventory;

    /// Four sound machines, of which the last is changed.
    fn rack(change: impl Fn(&mut String, &mut Inventory)) -> RackReport {
        let host = |name: &str| {
            let soak = include_str!("../../tests/fixtures/schema1-soak.json");
            let mut result: CheckResult = serde_json::from_str(soak).unwrap();
            let [boot_id, mac_address, product] = [name, name, "R1"].map(|text| Some(text.to_owned()));
            let mut inventory = Inventory { boot_id, mac_address, product, ..Inventory::default() };
            if name == "d" {
                change(&mut result.processor, &mut inventory);
            }
            (result.asked_as, result.host.inventory) = (Some(name.into()), Some(inventory));
            HostResult { name: name.into(), result: Ok(result) }
        };
        RackReport::new(["a", "b", "c", "d"].map(host).into(), &[])
    }

    #[test]
    fn the_verdict_names_a_host_of_another_processor_or_product() {
        let product = rack(|_, own| own.product = Some("R2".into()));
        assert_eq!(product.survey.outliers[0].text, "d: its product is R2, where 3 others have R1.");
        for odd in [product, rack(|processor, _| *processor = "Other".into())] {
            assert_eq!(odd.verdict(), "4 of 4 hosts passed. Unlike the rest: d.");
        }
        assert_eq!(rack(|_, own| own.product = None).verdict(), "4 of 4 hosts passed.");
    }

    #[test]
    fn two_names_for_one_machine_are_one_host_and_do_not_pass() {
        let twice = rack(|_, own| (own.boot_id, own.mac_address) = (Some("b".into()), Some("b".into())));
        assert_eq!(twice.verdict(), "1 of 4 hosts gave no result: d. 3 passed.");
        assert_eq!(twice.hosts[3].result.as_ref().unwrap_err(), "it is the same machine as b");
        assert_eq!(twice.status(), Status::UNMEASURABLE);
        for apart in [rack(|_, own| own.boot_id = Some("b".into())), rack(|_, own| own.mac_address = Some("b".into()))]
        {
            assert_eq!(apart.verdict(), "4 of 4 hosts passed.");
        }
    }
}
