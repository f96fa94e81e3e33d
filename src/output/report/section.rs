//! What a report says of one result.

use crate::{base::error::Status, output::text::hanging};
use maud::{Markup, html};

/// The colour of a verdict. Its word says the same, for a page in black and white.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Tone {
    Good,
    Doubtful,
    Bad,
    Neutral,
}

pub struct Verdict {
    pub tone: Tone,
    pub word: &'static str,
    pub text: String,
}

impl Verdict {
    pub fn of_status(status: Status, text: String) -> Self {
        let (tone, word) = match status {
            Status::FINE => (Tone::Good, "pass"),
            Status::FAILED => (Tone::Bad, "fail"),
            _ => (Tone::Doubtful, "unknown"),
        };
        Self { tone, word, text }
    }

    pub fn lines(&self) -> Vec<String> {
        hanging(&format!("Verdict: {}. ", self.word), &self.text)
    }
}

pub struct Section {
    pub title: String,
    pub verdict: Verdict,
    /// The evidence, for a terminal and for a page.
    pub text: Vec<String>,
    pub html: Markup,
    /// An earlier section has its verdict.
    pub is_detail: bool,
}

impl Section {
    pub fn new(title: String, verdict: Verdict, text: Vec<String>, html: Markup) -> Self {
        Self { title, verdict, text, html, is_detail: false }
    }

    /// Adds what was wrong with the file. A verdict that rests on a damaged file is not a good one.
    pub fn doubt(&mut self, warnings: &[String]) {
        for warning in warnings {
            self.verdict.text += &format!(" {}.", warning.trim_end_matches('.'));
            if self.verdict.tone == Tone::Good {
                (self.verdict.tone, self.verdict.word) = (Tone::Doubtful, "not whole");
            }
        }
    }

    /// For a file that gave nothing to show.
    pub fn unread(name: &str, error: String) -> Self {
        Self::new(name.into(), Verdict::of_status(Status::UNMEASURABLE, error), Vec::new(), html! {})
    }
}
