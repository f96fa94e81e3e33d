//! Reads the ids and layouts of tracepoints from tracefs.

use crate::machine::SysDir;
use std::{ptr::null, thread};

const MOUNTS: [&str; 2] = ["sys/kernel/tracing/events", "sys/kernel/debug/tracing/events"];

/// Calls `read` with the `events` folder. `None` if tracefs can be neither read nor mounted.
pub fn with_events<T: Send>(root: &SysDir, read: impl FnOnce(&SysDir) -> T + Send) -> Option<T> {
    if let Some(events) = MOUNTS.iter().map(|path| root.join(path)).find(|dir| dir.path().read_dir().is_ok()) {
        return Some(read(&events));
    }
    if !root.is_live() {
        return None;
    }
    // The mount ends with this thread, so neither the machine nor a command that we start ever sees it.
    thread::scope(|scope| {
        let read_privately = || mount_for_this_thread().then(|| read(&root.join(MOUNTS[0])));
        thread::Builder::new().spawn_scoped(scope, read_privately).ok()?.join().ok()?
    })
}

fn mount_for_this_thread() -> bool {
    let tracefs = c"tracefs".as_ptr();
    // SAFETY: each pointer is null, where mount(2) allows it, or a string that ends in NUL.
    unsafe {
        libc::unshare(libc::CLONE_NEWNS) == 0
            // Otherwise the new mount would propagate back to the namespace that we have left.
            && libc::mount(null(), c"/".as_ptr(), null(), libc::MS_REC | libc::MS_PRIVATE, null()) == 0
            && libc::mount(tracefs, c"/sys/kernel/tracing".as_ptr(), tracefs, 0, null()) == 0
    }
}

/// Where a number lies in a tracepoint's record.
#[derive(Debug, Clone, Copy, Default)]
pub struct Field {
    offset: usize,
    size: usize,
}

impl Field {
    pub fn read(self, record: &[u8]) -> Option<u64> {
        let bytes = record.get(self.offset..)?;
        match self.size {
            1 => bytes.first().copied().map(u64::from),
            4 => Some(u32::from_ne_bytes(*bytes.first_chunk()?).into()),
            8 => Some(u64::from_ne_bytes(*bytes.first_chunk()?)),
            _ => None,
        }
    }
}

/// One tracepoint's `format` file.
pub struct Format {
    pub id: u16,
    text: String,
}

impl Format {
    /// `name` is such as `sched/sched_waking`.
    pub fn read(events: &SysDir, name: &str) -> Option<Self> {
        let folder = events.join(name);
        Some(Self { id: folder.value("id")?, text: folder.text("format")? })
    }

    /// From a line such as `field:int irq; offset:8; size:4; signed:1;`.
    pub fn field(&self, name: &str) -> Option<Field> {
        let (_, after_name) = self.text.split_once(&format!(" {name};"))?;
        let number = |key: &str| {
            let (_, after_key) = after_name.split_once(key)?;
            let (digits, _) = after_key.split_once(';')?;
            digits.parse().ok()
        };
        Some(Field { offset: number("offset:")?, size: number("size:")? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_read_by_its_tracepoints_format() {
        let text = "\tfield:int common_pid;\toffset:4;\tsize:4;\n\tfield:pid_t pid;\toffset:12;\tsize:4;\n".into();
        let format = Format { id: 300, text };
        let record = [&[0; 12][..], &41u32.to_ne_bytes()].concat();
        assert_eq!(format.field("pid").unwrap().read(&record), Some(41));
        assert_eq!(format.field("pid").unwrap().read(&record[..15]), None);
        assert!(format.field("irq").is_none());
    }
}
