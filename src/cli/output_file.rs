//! The file of `-o` or `--trace`. It is opened at the start, so that a bad path costs no run. What it held stays until
//! the new contents are whole.

use crate::base::file::is_redirected_to;
use anyhow::{Context, Result, ensure};
use std::{
    fs::{self, File},
    io::{self, BufWriter, ErrorKind, Read, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::{Path, PathBuf},
};
use tempfile::NamedTempFile;

/// How much of a file is looked at to tell whether it is text.
const BYTES_TO_INSPECT: u64 = 128 << 10;

pub struct OutputFile {
    file: File,
    path: PathBuf,
    force: bool,
    /// We created it, and have not filled it yet.
    is_placeholder: bool,
}

/// Every result is text. A recording has a zero among its first bytes, also when it is compressed or its header is lost.
fn refuse_recording(path: &Path) -> Result<()> {
    let name = path.display();
    if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
        let mut head = Vec::new();
        let read = File::open(path).and_then(|file| file.take(BYTES_TO_INSPECT).read_to_end(&mut head));
        read.with_context(|| format!("cannot tell whether {name} is a recording (--force overwrites it)"))?;
        ensure!(
            !head.contains(&0),
            "{name} is a recording or another binary file: choose another name, or add --force to overwrite it"
        );
    }
    Ok(())
}

fn fill(file: &File, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::new(file);
    write(&mut out)?;
    Ok(out.flush()?)
}

impl OutputFile {
    pub fn open(path: &Path, force: bool) -> Result<Self> {
        if !force {
            refuse_recording(path)?;
        }
        let is_placeholder = path.symlink_metadata().is_err();
        let file = File::options().append(true).create(true).open(path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { file, path: path.into(), force, is_placeholder })
    }

    pub fn write(mut self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        // A recording may have taken the name during the run.
        if !self.force {
            refuse_recording(&self.path)?;
        }
        // With a handler, a limit on the size of files fails the write, which is reported.
        signal_hook::flag::register(libc::SIGXFSZ, Default::default())?;
        let holds_earlier = self.file.metadata()?.len() > 0 && !is_redirected_to(&self.path);
        let written = if holds_earlier { self.replace(write) } else { fill(&self.file, write) };
        self.is_placeholder &= written.is_err();
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn replace(&self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let target = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let new = match NamedTempFile::new_in(target.parent().unwrap_or(&target)) {
            Err(error) if error.kind() != ErrorKind::StorageFull => NamedTempFile::new()?,
            new => new?,
        };
        fill(new.as_file(), write)?;
        let earlier = self.file.metadata()?;
        // Only root may give a file away, and some file systems have neither owners nor modes.
        let _ = fchown(&new, Some(earlier.uid()), Some(earlier.gid()));
        let _ = new.as_file().set_permissions(earlier.permissions());
        // A file that is a mount point, or lies in a folder that is closed to us, can only be written over.
        if let Err(refused) = new.persist(&target) {
            let mut contents = refused.file.reopen()?;
            self.file.set_len(0)?;
            io::copy(&mut contents, &mut &self.file)?;
        }
        Ok(())
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        if self.is_placeholder && refuse_recording(&self.path).is_ok() {
            let _ = fs::remove_file(&self.path);
        }
    }
}
