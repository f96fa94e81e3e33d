//! The lines with which a result names its machine.

use crate::{
    base::{
        text::{counted, listed},
        units::size,
    },
    machine::{HostIdentity, Inventory, MemoryModule},
    output::text::hanging,
};

fn known(facts: &[(&str, &Option<String>)]) -> Vec<String> {
    facts.iter().filter_map(|(title, value)| Some(format!("{title} {}", value.as_ref()?))).collect()
}

/// What the machine is made of, by title.
fn hardware(inventory: &Inventory) -> Vec<(&'static str, String)> {
    let cores = format!("{} in {}", inventory.cores, counted(inventory.sockets as u64, "socket"));
    let mut memory = inventory.memory_bytes.map(|bytes| size(bytes as f64));
    if let Some(text) = memory.as_mut().filter(|_| inventory.nodes.len() > 1) {
        let nodes =
            inventory.nodes.iter().map(|node| format!("{} on node {}", size(node.memory_bytes as f64), node.id));
        *text += &format!(": {}", listed(nodes, "and"));
    }
    let modules = match (&inventory.modules, &inventory.edac_modules) {
        (Some(modules), _) => {
            format!(
                "{}, with {}",
                MemoryModule::summary(modules),
                counted(inventory.empty_slots.len() as u64, "empty slot")
            )
        }
        (None, Some(modules)) => format!("{}, as EDAC lists modules or their ranks", MemoryModule::summary(modules)),
        (None, None) => "not listed by EDAC, or by the firmware, whose list only root may read".into(),
    };
    let facts = [
        ("Product", inventory.product.clone()),
        ("Serial number", inventory.serial.clone()),
        ("Cores", Some(cores)),
        ("Memory", memory),
        ("Modules", Some(modules)),
    ];
    facts.into_iter().filter_map(|(title, value)| Some((title, value?))).collect()
}

fn software(host: &HostIdentity) -> String {
    let mut parts = vec![format!("Linux {}", host.kernel)];
    parts.extend(known(&[("microcode", &host.microcode), ("BIOS", &host.bios)]));
    parts.join(", ")
}

fn settings(host: &HostIdentity) -> Option<String> {
    let tuning = host.settings.as_ref()?;
    let mut settings = known(&[
        ("SMT", &tuning.smt),
        ("turbo", &tuning.turbo),
        ("governor", &tuning.governor),
        ("frequency cap", &tuning.frequency_cap),
        ("power limits", &tuning.power_limits),
    ]);
    match tuning.unmitigated() {
        _ if tuning.mitigations.is_empty() => {}
        open if open.is_empty() => settings.push("mitigations on".into()),
        open => settings.push(format!("no mitigation of {}", listed(open, "or"))),
    }
    Some(settings.join(", "))
}

pub fn lines(host: &HostIdentity) -> Vec<String> {
    let mut lines = hanging("", &format!("Host {}, {}", host.name, software(host)));
    lines.extend(settings(host).iter().flat_map(|settings| hanging("", settings)));
    for (title, value) in host.inventory.iter().flat_map(hardware) {
        lines.extend(hanging(&format!("{title}: "), &value));
    }
    lines
}

/// The same by title, and the kernel's command line.
pub fn facts(host: &HostIdentity) -> Vec<(&'static str, String)> {
    let mut facts = vec![("Host", host.name.clone())];
    facts.extend(host.inventory.iter().flat_map(hardware));
    facts.push(("Software", software(host)));
    facts.extend(settings(host).map(|settings| ("Settings", settings)));
    // What follows `--` is for init.
    let for_kernel = host.cmdline.as_deref().and_then(|line| line.split(" -- ").next());
    facts.extend(for_kernel.map(|line| ("Booted with", line.into())));
    facts
}
