//! The JSON of `pmctop topology`.

use crate::{
    base::SCHEMA,
    machine::{CpuId, Machine},
};
use serde_json::{Value, json};

pub fn node_of(machine: &Machine, cpu: CpuId) -> Option<u32> {
    machine.nodes.iter().find(|node| node.cpus.contains(cpu)).map(|node| node.id)
}

pub fn topology(machine: &Machine) -> Value {
    let kind = |index: usize| &machine.kinds[index].name;
    let cpus = machine.cpus.iter().map(|cpu| {
        json!({
            "cpu": cpu.id,
            "package": cpu.package,
            "siblings": machine.siblings(cpu.id),
            "core": cpu.core,
            "node": node_of(machine, cpu.id),
            "kind": kind(cpu.kind),
        })
    });
    let cores =
        machine.cores.iter().map(|core| json!({"cpus": core.cpus, "package": core.package, "kind": kind(core.kind)}));
    let packages = machine.packages.iter().map(|package| json!({"package": package.id, "cpus": package.cpus}));
    let nodes = machine.nodes.iter().map(|node| json!({"node": node.id, "cpus": node.cpus}));
    json!({
        "schema": SCHEMA,
        "processor": machine.processor,
        "cpus": Value::from_iter(cpus),
        "cores": Value::from_iter(cores),
        "packages": Value::from_iter(packages),
        "nodes": Value::from_iter(nodes),
        "caches": machine.caches,
        "kinds": machine.kinds,
        "offline": machine.offline,
        "isolated": machine.isolated,
        "nohz_full": machine.nohz_full,
        "pmus": machine.pmus,
    })
}
