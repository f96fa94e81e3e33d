//! Whether an event is one that the words of a search ask for.

use super::{encoding::ANY_THREAD, info::folded, sources::source::Summary};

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

    pub fn is_in_names(&self, event: &Summary) -> bool {
        self.has_every_word(&names(event))
    }

    pub fn is_anywhere_in(&self, event: &Summary) -> bool {
        let bits = if event.config[0] & ANY_THREAD == 0 { "" } else { "AnyThread" };
        self.has_every_word(&format!("{} {} {} {bits}", names(event), event.title, event.about))
    }
}

fn names(event: &Summary) -> String {
    event.names().collect::<Vec<_>>().join(" ")
}
