//! Bounds the memory that one frame unpacks to. An item can be no byte in the file and hundreds in memory, and lists
//! nest, so neither the frame's length nor a limit on each list bounds it.

use std::cell::Cell;

const LARGEST_UNPACKED_FRAME: usize = 128 << 20;

thread_local! {
    /// The bytes that are left to the frame that this thread reads, if it reads one.
    static LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// All that `read` unpacks shares one budget.
pub fn within_budget<T>(read: impl FnOnce() -> T) -> T {
    let outer = LEFT.replace(Some(LARGEST_UNPACKED_FRAME));
    let value = read();
    LEFT.set(outer);
    value
}

/// Returns `count` if there is room for so many values.
#[inline]
pub fn reserve<T>(count: usize) -> Option<usize> {
    let bytes = count.checked_mul(size_of::<T>())?;
    LEFT.with(|budget| {
        let left = budget.get().unwrap_or(LARGEST_UNPACKED_FRAME).checked_sub(bytes)?;
        budget.set(budget.get().map(|_| left));
        Some(count)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_frame_has_a_budget_of_its_own() {
        let half = LARGEST_UNPACKED_FRAME / 2;
        for _ in 0..2 {
            assert_eq!(within_budget(|| [half, half, 1].map(reserve::<u8>)), [Some(half), Some(half), None]);
        }
    }
}
