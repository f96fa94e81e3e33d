//! The process that reads binaries and `/proc/PID/maps` for pmctop. It answers on its standard input until that closes.

use super::{
    binary::Binary,
    files::{self, Root},
    mapping::{FileId, Mapping},
    messages::{self, Function, Name, Owner, Question},
    perf_map::PerfMap,
    vdso,
};
use crate::{base::units::Nanos, collect::process, sample::Pid};
use indexmap::IndexMap;
use nix::{
    sys::{
        prctl,
        resource::{Resource, setrlimit},
    },
    unistd::{alarm, setsid},
};
use std::{
    cell::LazyCell,
    ffi::CStr,
    fs::{File, Metadata},
    hash::Hash,
    io,
    os::{
        fd::AsFd,
        unix::{ffi::OsStrExt, fs::MetadataExt},
    },
    path::Path,
};

/// pmctop becomes the helper when it is started under this name.
pub const NAME: &CStr = c"pmctop-symbols";
/// pmctop stops waiting much sooner. A slow disk then still gets the time to fill the page cache.
const LONGEST_ANSWER_SECONDS: u32 = 30;
const MOST_HEAP: u64 = 1 << 30;
const MOST_OPEN_FILES: usize = 128;

struct KnownBinary {
    binary: Binary,
    /// As it was when it was read.
    metadata: Metadata,
}

impl KnownBinary {
    /// Whether it holds what was mapped at that Unix time. We keep it open, so its inode is no other file's.
    fn is_as_at(&self, time: Nanos) -> bool {
        let (Ok(now), then) = (self.binary.file.metadata(), &self.metadata) else { return false };
        let was_only_deleted = now.nlink() == 0 && now.modified().ok() == then.modified().ok();
        files::changed_at(then) <= time && (files::changed_at(&now) == files::changed_at(then) || was_only_deleted)
    }
}

/// The files that were used last are at the end of each list.
struct Helper {
    binaries: IndexMap<FileId, KnownBinary>,
    perf_maps: IndexMap<Pid, PerfMap>,
    vdso: LazyCell<Option<Binary>>,
}

fn keep<K: Hash + Eq, V>(list: &mut IndexMap<K, V>, key: K, value: V) -> &V {
    if list.len() >= MOST_OPEN_FILES {
        list.shift_remove_index(0);
    }
    list.entry(key).or_insert(value)
}

impl Helper {
    fn binary(&mut self, owner: Owner, mapping: &Mapping) -> Option<&Binary> {
        if mapping.is_vdso() {
            // A 32-bit process has another.
            return self.vdso.as_ref().filter(|_| mapping.addresses.start > u32::MAX.into());
        }
        let known = match self.binaries.shift_remove(&mapping.file) {
            Some(known) if known.is_as_at(mapping.seen_at) => known,
            known => {
                let file = files::open_mapped(owner, mapping)?;
                let metadata = file.metadata().ok()?;
                match known.filter(|known| known.is_as_at(files::changed_at(&metadata))) {
                    Some(known) => known,
                    None => KnownBinary {
                        binary: Binary::read(file, Path::new(&mapping.path), &Root::all_for(owner))?,
                        metadata,
                    },
                }
            }
        };
        Some(&keep(&mut self.binaries, mapping.file, known).binary)
    }

    fn perf_map(&mut self, owner: Owner, mapping: &Mapping) -> Option<&PerfMap> {
        let map = PerfMap::update(self.perf_maps.shift_remove(&owner.pid), owner, mapping)?;
        Some(keep(&mut self.perf_maps, owner.pid, map))
    }

    fn names(&mut self, owner: Owner, mapping: &Mapping, addresses: &[u64]) -> Vec<Function> {
        if !mapping.is_anonymous()
            && let Some(binary) = self.binary(owner, mapping)
        {
            return addresses.iter().map(|&address| binary.function_at(mapping.file_offset(address))).collect();
        }
        // Some compilers, such as .NET's, keep their code in a file that is no binary.
        let map = self.perf_map(owner, mapping);
        let name = |address| Some(Name::Compiled(map?.name_at(address)?.to_owned()));
        addresses
            .iter()
            .map(|&address| Function { name: name(address).unwrap_or_default(), ..Function::default() })
            .collect()
    }
}

pub fn is_this_process() -> bool {
    std::env::args_os().next().is_some_and(|name| name.as_bytes() == NAME.to_bytes())
}

pub fn serve() -> io::Result<()> {
    // In a session of its own it gets no Ctrl-C, and is not ended with a command's processes.
    setsid()?;
    prctl::set_name(NAME)?;
    process::raise_descriptor_limit();
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    // It fails if the limit is lower already.
    let _ = setrlimit(Resource::RLIMIT_DATA, MOST_HEAP, MOST_HEAP);
    let channel = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut helper = Helper { binaries: IndexMap::new(), perf_maps: IndexMap::new(), vdso: LazyCell::new(vdso::read) };
    loop {
        let question = messages::receive(&channel)?;
        alarm::set(LONGEST_ANSWER_SECONDS);
        match question {
            Question::Mappings(owner) => messages::send(&channel, &Mapping::of_task(owner.by_first_thread().tid))?,
            Question::CallerRule { owner, mapping, address } => {
                let binary = helper.binary(owner.by_first_thread(), &mapping);
                messages::send(&channel, &binary.and_then(|own| own.caller_rule_at(mapping.file_offset(address))))?
            }
            Question::Names { owner, mapping, addresses } => {
                messages::send(&channel, &helper.names(owner.by_first_thread(), &mapping, &addresses))?
            }
        }
        alarm::cancel();
    }
}
