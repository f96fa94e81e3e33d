//! The names of C++ and Rust as their programmers write them, without parameters and hashes.

use cpp_demangle::{DemangleOptions, Symbol};
use std::fmt::{self, Write};

/// A short symbol can unfold to gigabytes.
const LONGEST_NAME: usize = 1000;

#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for c in text.chars() {
            if self.0.len() >= LONGEST_NAME {
                return Err(fmt::Error);
            }
            self.0.push(c);
        }
        Ok(())
    }
}

/// Any other name stays as it is. A very long one is cut.
pub fn demangle(symbol: &str) -> String {
    // A versioned symbol is such as `memcpy@@GLIBC_2.14`.
    let symbol = symbol.split_once("@@").map_or(symbol, |(name, _)| name);
    let mut name = Bounded::default();
    let written = if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        write!(name, "{rust:#}")
    } else if let Some(Ok(cpp)) = symbol.starts_with("_Z").then(|| Symbol::new(symbol)) {
        cpp.structured_demangle(&mut name, &DemangleOptions::new().no_params().no_return_type())
    } else {
        Err(fmt::Error)
    };
    // An empty pack of template arguments leaves its comma behind.
    if written.is_err() && name.0.len() < LONGEST_NAME { bounded(symbol) } else { name.0.replace(", >", ">") }
}

pub fn bounded(name: &str) -> String {
    name.chars().take(LONGEST_NAME).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_in_their_source() {
        assert_eq!(demangle("_ZN5store5TableIiE4findERKi"), "store::Table<int>::find");
        assert_eq!(demangle("_ZN1AIiJEE1fEv"), "A<int>::f");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(demangle("_RNvNtCs1234_7mycrate3foo3bar"), "mycrate::foo::bar");
        // `f` alone is the mangled name of the type float.
        assert_eq!(["f", "_Z", "memcpy@@GLIBC_2.14"].map(demangle), ["f", "_Z", "memcpy"]);
        assert_eq!(demangle(&format!("_Z5000{}v", "x".repeat(5000))), "x".repeat(LONGEST_NAME));
    }
}
