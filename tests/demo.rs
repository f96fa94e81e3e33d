//! The first screen of each demo, as a new user sees it: with no key pressed.
#![cfg(test)]

mod common;

use common::{pty::Terminal, *};

const SIZES: [(u16, u16); 2] = [(80, 24), (120, 40)];

/// Each of `lines` is some words that stand on one line.
#[track_caller]
fn first_screen_shows(name: &str, lines: &[&[&str]]) -> String {
    let mut screen = String::new();
    for size in SIZES {
        let mut terminal = Terminal::of_size(&format!("exec $P demo {name}"), size);
        // The footer is painted last.
        screen = terminal.expect("q quit");
        while screen.contains("Reading the watch") {
            terminal.read(100);
            screen = terminal.expect("q quit");
        }
        for words in [&["emulated"][..]].iter().chain(lines) {
            let is_shown = screen.lines().any(|line| words.iter().all(|word| line.contains(word)));
            assert!(is_shown, "no line has {words:?}:\n{screen}");
        }
    }
    screen
}

#[test]
fn a_hot_core_is_shown_with_its_cpu_and_process() {
    first_screen_shows("hot-core", &[&["! ", "cpu4", "1.20", "ffmpeg"], &["! ", "100%", "ffmpeg"], &["thermal"]]);
}

#[test]
fn a_memory_bound_container_is_shown_with_its_cpu_and_process() {
    let lines: [&[&str]; 3] =
        [&["! ", "cpu4", "0.35", "postgres"], &["! ", "docker:", "postgres"], &["cpu4", "memory-bound"]];
    first_screen_shows("memory-bound", &lines);
}

#[test]
fn a_spike_is_shown_with_its_cpu_and_process() {
    first_screen_shows("spike", &[&["cpu3", "disturbed"], &["control-loop woke", "late", "log-flusher"]]);
}

#[test]
fn a_healthy_machine_has_no_mark() {
    let screen = first_screen_shows("healthy", &[&["no trouble seen"], &["dev", "rustc"]]);
    assert_eq!(screen.replace("! trouble", "").find('!'), None, "{screen}");
}

#[test]
fn a_key_goes_round_the_demos_and_every_view_says_emulated() {
    let mut terminal = Terminal::start("exec $P demo");
    for title in ["a hot core", "a memory-bound container", "a real-time spike", "a healthy machine"] {
        // The title is painted before the rest of the frame.
        eventually("the processes of this demo alone", || {
            (terminal.expect(title).contains("ffmpeg") == (title == "a hot core")).then_some(())
        });
        terminal.press("d");
    }
    terminal.expect("a hot core");
    for (keys, text) in [("3", "Instructions per cycle"), ("6", "Events"), ("?", "Quit")] {
        terminal.press(keys);
        assert!(terminal.expect(text).contains("emulated"));
    }
}

#[test]
fn without_a_screen_a_demo_prints_its_reports_and_says_emulated() {
    let outcome = run("$P demo hot-core --format json");
    assert!(outcome.err.contains("emulated") && outcome.out.contains("thermal_throttle"), "{}", outcome.err);
    assert!(run("$P demo cold-core").with_status(2).err.contains("hot-core"));
}
