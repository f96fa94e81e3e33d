//! Finds ring sizes that fit. Rings are locked memory, of which an ordinary user may have little.

use crate::{base::error::unmeasurable, findings::advice};
use anyhow::Result;
use std::io;

const SMALLEST_RING: usize = 8 << 10;

/// How many times each ring is halved. All shrink alike, or the first would leave nothing for the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RingScale(u32);

impl RingScale {
    /// From full size, until a ring that wants `largest` bytes is as small as rings get.
    pub fn down_from(largest: usize) -> impl Iterator<Item = Self> {
        (0..=(largest / SMALLEST_RING).max(1).ilog2()).map(Self)
    }

    pub fn of(self, wanted: usize) -> usize {
        (wanted >> self.0).max(SMALLEST_RING)
    }
}

/// For an error of `mmap`. It reports the limit as EPERM, which from `perf_event_open` would mean seccomp.
pub fn name_locked_memory(error: io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(libc::EPERM | libc::EAGAIN | libc::ENOMEM) => io::ErrorKind::QuotaExceeded.into(),
        _ => error,
    }
}

pub fn is_out_of_locked_memory(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::QuotaExceeded
}

/// Calls `open` with ever smaller rings, for as long as it fails for want of locked memory.
pub fn shrink_to_fit<T>(largest: usize, mut open: impl FnMut(RingScale) -> Result<T>) -> Result<T> {
    for scale in RingScale::down_from(largest) {
        match open(scale) {
            Err(error) if error.downcast_ref().is_some_and(is_out_of_locked_memory) => {}
            result => return result,
        }
    }
    Err(unmeasurable(advice::NO_LOCKED_MEMORY))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn largest_within(kib: usize, errno: i32) -> Result<usize> {
        shrink_to_fit(4 << 20, |scale| match scale.of(4 << 20) >> 10 {
            size if size <= kib => Ok(size),
            _ => Err(name_locked_memory(io::Error::from_raw_os_error(errno)).into()),
        })
    }

    #[test]
    fn rings_shrink_until_they_fit_and_then_the_limits_are_named() {
        assert_eq!([9000, 516, 8].map(|kib| largest_within(kib, libc::EPERM).unwrap()), [4096, 512, 8]);
        let message = largest_within(4, libc::EPERM).unwrap_err().to_string();
        assert!(message.contains("ulimit -l") && message.contains("perf_event_mlock_kb"), "{message}");
        assert!(largest_within(516, libc::EINVAL).is_err());
    }
}
