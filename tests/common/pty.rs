//! A program on a real pseudo-terminal, and what that terminal shows.

use super::{PMCTOP, eventually};
use nix::poll::{PollFd, PollFlags, poll};
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use std::os::fd::BorrowedFd;

pub struct Terminal {
    master: Option<Box<dyn MasterPty + Send>>,
    child: Box<dyn Child + Send + Sync>,
    pub parser: vt100::Parser,
    pub received: Vec<u8>,
}

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

impl Terminal {
    /// A shell line in which `$P` is pmctop.
    pub fn start(line: &str) -> Self {
        Self::of_size(line, (100, 30))
    }

    pub fn of_size(line: &str, (columns, rows): (u16, u16)) -> Self {
        let (pair, mut command) =
            (native_pty_system().openpty(size(columns, rows)).unwrap(), CommandBuilder::new("sh"));
        command.args(["-c", line]);
        for (name, value) in [
            ("P", PMCTOP),
            ("TERM", "xterm-256color"),
            ("LC_ALL", "C.UTF-8"),
            ("XDG_CONFIG_HOME", "/nonexistent"),
            ("NO_COLOR", ""),
        ] {
            command.env(name, value);
        }
        let (child, parser) = (
            pair.slave.spawn_command(command).unwrap(),
            vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0),
        );
        Self { master: Some(pair.master), child, parser, received: Vec::new() }
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    fn fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the master is open for as long as `self` is borrowed.
        unsafe { BorrowedFd::borrow_raw(self.master.as_ref().unwrap().as_raw_fd().unwrap()) }
    }

    /// Takes what arrives until there is a silence of this long, and returns how much that was.
    pub fn read(&mut self, silence_ms: u16) -> usize {
        let (mut bytes, before) = ([0; 8192], self.received.len());
        for _ in 0..64 {
            let is_ready =
                self.master.is_some() && poll(&mut [PollFd::new(self.fd(), PollFlags::POLLIN)], silence_ms) == Ok(1);
            let Some(Ok(length @ 1..)) = is_ready.then(|| nix::unistd::read(self.fd(), &mut bytes)) else { break };
            self.parser.process(&bytes[..length]);
            self.received.extend(&bytes[..length]);
        }
        self.received.len() - before
    }

    pub fn press(&mut self, keys: &str) {
        assert_eq!(nix::unistd::write(self.fd(), keys.as_bytes()), Ok(keys.len()));
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        self.master.as_ref().unwrap().resize(size(columns, rows)).unwrap();
    }

    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        eventually(&format!("'{text}' on the screen"), || {
            self.read(0);
            Some(self.parser.screen().contents()).filter(|screen| screen.contains(text))
        })
    }

    pub fn is_as_found(&mut self) -> bool {
        self.read(0);
        let is_cooked = nix::sys::termios::tcgetattr(self.fd())
            .unwrap()
            .local_flags
            .contains(nix::sys::termios::LocalFlags::ICANON);
        let screen = self.parser.screen();
        is_cooked
            && !screen.alternate_screen()
            && !screen.hide_cursor()
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
    }

    pub fn hang_up(&mut self) {
        self.master = None;
    }

    #[track_caller]
    pub fn status(&mut self) -> u32 {
        eventually("the program to end", || {
            self.read(0);
            self.child.try_wait().unwrap()
        })
        .exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = (self.child.kill(), self.child.wait());
        }
    }
}
