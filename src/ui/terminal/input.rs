//! The threads that wait for keys, for signals and for a hang-up. None of them wakes by itself.

use super::modes;
use crate::{
    collect::job,
    ui::shared::{Message, Request, Shared},
};
use anyhow::Result;
use signal_hook::{
    consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGXFSZ},
    iterator::Signals,
    low_level,
};
use std::{
    io,
    sync::{Arc, atomic::Ordering},
    thread,
    time::Duration,
};

/// How long an orderly exit may take once the terminal is gone or stuck.
const GRACE: Duration = Duration::from_millis(600);
/// Saving a night's result may take this many times as long, on a slow disk or a busy CPU.
const GRACES_TO_SAVE: u32 = 100;

fn ask_all_to_end(shared: &Shared) {
    shared.quit();
    shared.request(Request::Stop);
    for _ in 0..GRACES_TO_SAVE {
        thread::sleep(GRACE);
        if !shared.flags.has_unsaved.load(Ordering::SeqCst) {
            break;
        }
    }
}

fn exit_now() -> ! {
    modes::leave_raw_mode();
    job::kill_running();
    low_level::exit(0)
}

fn wait_for_signals(shared: &Shared, mut signals: Signals) {
    for signal in &mut signals {
        match signal {
            SIGTSTP => shared.raise(&shared.flags.suspend),
            SIGCONT => shared.raise(&shared.flags.resumed),
            // The recorder reports the failed write.
            SIGXFSZ => {}
            _ => {
                ask_all_to_end(shared);
                // The screen is stuck in a write to a terminal that does not read.
                if modes::is_taken() {
                    exit_now();
                }
            }
        }
    }
}

/// Under SSH and sudo no SIGHUP may come, and crossterm then spins.
fn wait_for_hang_up(shared: &Shared) {
    modes::wait_for_hang_up();
    ask_all_to_end(shared);
    exit_now();
}

fn wait_for_keys(shared: &Shared) {
    loop {
        match crossterm::event::read() {
            Ok(event) => {
                if shared.messages.send(Message::Input(event)).is_err() {
                    return;
                }
            }
            // The terminal is gone, which another thread is about to act on.
            Err(_) => thread::sleep(GRACE),
        }
    }
}

fn spawn(name: &str, shared: &Arc<Shared>, job: impl FnOnce(&Shared) + Send + 'static) -> io::Result<()> {
    let shared = shared.clone();
    thread::Builder::new().name(format!("pmctop-{name}")).spawn(move || job(&shared))?;
    Ok(())
}

pub fn start_threads(shared: &Arc<Shared>) -> Result<()> {
    let signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGXFSZ])?;
    spawn("signals", shared, |shared| wait_for_signals(shared, signals))?;
    spawn("hang-up", shared, wait_for_hang_up)?;
    // This sets up crossterm's watch for resizes, before the first frame is measured.
    let _ = crossterm::event::poll(Duration::ZERO);
    Ok(spawn("keys", shared, wait_for_keys)?)
}
