//! The lines with which a result names its machine.

use crate::{base::text::listed, machine::HostIdentity, output::text::hanging};

fn known(facts: &[(&str, &Option<String>)]) -> Vec<String> {
    facts.iter().filter_map(|(title, value)| Some(format!("{title} {}", value.as_ref()?))).collect()
}

pub fn lines(host: &HostIdentity) -> Vec<String> {
    let mut identity = vec![format!("Host {}", host.name), format!("Linux {}", host.kernel)];
    identity.extend(known(&[("microcode", &host.microcode), ("BIOS", &host.bios)]));
    let mut lines = hanging("", &identity.join(", "));
    let Some(tuning) = &host.settings else { return lines };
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
    lines.extend(hanging("", &settings.join(", ")));
    lines
}
