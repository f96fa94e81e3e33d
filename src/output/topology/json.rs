//! The JSON of `pmctop topology`.

use crate::{
    base::SCHEMA,
    machine::{Cache, CpuId, CpuSet, Kind, Machine, Pmu, Processor},
};
use serde::Serialize;

#[derive(Serialize)]
pub struct Topology<'a> {
    schema: u32,
    processor: &'a Processor,
    cpus: Vec<Cpu<'a>>,
    cores: Vec<Core<'a>>,
    packages: Vec<Package<'a>>,
    nodes: Vec<Node<'a>>,
    caches: &'a [Cache],
    kinds: &'a [Kind],
    offline: &'a CpuSet,
    isolated: &'a CpuSet,
    nohz_full: &'a CpuSet,
    pmus: &'a [Pmu],
}

#[derive(Serialize)]
struct Cpu<'a> {
    cpu: CpuId,
    package: u32,
    siblings: CpuSet,
    core: usize,
    node: Option<u32>,
    kind: &'a str,
}

#[derive(Serialize)]
struct Core<'a> {
    cpus: &'a CpuSet,
    package: u32,
    kind: &'a str,
}

#[derive(Serialize)]
struct Package<'a> {
    package: u32,
    cpus: &'a CpuSet,
}

#[derive(Serialize)]
struct Node<'a> {
    node: u32,
    cpus: &'a CpuSet,
}

pub fn node_of(machine: &Machine, cpu: CpuId) -> Option<u32> {
    machine.nodes.iter().find(|node| node.cpus.contains(cpu)).map(|node| node.id)
}

impl<'a> Topology<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        let cpus = machine.cpus.iter().map(|cpu| Cpu {
            cpu: cpu.id,
            package: cpu.package,
            siblings: machine.siblings(cpu.id),
            core: cpu.core,
            node: node_of(machine, cpu.id),
            kind: &machine.kinds[cpu.kind].name,
        });
        let cores = machine.cores.iter().map(|core| Core {
            cpus: &core.cpus,
            package: core.package,
            kind: &machine.kinds[core.kind].name,
        });
        Self {
            schema: SCHEMA,
            processor: &machine.processor,
            cpus: cpus.collect(),
            cores: cores.collect(),
            packages: machine
                .packages
                .iter()
                .map(|package| Package { package: package.id, cpus: &package.cpus })
                .collect(),
            nodes: machine.nodes.iter().map(|node| Node { node: node.id, cpus: &node.cpus }).collect(),
            caches: &machine.caches,
            kinds: &machine.kinds,
            offline: &machine.offline,
            isolated: &machine.isolated,
            nohz_full: &machine.nohz_full,
            pmus: &machine.pmus,
        }
    }
}
