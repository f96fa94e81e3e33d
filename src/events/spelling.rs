//! The ways in which users write an event.

use super::entry::Modes;
use anyhow::{Context, Result, bail, ensure};

const LONGEST_SPELLING: usize = 512;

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
    /// `cpu/event=0x3c,any=1/`.
    Terms {
        pmu: String,
        terms: Vec<Term>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Spelling {
    pub body: Body,
    pub modes: Option<Modes>,
}

/// Splits at the commas that stand outside slashes and braces.
fn split_outside(text: &str) -> Result<Vec<&str>> {
    let (mut parts, mut start, mut in_braces, mut in_slashes) = (Vec::new(), 0, false, false);
    for (index, c) in text.char_indices() {
        match c {
            '{' if in_braces => bail!("'{text}': braces do not nest"),
            '}' if !in_braces => bail!("'{text}' has a }} without a {{"),
            '{' | '}' => in_braces = !in_braces,
            '/' => in_slashes = !in_slashes,
            ',' if !in_braces && !in_slashes => parts.push(&text[std::mem::replace(&mut start, index + 1)..index]),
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
    let group = |part: &str| match part.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
        Some((members, modifier)) => {
            Ok(split_outside(members)?.iter().map(|member| format!("{member}{modifier}")).collect())
        }
        None => Ok(vec![part.to_owned()]),
    };
    let groups = split_outside(text)?.into_iter().map(group).collect::<Result<Vec<Vec<String>>>>()?;
    ensure!(!groups.is_empty() && groups.iter().all(|group| !group.is_empty()), "'{text}' names no event");
    Ok(groups)
}

/// Hex with `0x`, else decimal.
pub fn parse_number(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    text.strip_prefix("0x").map_or(text.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
}

pub fn parse_terms(text: &str) -> Result<Vec<Term>> {
    let mut terms = Vec::new();
    for term in text.split(',').map(str::trim).filter(|term| !term.is_empty()) {
        match term.split_once('=').map(|(name, value)| (name.trim(), value)) {
            // perf's label for the column; ours is the text as typed.
            Some((name, _)) if name.eq_ignore_ascii_case("name") => {}
            Some((name, value)) => {
                let value =
                    parse_number(value).with_context(|| format!("'{term}' needs a number, in decimal or with 0x"))?;
                terms.push(Term { name: name.into(), value: Some(value) });
            }
            None => terms.push(Term { name: term.into(), value: None }),
        }
    }
    Ok(terms)
}

fn parse_modes(letters: &str) -> Option<Modes> {
    let letters = letters.to_ascii_lowercase();
    matches!(letters.as_str(), "u" | "k" | "uk" | "ku")
        .then(|| Modes::from_flags(letters.contains('u'), letters.contains('k')))
}

pub fn parse_raw(text: &str) -> Result<Option<u64>> {
    let lower = text.to_ascii_lowercase();
    let hex = ["r0x", "0x", "r"].iter().find_map(|prefix| lower.strip_prefix(prefix)).unwrap_or_default();
    if hex.is_empty() || !hex.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(None);
    }
    u64::from_str_radix(hex, 16).ok().map(Some).with_context(|| format!("'{text}' does not fit in 64 bits"))
}

pub fn parse(text: &str) -> Result<Spelling> {
    ensure!(text.len() <= LONGEST_SPELLING, "an event's name may have {LONGEST_SPELLING} characters at most");
    let (mut rest, mut modes) = (text.trim(), None);
    while let Some((head, Some(these))) = rest.rsplit_once(':').map(|(head, letters)| (head, parse_modes(letters))) {
        modes = Some(if modes.is_some_and(|earlier| earlier != these) { Modes::All } else { these });
        rest = head;
    }
    let body = match rest.split('/').collect::<Vec<_>>().as_slice() {
        [""] => bail!("'{text}' names no event"),
        [name] => parse_raw(name)?.map_or(Body::Name((*name).into()), Body::Raw),
        [pmu, terms, letters] => {
            if !letters.is_empty() {
                modes = Some(parse_modes(letters).with_context(|| format!("'{text}': the modifiers are u and k"))?);
            }
            let terms = parse_terms(terms)?;
            ensure!(!terms.is_empty(), "'{text}' has no terms between its slashes");
            Body::Terms { pmu: pmu.trim().to_ascii_lowercase(), terms }
        }
        _ => bail!("'{text}' should look like cpu/event=0x3c,umask=0/"),
    };
    Ok(Spelling { body, modes })
}
