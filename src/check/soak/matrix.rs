//! The compute load: products of matrices in floating point, each proved by integer arithmetic.
//!
//! The entries are whole numbers small enough for every sum to be exact, so a right product is the same on any core. No
//! answer is stored, and each round has new data.

use std::hint::black_box;

const SIZE: usize = 64;
/// `SIZE` products of two entries then fit the 53 bits of an `f64`.
const ENTRY_BITS: u32 = 23;

type Matrix = [[f64; SIZE]; SIZE];

pub struct MatrixLoop {
    random: u64,
    a: Box<Matrix>,
    b: Box<Matrix>,
    product: Box<Matrix>,
}

/// Xorshift.
fn next(random: &mut u64) -> u64 {
    *random ^= *random << 13;
    *random ^= *random >> 7;
    *random ^= *random << 17;
    *random
}

fn multiply_plainly(a: &Matrix, b: &Matrix, product: &mut Matrix) {
    for (a_row, row) in a.iter().zip(product) {
        row.fill(0.0);
        for (factor, b_row) in a_row.iter().zip(b) {
            for (sum, entry) in row.iter_mut().zip(b_row) {
                *sum += factor * entry;
            }
        }
    }
}

/// Eight independent sums keep both multipliers of a core busy, which is what makes it hot.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx,fma")]
fn multiply_with_fma(a: &Matrix, b: &Matrix, product: &mut Matrix) {
    use std::arch::x86_64::{_mm256_fmadd_pd, _mm256_loadu_pd, _mm256_set1_pd, _mm256_setzero_pd, _mm256_storeu_pd};
    const LANES: usize = 4;
    const WIDTH: usize = 8 * LANES;
    for (a_row, row) in a.iter().zip(product) {
        for start in (0..SIZE).step_by(WIDTH) {
            let mut sums = [_mm256_setzero_pd(); WIDTH / LANES];
            for (&factor, b_row) in a_row.iter().zip(b) {
                let factor = _mm256_set1_pd(factor);
                let entries = b_row[start..start + WIDTH].as_ptr();
                // A build for size would not unroll a loop, and would keep the sums in memory.
                macro_rules! add_to {
                    ($($sum:literal)*) => {$(
                        // SAFETY: `entries` points to WIDTH values, and this reads LANES of them.
                        let lanes = unsafe { _mm256_loadu_pd(entries.add($sum * LANES)) };
                        sums[$sum] = _mm256_fmadd_pd(factor, lanes, sums[$sum]);
                    )*};
                }
                add_to!(0 1 2 3 4 5 6 7);
            }
            for (sum, lanes) in sums.into_iter().zip(row[start..].chunks_exact_mut(LANES)) {
                // SAFETY: `lanes` has room for just one vector.
                unsafe { _mm256_storeu_pd(lanes.as_mut_ptr(), sum) };
            }
        }
    }
}

fn multiply(a: &Matrix, b: &Matrix, product: &mut Matrix) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") && is_x86_feature_detected!("fma") {
        // SAFETY: the processor has the features that the function needs.
        return unsafe { multiply_with_fma(a, b, product) };
    }
    multiply_plainly(a, b, product);
}

/// Modulo 2^64.
fn times_vector(matrix: &Matrix, vector: &[u64; SIZE]) -> [u64; SIZE] {
    matrix.each_ref().map(|row| {
        let terms = row.iter().zip(vector).map(|(&entry, &weight)| (entry as i64 as u64).wrapping_mul(weight));
        terms.fold(0, u64::wrapping_add)
    })
}

impl MatrixLoop {
    pub fn new(seed: u64) -> Self {
        let empty = || Box::new([[0.0; SIZE]; SIZE]);
        let random = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
        let mut new = Self { random, a: empty(), b: empty(), product: empty() };
        (0..SIZE).for_each(|row| new.renew(row));
        new
    }

    fn renew(&mut self, row: usize) {
        for entry in self.a[row].iter_mut().chain(&mut self.b[row]) {
            *entry = (next(&mut self.random) as i64 >> (u64::BITS - ENTRY_BITS)) as f64;
        }
    }

    /// Freivalds's test: `product * x` must equal `a * (b * x)`. With odd weights, one wrong entry always shows.
    fn is_right(&mut self) -> bool {
        let weights = std::array::from_fn(|_| next(&mut self.random) | 1);
        let are_whole = self.product.as_flattened().iter().all(|&entry| entry as i64 as f64 == entry);
        are_whole && times_vector(&self.product, &weights) == times_vector(&self.a, &times_vector(&self.b, &weights))
    }

    /// One product. Returns whether it was right.
    pub fn round(&mut self) -> bool {
        // A new row of `b` changes every entry of the product.
        self.renew(self.random as usize % SIZE);
        multiply(black_box(&self.a), black_box(&self.b), &mut self.product);
        self.is_right()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_give_one_product_and_any_flipped_bit_of_it_shows() {
        let mut load = MatrixLoop::new(0);
        assert!((0..5).all(|_| load.round()));
        let first = load.product.clone();
        multiply_plainly(&load.a, &load.b, &mut load.product);
        assert!(first == load.product);
        for bit in 0..64 {
            load.product[bit][63 - bit] = f64::from_bits(first[bit][63 - bit].to_bits() ^ 1 << bit);
            assert!(!load.is_right(), "bit {bit}");
            load.product.clone_from(&first);
        }
    }
}
