//! The ways in which users write an event.

pub(super) mod masks;
pub(super) mod modifiers;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, bail, ensure};
use modifiers::{Modifiers, is_mode, is_modifier};

const LONGEST_SPELLING: usize = 512;
/// perf's terms that label an event or say how to sample it. They leave a count as it is, and `perf stat` drops them too.
const TERMS_WITHOUT_EFFECT: [&str; 11] = [
    "name",
    "metric-id",
    "period",
    "freq",
    "time",
    "call-graph",
    "stack-size",
    "max-stack",
    "branch_type",
    "overwrite",
    "no-overwrite",
];

#[derive(Debug, Clone, PartialEq)]
pub struct Term {
    pub name: String,
    pub value: Option<u64>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Body {
    Name(String),
    /// `r01c2`, or a whole PERFEVTSEL value such as `0x4101C2`.
    Raw(u64),
    /// `cpu/event=0x3c,any=1/`. As in perf, an event's name may stand in the place of the PMU's.
    Terms {
        pmu: String,
        terms: Vec<Term>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Spelling {
    pub body: Body,
    pub modifiers: Modifiers,
}

/// Splits at the commas that stand outside slashes and braces.
fn split_outside(text: &str) -> Result<Vec<&str>> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut in_braces = false;
    let mut in_slashes = false;
    for (index, c) in text.char_indices() {
        match c {
            '{' if in_braces => bail!("'{text}': braces do not nest"),
            '}' if !in_braces => bail!("'{text}' has a }} without a {{"),
            '{' | '}' => in_braces = !in_braces,
            '/' => in_slashes = !in_slashes,
            ',' if !in_braces && !in_slashes => {
                parts.push(&text[start..index]);
                start = index + 1;
            }
            _ => {}
        }
    }
    ensure!(!in_braces, "'{text}' lacks its closing }}");
    ensure!(!in_slashes, "'{text}' lacks its closing /");
    parts.push(&text[start..]);
    Ok(parts.into_iter().map(str::trim).filter(|part| !part.is_empty()).collect())
}

/// One `-e` value as groups of events: those in one pair of braces are counted together.
pub fn split_groups(text: &str) -> Result<Vec<Vec<String>>> {
    let mut groups: Vec<Vec<String>> = Vec::new();
    for part in split_outside(text)? {
        // Modifiers after the closing brace go to every member.
        if let Some((members, modifiers)) = part.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            groups.push(split_outside(members)?.iter().map(|member| format!("{member}{modifiers}")).collect());
        } else {
            groups.push(vec![part.to_owned()]);
        }
    }
    ensure!(!groups.is_empty() && groups.iter().all(|group| !group.is_empty()), "'{text}' names no event");
    Ok(groups)
}

/// Hex with `0x`, else decimal.
pub fn parse_number(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    match text.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

/// What stands between an event's slashes.
pub fn parse_terms(text: &str) -> Result<Vec<Term>> {
    let mut terms: Vec<Term> = Vec::new();
    for term in text.split(',').map(str::trim).filter(|term| !term.is_empty()) {
        let name = term.split('=').next().unwrap_or(term).trim();
        if TERMS_WITHOUT_EFFECT.iter().any(|known| known.eq_ignore_ascii_case(name)) {
            continue;
        }
        let mut value = None;
        if let Some((_, number)) = term.split_once('=') {
            value =
                Some(parse_number(number).with_context(|| format!("'{term}' needs a number, in decimal or with 0x"))?);
        }
        let contradicts = |earlier: &Term| earlier.name.eq_ignore_ascii_case(name) && earlier.value != value;
        ensure!(!terms.iter().any(contradicts), "'{text}' gives {name} two values");
        terms.push(Term { name: name.into(), value });
    }
    Ok(terms)
}

/// `None` if the text is not spelt as a raw code.
pub fn parse_raw(text: &str) -> Result<Option<u64>> {
    let lower = text.to_ascii_lowercase();
    let hex = ["r0x", "0x", "r"].iter().find_map(|prefix| lower.strip_prefix(prefix)).unwrap_or_default();
    if hex.is_empty() || !hex.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(None);
    }
    u64::from_str_radix(hex, 16).ok().map(Some).with_context(|| format!("'{text}' does not fit in 64 bits"))
}

/// `is_event` says whether `BASE:WORD` names an event, for a word that could be a unit mask or modifiers.
pub fn parse(text: &str, is_event: impl Fn(&str) -> bool) -> Result<Spelling> {
    ensure!(text.len() <= LONGEST_SPELLING, "an event's name may have {LONGEST_SPELLING} characters at most");
    match text.trim().split('/').collect::<Vec<_>>().as_slice() {
        [name] => parse_name(name, is_event),
        [pmu, terms, words] => {
            let mut modifiers = Modifiers::default();
            for word in words.split(':').filter(|word| !word.is_empty()) {
                ensure!(is_modifier(word), "'{text}': the modifiers are u, k, G, H, D, p, P, S and W");
                modifiers.add(word).with_context(|| format!("'{text}'"))?;
            }
            Ok(Spelling { body: Body::Terms { pmu: pmu.trim().into(), terms: parse_terms(terms)? }, modifiers })
        }
        _ => bail!("'{text}' should look like cpu/event=0x3c,umask=0/"),
    }
}

/// `NAME:MASK:MODIFIERS`, where masks and modifiers may come in any order, as libpfm allows.
fn parse_name(text: &str, is_event: impl Fn(&str) -> bool) -> Result<Spelling> {
    let base = text.rsplit("::").next().and_then(|name| name.split([':', '.']).next()).unwrap_or(text);
    let is_mask = |word: &str| !is_mode(word) && is_event(&format!("{base}:{word}"));
    let mut modifiers = Modifiers::default();
    let mut words = text.split(':');
    let mut name = words.next().unwrap_or_default().to_owned();
    for word in words {
        if is_modifier(word) && !is_mask(word) {
            modifiers.add(word).with_context(|| format!("'{text}'"))?;
        } else if word == "e" && !text.contains('=') && !is_mask(word) {
            // Beside libpfm's `c=1` it can only be libpfm's.
            bail!("'{text}': perf's :e (exclusive) is not offered; for libpfm's edge detection write :e=1");
        } else {
            name = format!("{name}:{word}");
        }
    }
    ensure!(!name.is_empty(), "'{text}' names no event");
    let body = parse_raw(&name)?.map_or(Body::Name(name), Body::Raw);
    Ok(Spelling { body, modifiers })
}

/// The number, if the event is spelt as a raw code.
pub fn raw_value(text: &str) -> Option<u64> {
    match parse(text, |_| false).ok()?.body {
        Body::Raw(value) => Some(value),
        _ => None,
    }
}
