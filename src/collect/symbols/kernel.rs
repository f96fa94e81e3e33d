//! The names of the kernel's code, which grows as modules and BPF programs are loaded.

use super::demangle::demangle;
use crate::{
    base::units::{Nanos, SECOND},
    collect::system::kallsyms::Symbols,
    machine::SysDir,
    profile::frame::{Frame, Mode},
};
use std::{collections::HashMap, ops::Range, sync::Arc};

const MOST_REMEMBERED: usize = 50_000;
/// Nothing announces a new BPF program, and reading the symbols takes a tenth of a second.
const READ_AGAIN_AFTER: Nanos = 10 * SECOND;

/// The addresses of each module, by its name in brackets.
type Modules = HashMap<String, Range<u64>>;

/// A line is such as `msr 12288 0 - Live 0xffffffffc0a1c000`.
fn modules(root: &SysDir) -> Modules {
    let parse = |line: &str| {
        let [name, size, _, _, _, start, ..] = Vec::from_iter(line.split(' '))[..] else { return None };
        let start = u64::from_str_radix(start.strip_prefix("0x")?, 16).ok()?;
        Some((format!("[{name}]"), start..start.saturating_add(size.parse().ok()?)))
    };
    root.text("proc/modules").unwrap_or_default().lines().filter_map(parse).collect()
}

pub struct KernelNames {
    root: SysDir,
    symbols: Symbols,
    modules: Modules,
    read_at: Nanos,
    checked_at: Nanos,
    frames: HashMap<u64, Arc<Frame>>,
}

impl KernelNames {
    pub fn read(root: SysDir, now: Nanos) -> Self {
        let (modules, symbols) = (modules(&root), Symbols::read(&root));
        Self { root, symbols, modules, read_at: now, checked_at: now, frames: HashMap::new() }
    }

    /// The module and the name. The list has no sizes, so what lies past the end of the kernel or a module has none.
    fn look_up(&self, address: u64) -> Option<(&str, &str)> {
        let name = self.symbols.function_at(address).filter(|name| !["_etext", "_einittext"].contains(name))?;
        let module = self.symbols.module_at(address).unwrap_or("[kernel]");
        self.modules.get(module).is_none_or(|own| own.contains(&address)).then_some((module, name))
    }

    fn is_outdated_for(&mut self, address: u64, now: Nanos) -> bool {
        let module = self.look_up(address).map(|(module, _)| module);
        if module == Some("[kernel]") || self.symbols.is_empty() {
            return false;
        }
        let may_be_bpf = module.is_none_or(|module| !self.modules.contains_key(module));
        let is_new = !self.frames.contains_key(&address);
        if may_be_bpf && is_new && now >= self.read_at + READ_AGAIN_AFTER {
            return true;
        }
        // Once for all the samples that are named together.
        std::mem::replace(&mut self.checked_at, now) != now && modules(&self.root) != self.modules
    }

    pub fn frame_at(&mut self, address: u64, now: Nanos) -> Arc<Frame> {
        if let Some(frame) = self.frames.get(&address).filter(|frame| frame.has_symbol && frame.module == "[kernel]") {
            return frame.clone();
        }
        if self.is_outdated_for(address, now) {
            *self = Self::read(self.root.clone(), now);
        }
        if let Some(frame) = self.frames.get(&address) {
            return frame.clone();
        }
        if self.frames.len() >= MOST_REMEMBERED {
            self.frames.clear();
        }
        let frame = match self.look_up(address) {
            Some((module, name)) => Frame::function(&demangle(name), module, Mode::Kernel),
            None => Frame::anywhere_in("[kernel]", Mode::Kernel),
        };
        self.frames.entry(address).or_insert(frame).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn a_module_that_is_loaded_late_gets_its_own_names_and_no_neighbours() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("proc")).unwrap();
        let write = |symbols: &str, modules: &str| {
            let symbols = format!("100 T schedule\n200 T _etext\n1000 t read_msr\t[msr]\n{symbols}");
            fs::write(folder.path().join("proc/kallsyms"), symbols).unwrap();
            fs::write(folder.path().join("proc/modules"), format!("msr 256 0 - Live 0x1000\n{modules}")).unwrap();
        };
        write("", "");
        let mut names = KernelNames::read(SysDir::new(folder.path()), 0);
        let mut name = |address, now| {
            let frame = names.frame_at(address, now);
            format!("{} {}", frame.module, frame.name)
        };
        let found = [0x110, 0x210, 0x1010, 0x2010].map(|address| name(address, 0));
        assert_eq!(found, ["[kernel] schedule", "[kernel] [kernel]", "[msr] read_msr", "[kernel] [kernel]"]);
        write("2000 t xfs_write\t[xfs]\n", "xfs 256 0 - Live 0x2000 (E)\n");
        assert_eq!(name(0x2010, 1), "[xfs] xfs_write");
    }
}
