//! The pieces of Prometheus's text format.

use crate::base::text::printable;
use std::fmt::{self, Write};

pub fn escaped(label: &str) -> String {
    printable(label).replace('\\', "\\\\").replace('"', "\\\"")
}

pub fn family(out: &mut String, name: &str, kind: &str, help: &str) -> fmt::Result {
    writeln!(out, "# HELP {name} {help}\n# TYPE {name} {kind}")
}
