//! Boots a guest with pmctop and the lab's workloads in it, and collects what a script prints.

use crate::common::*;
use serde_json::Value;
use std::fs;

pub struct Guest {
    machine: String,
    options: String,
    environment: String,
    /// The lab's, by the names of their sources.
    programs: String,
}

impl Guest {
    /// `machine` is one of those that `lab/guest` lists.
    pub fn new(machine: &str) -> Self {
        Self {
            machine: machine.into(),
            options: String::new(),
            programs: "workload".into(),
            environment: "GUEST_TIMEOUT=600".into(),
        }
    }

    /// Adds options of `lab/guest`.
    pub fn with(mut self, options: &str) -> Self {
        self.options += &format!(" {options}");
        self
    }

    /// Adds the program of lab/NAME.c.
    pub fn with_program(mut self, name: &str) -> Self {
        self.programs += &format!(" {name}");
        self
    }

    pub fn isolating(self, cpu: u32) -> Self {
        self.with(&format!("--append 'isolcpus={cpu} nohz_full={cpu} rcu_nocbs={cpu}'"))
    }

    pub fn on_linux_6_1(mut self) -> Self {
        self.environment += " GUEST_KERNEL=linux-image-amd64";
        self
    }

    /// Runs tests/guest/NAME.sh for each of the words in `names`, in one boot. `PMCTOP_X86` may name a build to try in
    /// place of cargo's own; an Arm guest takes the build of `scripts/dist aarch64`.
    pub fn run(&self, names: &str) -> Results {
        let read = |name| fs::read_to_string(format!("tests/guest/{name}.sh")).unwrap();
        let script: String = ["common"].into_iter().chain(names.split(' ')).map(read).collect();
        let (compiler, binary) = match self.machine.as_str() {
            "arm64" => ("aarch64-linux-gnu-gcc", "target/dist/pmctop-aarch64"),
            _ => ("cc", "${PMCTOP_X86:-$P}"),
        };
        let Self { machine, options, environment, programs } = self;
        let scratch = folder();
        let path = scratch.path().display();
        fs::write(scratch.path().join("script"), script).unwrap();
        let outcome = run(&format!(
            "for name in {programs}; do
                 {compiler} -O2 -pthread -static -o {path}/$name lab/$name.c && added=\"$added --add {path}/$name\" || exit
             done && cp \"{binary}\" {path}/pmctop &&
             {environment} lab/guest {machine} {options} --add {path}/pmctop $added \
                -- \"$(cat {path}/script)\""
        ));
        for line in outcome.out.lines() {
            println!("{}", line.chars().take(300).collect::<String>());
        }
        Results::parse(&outcome.with_status(0).out)
    }
}

struct Labelled {
    label: String,
    value: Value,
}

pub struct Results(Vec<Labelled>);

impl Results {
    fn parse(output: &str) -> Self {
        let mut lines = Vec::new();
        for line in output.lines() {
            if let Some((label, text)) = line.split_once(' ')
                && let Ok(value) = text.parse()
            {
                lines.push(Labelled { label: label.into(), value });
            }
        }
        Self(lines)
    }

    pub fn all(&self, label: &str) -> Vec<&Value> {
        self.0.iter().filter(|line| line.label == label).map(|line| &line.value).collect()
    }

    #[track_caller]
    pub fn last(&self, label: &str) -> &Value {
        self.all(label).pop().unwrap_or_else(|| panic!("no {label}"))
    }
}
