//! What a machine is made of, to hold against the order and against the others of its rack.

use super::modules::{self, MemoryModule};
use crate::machine::{description::Machine, sysdir::SysDir};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inventory {
    pub product: Option<String>,
    /// Only root may read it.
    pub serial: Option<String>,
    pub boot_id: Option<String>,
    /// That of the first network interface.
    pub mac_address: Option<String>,
    /// These two count what is online.
    pub sockets: usize,
    pub cores: usize,
    /// What the kernel can use, which is a little less than the modules hold.
    pub memory_bytes: Option<u64>,
    pub nodes: Vec<NodeMemory>,
    /// As the firmware lists them, which only root may read.
    pub modules: Option<Vec<MemoryModule>>,
    pub empty_slots: Vec<String>,
    /// As the memory controllers see them. Some drivers list each rank of a module.
    pub edac_modules: Option<Vec<MemoryModule>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct NodeMemory {
    pub id: u32,
    pub memory_bytes: u64,
}

fn total_memory(dir: &SysDir) -> Option<u64> {
    let kib: u64 = dir.text("meminfo")?.split_once("MemTotal:")?.1.split_whitespace().next()?.parse().ok()?;
    kib.checked_mul(1024)
}

fn first_mac_address(interfaces: &SysDir) -> Option<String> {
    let numbered = |name: String| {
        let interface = interfaces.join(name);
        // The loopback's is all zeros.
        let address =
            interface.text("address").filter(|address| address.contains(|digit| !matches!(digit, '0' | ':')))?;
        Some((interface.value::<u32>("ifindex")?, address))
    };
    interfaces.names().into_iter().filter_map(numbered).min().map(|(_, address)| address)
}

impl Inventory {
    /// None of these files interrupts a CPU.
    pub fn read(root: &SysDir, machine: &Machine) -> Self {
        let dmi = |name: &str| {
            let text =
                ["sys/class/dmi/id", "sys/devices/virtual/dmi/id"].iter().find_map(|dir| root.join(dir).text(name));
            modules::stated(&text?)
        };
        let product = match (dmi("sys_vendor"), dmi("product_name")) {
            (Some(vendor), Some(name)) if !name.starts_with(&vendor) => Some(format!("{vendor} {name}")),
            (_, name) => name.or_else(|| root.text("sys/firmware/devicetree/base/model")),
        };
        let nodes = root.join("sys/devices/system/node");
        let node = |id| Some(NodeMemory { id, memory_bytes: total_memory(&nodes.join(format!("node{id}")))? });
        let slots = modules::of_firmware(root);
        Self {
            product,
            serial: dmi("product_serial"),
            boot_id: root.text("proc/sys/kernel/random/boot_id"),
            mac_address: first_mac_address(&root.join("sys/class/net")),
            sockets: machine.packages.len(),
            cores: machine.cores.len(),
            memory_bytes: total_memory(&root.join("proc")),
            nodes: nodes.numbered("node").into_iter().filter_map(node).collect(),
            modules: Some(slots.modules).filter(|modules| !modules.is_empty()),
            empty_slots: slots.empty,
            edac_modules: Some(modules::of_edac(root)).filter(|modules| !modules.is_empty()),
        }
    }

    /// Tells a running machine from all others, without root. Guests that were restored from one snapshot share a boot
    /// id, and those on separate networks may share an address.
    pub fn instance(&self) -> Option<(&str, &str)> {
        self.boot_id.as_deref().zip(self.mac_address.as_deref())
    }

    /// The firmware's list, which has their speed, or else EDAC's.
    pub fn known_modules(&self) -> Option<&[MemoryModule]> {
        self.modules.as_deref().or(self.edac_modules.as_deref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    #[test]
    fn it_names_the_product_and_the_memory_of_each_node_and_no_placeholder() {
        let root = FakeRoot::nehalem(4, 2);
        root.set("sys/class/dmi/id/sys_vendor", "Acme");
        root.set("sys/class/dmi/id/product_name", "R1 ");
        root.set("sys/class/dmi/id/product_serial", "To Be Filled By O.E.M.");
        root.set("proc/meminfo", "MemTotal:        3000 kB\nMemFree: 1 kB");
        root.set("sys/devices/system/node/node0/meminfo", "\nNode 0 MemTotal:  3000 kB\nNode 0 MemFree: 1 kB");
        root.set("sys/devices/system/node/node33/meminfo", "Node 33 MemTotal:  0 kB");
        root.set("proc/sys/kernel/random/boot_id", "b1");
        for (name, index, address) in [("lo", "1", "00:00"), ("eth0", "2", "52:54"), ("docker0", "10", "02:42")] {
            root.set(&format!("sys/class/net/{name}/ifindex"), index);
            root.set(&format!("sys/class/net/{name}/address"), address);
        }
        let expected = Inventory {
            boot_id: Some("b1".into()),
            mac_address: Some("52:54".into()),
            product: Some("Acme R1".into()),
            sockets: 1,
            cores: 4,
            memory_bytes: Some(3_072_000),
            nodes: vec![NodeMemory { id: 0, memory_bytes: 3_072_000 }, NodeMemory { id: 33, memory_bytes: 0 }],
            ..Inventory::default()
        };
        assert_eq!(Inventory::read(&root.dir(), &root.machine()), expected);
    }
}
