//! The names in one ELF file, and in its separate debug file.

use super::{
    caller_rule::{CallFrames, CallerRule},
    demangle::demangle,
    files::{Root, path_of},
    messages::{Function, Name},
    ranges::Ranges,
    unwind_table::UnwindTable,
};
use blazesym::{
    helper::{ElfResolver, read_elf_build_id},
    symbolize::{FindSymOpts, ResolvedSym, Symbolize, TranslateFileOffset},
};
use elf::{ElfStream, abi, endian::NativeEndian};
use std::{
    cell::OnceCell,
    ffi::{CStr, OsStr},
    fs::File,
    io::{BufRead, BufReader},
    ops::Range,
    os::unix::{ffi::OsStrExt, fs::FileExt},
    path::{Path, PathBuf},
};

const DEBUG_FOLDER: &str = "/usr/lib/debug";
/// A compiler may put a quick way out before it.
const LONGEST_PROLOGUE: u64 = 512;

type Elf<'a> = ElfStream<NativeEndian, &'a File>;

pub struct Binary {
    pub file: File,
    own: ElfResolver,
    debug: Option<ElfResolver>,
    /// Functions that blazesym does not find, by their mangled names.
    pub others: Ranges<String>,
    unwind_table: Option<UnwindTable>,
    call_frames: OnceCell<Option<CallFrames>>,
}

/// The name of a debug file, as `.gnu_debuglink` gives it, with the checksum of its contents.
struct DebugLink {
    name: PathBuf,
    checksum: u32,
}

fn debug_link(elf: &mut Elf) -> Option<DebugLink> {
    let section = *elf.section_header_by_name(".gnu_debuglink").ok()??;
    let (bytes, _) = elf.section_data(&section).ok()?;
    let name = Path::new(OsStr::from_bytes(CStr::from_bytes_until_nul(bytes).ok()?.to_bytes())).file_name()?;
    Some(DebugLink { name: name.into(), checksum: u32::from_ne_bytes(*bytes.last_chunk()?) })
}

fn checksum(file: &File) -> Option<u32> {
    let (mut reader, mut hasher) = (BufReader::new(file), crc32fast::Hasher::new());
    while let bytes @ [_, ..] = reader.fill_buf().ok()? {
        let length = bytes.len();
        hasher.update(bytes);
        reader.consume(length);
    }
    Some(hasher.finalize())
}

fn build_id(file: &File) -> Option<Vec<u8>> {
    Some(read_elf_build_id(&path_of(file)).ok()??.into_owned())
}

/// Looks where gdb does, and takes only a file that was made from this very binary.
fn debug_file(file: &File, link: Option<DebugLink>, path: &Path, roots: &[Root]) -> Option<File> {
    let id = build_id(file);
    let mut paths = Vec::new();
    if let Some([first, rest @ ..]) = id.as_deref() {
        let rest = String::from_iter(rest.iter().map(|byte| format!("{byte:02x}")));
        paths.push(format!("{DEBUG_FOLDER}/.build-id/{first:02x}/{rest}.debug").into());
    }
    if let Some((link, folder)) = link.as_ref().zip(path.parent()) {
        let mirrored = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
        paths.extend([folder.join(".debug"), mirrored, folder.into()].map(|folder: PathBuf| folder.join(&link.name)));
    }
    let is_its_own = |found: &File| match (&id, &link) {
        (Some(_), _) => build_id(found) == id,
        (None, link) => link.as_ref().is_some_and(|link| checksum(found) == Some(link.checksum)),
    };
    paths.iter().flat_map(|path| roots.iter().filter_map(|root| root.open(path))).find(is_its_own)
}

fn unwind_table(elf: &mut Elf) -> Option<UnwindTable> {
    let segment = *elf.segments().iter().find(|segment| segment.p_type == abi::PT_GNU_EH_FRAME)?;
    let bytes = elf.segment_data(&segment).ok()?.to_vec();
    Some(UnwindTable { bytes, address: segment.p_vaddr, file_offset: segment.p_offset })
}

/// Fedora and its kin compress some symbols into `.gnu_debugdata`. Built without the C library for that, blazesym reads
/// no symbol of such a file, not even those that it exports.
fn exports_beside_debug_data(elf: &mut Elf) -> Option<Ranges<String>> {
    elf.section_header_by_name(".gnu_debugdata").ok()??;
    let (symbols, names) = elf.dynamic_symbol_table().ok()??;
    let mut exports = Ranges::default();
    for symbol in symbols.iter().filter(|symbol| symbol.st_symtype() == abi::STT_FUNC && !symbol.is_undefined()) {
        let name = names.get(symbol.st_name as usize).ok()?;
        exports.insert(symbol.st_value..symbol.st_value.saturating_add(symbol.st_size), name.to_owned());
    }
    Some(exports)
}

/// Whether the code has `mov rbp, rsp` in either encoding, or on Arm `add x29, sp, #N`.
fn sets_frame_pointer(code: &[u8]) -> bool {
    if cfg!(target_arch = "aarch64") {
        code.as_chunks().0.iter().any(|&word| u32::from_le_bytes(word) & 0xffc0_03ff == 0x9100_03fd)
    } else {
        code.windows(2).any(|bytes| matches!(bytes, [0x89, 0xe5] | [0x8b, 0xec]))
    }
}

impl Binary {
    /// `path` is where the process has the file, and `roots` are searched for its debug file.
    pub fn read(file: File, path: &Path, roots: &[Root]) -> Option<Self> {
        let mut elf = Elf::open_stream(&file).ok()?;
        let own = ElfResolver::open(path_of(&file)).ok()?;
        let debug = debug_file(&file, debug_link(&mut elf), path, roots);
        let debug = debug.and_then(|debug| ElfResolver::open(path_of(&debug)).ok());
        let (others, unwind_table) = (exports_beside_debug_data(&mut elf).unwrap_or_default(), unwind_table(&mut elf));
        Some(Self { file, own, debug, others, unwind_table, call_frames: OnceCell::new() })
    }

    fn extent(&self, address: u64) -> Option<Range<u64>> {
        self.unwind_table.as_ref()?.function_at(&self.file, address)
    }

    fn symbol_in<'a>(&self, resolver: &'a ElfResolver, address: u64) -> Option<ResolvedSym<'a>> {
        let symbol = resolver.find_sym(address, &FindSymOpts::Basic).ok()?.ok()?;
        // A symbol without a size would lend its name to all that follows, up to the next that was not stripped.
        let is_inside = symbol.size.is_some() || self.extent(address).map_or(address, |own| own.start) == symbol.addr;
        (is_inside && !symbol.name.is_empty()).then_some(symbol)
    }

    /// `length` is that of the function that starts there.
    fn lacks_frame_pointer(&self, file_offset: u64, length: u64) -> bool {
        let mut code = vec![0; length.min(LONGEST_PROLOGUE) as usize];
        self.file.read_exact_at(&mut code, file_offset).is_ok() && !sets_frame_pointer(&code)
    }

    pub fn caller_rule_at(&self, file_offset: u64) -> Option<CallerRule> {
        let address = self.own.file_offset_to_virt_offset(file_offset).ok()??;
        self.call_frames.get_or_init(|| CallFrames::read(&self.file)).as_ref()?.rule_at(address)
    }

    pub fn function_at(&self, file_offset: u64) -> Function {
        let Ok(Some(address)) = self.own.file_offset_to_virt_offset(file_offset) else { return Function::default() };
        let symbol = [&self.own].into_iter().chain(&self.debug).find_map(|resolver| self.symbol_in(resolver, address));
        let sized =
            symbol.as_ref().and_then(|symbol| Some(symbol.addr..symbol.addr.saturating_add(symbol.size? as u64)));
        let extent = sized.or_else(|| self.extent(address));
        let start = extent.as_ref().map_or(address, |extent| extent.start);
        let name = symbol.map(|symbol| symbol.name).or_else(|| self.others.get(start).map(String::as_str));
        let start_offset = file_offset.wrapping_sub(address - start);
        Function {
            name: name.map_or(Name::Offset(start), |name| Name::Symbol(demangle(name))),
            lacks_frame_pointer: extent
                .is_some_and(|extent| self.lacks_frame_pointer(start_offset, extent.end - start)),
        }
    }
}
