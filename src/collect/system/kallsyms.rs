//! The names of the kernel's functions, from `/proc/kallsyms`.

use crate::machine::SysDir;
use std::{
    fs::File,
    io::{BufRead, BufReader},
    ops::Range,
};

/// An address further than this past a symbol is in code that was loaded after the list was read.
const LONGEST_FUNCTION: u64 = 64 << 10;

struct Symbol {
    address: u64,
    /// With a tab and its module after it, if it has one.
    name: Range<u32>,
}

/// Empty if the kernel hides its addresses.
#[derive(Default)]
pub struct Symbols {
    /// By address.
    symbols: Vec<Symbol>,
    /// All in one string, as there are some 100,000.
    names: String,
}

impl Symbols {
    pub fn read(root: &SysDir) -> Self {
        File::open(root.path().join("proc/kallsyms")).map(|file| Self::parse(BufReader::new(file))).unwrap_or_default()
    }

    pub fn parse(mut list: impl BufRead) -> Self {
        let mut all = Self::default();
        let mut line = String::new();
        while list.read_line(&mut line).is_ok_and(|length| length > 0) {
            all.add(&line);
            line.clear();
        }
        all.symbols.sort_by_key(|symbol| symbol.address);
        all
    }

    /// A line is such as `ffffffff81454ed0 t hrtimer_wakeup`, and may end with a module's name.
    fn add(&mut self, line: &str) {
        let Some((address, rest)) = line.split_once(' ') else { return };
        let Some(("t" | "T" | "W", name)) = rest.split_once(' ') else { return };
        // Padding before each function has a symbol of its own.
        if name.starts_with("__pfx_") || name.starts_with("__cfi_") {
            return;
        }
        let Ok(address @ 1..) = u64::from_str_radix(address, 16) else { return };
        let start = self.names.len() as u32;
        // The compiler adds endings such as `.isra.0`.
        self.names += name.split(['.', '\t', '\n']).next().unwrap_or_default();
        if let Some((_, module)) = name.trim_end().split_once('\t') {
            self.names.extend(["\t", module]);
        }
        self.symbols.push(Symbol { address, name: start..self.names.len() as u32 });
    }

    fn words_of(&self, symbol: &Symbol) -> impl Iterator<Item = &str> {
        self.names[symbol.name.start as usize..symbol.name.end as usize].split('\t')
    }

    fn name_of(&self, symbol: &Symbol) -> &str {
        self.words_of(symbol).next().unwrap_or_default()
    }

    fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        let symbol = self.symbols[..self.symbols.partition_point(|symbol| symbol.address <= address)].last()?;
        (address - symbol.address < LONGEST_FUNCTION).then_some(symbol)
    }

    pub fn function_at(&self, address: u64) -> Option<&str> {
        Some(self.name_of(self.symbol_at(address)?))
    }

    /// In brackets. The kernel's own code has none.
    pub fn module_at(&self, address: u64) -> Option<&str> {
        self.words_of(self.symbol_at(address)?).nth(1)
    }

    pub fn is_empty(&self) -> bool {
        self.symbols.is_empty()
    }

    pub fn addresses_of(&self, names: &[&str]) -> Vec<u64> {
        self.symbols.iter().filter(|symbol| names.contains(&self.name_of(symbol))).map(|own| own.address).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_named_unless_the_kernel_hides_it() {
        let symbols = Symbols::parse(&b"200 t late.isra.0\t[module]\nf0 t __pfx_early\n100 T early\n180 D data\n"[..]);
        let names = [0xff, 0x190, 0x200, 0x90000].map(|address| symbols.function_at(address));
        assert_eq!(names, [None, Some("early"), Some("late"), None]);
        assert_eq!(symbols.addresses_of(&["late"]), [0x200]);
        assert_eq!(Symbols::parse(&b"0000 T early\n"[..]).function_at(8), None);
    }
}
