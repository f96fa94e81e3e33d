//! Creates the file of a recording. It may hold names and command lines, so only its owner can read it.

use anyhow::{Context, Result, ensure};
use nix::unistd::geteuid;
use std::{
    env,
    fs::{self, DirBuilder, File, Permissions},
    io,
    os::{
        fd::AsFd,
        unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, fchown},
    },
    path::Path,
};

const OWNER_ONLY: u32 = 0o600;
const OWNER_ONLY_FOLDER: u32 = 0o700;

/// Finds what would stop `create`, so that a bad path costs no run.
pub fn check(path: &Path, force: bool) -> Result<()> {
    let name = path.display();
    ensure!(force || !path.is_file(), "{name} exists: choose another name, or add --force to overwrite it");
    ensure!(!path.is_dir(), "cannot create {name}: it is a folder");
    if !path.exists() {
        let folder = Path::new(".").join(path.parent().unwrap_or(path));
        tempfile::tempfile_in(folder).with_context(|| format!("cannot create {name}"))?;
    }
    Ok(())
}

pub fn create(path: &Path, force: bool) -> Result<File> {
    check(path, force)?;
    // A new file takes the place of the old one, so that whoever has that one open cannot read along.
    if force && path.symlink_metadata().is_ok_and(|old| old.is_file()) {
        // Where the folder forbids that, the old one is written over.
        let _ = fs::remove_file(path);
    }
    let file = match create_new(path) {
        Ok(file) => Ok(file),
        // A pipe or a device holds nothing to lose.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists && (force || !path.is_file()) => write_over(path),
        Err(error) => Err(error),
    };
    file.with_context(|| format!("cannot create {}", path.display()))
}

/// Fails if anything has that name, be it a link.
pub fn create_new(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(OWNER_ONLY).open(path).map(given_to_sudo_user)
}

/// One that is there keeps its mode and its owner.
pub fn create_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    if path.exists() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    DirBuilder::new().recursive(true).mode(OWNER_ONLY_FOLDER).create(path)?;
    File::options().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(path).map(given_to_sudo_user)?;
    Ok(())
}

pub fn standard_output() -> Result<File> {
    Ok(io::stdout().as_fd().try_clone_to_owned().context("cannot write to standard output")?.into())
}

fn given_to_sudo_user(new_file: File) -> File {
    let id = |variable| env::var(variable).ok()?.parse().ok();
    if geteuid().is_root() {
        // Some file systems have no owners, and the file then stays root's.
        let _ = fchown(&new_file, id("SUDO_UID"), id("SUDO_GID"));
    }
    new_file
}

/// What we did not create, such as the target of a link, keeps its owner.
fn write_over(path: &Path) -> io::Result<File> {
    let file = File::options().write(true).create(true).truncate(false).mode(OWNER_ONLY).open(path)?;
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
        file.set_len(0)?;
    }
    Ok(file)
}
