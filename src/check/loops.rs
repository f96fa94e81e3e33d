//! The loops, in assembly so that no compiler has a say in them.

pub const SUPPORTED: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
/// Each pass of a loop has this many operations, then a decrement and a branch.
pub const OPERATIONS: f64 = 100.0;
pub const INSTRUCTIONS: f64 = OPERATIONS + 2.0;

/// Runs `$body`, 100 operations on the registers `a` and `b` and the word at `p`, for `$passes` passes.
macro_rules! repeat {
    ($passes:expr, x86: $x86:literal, arm: $arm:literal) => {{
        let (passes, word): (u64, u64) = ($passes.max(1), 1);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: it changes only the named registers and the flags, reads only `word`, and ends as `passes` is not 0.
        unsafe {
            std::arch::asm!(
                "2: /* {p} */", ".rept 50", $x86, ".endr", "dec {n}", "jnz 2b",
                a = inout(reg) 1u64 => _, b = inout(reg) 3u64 => _, n = inout(reg) passes => _, p = in(reg) &raw const word,
                options(nostack, readonly),
            );
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: as above.
        unsafe {
            std::arch::asm!(
                "2: /* {p} */", ".rept 50", $arm, ".endr", "subs {n}, {n}, #1", "b.ne 2b",
                a = inout(reg) 1u64 => _, b = inout(reg) 3u64 => _, n = inout(reg) passes => _, p = in(reg) &raw const word,
                options(nostack, readonly),
            );
        }
    }};
}

/// One cycle for each operation, as each waits for the last. Both operands are registers, since recent cores fold a
/// chain that adds constants.
pub fn chain(passes: u64) {
    repeat!(passes, x86: "add {a}, {b}; add {b}, {a}", arm: "add {a}, {a}, {b}; add {b}, {b}, {a}");
}

/// On x86 each operation is a load and an add: one uop if fused, two if not. Arm has no such instruction.
pub fn load_and_add(passes: u64) {
    repeat!(passes, x86: "add {a}, [{p}]; add {b}, [{p}]", arm: "ldr {a}, [{p}]; ldr {b}, [{p}]");
}

/// Independent multiplications keep the multipliers full, so a thread on the same core gets half of them.
pub fn saturate(passes: u64) {
    repeat!(passes, x86: "imul {a}, {p}, 3; imul {b}, {p}, 5", arm: "mul {a}, {p}, {p}; mul {b}, {p}, {p}");
}

pub fn tsc() -> Option<u64> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has RDTSC.
    return Some(unsafe { std::arch::x86_64::_rdtsc() });
    #[cfg(not(target_arch = "x86_64"))]
    None
}

const WORDS_PER_LINE: usize = 8;

/// A cycle through every cache line of a buffer, in an order that no prefetcher follows.
pub struct Maze {
    words: Vec<usize>,
    position: usize,
}

impl Maze {
    /// `bytes` is a power of two. `None` if the memory is not there.
    pub fn new(bytes: usize) -> Option<Self> {
        let (lines, mut words) = (bytes / (8 * WORDS_PER_LINE), Vec::new());
        words.try_reserve_exact(lines * WORDS_PER_LINE).ok()?;
        // With these constants a linear congruence visits every line before it repeats.
        let next =
            |line: usize| (line.wrapping_mul(1_664_525).wrapping_add(1_013_904_223) & (lines - 1)) * WORDS_PER_LINE;
        (0..lines).for_each(|line| words.extend([next(line); WORDS_PER_LINE]));
        Some(Self { words, position: 0 })
    }

    pub fn chase(&mut self, loads: usize) {
        self.position = std::hint::black_box((0..loads).fold(self.position, |position, _| self.words[position]));
    }
}
