//! The memory that a probe shares with pmctop. The probe writes its measurements there, which takes no system call
//! and never waits for the reader.

use crate::base::units::Nanos;
use nix::errno::Errno;
use std::{
    fs::File,
    io,
    os::fd::{AsFd, AsRawFd, FromRawFd},
    ptr::{self, NonNull},
    sync::atomic::{AtomicU64, Ordering, fence},
};

/// pmctop reads them at least once a second, in which the shortest period makes 20,000.
const SLOTS: u64 = 65_536;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Measurement {
    /// When the probe read the clock.
    pub at: Nanos,
    /// By how much that was later than it should have been.
    pub delay: Nanos,
    /// Of a probe that sleeps.
    pub due_in: Nanos,
}

#[repr(C)]
struct Shared {
    written: AtomicU64,
    slots: [[AtomicU64; 3]; SLOTS as usize],
}

pub struct Log {
    shared: NonNull<Shared>,
    /// How many measurements this side has written, or read.
    position: u64,
}

// SAFETY: the mapping belongs to this value alone, and holds only atomics.
unsafe impl Send for Log {}

impl Log {
    /// An empty log, for both sides to map.
    pub fn create_file() -> io::Result<File> {
        // SAFETY: the name ends in NUL, and a descriptor that the call returns is ours alone.
        let file = unsafe {
            let fd = Errno::result(libc::syscall(libc::SYS_memfd_create, c"probe".as_ptr(), libc::MFD_CLOEXEC))?;
            File::from_raw_fd(fd as i32)
        };
        file.set_len(size_of::<Shared>() as u64)?;
        Ok(file)
    }

    pub fn map(file: impl AsFd) -> io::Result<Self> {
        let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, file.as_fd().as_raw_fd());
        // SAFETY: the kernel chooses the address, so nothing of ours is replaced.
        let address = unsafe { libc::mmap(ptr::null_mut(), size_of::<Shared>(), access, libc::MAP_SHARED, fd, 0) };
        match NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED) {
            Some(shared) => Ok(Self { shared, position: 0 }),
            None => Err(io::Error::last_os_error()),
        }
    }

    fn shared(&self) -> &Shared {
        // SAFETY: the mapping is this large and lives as long as `self`, and any bits are valid atomics.
        unsafe { self.shared.as_ref() }
    }

    fn slot(&self, position: u64) -> &[AtomicU64; 3] {
        &self.shared().slots[(position % SLOTS) as usize]
    }

    /// A page fault in a probe would pass for the machine's noise.
    pub fn touch_every_page(&mut self) {
        for [first, ..] in &self.shared().slots {
            first.store(0, Ordering::Relaxed);
        }
    }

    pub fn write(&mut self, Measurement { at, delay, due_in }: Measurement) {
        // A reader that sees the slot change also sees the count that tells it so.
        fence(Ordering::Release);
        let slot = self.slot(self.position);
        slot[0].store(at, Ordering::Relaxed);
        slot[1].store(delay, Ordering::Relaxed);
        slot[2].store(due_in, Ordering::Relaxed);
        self.position += 1;
        self.shared().written.store(self.position, Ordering::Release);
    }

    /// Hands out the measurements since the last call, and returns how many more were overwritten.
    pub fn drain(&mut self, mut take: impl FnMut(Measurement)) -> u64 {
        let end = self.shared().written.load(Ordering::Acquire);
        let first = self.position.max(end.saturating_sub(SLOTS));
        let mut lost = first - self.position;
        for position in first..end {
            let [at, delay, due_in] = self.slot(position).each_ref().map(|word| word.load(Ordering::Relaxed));
            fence(Ordering::Acquire);
            if self.shared().written.load(Ordering::Relaxed) < position + SLOTS {
                take(Measurement { at, delay, due_in });
            } else {
                lost += 1;
            }
        }
        self.position = end;
        lost
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and no reference into it outlives `self`.
        unsafe { libc::munmap(self.shared.as_ptr().cast(), size_of::<Shared>()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_measurement_is_read_once_or_counted_as_lost() {
        let file = Log::create_file().unwrap();
        let (mut writer, mut reader) = (Log::map(&file).unwrap(), Log::map(&file).unwrap());
        let mut exchange = |times: std::ops::Range<u64>| {
            times.for_each(|at| writer.write(Measurement { at, delay: at + 1, due_in: at + 2 }));
            let mut read = Vec::new();
            (reader.drain(|measurement| read.push(measurement)), read)
        };
        assert_eq!(exchange(7..8), (0, vec![Measurement { at: 7, delay: 8, due_in: 9 }]));
        assert_eq!(exchange(0..0), (0, vec![]));
        let (lost, read) = exchange(0..SLOTS + 10);
        assert_eq!((lost + read.len() as u64, read[0].at), (SLOTS + 10, lost));
        assert!(lost >= 10);
    }
}
