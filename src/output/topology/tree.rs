//! The machine, as a tree or as CSV.

use super::json::{node_of, topology};
use crate::{
    base::text::{counted, printable},
    machine::{Cache, CpuSet, Kind, Machine},
    output::{
        document::Document,
        text::{hanging, or_empty, strings},
    },
};
use serde::Serialize;

struct TreeNode {
    text: String,
    children: Vec<TreeNode>,
}

impl TreeNode {
    /// `lead` starts its own line, and `indent` those of its children.
    fn draw(&self, lead: &str, indent: &str, lines: &mut Vec<String>) {
        lines.push(format!("{lead}{}", printable(&self.text)));
        for (index, child) in self.children.iter().enumerate() {
            if index + 1 == self.children.len() {
                child.draw(&format!("{indent}`- "), &format!("{indent}   "), lines);
            } else {
                child.draw(&format!("{indent}|- "), &format!("{indent}|  "), lines);
            }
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
    let clock = |label, khz: Option<u64>| or_empty(khz.map(|khz| format!(", {label} {:.2} GHz", khz as f64 / 1e6)));
    format!("{}: CPUs {}{}{}", kind.title(), kind.cpus, clock("base", kind.base_khz), clock("max", kind.max_khz))
}

fn or_none(cpus: &CpuSet) -> String {
    if cpus.is_empty() { "none".into() } else { cpus.to_string() }
}

fn core_node(machine: &Machine, index: usize) -> TreeNode {
    let core = &machine.cores[index];
    let class = or_empty(machine.kinds[core.kind].class.as_ref().map(|class| format!(" ({class})")));
    let threads: Vec<_> = core.cpus.iter().map(|cpu| format!("cpu{cpu}")).collect();
    let mut text = format!("core {index}{class}: {}", threads.join(" "));
    let private: Vec<_> = machine.caches.iter().filter(|cache| cache.cpus == core.cpus).map(sized).collect();
    if !private.is_empty() {
        text += &format!("  [{}]", private.join(", "));
    }
    TreeNode { text, children: Vec::new() }
}

/// The cores within `cpus`, under the shared caches below `level`.
fn nodes_within(machine: &Machine, cpus: &CpuSet, level: u8) -> Vec<TreeNode> {
    let mut nodes = Vec::new();
    let mut placed = CpuSet::default();
    for (index, core) in machine.cores.iter().enumerate() {
        if !core.cpus.overlaps(cpus) || core.cpus.overlaps(&placed) {
            continue;
        }
        let is_shared = |cache: &&Cache| {
            cache.level < level && cache.cpus.len() > core.cpus.len() && core.cpus.overlaps(&cache.cpus)
        };
        if let Some(cache) = machine.caches.iter().filter(is_shared).max_by_key(|cache| cache.level) {
            let children = nodes_within(machine, &cache.cpus.intersection(cpus), cache.level);
            nodes.push(TreeNode { text: format!("{}: CPUs {}", sized(cache), cache.cpus), children });
            placed = placed.union(&cache.cpus);
        } else {
            nodes.push(core_node(machine, index));
        }
    }
    nodes
}

fn tree(machine: &Machine) -> TreeNode {
    let text = format!(
        "{}: {}, {}, {}",
        machine.title(),
        counted(machine.packages.len() as u64, "package"),
        counted(machine.cores.len() as u64, "core"),
        counted(machine.cpus.len() as u64, "CPU")
    );
    let packages = machine.packages.iter().map(|package| TreeNode {
        text: format!("package {}: CPUs {}", package.id, package.cpus),
        children: nodes_within(machine, &package.cpus, u8::MAX),
    });
    TreeNode { text, children: packages.collect() }
}

fn pmus_line(machine: &Machine) -> String {
    let names = machine.pmus.iter().map(|pmu| pmu.name.as_str()).collect::<Vec<_>>().join(", ");
    if machine.has_core_pmu() {
        names
    } else if names.is_empty() {
        "none for the cores".into()
    } else {
        format!("none for the cores; {names}")
    }
}

impl Document for Machine {
    fn text(&self) -> Vec<String> {
        let mut lines = Vec::new();
        tree(self).draw("", "", &mut lines);
        lines.push(String::new());
        let mut fact = |label: &str, text: String| lines.extend(hanging(&format!("{label:<11}"), &text));
        for kind in &self.kinds {
            fact("kind", kind_line(kind));
        }
        for node in &self.nodes {
            fact("NUMA node", format!("{}: CPUs {}", node.id, or_none(&node.cpus)));
        }
        fact("offline", or_none(&self.offline));
        fact("isolated", or_none(&self.isolated));
        fact("nohz_full", or_none(&self.nohz_full));
        fact("PMUs", pmus_line(self));
        lines
    }

    fn records(&self) -> Vec<Vec<String>> {
        let mut records =
            vec![strings(["cpu", "package", "node", "core", "siblings", "kind", "isolated", "nohz_full"])];
        for cpu in &self.cpus {
            records.push(vec![
                cpu.id.to_string(),
                cpu.package.to_string(),
                or_empty(node_of(self, cpu.id)),
                cpu.core.to_string(),
                self.siblings(cpu.id).to_string(),
                self.kinds[cpu.kind].name.clone(),
                self.isolated.contains(cpu.id).to_string(),
                self.nohz_full.contains(cpu.id).to_string(),
            ]);
        }
        records
    }

    fn json(&self) -> impl Serialize {
        topology(self)
    }
}
