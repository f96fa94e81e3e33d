//! The machine, as a tree or as data.

use super::{Document, SCHEMA, or_empty, strings};
use crate::{
    base::text::{counted, printable},
    machine::{Cache, Core, CpuId, CpuSet, Kind, Machine},
};
use serde::Serialize;
use serde_json::json;

struct Node(String, Vec<Node>);

impl Node {
    fn leaf(text: String) -> Self {
        Self(text, Vec::new())
    }

    fn draw(&self, lead: &str, indent: &str, lines: &mut Vec<String>) {
        lines.push(format!("{lead}{}", printable(&self.0)));
        for (index, child) in self.1.iter().enumerate() {
            let (branch, below) = if index + 1 == self.1.len() { ("`- ", "   ") } else { ("|- ", "|  ") };
            child.draw(&format!("{indent}{branch}"), &format!("{indent}{below}"), lines);
        }
    }
}

fn sized(cache: &Cache) -> String {
    match cache.size_kib {
        Some(kib) if kib % 1024 == 0 => format!("{} {} MiB", cache.name(), kib / 1024),
        Some(kib) => format!("{} {kib} KiB", cache.name()),
        None => cache.name(),
    }
}

fn kind_line(kind: &Kind) -> String {
    let clock =
        |label, khz: Option<u64>| khz.map(|khz| format!(", {label} {:.2} GHz", khz as f64 / 1e6)).unwrap_or_default();
    format!("{}: CPUs {}{}{}", kind.title(), kind.cpus, clock("base", kind.base_khz), clock("max", kind.max_khz))
}

impl Machine {
    fn node_of(&self, cpu: CpuId) -> Option<u32> {
        self.nodes.iter().find(|node| node.cpus.contains(cpu)).map(|node| node.id)
    }

    fn core_node(&self, (index, core): (usize, &Core)) -> Node {
        let private: Vec<_> = self.caches.iter().filter(|cache| cache.cpus == core.cpus).map(sized).collect();
        let class = self.kinds[core.kind].class.as_ref().map(|class| format!(" ({class})")).unwrap_or_default();
        let caches = if private.is_empty() { String::new() } else { format!("  [{}]", private.join(", ")) };
        Node::leaf(format!(
            "core {index}{class}: {}{caches}",
            core.cpus.iter().map(|cpu| format!("cpu{cpu}")).collect::<Vec<_>>().join(" ")
        ))
    }

    /// The cores within `cpus`, under the shared caches below `level`.
    fn nodes_within(&self, cpus: &CpuSet, level: u8) -> Vec<Node> {
        let (mut nodes, mut placed) = (Vec::new(), CpuSet::default());
        for (index, core) in self.cores.iter().enumerate().filter(|(_, core)| core.cpus.overlaps(cpus)) {
            let is_shared = |cache: &&Cache| {
                cache.level < level && cache.cpus.len() > core.cpus.len() && core.cpus.overlaps(&cache.cpus)
            };
            match self.caches.iter().filter(is_shared).max_by_key(|cache| cache.level) {
                _ if core.cpus.overlaps(&placed) => {}
                Some(cache) => {
                    nodes.push(Node(
                        format!("{}: CPUs {}", sized(cache), cache.cpus),
                        self.nodes_within(&cache.cpus.intersection(cpus), cache.level),
                    ));
                    placed = placed.union(&cache.cpus);
                }
                None => nodes.push(self.core_node((index, core))),
            }
        }
        nodes
    }
}

impl Document for Machine {
    fn text(&self) -> Vec<String> {
        let counts = [(self.packages.len(), "package"), (self.cores.len(), "core"), (self.cpus.len(), "CPU")]
            .map(|(count, noun)| counted(count as u64, noun));
        let package = |package: &crate::machine::Domain| {
            Node(format!("package {}: CPUs {}", package.id, package.cpus), self.nodes_within(&package.cpus, u8::MAX))
        };
        let mut lines = Vec::new();
        Node(format!("{}: {}", self.title(), counts.join(", ")), self.packages.iter().map(package).collect())
            .draw("", "", &mut lines);
        let list = |cpus: &CpuSet| if cpus.is_empty() { "none".into() } else { cpus.to_string() };
        let mut facts: Vec<(&str, String)> = self.kinds.iter().map(|kind| ("kind", kind_line(kind))).collect();
        facts.extend(self.nodes.iter().map(|node| ("NUMA node", format!("{}: CPUs {}", node.id, list(&node.cpus)))));
        facts.extend([
            ("offline", list(&self.offline)),
            ("isolated", list(&self.isolated)),
            ("nohz_full", list(&self.nohz_full)),
        ]);
        let pmus = self.pmus.iter().map(|pmu| pmu.name.as_str()).collect::<Vec<_>>().join(", ");
        facts.push((
            "PMUs",
            if self.has_core_pmu() {
                pmus
            } else {
                format!("none for the cores{}{pmus}", if pmus.is_empty() { "" } else { "; " })
            },
        ));
        lines.push(String::new());
        lines.extend(facts.into_iter().flat_map(|(label, text)| super::hanging(&format!("{label:<11}"), &text)));
        lines
    }

    fn records(&self) -> Vec<Vec<String>> {
        let rows = self.cpus.iter().map(|cpu| {
            let (id, kind) = (cpu.id, self.kinds[cpu.kind].name.clone());
            let flags = [self.isolated.contains(id), self.nohz_full.contains(id)].map(|flag| flag.to_string());
            [
                id.to_string(),
                cpu.package.to_string(),
                or_empty(self.node_of(id)),
                cpu.core.to_string(),
                self.siblings(id).to_string(),
                kind,
            ]
            .into_iter()
            .chain(flags)
            .collect()
        });
        [strings(["cpu", "package", "node", "core", "siblings", "kind", "isolated", "nohz_full"])]
            .into_iter()
            .chain(rows)
            .collect()
    }

    fn json(&self) -> impl Serialize {
        let kind = |index: usize| &self.kinds[index].name;
        let cpus = self.cpus.iter().map(|cpu| json!({"cpu": cpu.id, "package": cpu.package, "siblings": self.siblings(cpu.id), "core": cpu.core, "node": self.node_of(cpu.id), "kind": kind(cpu.kind)}));
        json!({
            "schema": SCHEMA,
            "processor": self.processor,
            "cpus": cpus.collect::<Vec<_>>(),
            "cores": self.cores.iter().map(|core| json!({"cpus": core.cpus, "package": core.package, "kind": kind(core.kind)})).collect::<Vec<_>>(),
            "packages": self.packages.iter().map(|package| json!({"package": package.id, "cpus": package.cpus})).collect::<Vec<_>>(),
            "nodes": self.nodes.iter().map(|node| json!({"node": node.id, "cpus": node.cpus})).collect::<Vec<_>>(),
            "caches": self.caches,
            "kinds": self.kinds,
            "offline": self.offline,
            "isolated": self.isolated,
            "nohz_full": self.nohz_full,
            "pmus": self.pmus,
        })
    }
}
