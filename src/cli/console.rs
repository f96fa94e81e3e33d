//! What the commands say on standard output and standard error.

use super::args::FormatArg;
use crate::{
    base::{
        error::{Status, is_closed_pipe},
        text::printable,
    },
    output::Document,
};
use anyhow::Result;
use std::io::{self, Write};

/// One line on standard error, which may itself be closed.
pub fn warn(text: &str) {
    let _ = writeln!(io::stderr(), "pmctop: {}", printable(text));
}

pub fn print(document: &impl Document, format: &FormatArg) -> Result<Status> {
    match document.print(format.or_table(), &mut io::stdout().lock()) {
        // The caller's status still stands, so that a gate stays one behind `| head`.
        Err(error) if !is_closed_pipe(&error) => Err(error),
        _ => Ok(Status::FINE),
    }
}
