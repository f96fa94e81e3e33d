//! Text that we did not write stays text, and lists read like English.

use std::borrow::Cow;
use unicode_width::UnicodeWidthStr;

/// Control characters drive a terminal; direction overrides and line separators rearrange it.
pub fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line that a terminal will only display.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.contains(is_active) { text.replace(is_active, "?").into() } else { text.into() }
}

/// A CSV field that a spreadsheet will not run as a formula.
pub fn inert(text: &str) -> Cow<'_, str> {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}").into() } else { text }
}

pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// A command in 'quotes' stays on one line where it fits, so that it can be copied.
pub fn wrap(text: &str, columns: usize) -> Vec<String> {
    const NO_BREAK_SPACE: &str = "\u{a0}";
    let text = printable(text);
    // A quote after a space opens a command. Any other is its end, or an apostrophe.
    let mut pieces = text.split(" '");
    let mut protected = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        protected += " '";
        match piece.split_once('\'') {
            // The two quotes and a full stop must fit too.
            Some((command, rest)) if command.len() + 3 <= columns => {
                protected += &format!("{}'{rest}", command.replace(' ', NO_BREAK_SPACE));
            }
            _ => protected += piece,
        }
    }
    let options = textwrap::Options::new(columns.max(1)).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&protected, options).into_iter().map(|line| line.replace(NO_BREAK_SPACE, " ")).collect()
}

/// `1 run`, `2 runs`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// `a`, `a or b`, `a, b or c`.
pub fn listed<S: AsRef<str>>(items: impl IntoIterator<Item = S>, conjunction: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// `a, b, c and 7 more`, or `None` of nothing.
pub fn some_of<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> Option<String> {
    const MOST_NAMED: usize = 3;
    let mut names: Vec<String> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    if names.len() > MOST_NAMED + 1 {
        let more = names.split_off(MOST_NAMED).len();
        names.push(format!("{more} more"));
    }
    (!names.is_empty()).then(|| listed(names, "and"))
}

/// The few candidates that `typed` was most likely meant to be.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    const LEAST_SIMILARITY: f64 = 0.45;
    const MOST_SUGGESTIONS: usize = 4;
    // Event names are spelled in either case, and with any of these separators.
    let normalise = |text: &str| text.to_ascii_lowercase().replace([':', '-'], ".");
    let typed = normalise(typed);
    let mut scored = Vec::new();
    for candidate in candidates {
        let name = normalise(candidate);
        // A part of a long name is a good match, though many letters are missing.
        let bonus = if typed.len() > 2 && name.contains(&typed) { 0.5 } else { 0.0 };
        let score = strsim::normalized_damerau_levenshtein(&typed, &name) + bonus;
        if score >= LEAST_SIMILARITY {
            scored.push((score, candidate));
        }
    }
    scored.sort_by(|(score_a, name_a), (score_b, name_b)| score_b.total_cmp(score_a).then(name_a.cmp(name_b)));
    scored.dedup();
    scored.into_iter().take(MOST_SUGGESTIONS).map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_overrides_never_pass() {
        assert_eq!(printable("a\x1b[2Jb\u{9b}c\u{202e}\n"), "a?[2Jb?c??");
        assert_eq!(printable("café"), "café");
    }

    #[test]
    fn formulas_stay_text() {
        assert_eq!(inert("=1+1"), "'=1+1");
        assert_eq!(inert(" @x"), "' @x");
        assert_eq!(inert("\t=x"), "?=x");
        assert_eq!(inert("a=b"), "a=b");
    }

    #[test]
    fn a_command_is_not_split() {
        assert_eq!(wrap("cpu1's fix is 'echo 0 > x'.", 20), ["cpu1's fix is", "'echo 0 > x'."]);
    }

    #[test]
    fn a_typo_finds_its_name() {
        assert_eq!(nearest("instrucions", ["cycles", "instructions"]), ["instructions"]);
    }
}
