//! An event that is spelt as `pmu/term=value,.../`.

use super::{
    encoding::{ANY_THREAD, EventScope, Modes, PmuRole},
    info::{EventInfo, same_name},
    sources::sysfs,
    spelling::{self, Term},
    table::{EventTable, Lookup},
};
use crate::{
    base::text::{listed, nearest},
    machine::Pmu,
};
use anyhow::{Result, bail, ensure};

/// The end of a message about a name that was not found.
pub fn suggestion(names: &[&str]) -> String {
    if names.is_empty() { String::new() } else { format!("; did you mean {}?", listed(names, "or")) }
}

/// Whether a term sets bits. Any other names an event, as `cycles` does in `cpu/cycles,cmask=1/`.
fn is_field(pmu: &Pmu, term: &Term) -> bool {
    term.value.is_some() || pmu.formats.contains_key(&term.name.to_ascii_lowercase()) || same_name(&term.name, "any")
}

fn named_event(table: &EventTable, pmu: &Pmu, name: &str, lookup: Lookup) -> Result<EventInfo> {
    let found = if !pmu.is_core() {
        table.named_or_uncore(&format!("{}/{name}/", pmu.name), lookup).cloned()
    } else if let Some(value) = spelling::parse_raw(name)? {
        Some(table.identify(table.core.decode(value)))
    } else {
        table.by_name(name, lookup)?.filter(|info| info.event.encoding.role == PmuRole::Core)
    };
    let Some(found) = found else {
        let near = nearest(name, pmu.aliases.keys().chain(pmu.formats.keys()).map(String::as_str));
        bail!("the PMU {} has no event or term '{name}'{}", pmu.name, suggestion(&near));
    };
    Ok(found)
}

/// Sets the fields on top of the bits that `info` has.
fn with_fields(table: &EventTable, pmu: &Pmu, mut info: EventInfo, fields: &[&Term]) -> Result<EventInfo> {
    if fields.is_empty() {
        return Ok(info);
    }
    let is_x86_core = pmu.is_core() && table.core.vendor.is_x86();
    let encoding = &mut info.event.encoding;
    ensure!(!encoding.is_generic(), "{} has no known code here, so it takes no terms", info.event.mnemonic);
    encoding.generic = None;
    for term in fields {
        // `any` is understood also where the PMU lacks it, so that the answer can say why it does not count.
        if !is_x86_core || !same_name(&term.name, "any") {
            sysfs::apply(pmu, term, &mut encoding.config)?;
        } else if term.value == Some(0) {
            encoding.config[0] &= !ANY_THREAD;
        } else {
            encoding.config[0] |= ANY_THREAD;
        }
    }
    if is_x86_core {
        // The new bits decide the scope afresh, and `config=` may be a whole PERFEVTSEL value.
        let decoded = table.core.decode(encoding.config[0]).event;
        encoding.config[0] = decoded.encoding.config[0];
        if decoded.encoding.modes != Modes::All {
            encoding.modes = decoded.encoding.modes;
        }
        info.event.scope = decoded.scope;
    }
    Ok(table.identify(info))
}

/// For `event/term=value/`, where the event has been found.
pub fn add_to(table: &EventTable, info: EventInfo, terms: &[Term]) -> Result<EventInfo> {
    let takes_terms = info.event.encoding.role == PmuRole::Core;
    ensure!(terms.is_empty() || takes_terms, "{} is no event of the core, so it takes no terms", info.event.mnemonic);
    with_fields(table, &table.core.pmu, info, &terms.iter().collect::<Vec<_>>())
}

/// For `pmu/term=value/`.
pub fn encode(table: &EventTable, pmu: &Pmu, scope: EventScope, terms: &[Term], lookup: Lookup) -> Result<EventInfo> {
    ensure!(!terms.is_empty(), "no event stands between the slashes after {}", pmu.name);
    let (fields, names): (Vec<_>, Vec<_>) = terms.iter().partition(|term| is_field(pmu, term));
    let info = match names.as_slice() {
        [] => sysfs::blank(pmu, scope),
        [term] => named_event(table, pmu, &term.name, lookup)?,
        _ => {
            let names = listed(names.iter().map(|term| &term.name), "and");
            bail!("{names} are each an event, or no term of {}", pmu.name)
        }
    };
    with_fields(table, pmu, info, &fields)
}
