//! The memory load: sweeps through a buffer far larger than the caches, which check each word and write the next.

use crate::{
    collect::process,
    machine::{CpuId, CpuSet, Machine, SysDir},
};
use std::hint::black_box;

const WORD_BYTES: usize = size_of::<u64>();
const STEP_BYTES: usize = 1 << 20;
const STEP_WORDS: usize = STEP_BYTES / WORD_BYTES;
/// Each step reads its part and writes it.
pub const TRAFFIC_PER_STEP: f64 = 2.0 * STEP_BYTES as f64;
const CACHES_PER_BUFFER: u64 = 4;
const FEWEST_BYTES: u64 = 16 << 20;
const ASSUMED_CACHE_KIB: u64 = 32 << 10;
/// It is odd, so no two words of a buffer are equal, and a write to the wrong address shows.
const STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;

/// What all the buffers together may take: a quarter of what is free, in our cgroup too.
pub fn budget(root: &SysDir) -> u64 {
    process::available_memory(root) / 4
}

/// One CPU's buffer.
#[derive(Debug, Clone, Copy)]
pub struct Buffer {
    pub bytes: usize,
    /// The budget keeps it so small that its words may never leave the cache.
    pub fits_cache: bool,
}

impl Buffer {
    /// When all of `loaded` have one.
    pub fn of(machine: &Machine, loaded: &CpuSet, cpu: CpuId, budget: u64) -> Self {
        let cache = machine.last_level_cache(&CpuSet::one(cpu));
        let cache_bytes = cache.and_then(|cache| cache.size_kib).unwrap_or(ASSUMED_CACHE_KIB) << 10;
        let share_of_cache = cache_bytes / cache.map_or(1, |cache| cache.cpus.intersection(loaded).len().max(1)) as u64;
        let bytes = (CACHES_PER_BUFFER * share_of_cache).max(FEWEST_BYTES).min(budget / loaded.len().max(1) as u64);
        Self { bytes: bytes as usize, fits_cache: bytes <= share_of_cache }
    }
}

pub struct MemoryLoop {
    words: Vec<u64>,
    /// The index of the next step's first word.
    position: usize,
    sweeps: u64,
}

/// Each sweep inverts every bit, and each second one also moves the pattern on.
fn mask(sweep: u64) -> u64 {
    let pattern = (sweep / 2).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    if sweep.is_multiple_of(2) { pattern } else { !pattern }
}

impl MemoryLoop {
    /// The calling thread touches the memory first, so it comes from that thread's node. `None` if there is too little.
    pub fn new(bytes: usize) -> Option<Self> {
        let length = bytes / STEP_BYTES * STEP_WORDS;
        let mut words = Vec::new();
        words.try_reserve_exact(length).ok().filter(|()| length > 0)?;
        words.extend((0..length as u64).map(|index| index.wrapping_mul(STRIDE) ^ mask(0)));
        Some(Self { words, position: 0, sweeps: 0 })
    }

    /// Returns whether every word of the step was as it had been written.
    pub fn step(&mut self) -> bool {
        let (old, new) = (mask(self.sweeps), mask(self.sweeps + 1));
        let mut pattern = (self.position as u64).wrapping_mul(STRIDE);
        let mut wrong_bits = 0;
        for word in black_box(&mut self.words[self.position..][..STEP_WORDS]) {
            wrong_bits |= *word ^ pattern ^ old;
            *word = pattern ^ new;
            pattern = pattern.wrapping_add(STRIDE);
        }
        self.position += STEP_WORDS;
        if self.position == self.words.len() {
            self.position = 0;
            self.sweeps += 1;
        }
        wrong_bits == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flipped_bit_fails_its_step_once() {
        let mut load = MemoryLoop::new(2 * STEP_BYTES).unwrap();
        assert!((0..6).all(|_| load.step()));
        load.words[STEP_WORDS + 5] ^= 1 << 40;
        assert_eq!([(); 4].map(|()| load.step()), [true, false, true, true]);
        assert!(MemoryLoop::new(1000).is_none());
    }
}
