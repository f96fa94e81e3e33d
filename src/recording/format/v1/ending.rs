//! Format 1 holds the end of a watch as a sentence.

use crate::sample::trace::Ending;

/// The number that `sentence` has after `prefix`.
fn number_after(prefix: &str, sentence: &str) -> Option<u8> {
    sentence.strip_prefix(prefix)?.split([' ', ')']).next()?.parse().ok()
}

pub fn parse(sentence: String) -> Ending {
    if let Some(code) = number_after("the command ended (exit status: ", &sentence) {
        return Ending::CommandExited { code, left_processes: false };
    }
    if let Some(signal) = number_after("the command ended (signal: ", &sentence) {
        return Ending::CommandKilled { signal, dumped_core: sentence.contains("(core dumped)") };
    }
    match sentence.as_str() {
        "its time was up" => Ending::TimeUp,
        "the workload exited" => Ending::ProcessExited,
        "it was interrupted" => Ending::Interrupted,
        "you quit" => Ending::Quit,
        "you stopped it" => Ending::Stopped,
        "another watch began" => Ending::Replaced,
        "its refreshes were up" => Ending::RefreshesUp,
        _ => Ending::Other { sentence },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sentence_is_understood_and_reads_as_before() {
        for (sentence, is_failure) in [
            ("its time was up", false),
            ("the workload exited", false),
            ("it was interrupted", false),
            ("you quit", false),
            ("you stopped it", false),
            ("another watch began", false),
            ("its refreshes were up", false),
            ("the command ended (exit status: 0)", false),
            ("the command ended (exit status: 139)", true),
            ("the command ended (signal: 9 (SIGKILL))", true),
            ("the command ended (signal: 11 (SIGSEGV) (core dumped))", true),
            ("the command ended (signal: 40)", true),
        ] {
            let ending = parse(sentence.into());
            assert!(!matches!(ending, Ending::Other { .. }), "{sentence}");
            assert_eq!((ending.to_string().as_str(), ending.command_failure().is_some()), (sentence, is_failure));
        }
    }
}
