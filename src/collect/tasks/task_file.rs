//! One of a thread's short files in `/proc`, which stays open while the thread keeps running. Finding the file costs
//! more than reading it.

use super::task_files::folder;
use crate::{collect::ring::TaskId, machine::SysDir};
use nix::sys::resource::{Resource, getrlimit};
use std::{
    fs::File,
    os::{fd::AsRawFd, unix::fs::FileExt},
};

/// The kernel keeps a page for each open file.
const MOST_DESCRIPTORS: u64 = 4096;
const LONGEST_FILE: usize = 1024;

#[derive(Default)]
pub struct TaskFile(Option<File>);

/// Descriptors are numbered from the lowest that is free, so this leaves half of them for all else.
fn may_stay_open(file: &File) -> bool {
    let limit = getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft);
    (file.as_raw_fd() as u64) < MOST_DESCRIPTORS.min(limit / 2)
}

impl TaskFile {
    /// `None` if the thread is gone.
    pub fn parse<T>(&mut self, root: &SysDir, id: TaskId, name: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let mut buffer = [0; LONGEST_FILE];
        // An open file belongs to one thread, and another may have its id by now.
        let length = if let Some(Ok(length)) = self.0.as_ref().map(|file| file.read_at(&mut buffer, 0)) {
            length
        } else {
            self.0 = None;
            let file = File::open(folder(root, id).path().join(name)).ok()?;
            let length = file.read_at(&mut buffer, 0).ok()?;
            self.0 = Some(file).filter(may_stay_open);
            length
        };
        parse(String::from_utf8_lossy(&buffer[..length]).trim_end())
    }
}
