//! Reads the ids and layouts of tracepoints from tracefs.

use crate::{machine::SysDir, sample::Pid};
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
#[derive(Debug, Clone, Copy)]
struct Field {
    offset: usize,
    size: usize,
}

impl Field {
    /// From a line of a `format` file such as `field:int irq; offset:8; size:4; signed:1;`.
    fn find(format: &str, name: &str) -> Option<Self> {
        let (_, after_name) = format.split_once(&format!(" {name};"))?;
        let number = |key: &str| {
            let (_, after_key) = after_name.split_once(key)?;
            let (digits, _) = after_key.split_once(';')?;
            digits.parse().ok()
        };
        Some(Self { offset: number("offset:")?, size: number("size:")? })
    }

    fn read(self, record: &[u8]) -> Option<u64> {
        let bytes = record.get(self.offset..)?;
        match self.size {
            1 => bytes.first().copied().map(u64::from),
            4 => Some(u32::from_ne_bytes(*bytes.first_chunk()?).into()),
            8 => Some(u64::from_ne_bytes(*bytes.first_chunk()?)),
            _ => None,
        }
    }
}

/// `K` says what it means to its reader.
pub struct Tracepoint<K> {
    pub kind: K,
    pub id: u16,
    flags: Field,
    tid: Field,
    fields: Vec<Field>,
}

/// One passing of a tracepoint.
pub struct Hit<K> {
    pub kind: K,
    /// `common_flags`.
    pub flags: u64,
    /// Of the thread that had the CPU, as the machine's first pid namespace has it.
    pub tid: Pid,
    /// Those of its fields, and then zeros.
    pub values: [u64; 3],
}

impl<K: Copy> Tracepoint<K> {
    /// `name` is such as `sched/sched_waking`. `None` if the kernel lacks it, or one of the fields.
    pub fn read(events: &SysDir, kind: K, name: &str, fields: &[&str]) -> Option<Self> {
        let folder = events.join(name);
        let format = folder.text("format")?;
        let fields = fields.iter().map(|name| Field::find(&format, name)).collect::<Option<_>>()?;
        let (flags, tid) = (Field::find(&format, "common_flags")?, Field::find(&format, "common_pid")?);
        Some(Self { kind, id: folder.value("id")?, flags, tid, fields })
    }

    /// The record of a sample starts with the id of its tracepoint.
    pub fn decode(all: &[Self], record: &[u8]) -> Option<Hit<K>> {
        let tracepoint = all.iter().find(|own| record.starts_with(&own.id.to_ne_bytes()))?;
        let mut values = [0; 3];
        for (value, field) in values.iter_mut().zip(&tracepoint.fields) {
            *value = field.read(record)?;
        }
        let (flags, tid) = (tracepoint.flags.read(record)?, tracepoint.tid.read(record)? as Pid);
        Some(Hit { kind: tracepoint.kind, flags, tid, values })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_read_by_its_tracepoints_format() {
        let root = crate::testing::FakeRoot::empty();
        root.set("wake/id", "300");
        let common = "field:char common_flags; offset:2; size:1;\nfield:int common_pid; offset:4; size:4;";
        root.set("wake/format", &format!("{common}\nfield:pid_t pid; offset:12; size:4;"));
        let read = |field| Tracepoint::read(&root.dir(), (), "wake", &[field]);
        let all = [read("pid").unwrap()];
        let record = [&300u16.to_ne_bytes()[..], &[8; 2], &7u32.to_ne_bytes(), &[0; 4], &41u32.to_ne_bytes()].concat();
        let hit = Tracepoint::decode(&all, &record).unwrap();
        assert_eq!((hit.flags, hit.tid, hit.values), (8, 7, [41, 0, 0]));
        assert!(Tracepoint::decode(&all, &record[..15]).is_none() && Tracepoint::decode(&all, &record[1..]).is_none());
        assert!(read("irq").is_none());
    }
}
