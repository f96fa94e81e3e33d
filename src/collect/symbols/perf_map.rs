//! The names that a JIT compiler lists in `/tmp/perf-PID.map`, on lines such as `7f3a2c001000 4c py::fib`.

use super::{demangle::bounded, files::Root, mapping::Mapping, messages::Owner, ranges::Ranges};
use crate::{
    base::units::{Nanos, SECOND},
    collect::{clock, proc::task_files::TaskStat},
    machine::SysDir,
};
use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::MetadataExt,
    path::Path,
    rc::Rc,
};

/// The rest of a longer file is not read.
const LONGEST_FILE: u64 = 256 << 20;

pub struct PerfMap {
    file: File,
    /// Up to the end of the last whole line. The compiler goes on writing.
    read_bytes: u64,
    functions: Ranges<Rc<str>>,
}

/// Anyone can write to `/tmp`, and the files of earlier processes with this pid are still there.
struct Writer {
    root: Root,
    /// In the process's own namespace.
    pid: u32,
    uid: u32,
    /// A Unix time.
    started: Nanos,
}

impl Writer {
    fn of(owner: Owner) -> Option<Self> {
        let live = SysDir::live();
        let status = live.text(&format!("proc/{}/status", owner.tid))?;
        let last_of = |key| status.lines().find_map(|line| line.strip_prefix(key))?.rsplit('\t').next()?.parse().ok();
        let boot = clock::unix_time().saturating_sub(clock::now() + clock::suspended());
        let started = boot + TaskStat::of_process(&live, owner.pid)?.started;
        // Only a process that lives has a root.
        std::fs::metadata(format!("/proc/{}/root", owner.tid)).ok()?;
        Some(Self {
            root: Root::of(owner.tid),
            pid: last_of("NStgid:").unwrap_or(owner.pid),
            uid: last_of("Uid:")?,
            started,
        })
    }

    fn open_map(&self) -> Option<File> {
        let file = self.root.open(Path::new(&format!("/tmp/perf-{}.map", self.pid)))?;
        let found = file.metadata().ok()?;
        let is_fresh = (found.mtime() as Nanos + 1).saturating_mul(SECOND) + SECOND >= self.started;
        (is_fresh && [self.uid, 0].contains(&found.uid())).then_some(file)
    }
}

impl PerfMap {
    fn new(file: File) -> Self {
        Self { file, read_bytes: 0, functions: Ranges::default() }
    }

    fn is_start_of(&self, file: &File) -> bool {
        let (Ok(old), Ok(new)) = (self.file.metadata(), file.metadata()) else { return false };
        (old.dev(), old.ino()) == (new.dev(), new.ino()) && new.len() >= self.read_bytes
    }

    /// The process's map as it is now. `known` is what was read of it before, and is all there is once it has exited.
    pub fn update(known: Option<Self>, owner: Owner, mapping: &Mapping) -> Option<Self> {
        let mut map = match (Writer::of(owner), known) {
            (Some(writer), known) => {
                let file = writer.open_map()?;
                known.filter(|known| known.is_start_of(&file)).unwrap_or_else(|| Self::new(file))
            }
            (None, Some(known)) => known,
            (None, None) => {
                let uid = nix::unistd::geteuid().as_raw();
                Self::new(Writer { root: Root::ours(), pid: owner.pid, uid, started: mapping.seen_at }.open_map()?)
            }
        };
        map.read_on()?;
        Some(map)
    }

    fn read_on(&mut self) -> Option<()> {
        self.file.seek(SeekFrom::Start(self.read_bytes)).ok()?;
        let mut reader = BufReader::new((&self.file).take(LONGEST_FILE - self.read_bytes));
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            self.read_bytes += line.len() as u64;
            let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
            if let [start, length, name] = Vec::from_iter(String::from_utf8_lossy(&line).trim().splitn(3, ' '))[..]
                && let Some((start, length)) = hex(start).zip(hex(length))
            {
                self.functions.insert(start..start.saturating_add(length), bounded(name).into());
            }
            line.clear();
        }
        Some(())
    }

    pub fn name_at(&self, address: u64) -> Option<&str> {
        self.functions.get(address).map(|name| &**name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn later_lines_win_and_a_line_counts_once_it_is_whole() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut map = PerfMap::new(file.reopen().unwrap());
        file.write_all(b"1000 20 old code\nnonsense \xff\n0x1010 0x8 new\n2000 10 hal").unwrap();
        map.read_on();
        assert_eq!(
            [0x1000, 0x1010, 0x1020, 0x2000].map(|at| map.name_at(at)),
            [Some("old code"), Some("new"), None, None]
        );
        file.write_all(b"f\n").unwrap();
        map.read_on();
        assert_eq!(map.name_at(0x2000), Some("half"));
    }
}
