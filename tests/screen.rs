//! The screen, through a real pseudo-terminal.
#![cfg(test)]

mod common;

use common::{pty::Terminal, *};
use nix::sys::signal::Signal;

fn monitor(flags: &str) -> Terminal {
    let mut terminal = Terminal::start(&format!("exec $P {flags}"));
    terminal.expect("busy");
    terminal
}

#[test]
fn the_terminal_is_restored_on_every_way_out() {
    #[derive(Debug, Clone, Copy)]
    enum Exit {
        Keys(&'static str),
        Signal(Signal),
    }
    let signals = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP].map(Exit::Signal);
    for way in [Exit::Keys("q"), Exit::Keys("\x03")].into_iter().chain(signals) {
        let mut terminal = monitor("");
        assert!(!terminal.is_as_found());
        match way {
            Exit::Keys(keys) => terminal.press(keys),
            Exit::Signal(sent) => signal(terminal.pid(), sent),
        }
        assert!(terminal.status() == 0 && terminal.is_as_found(), "{way:?}");
    }
}

#[test]
fn ctrl_z_gives_the_terminal_back_until_it_is_resumed() {
    let mut terminal = monitor("");
    terminal.press("\x1a");
    eventually("the stop", || (state_of(terminal.pid()) == Some('T')).then_some(()));
    assert!(terminal.is_as_found());
    signal(terminal.pid(), Signal::SIGCONT);
    terminal.expect("busy");
    terminal.press("?");
    terminal.expect("pmctop's cost");
}

#[test]
fn it_exits_when_the_terminal_vanishes_without_a_signal() {
    let folder = folder();
    // In a session of its own, pmctop has no controlling terminal and gets no SIGHUP.
    let mut terminal =
        Terminal::start(&format!("setsid -w sh -c 'echo $$ > {}/pid; exec $P -d 100'", folder.path().display()));
    terminal.expect("busy");
    let pid = run_in(&folder, "cat pid").out.trim().parse().unwrap();
    terminal.hang_up();
    eventually("the exit", || state_of(pid).is_none_or(|state| state == 'Z').then_some(()));
}

#[test]
fn figures_come_long_before_the_delay_and_a_pause_sends_nothing() {
    monitor("-d 1h").expect("%");
    let mut terminal = monitor("-d 0.02");
    terminal.press(" ");
    terminal.expect("paused");
    terminal.read(300);
    assert_eq!(terminal.read(500), 0);
}

#[test]
fn a_locale_that_is_not_utf8_gets_ascii() {
    let mut terminal = Terminal::start("LC_ALL=C exec $P -d 0.02 -n 10");
    assert!(terminal.status() == 0 && terminal.received.is_ascii() && terminal.received.len() > 1000);
}

#[test]
fn storms_of_keys_and_resizes_leave_it_working() {
    let mut terminal = monitor("-d 0.01");
    for round in 0..150u16 {
        terminal.resize(1 + round * 37 % 200, 1 + round * 11 % 60);
        terminal.press("\tjl>Ie\rGm?fcgHo\x1b[6~\x1b[<65;3;3M\x0c");
        terminal.read(2);
    }
    terminal.resize(100, 30);
    terminal.press("1?");
    terminal.expect("pmctop's cost");
    terminal.press("q");
    assert_eq!(terminal.status(), 0);
}

#[test]
fn a_long_burst_of_keys_is_read_to_its_end() {
    let mut terminal = monitor("-d 1h");
    terminal.press(&format!("{}?", "x".repeat(3000)));
    terminal.expect("pmctop's cost");
}

#[test]
fn a_paste_is_text_for_the_search_and_never_keys() {
    let mut terminal = monitor("-d 1h");
    assert!(terminal.parser.screen().bracketed_paste());
    terminal.press(&format!("\x1b[200~{}\x1b[201~", "q \x03?\n".repeat(600)));
    terminal.expect("Pasted text is ignored");
    terminal.press("6/\x1b[200~page-faults\nq\x1b[201~");
    terminal.expect("with 'page-faults'");
    terminal.press("\x03");
    assert!(terminal.status() == 0 && !terminal.parser.screen().bracketed_paste());
}

#[test]
fn a_terminal_that_stops_reading_costs_frames_not_samples() {
    let folder = folder();
    let mut terminal = Terminal::start(&format!("cd {}; exec $P -d 2ms", folder.path().display()));
    terminal.expect("busy");
    // This is how top's users renice.
    terminal.press("r");
    terminal.expect("Record to ./pmctop-");
    terminal.press("xyr");
    terminal.expect("y to start");
    assert_eq!(run_in(&folder, "ls").out, "");
    terminal.press("y");
    terminal.expect("recording");
    // Whole redraws fill the terminal's buffer at once.
    let wait_for_samples = |terminal: &Terminal, count: u64| {
        eventually("samples", || {
            signal(terminal.pid(), Signal::SIGWINCH);
            run_in(&folder, "$P replay *.pmc --format csv | grep -c ,system,")
                .out
                .trim()
                .parse::<u64>()
                .ok()
                .filter(|&seen| seen >= count)
        })
    };
    let seen = wait_for_samples(&terminal, 500);
    let memory = status_of(terminal.pid(), "RssAnon");
    wait_for_samples(&terminal, seen + 1500);
    let grown = status_of(terminal.pid(), "RssAnon").saturating_sub(memory);
    terminal.press("?");
    let past_mb: f64 = eventually("the size of the past", || {
        terminal.expect("keeps takes").split_once("keeps takes ")?.1.split_once(" MB")?.0.parse().ok()
    });
    assert!((grown as f64) < 512.0 + 1500.0 * past_mb, "{grown} kB, with a past of {past_mb} MB");
    // The terminal's buffer fills again.
    let seen = wait_for_samples(&terminal, 0);
    wait_for_samples(&terminal, seen + 500);
    signal(terminal.pid(), Signal::SIGTERM);
    eventually("the exit", || (state_of(terminal.pid()) == Some('Z')).then_some(()));
}

#[test]
fn people_get_local_time_and_programs_get_utc() {
    let replay = format!("env TZ=IST-5:30 $P replay {}/tests/fixtures/v1-watch.pmc", env!("CARGO_MANIFEST_DIR"));
    Terminal::start(&format!("exec {replay}")).expect(" IST");
    for flags in ["", "--samples"] {
        let [table, json] = ["table", "json"].map(|format| run(&format!("{replay} {flags} --format {format}")).out);
        assert!(table.contains(" IST") && !json.contains("IST") && json.contains("Z\""), "{table}{json}");
    }
}

#[test]
fn a_live_screen_shows_a_process_that_is_gone_and_saves_its_past() {
    let (spinner, folder) = (Job::start("sh -c 'while :; do :; done' gone=since"), folder());
    let mut terminal = Terminal::start(&format!("cd {}; TZ=UTC exec $P -d 0.1 --view tasks", folder.path().display()));
    terminal.expect("Processes on");
    terminal.press("/gone=since\r");
    let row = format!(" {} ", spinner.pid());
    // The first sample of the next second has the process too.
    let mut clock = || terminal.expect(&row).split_once(" UTC").unwrap().0.rsplit(' ').next().unwrap().to_owned();
    let first_seen = clock();
    let later = eventually("the next second", || {
        let time = clock();
        (time != first_seen && time == clock()).then_some(time)
    });
    let recorded_row = format!(",{},", spinner.pid());
    drop(spinner);
    terminal.expect("No task matches");
    terminal.press(&format!("@{later}\r"));
    terminal.expect("THE PAST");
    terminal.expect(&row);
    terminal.press("K");
    terminal.expect("this is the past");
    terminal.press("ra");
    terminal.expect("Recording to");
    terminal.press("L");
    terminal.expect("No task matches");
    terminal.press("q");
    assert_eq!(terminal.status(), 0);
    assert!(run_in(&folder, "$P replay *.pmc --group-by process --format csv").out.contains(&recorded_row));
}

#[test]
fn a_replay_steps_seeks_and_jumps() {
    let root = env!("CARGO_MANIFEST_DIR");
    let mut terminal = Terminal::start(&format!("exec $P replay {root}/tests/fixtures/v1-simulated-core-i7-920.pmc"));
    assert!(terminal.expect("3/3").contains("Core i7 920"));
    terminal.press(",");
    terminal.expect("2/3");
    terminal.press("[");
    terminal.expect("1/3");
    let mut terminal = Terminal::start(&format!("exec $P replay {root}/tests/fixtures/v1-watch.pmc"));
    terminal.expect("its time was up");
    terminal.press("W");
    terminal.expect("intrude");
}

#[test]
fn the_screen_shows_a_command_line_and_the_record_key_leaves_it_out() {
    let (spinner, folder) = (Job::start("sh -c 'while :; do :; done' token=hunter2"), folder());
    let mut terminal = Terminal::start(&format!("cd {}; exec $P -d 0.1 --group-by process", folder.path().display()));
    terminal.expect("Processes on");
    terminal.press("/hunter2\r");
    terminal.expect(&format!(" {} ", spinner.pid()));
    terminal.press("ry\r");
    terminal.expect("done token=hunter2");
    let replay = || run_in(&folder, "$P replay *.pmc --group-by process --format csv").out;
    let recorded =
        eventually("the recording", || Some(replay()).filter(|out| out.contains(&format!(",{},", spinner.pid()))));
    assert!(!recorded.contains("hunter2"));
}
