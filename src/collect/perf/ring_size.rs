//! Finds ring sizes that fit. Rings are locked memory, of which an ordinary user may have little.

use std::io;

const SMALLEST_RING: usize = 8 << 10;

/// How many times each ring is halved. All shrink alike, or the first would leave nothing for the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RingScale(u32);

impl RingScale {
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

/// Calls `open` with ever smaller rings while the result `is_too_large`, until a ring that wants `largest` bytes is as
/// small as rings get. Returns the last result.
pub fn shrink_to_fit<T>(largest: usize, mut open: impl FnMut(RingScale) -> T, is_too_large: impl Fn(&T) -> bool) -> T {
    let smallest = (largest / SMALLEST_RING).max(1).ilog2();
    // Each attempt gives its memory back before the next.
    let fitting = (0..smallest).map(|halvings| open(RingScale(halvings))).find(|opened| !is_too_large(opened));
    fitting.unwrap_or_else(|| open(RingScale(smallest)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn largest_within(kib: usize, errno: i32) -> io::Result<usize> {
        let open = |scale: RingScale| match scale.of(4 << 20) >> 10 {
            size if size <= kib => Ok(size),
            _ => Err(name_locked_memory(io::Error::from_raw_os_error(errno))),
        };
        shrink_to_fit(4 << 20, open, |opened| opened.as_ref().is_err_and(is_out_of_locked_memory))
    }

    #[test]
    fn rings_shrink_until_they_fit() {
        assert_eq!([9000, 516, 8].map(|kib| largest_within(kib, libc::EPERM).unwrap()), [4096, 512, 8]);
        assert!(is_out_of_locked_memory(&largest_within(4, libc::EPERM).unwrap_err()));
        assert!(largest_within(516, libc::EINVAL).is_err());
    }
}
