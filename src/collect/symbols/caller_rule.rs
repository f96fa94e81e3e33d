//! How to get from a place in a function to its caller, by the binary's `.eh_frame`. The C library has no frame pointers
//! on most systems, and without this a stack would lack the very function that called it.

use elf::{ElfStream, endian::NativeEndian};
use gimli::{BaseAddresses, CfaRule, EhFrame, Register, RegisterRule, UnwindContext, UnwindSection};
use serde::{Deserialize, Serialize};
use std::fs::File;

/// DWARF's numbers of the stack pointer, the frame pointer and the return address.
const REGISTERS: [Register; 3] = if cfg!(target_arch = "aarch64") {
    [Register(31), Register(29), Register(30)]
} else {
    [Register(7), Register(6), Register(16)]
};

/// The offsets of saved registers count from the caller's stack pointer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallerRule {
    /// The caller's stack pointer is `offset` above the frame pointer, or else above the stack pointer.
    pub is_from_frame_pointer: bool,
    pub offset: i64,
    /// `None` if it is in the link register, or if there is no caller.
    pub return_address: Option<i64>,
    /// `None` if the function has left it alone.
    pub frame_pointer: Option<i64>,
}

impl CallerRule {
    /// For code that has no table, such as Go's or a JIT compiler's.
    pub const BY_FRAME_POINTER: Self =
        Self { is_from_frame_pointer: true, offset: 16, return_address: Some(-8), frame_pointer: Some(-16) };
    pub const NO_CALLER: Self =
        Self { is_from_frame_pointer: false, offset: 0, return_address: None, frame_pointer: None };
}

/// The contents of `.eh_frame`.
pub struct CallFrames {
    bytes: Vec<u8>,
    address: u64,
}

impl CallFrames {
    pub fn read(file: &File) -> Option<Self> {
        let mut elf = ElfStream::<NativeEndian, _>::open_stream(file).ok()?;
        let section = *elf.section_header_by_name(".eh_frame").ok()??;
        Some(Self { bytes: elf.section_data(&section).ok()?.0.to_vec(), address: section.sh_addr })
    }

    /// `None` if the table lacks the address.
    pub fn rule_at(&self, address: u64) -> Option<CallerRule> {
        let section = EhFrame::new(&self.bytes, gimli::NativeEndian);
        let bases = BaseAddresses::default().set_eh_frame(self.address);
        let mut context = UnwindContext::new();
        let row = section.unwind_info_for_address(&bases, &mut context, address, EhFrame::cie_from_offset).ok()?;
        let [stack_pointer, frame_pointer, return_address] = REGISTERS;
        let saved =
            |register| if let RegisterRule::Offset(offset) = row.register(register) { Some(offset) } else { None };
        Some(match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } if [stack_pointer, frame_pointer].contains(&register) => {
                CallerRule {
                    is_from_frame_pointer: register == frame_pointer,
                    offset,
                    return_address: saved(return_address),
                    frame_pointer: saved(frame_pointer),
                }
            }
            // Such as a signal's frame, which takes more registers than a sample has.
            _ => CallerRule::NO_CALLER,
        })
    }
}
