//! Takes the terminal over, and gives it back whatever happens.

use anyhow::{Context, Result};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
};
use ratatui::layout::Size;
use signal_hook::{consts::SIGTSTP, low_level};
use std::{
    io::{self, Write},
    os::fd::AsFd,
    sync::atomic::{AtomicBool, Ordering},
};
use terminal_size::{Height, Width, terminal_size_of};

/// The alternate screen, no cursor, no wrapping, and reports of the mouse's buttons and wheel.
/// Last comes bracketed paste, with which the terminal marks pasted text so that it is not taken for keys.
const ENTER: &[u8] = b"\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?1000h\x1b[?1006h\x1b[?2004h";
const LEAVE: &[u8] = b"\x1b[m\x1b[?2004l\x1b[?1006l\x1b[?1000l\x1b[?7h\x1b[?25h\x1b[?1049l";
/// Beyond any real screen; it bounds what a forged size can make us allocate.
const LARGEST: Size = Size::new(1000, 400);

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

fn wait_for(flags: PollFlags) {
    while poll(&mut [PollFd::new(io::stdout().as_fd(), flags)], PollTimeout::NONE).is_err() {}
}

/// Standard output, past `Stdout`'s lock and line buffer, which a stuck write would hold.
pub struct Output;

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match nix::unistd::write(io::stdout(), bytes) {
                // Another program may have left the terminal non-blocking.
                Err(Errno::EAGAIN) => wait_for(PollFlags::POLLOUT),
                result => return Ok(result?),
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A serial line reports no size.
pub fn size() -> Size {
    match terminal_size_of(io::stdout()) {
        Some((Width(columns), Height(rows))) => Size::new(columns.min(LARGEST.width), rows.min(LARGEST.height)),
        None => Size::new(80, 24),
    }
}

pub fn take() -> Result<()> {
    // After a stop, the shell has reset the modes that crossterm still believes in.
    leave_raw_mode();
    enable_raw_mode().context("cannot take over the terminal (-b prints reports instead)")?;
    IS_TAKEN.store(true, Ordering::SeqCst);
    Ok(Output.write_all(ENTER)?)
}

pub fn give_back() {
    if is_taken() {
        leave_raw_mode();
        let _ = Output.write_all(LEAVE);
        IS_TAKEN.store(false, Ordering::SeqCst);
    }
}

pub fn suspend() -> Result<()> {
    give_back();
    Ok(low_level::emulate_default_handler(SIGTSTP)?)
}

pub fn is_taken() -> bool {
    IS_TAKEN.load(Ordering::SeqCst)
}

/// Writes nothing, so it works on a terminal that has stopped reading.
pub fn leave_raw_mode() {
    let _ = disable_raw_mode();
}

pub fn wait_for_hang_up() {
    // A poll that asks for nothing still wakes on hang-up.
    wait_for(PollFlags::empty());
}

/// Otherwise the panic's message would vanish with the alternate screen.
pub fn give_back_on_panic() {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        give_back();
        default_hook(panic);
        // From any thread, since the others could not go on without it.
        low_level::exit(101);
    }));
}

#[cfg(test)]
mod tests {
    use super::*;
    use portable_pty::{CommandBuilder, PtySize, native_pty_system};
    use std::{io::Read, thread};

    /// The test starts itself on a terminal, and that copy panics.
    #[test]
    fn a_panic_on_any_thread_gives_the_terminal_back_before_it_prints() {
        const IS_COPY: &str = "PMCTOP_TEST_PANICS";
        if std::env::var_os(IS_COPY).is_some() {
            take().unwrap();
            give_back_on_panic();
            thread::spawn(|| panic!("on purpose")).join().unwrap();
        }
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut copy = CommandBuilder::new(std::env::current_exe().unwrap());
        copy.args(["a_panic_on_any_thread", "--nocapture"]);
        copy.env(IS_COPY, "1");
        let mut child = pair.slave.spawn_command(copy).unwrap();
        let mut output = Vec::new();
        drop(pair.slave);
        pair.master.try_clone_reader().unwrap().read_to_end(&mut output).unwrap();
        let output = String::from_utf8_lossy(&output);
        let after_leaving = output.split_once("\x1b[?1049l").unwrap().1;
        // Only a terminal that is out of raw mode adds the carriage return.
        assert!(after_leaving.contains("on purpose\r\n") && child.wait().unwrap().exit_code() == 101, "{output:?}");
    }
}
