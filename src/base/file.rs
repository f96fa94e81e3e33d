//! Files that users name.

use anyhow::{Context, Result, ensure};
use std::{
    fs::File,
    io::Read,
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::Path,
};

/// Reads UTF-8, or the UTF-16 that a byte order mark announces, up to `limit_kib`.
pub fn read_text(path: &Path, limit_kib: u64) -> Result<String> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let bytes = read_bytes(file, path, limit_kib)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed && !text.contains('\0'), "{} is not UTF-8 text: save it as UTF-8", path.display());
    Ok(text.into_owned())
}

/// `path` names the file in messages.
pub fn read_bytes(file: impl Read, path: &Path, limit_kib: u64) -> Result<Vec<u8>> {
    let name = path.display();
    let limit = limit_kib * 1024;
    let mut bytes = Vec::new();
    // One byte more than the limit shows that the file is too large, also if it is a pipe or a device.
    file.take(limit + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() as u64 <= limit, "{name} is larger than the limit of {limit_kib} KiB");
    Ok(bytes)
}

/// Whether both lead to one file or pipe, by whatever links. A terminal or `/dev/null` can serve twice.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let (Ok(a), Ok(b)) = (a.metadata(), b.metadata()) else { return false };
    (a.dev(), a.ino()) == (b.dev(), b.ino()) && !a.file_type().is_char_device()
}

/// Whether it is the regular file into which the shell has redirected our standard output or error.
pub fn is_redirected_to(path: &Path) -> bool {
    path.is_file() && ["/proc/self/fd/1", "/proc/self/fd/2"].iter().any(|own| is_same_file(path, own.as_ref()))
}
