//! Reads a file of `/proc` cheaply at each refresh.

use crate::machine::{CpuId, SysDir};
use std::{fs::File, os::unix::fs::FileExt};

/// Kept open and read into one buffer, as it is read at every refresh.
pub struct ProcFile {
    file: Option<File>,
    buffer: Vec<u8>,
}

impl ProcFile {
    pub fn open(root: &SysDir, name: &str) -> Self {
        Self { file: File::open(root.path().join("proc").join(name)).ok(), buffer: Vec::new() }
    }

    /// Empty if it cannot be read.
    pub fn read(&mut self) -> &[u8] {
        let mut length = 0;
        while let Some(file) = &self.file {
            if length == self.buffer.len() {
                self.buffer.resize((2 * length).max(8192), 0);
            }
            match file.read_at(&mut self.buffer[length..], length as u64) {
                Ok(0) => break,
                Ok(more) => length += more,
                Err(_) => return &[],
            }
        }
        &self.buffer[..length]
    }
}

pub fn lines(file: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    file.split(|byte| *byte == b'\n')
}

/// Takes the number that `line` starts with, after any spaces. A large machine has thousands at each refresh.
pub fn take_number(line: &mut &[u8]) -> Option<u64> {
    let mut rest = *line;
    while let [b' ', after @ ..] = rest {
        rest = after;
    }
    let length = rest.len();
    let mut number = 0u64;
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        number = number.wrapping_mul(10).wrapping_add((digit - b'0').into());
        rest = after;
    }
    *line = rest;
    (rest.len() < length).then_some(number)
}

/// Takes a word such as `cpu3`. The line of all CPUs together has no number, and gives `None`.
pub fn take_cpu(line: &mut &[u8], prefix: &[u8]) -> Option<CpuId> {
    *line = line.trim_ascii_start().strip_prefix(prefix).filter(|rest| !rest.starts_with(b" "))?;
    take_number(line)?.try_into().ok()
}
