//! Whether an event is one that the words of a search ask for.

use super::{
    encoding::ANY_THREAD,
    info::{EventInfo, folded},
};

/// What users call simultaneous multithreading. The events about it seldom use any of these words.
const NAMES_OF_SMT: [&str; 7] =
    ["smt", "ht", "hyperthread", "hyperthreads", "hyperthreading", "hyper-threading", "multithreading"];
/// What they say instead.
const SIGNS_OF_SMT: [&str; 9] = [
    "smt",
    "hyper-thread",
    "hyperthread",
    "sibling",
    "anythread",
    "both threads",
    "one_thread_active",
    "unhalted.distributed",
    "ref_distributed",
];

pub struct Query {
    words: Vec<String>,
}

impl Query {
    pub fn new(text: &str) -> Self {
        let text = folded(text).replace("hyper threading", "hyperthreading");
        Self { words: text.split_whitespace().map(str::to_owned).collect() }
    }

    fn has_every_word(&self, text: &str) -> bool {
        let text = folded(text);
        self.words.iter().all(|word| {
            if NAMES_OF_SMT.contains(&word.as_str()) {
                SIGNS_OF_SMT.iter().any(|sign| text.contains(sign))
            } else {
                text.contains(word)
            }
        })
    }

    pub fn is_in_names(&self, info: &EventInfo) -> bool {
        self.has_every_word(&names(info))
    }

    pub fn is_anywhere_in(&self, info: &EventInfo) -> bool {
        let bits = if info.event.encoding.config[0] & ANY_THREAD == 0 { "" } else { "AnyThread" };
        self.has_every_word(&format!("{} {} {} {bits}", names(info), info.event.title, info.about))
    }
}

fn names(info: &EventInfo) -> String {
    info.names().collect::<Vec<_>>().join(" ")
}
