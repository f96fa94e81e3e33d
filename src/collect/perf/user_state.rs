//! What a sample can hold of a thread's program: some registers, and the top of its stack.

use perf_event::{Builder, SampleFlag};

/// The kernel copies these for each sample. They reach through the C library and the first few functions above it.
const STACK_BYTES: u32 = 2048;
/// The frame pointer, Arm's link register, the stack pointer and the instruction pointer, by their bits in perf_regs.h.
const REGISTERS: u64 = if cfg!(target_arch = "aarch64") { 0b1111 << 29 } else { 0b111 << 6 };
const PERF_SAMPLE_REGS_ABI_64: u64 = 2;

#[derive(Debug, Clone, Default)]
pub struct UserState {
    pub frame_pointer: u64,
    pub link_register: Option<u64>,
    pub stack_pointer: u64,
    pub instruction_pointer: u64,
    /// From the stack pointer up.
    pub stack: Vec<u8>,
}

fn take_word(bytes: &mut &[u8]) -> Option<u64> {
    let (word, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(u64::from_ne_bytes(*word))
}

impl UserState {
    pub fn request(builder: &mut Builder) {
        if cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
            builder.sample(SampleFlag::REGS_USER | SampleFlag::STACK_USER);
            builder.sample_regs_user(REGISTERS).sample_stack_user(STACK_BYTES);
        }
    }

    /// `None` for a kernel thread or a 32-bit program.
    pub fn parse(mut bytes: &[u8]) -> Option<Self> {
        let bytes = &mut bytes;
        take_word(bytes).filter(|&abi| abi == PERF_SAMPLE_REGS_ABI_64)?;
        let frame_pointer = take_word(bytes)?;
        let link_register = if cfg!(target_arch = "aarch64") { take_word(bytes) } else { None };
        let (stack_pointer, instruction_pointer, room) = (take_word(bytes)?, take_word(bytes)?, take_word(bytes)?);
        // After the room for the stack comes how much of it the kernel could fill.
        let (room, mut rest) = bytes.split_at_checked(room as usize)?;
        let stack = room.get(..take_word(&mut rest).unwrap_or(0) as usize)?.to_vec();
        Some(Self { frame_pointer, link_register, stack_pointer, instruction_pointer, stack })
    }

    pub fn word_at(&self, address: u64) -> Option<u64> {
        take_word(&mut self.stack.get(address.checked_sub(self.stack_pointer)? as usize..)?)
    }
}
