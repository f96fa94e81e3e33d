//! Pieces of lines and fields.

use crate::base::text::{printable, width, wrap};

/// Sentences are wrapped to fit the smallest usual terminal.
const TEXT_WIDTH: usize = 80;

/// `text` wrapped after a label, with the later lines indented to match.
pub fn hanging(label: &str, text: &str) -> Vec<String> {
    let label = &*printable(label);
    let indent = width(label);
    let lines = wrap(text, TEXT_WIDTH.saturating_sub(indent).max(30)).into_iter().enumerate();
    lines.map(|(index, line)| format!("{:indent$}{line}", if index == 0 { label } else { "" })).collect()
}

pub fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn strings<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}
