//! What pmctop asks its helper, and the answers. Both are one binary, so nothing here is a format to keep.

use super::mapping::Mapping;
use crate::sample::Pid;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::io::{self, Read, Write};

const LONGEST_MESSAGE: u32 = 64 << 20;

/// A process whose `/proc` leads to the files of a mapping.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Owner {
    pub pid: Pid,
    /// One of its threads that ran lately. The first may have exited.
    pub tid: Pid,
    /// It usually sees the same files, and outlives a short-lived child.
    pub parent: Option<Pid>,
}

impl Owner {
    /// With the first thread, unless that has exited and so has no root. Any other may be gone by now.
    pub(super) fn by_first_thread(self) -> Self {
        let is_living = std::fs::read_link(format!("/proc/{}/root", self.pid)).is_ok();
        if is_living { Self { tid: self.pid, ..self } } else { self }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Question {
    /// The answer is a `Vec<Mapping>`.
    Mappings(Owner),
    /// The answer is a `Vec<Function>`, with one for each address.
    Names { owner: Owner, mapping: Mapping, addresses: Vec<u64> },
    /// The answer is an `Option<CallerRule>`.
    CallerRule { owner: Owner, mapping: Mapping, address: u64 },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum Name {
    Symbol(String),
    /// From a JIT compiler's map.
    Compiled(String),
    /// In the binary's own addresses: the start of the function if that is known, or else the address itself.
    Offset(u64),
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Function {
    pub name: Name,
    pub lacks_frame_pointer: bool,
}

pub fn send(mut channel: impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    channel.write_all(&[&(body.len() as u32).to_ne_bytes(), &body[..]].concat())
}

pub fn receive<T: DeserializeOwned>(mut channel: impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    channel.read_exact(&mut length)?;
    let length = Some(u32::from_ne_bytes(length)).filter(|&length| length <= LONGEST_MESSAGE);
    let mut body = vec![0; length.ok_or(io::ErrorKind::InvalidData)? as usize];
    channel.read_exact(&mut body)?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}
