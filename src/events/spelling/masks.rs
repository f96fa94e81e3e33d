//! Unit masks that are chosen field by field, or joined like flags.

use crate::{
    base::text::listed,
    events::info::{EventInfo, MaskField},
};
use anyhow::{Result, bail};

/// Finds an event by its exact name.
type Named<'a, 'f> = &'f dyn Fn(&str) -> Option<&'a EventInfo>;

/// One event for each choice of values. The first, of the defaults, also answers to the bare name.
pub fn expand(family: EventInfo) -> Vec<EventInfo> {
    let bare_name = family.event.mnemonic.clone();
    let fields = family.mask_fields;
    let mut events = vec![family];
    for field in fields {
        for partial in std::mem::take(&mut events) {
            for value in &field.values {
                let mut info = partial.clone();
                info.event.mnemonic += &format!(":{}", value.name);
                info.event.title += &format!(", {}", value.about);
                info.event.encoding.config[0] |= value.mask << 8;
                events.push(info);
            }
        }
    }
    if let Some(first) = events.first_mut()
        && !fields.is_empty()
    {
        first.aliases.push(bare_name);
    }
    events
}

fn rule(base: &str, fields: &[MaskField]) -> String {
    let choices =
        fields.iter().map(|field| format!("one of {}", listed(field.values.iter().map(|value| &value.name), "or")));
    format!("{base} takes {}", choices.collect::<Vec<_>>().join(", and "))
}

/// The event that `BASE:MASK:MASK` means, with the masks in any order.
pub fn select(named: Named, name: &str) -> Result<Option<EventInfo>> {
    let mut words = name.split([':', '.']);
    let base = words.next().unwrap_or_default().to_ascii_uppercase();
    let masks: Vec<_> = words.collect();
    match named(&base) {
        Some(family) if !family.mask_fields.is_empty() => {
            Ok(named(&full_name(&base, family.mask_fields, &masks)?).cloned())
        }
        _ => Ok(join_flags(named, name, &base, &masks)),
    }
}

/// The name under which `expand` listed this choice: one value for each field, in the fields' order.
fn full_name(base: &str, fields: &[MaskField], masks: &[&str]) -> Result<String> {
    for mask in masks {
        if !fields.iter().flat_map(|field| &field.values).any(|value| value.is_named(mask)) {
            bail!("{base} has no mask {mask}: {}", rule(base, fields));
        }
    }
    let mut name = base.to_owned();
    for field in fields {
        let chosen: Vec<_> =
            field.values.iter().filter(|value| masks.iter().any(|mask| value.is_named(mask))).collect();
        if chosen.len() > 1 {
            let names = listed(chosen.iter().map(|value| &value.name), "and");
            bail!("{names} exclude each other: {}", rule(base, fields));
        }
        if let Some(value) = chosen.first().copied().or(field.values.first()) {
            name += &format!(":{}", value.name);
        }
    }
    Ok(name)
}

/// One event for several masks of `base`, if each of them is a flag.
fn join_flags(named: Named, name: &str, base: &str, masks: &[&str]) -> Option<EventInfo> {
    let mut flags = Vec::new();
    for mask in masks {
        flags.push(named(&format!("{base}.{mask}")).filter(|flag| flag.combines)?);
    }
    let mut info = (*flags.first()?).clone();
    for flag in &flags {
        info.event.encoding.config[0] |= flag.event.encoding.config[0];
    }
    info.event.mnemonic = name.to_ascii_uppercase();
    info.event.title = "Several unit masks together".into();
    info.about = format!("{} in one counter.", listed(flags.iter().map(|flag| &flag.event.mnemonic), "and"));
    info.unlike = None;
    Some(info)
}

/// Fails with the rule if `name` strings together masks that are each an event of their own.
pub fn refuse_alternatives(named: Named, name: &str) -> Result<()> {
    let words: Vec<_> = name.split([':', '.']).collect();
    if let [base, masks @ ..] = words.as_slice()
        && masks.len() > 1
        && masks.iter().all(|mask| named(&format!("{base}.{mask}")).is_some())
    {
        let masks = listed(masks, "and");
        bail!("{masks} exclude each other: {base} takes one of them, so give each as an event of its own");
    }
    Ok(())
}
