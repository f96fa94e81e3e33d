//! What the commands say on standard output and standard error.

use super::args::FormatArg;
use crate::{
    base::{
        error::{Status, is_closed_pipe},
        text::printable,
    },
    output::{Document, Format},
};
use anyhow::{Context, Result};
use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

/// One line on standard error, which may itself be closed.
pub fn warn(text: &str) {
    let _ = writeln!(io::stderr(), "pmctop: {}", printable(text));
}

pub fn print(document: &impl Document, format: &FormatArg) -> Result<Status> {
    match document.print(format.format.unwrap_or_default(), &mut io::stdout().lock()) {
        // The caller's status still stands, so that a gate stays one behind `| head`.
        Err(error) if !is_closed_pipe(&error) => Err(error),
        _ => Ok(Status::FINE),
    }
}

/// The file of `-o`. It is opened at the start, so that a bad path costs no run, and emptied at the end, so that a failed
/// start costs no old result.
pub struct OutputFile(File);

impl OutputFile {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options().write(true).create(true).truncate(false).open(path);
        Ok(Self(file.with_context(|| format!("cannot write {}", path.display()))?))
    }

    pub fn replace_with(mut self, document: &impl Document, format: Format) -> Result<()> {
        // A pipe or a terminal has no length.
        if self.0.metadata()?.is_file() {
            self.0.set_len(0)?;
        }
        document.print(format, &mut self.0)
    }
}
