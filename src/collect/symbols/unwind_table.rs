//! Where each function begins and ends, by the table that even a stripped binary keeps for exceptions. With it, the
//! samples of a function without a name make one row, and not one for each instruction.

use std::{fs::File, ops::Range, os::unix::fs::FileExt};

/// Version 1, and the encodings that every linker uses: 32-bit numbers, which in the table are relative to its header.
const USUAL_HEADER: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
const HEADER_BYTES: usize = 12;

/// The contents of `.eh_frame_hdr`.
pub struct UnwindTable {
    pub bytes: Vec<u8>,
    pub address: u64,
    pub file_offset: u64,
}

fn pair(bytes: &[u8; 8]) -> [i64; 2] {
    let [a, b, c, d, e, f, g, h] = *bytes;
    [i32::from_ne_bytes([a, b, c, d]).into(), i32::from_ne_bytes([e, f, g, h]).into()]
}

impl UnwindTable {
    /// The addresses of the function that holds `address`.
    pub fn function_at(&self, file: &File, address: u64) -> Option<Range<u64>> {
        // An entry has a function's start, and the place of its description in `.eh_frame`, which is in the same segment.
        let (entries, _) =
            self.bytes.get(HEADER_BYTES..).filter(|_| self.bytes.starts_with(&USUAL_HEADER))?.as_chunks();
        let wanted = address.wrapping_sub(self.address) as i64;
        let [start, description] = pair(entries[..entries.partition_point(|entry| pair(entry)[0] <= wanted)].last()?);
        // A description has the start again, relative to that field, and then the length.
        let field = description + 8;
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes, self.file_offset.wrapping_add_signed(field)).ok()?;
        let [start_again, length] = pair(&bytes);
        let absolute = |relative| self.address.wrapping_add_signed(relative);
        let extent = absolute(start)..absolute(start + length);
        (field + start_again == start && extent.contains(&address)).then_some(extent)
    }
}
