//! The code that the kernel maps into every process. All 64-bit processes have the same, so ours stands for theirs.

use super::{binary::Binary, files::Root, mapping::Mapping};
use elf::{ElfBytes, endian::NativeEndian};
use nix::sys::memfd::{MFdFlags, memfd_create};
use std::{fs::File, io::Write, path::Path};

/// x86's `jmp` with a 32-bit distance.
const JUMP: u8 = 0xe9;

/// Some exported functions only jump to one without a symbol, which does their work and so gets their name.
fn name_jump_targets(image: &[u8], binary: &mut Binary) -> Option<()> {
    let (symbols, names) = ElfBytes::<NativeEndian>::minimal_parse(image).ok()?.dynamic_symbol_table().ok()??;
    for symbol in symbols {
        let end = symbol.st_value + symbol.st_size;
        // The kernel links it at address 0, so an address is an offset too.
        if let Some([JUMP, a, b, c, d] | [0xf3, 0x0f, 0x1e, 0xfa, JUMP, a, b, c, d]) =
            image.get(symbol.st_value as usize..end as usize)
        {
            let target = end.wrapping_add_signed(i32::from_ne_bytes([*a, *b, *c, *d]).into());
            binary.others.insert(target..target + 1, names.get(symbol.st_name as usize).ok()?.to_owned());
        }
    }
    Some(())
}

pub fn read() -> Option<Binary> {
    let addresses = Mapping::read("/proc/self/maps").into_iter().find(Mapping::is_vdso)?.addresses;
    // SAFETY: the kernel has just listed these addresses as our vDSO, which is readable and never changes.
    let image =
        unsafe { std::slice::from_raw_parts(addresses.start as *const u8, (addresses.end - addresses.start) as usize) };
    let mut file = File::from(memfd_create("vdso", MFdFlags::MFD_CLOEXEC).ok()?);
    file.write_all(image).ok()?;
    let mut binary = Binary::read(file, Path::new(""), &[Root::ours()])?;
    if cfg!(target_arch = "x86_64") {
        name_jump_targets(image, &mut binary);
    }
    Some(binary)
}
