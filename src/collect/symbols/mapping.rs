//! A range of a process's addresses that holds code.

use crate::{
    base::units::Nanos,
    collect::{clock, process::require_own_proc},
    sample::Pid,
};
use serde::{Deserialize, Serialize};
use std::{
    ffi::{OsStr, OsString},
    fs,
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::Path,
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mapping {
    pub addresses: Range<u64>,
    /// Where in the file it starts.
    pub offset: u64,
    pub file: FileId,
    /// As the process sees it, or a word such as `[vdso]`.
    pub path: OsString,
    /// A Unix time at which it was mapped. A file that changed later may be another.
    pub seen_at: Nanos,
}

impl Mapping {
    pub fn path_from(bytes: &[u8]) -> OsString {
        OsStr::from_bytes(bytes.strip_suffix(b" (deleted)").unwrap_or(bytes)).into()
    }

    /// A line is such as `7f00-7f80 r-xp 00026000 fe:01 1312   /usr/lib/libc.so.6`.
    fn parse(line: &[u8], seen_at: Nanos) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut word = || str::from_utf8(fields.next()?).ok();
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = word()?.split_once('-')?;
        word().filter(|permissions| permissions.contains('x'))?;
        let offset = hex(word()?)?;
        let (major, minor) = word()?.split_once(':')?;
        let file =
            FileId { device: libc::makedev(hex(major)? as u32, hex(minor)? as u32), inode: word()?.parse().ok()? };
        let path = Self::path_from(fields.next().unwrap_or_default().trim_ascii_start());
        Some(Self { addresses: hex(start)?..hex(end)?, offset, file, path, seen_at })
    }

    /// None if the process is gone or another user's. The process can make this wait for ever.
    pub(super) fn of_task(tid: Pid) -> Vec<Self> {
        if require_own_proc().is_ok() { Self::read(&format!("/proc/{tid}/maps")) } else { Vec::new() }
    }

    pub(super) fn read(maps: &str) -> Vec<Self> {
        let seen_at = clock::unix_time();
        let maps = fs::read(maps).unwrap_or_default();
        maps.split(|&byte| byte == b'\n').filter_map(|line| Self::parse(line, seen_at)).collect()
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.file, &self.addresses, self.offset) == (other.file, &other.addresses, other.offset)
    }

    /// Whether this one took some of the other's addresses. Anonymous code only ever grows and shrinks.
    pub fn hides(&self, other: &Self) -> bool {
        let overlaps = self.addresses.start < other.addresses.end && other.addresses.start < self.addresses.end;
        overlaps && !(self.is_anonymous() && other.is_anonymous())
    }

    pub fn is_vdso(&self) -> bool {
        self.path == "[vdso]"
    }

    /// Shared memory has an inode, and is no binary either.
    pub fn is_anonymous(&self) -> bool {
        let is_memory = ["/dev/zero", "/anon_hugepage", "/SYSV"]
            .iter()
            .any(|name| self.path.as_bytes().starts_with(name.as_bytes()));
        (self.file.inode == 0 && !self.is_vdso()) || is_memory
    }

    /// The file's name without its folder.
    pub fn module(&self) -> String {
        match Path::new(&self.path).file_name() {
            Some(name) if !self.is_anonymous() => name.to_string_lossy().into_owned(),
            _ => "[anon]".into(),
        }
    }

    pub fn file_offset(&self, address: u64) -> u64 {
        address.wrapping_sub(self.addresses.start).wrapping_add(self.offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_maps_gives_code_only_whatever_its_path() {
        let mapping = Mapping::parse(b"1000-3000 r-xp 00002000 fe:01 77      /a b/c\xff d (deleted)", 0).unwrap();
        assert_eq!((mapping.module().as_str(), mapping.file_offset(0x1010)), ("c\u{fffd} d", 0x2010));
        assert_eq!(mapping.file, FileId { device: 0xfe01, inode: 77 });
        assert_eq!(Mapping::parse(b"1000-3000 rwxp 00000000 00:00 0 ", 0).unwrap().module(), "[anon]");
        assert_eq!(Mapping::parse(b"1000-3000 r-xp 00000000 00:00 0   [vdso]", 0).unwrap().module(), "[vdso]");
        assert_eq!(Mapping::parse(b"1000-3000 rw-p 00000000 fe:01 77   /data", 0), None);
    }
}
