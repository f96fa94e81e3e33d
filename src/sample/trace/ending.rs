//! Why a watch ended.

use std::{fmt, os::unix::process::ExitStatusExt, process::ExitStatus};

/// In a status from `wait`.
const CORE_DUMPED: i32 = 0x80;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// The time of `--for` has passed.
    TimeUp,
    CommandExited {
        code: u8,
        /// A process that it started was still running, as when it puts itself in the background.
        left_processes: bool,
    },
    /// pmctop signals a command only after the watch has ended, so this signal came from elsewhere.
    CommandKilled {
        signal: u8,
        dumped_core: bool,
    },
    /// The process of `-p` is gone. Only its parent can learn why.
    ProcessExited,
    /// pmctop itself got a signal.
    Interrupted,
    Quit,
    /// With a key, while the monitor went on.
    Stopped,
    Replaced,
    RefreshesUp,
    /// By `--stop-on-breach`.
    Breach,
    /// From a recording of format 1, with a sentence that no release wrote.
    Other {
        sentence: String,
    },
}

impl Ending {
    pub fn of_command(status: ExitStatus, left_processes: bool) -> Self {
        match status.signal() {
            Some(signal) => Self::CommandKilled { signal: signal as u8, dumped_core: status.core_dumped() },
            None => Self::CommandExited { code: status.code().map_or(u8::MAX, |code| code as u8), left_processes },
        }
    }

    fn command_status(&self) -> Option<ExitStatus> {
        let raw = match *self {
            Self::CommandExited { code, .. } => i32::from(code) << 8,
            Self::CommandKilled { signal, dumped_core } => {
                i32::from(signal) | if dumped_core { CORE_DUMPED } else { 0 }
            }
            _ => return None,
        };
        Some(ExitStatus::from_raw(raw))
    }

    /// The status of a command that did not succeed.
    pub fn command_failure(&self) -> Option<ExitStatus> {
        self.command_status().filter(|status| !status.success())
    }
}

/// Completes "It ended because ...".
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CommandExited { .. } | Self::CommandKilled { .. } => {
                return write!(f, "the command ended ({})", self.command_status().unwrap_or_default());
            }
            Self::TimeUp => "its time was up",
            Self::ProcessExited => "the workload exited",
            Self::Interrupted => "it was interrupted",
            Self::Quit => "you quit",
            Self::Stopped => "you stopped it",
            Self::Replaced => "another watch began",
            Self::RefreshesUp => "its refreshes were up",
            Self::Breach => "a limit was broken",
            Self::Other { sentence } => sentence,
        })
    }
}
