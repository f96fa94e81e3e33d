//! The folder of a series: its lock, which files are the recorder's own, and when they go.

use super::boot::{Boot, uptime_at};
use crate::{
    base::units::{Nanos, SECOND, nanos, size, timestamp},
    machine::SysDir,
    recording::{read::Outline, write::destination},
    sample::{Period, SeriesFile, SeriesOrigin},
};
use anyhow::{Context, Result, bail};
use nix::{
    errno::Errno,
    fcntl::{Flock, FlockArg},
    sys::statvfs::fstatvfs,
    unistd::{AccessFlags, eaccess},
};
use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    thread,
    time::{Duration, UNIX_EPOCH},
};

/// A file has this name until it holds a whole sample.
const UNFINISHED: &str = ".pmctop-unfinished";
/// A recorder that was just killed may hold the lock while the kernel closes its counters.
const LOCK_TRIES: u32 = 10;
const LOCK_PAUSE: Duration = Duration::from_millis(50);
/// Files go whole, so each holds no more than one part in so many of either bound.
const FEWEST_FILES: u64 = 16;
/// A replay reads the whole of a file that it visits.
const LARGEST_FILE: u64 = 16 << 20;
const LONGEST_FILE: Nanos = 3600 * SECOND;
/// The folder stops growing where the disk has only this much left, or a twentieth of its size if that is less.
const LEFT_FREE: u64 = 256 << 20;
/// A recorder creates a file within this time of its first sample's end.
const CREATED_WITHIN: Nanos = 10 * SECOND;

#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub keep: Nanos,
    pub max_size: u64,
}

pub struct OwnFile {
    pub series: SeriesFile,
    pub period: Period,
    pub size: u64,
    /// `false` if the file system does not say when a file was created.
    is_copy: bool,
}

impl OwnFile {
    /// A file is ours only if it says that a recorder gave it the name that it has.
    fn read(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str().filter(|name| name.starts_with("pmctop-") && name.ends_with(".pmc"))?;
        let metadata = path.symlink_metadata().ok().filter(|metadata| metadata.is_file())?;
        let outline = Outline::read(path).ok()?;
        let period = outline.period();
        let created = metadata.created().ok().and_then(|created| created.duration_since(UNIX_EPOCH).ok());
        let is_copy = created.is_some_and(|created| nanos(created).abs_diff(outline.first.to) > CREATED_WITHIN);
        let series = outline.series.filter(|series| series.name == name)?;
        Some(Self { series, period, size: metadata.len(), is_copy })
    }
}

pub struct Folder {
    pub path: PathBuf,
    bounds: Bounds,
    /// The kernel releases it however the process ends.
    lock: Flock<File>,
    origin: SeriesOrigin,
    /// The oldest first.
    files: VecDeque<OwnFile>,
    /// The most that they have taken together.
    peak_size: u64,
    /// How large the newest may grow.
    file_limit: u64,
}

fn lock(path: &Path) -> Result<Flock<File>> {
    let name = path.display();
    let mut folder = File::open(path).with_context(|| format!("cannot open {name}"))?;
    for _ in 0..LOCK_TRIES {
        match Flock::lock(folder, FlockArg::LockExclusiveNonblock) {
            Ok(lock) => return Ok(lock),
            Err((unlocked, Errno::EWOULDBLOCK)) => folder = unlocked,
            Err((_, error)) => bail!("cannot lock {name}: {}", error.desc()),
        }
        thread::sleep(LOCK_PAUSE);
    }
    bail!("another pmctop is already recording into {name}: stop it, or choose another folder")
}

fn origin_of(folder: &File) -> io::Result<SeriesOrigin> {
    let text = |name: &str| SysDir::live().text(name).unwrap_or_default();
    Ok(SeriesOrigin {
        machine_id: crc32fast::hash(text("etc/machine-id").as_bytes()),
        host: text("proc/sys/kernel/hostname"),
        folder_inode: folder.metadata()?.ino(),
    })
}

fn remove_if_there(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

impl Folder {
    pub fn open(path: &Path, bounds: Bounds) -> Result<Self> {
        let cannot_record = || format!("cannot record to {}", path.display());
        destination::create_folder(path).with_context(cannot_record)?;
        eaccess(path, AccessFlags::W_OK).map_err(io::Error::from).with_context(cannot_record)?;
        let lock = lock(path)?;
        let entries = fs::read_dir(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut files = Vec::from_iter(entries.flatten().filter_map(|entry| OwnFile::read(&entry.path())));
        let origin = origin_of(&lock).with_context(cannot_record)?;
        files.retain(|file| file.series.origin.is_same_as(&origin, file.is_copy));
        files.sort_by_key(|file| file.series.order);
        // What an earlier run gave up to a full disk still counts, or each restart would give up half of the rest.
        let sizes = files.iter().map(|file| file.series.size_before.saturating_add(file.size));
        let peak_size = sizes.max().unwrap_or(0).min(bounds.max_size);
        Ok(Self { path: path.into(), bounds, lock, origin, files: files.into(), peak_size, file_limit: 0 })
    }

    /// Follows what someone else has done to the folder, up to deleting it.
    pub fn review(&mut self) -> io::Result<()> {
        let locked = self.lock.metadata()?;
        if !self.path.metadata().is_ok_and(|named| (named.dev(), named.ino()) == (locked.dev(), locked.ino())) {
            *self = Self::open(&self.path, self.bounds).map_err(|error| io::Error::other(format!("{error:#}")))?;
        }
        self.files.retain(|file| self.path.join(&file.series.name).exists());
        Ok(())
    }

    fn size(&self) -> u64 {
        self.files.iter().map(|file| file.size).sum()
    }

    pub fn newest(&self) -> Option<&OwnFile> {
        self.files.back()
    }

    pub fn is_newest_complete(&self) -> bool {
        let longest = LONGEST_FILE.min(self.bounds.keep / FEWEST_FILES);
        self.newest().is_none_or(|newest| {
            newest.size >= self.file_limit
                || newest.period.length() >= longest
                || !self.path.join(&newest.series.name).exists()
        })
    }

    /// Names the file that begins with a sample at this time.
    pub fn next_file(&self, unix_time: Nanos, boot_id: &str, booted_at: i64) -> SeriesFile {
        let stem = timestamp(unix_time).replace(['-', ':'], "");
        let mut name = format!("pmctop-{stem}.pmc");
        let mut namesakes = 1;
        while self.path.join(&name).symlink_metadata().is_ok() {
            namesakes += 1;
            name = format!("pmctop-{stem}-{namesakes}.pmc");
        }
        let order = self.newest().map_or(0, |newest| newest.series.order.saturating_add(1)).max(unix_time);
        SeriesFile {
            name,
            order,
            boot_id: boot_id.into(),
            booted_at,
            size_before: self.size(),
            origin: self.origin.clone(),
        }
    }

    /// At no moment is there a file of the series without a whole sample, not even after a crash.
    pub fn create(&mut self, series: &SeriesFile, period: Period, bytes: &[u8]) -> io::Result<File> {
        let unfinished = self.path.join(UNFINISHED);
        remove_if_there(&unfinished)?;
        self.make_room(bytes.len() as u64, 0)?;
        self.fit_to_disk()?;
        let mut file = destination::create_new(&unfinished)?;
        let written = file.write_all(bytes).and_then(|()| file.sync_data());
        let named = written.and_then(|()| fs::rename(&unfinished, self.path.join(&series.name)));
        named.inspect_err(|_| _ = fs::remove_file(&unfinished))?;
        // Some file systems cannot sync a folder.
        let _ = self.lock.sync_all();
        self.files.push_back(OwnFile { series: series.clone(), period, size: bytes.len() as u64, is_copy: false });
        Ok(file)
    }

    /// `file` is the newest. On a failure it stays as it was.
    pub fn append(&mut self, mut file: &File, until: Nanos, bytes: &[u8]) -> io::Result<()> {
        self.make_room(bytes.len() as u64, 1)?;
        let newest = self.files.back_mut().ok_or(ErrorKind::NotFound)?;
        file.write_all(bytes).inspect_err(|_| _ = file.set_len(newest.size))?;
        newest.size += bytes.len() as u64;
        newest.period.to = until;
        Ok(())
    }

    /// Deletes the oldest files until these bytes fit within the bound, but none of the `spared` newest.
    fn make_room(&mut self, bytes: u64, spared: usize) -> io::Result<()> {
        let needed = bytes + self.files.iter().rev().take(spared).map(|file| file.size).sum::<u64>();
        if needed > self.bounds.max_size {
            let message = format!("a file with one sample takes {}: raise --max-size", size(needed as f64));
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        }
        while self.size() + bytes > self.bounds.max_size {
            self.delete_oldest()?;
        }
        self.peak_size = self.peak_size.max(self.size());
        Ok(())
    }

    /// The disk may have less room than the bound allows.
    fn fit_to_disk(&mut self) -> io::Result<()> {
        let mut room = self.bounds.max_size;
        if let Some(disk) = fstatvfs(&*self.lock).ok().filter(|disk| disk.blocks() > 0) {
            let [free, whole] = [disk.blocks_available(), disk.blocks()].map(|blocks| blocks * disk.fragment_size());
            room = room.min(self.size() + free);
            if free < LEFT_FREE.min(whole / 20) {
                self.yield_to_full_disk()?;
            }
        }
        self.file_limit = LARGEST_FILE.min(room / FEWEST_FILES);
        Ok(())
    }

    /// Deletes the oldest file, and returns whether it could. Half of the history always stays, since a program that
    /// fills the disk would take all that is freed, and the history is what shows that program.
    pub fn yield_to_full_disk(&mut self) -> io::Result<bool> {
        let can_yield = self.files.len() > 1 && self.size() - self.files[0].size >= self.peak_size / 2;
        if can_yield {
            self.delete_oldest()?;
        }
        Ok(can_yield)
    }

    /// Age is the time for which the machine has been up since. So no wrong clock, even at a boot, can empty the folder.
    pub fn expire(&mut self, now: &Boot) -> io::Result<()> {
        let (mut boot_id, mut uptime, mut age) = (&now.id, now.uptime, 0);
        let mut young = 0;
        for OwnFile { series, period, .. } in self.files.iter().rev() {
            if series.boot_id != *boot_id {
                age = uptime.saturating_add(age);
                (boot_id, uptime) = (&series.boot_id, uptime_at(period.to, series.booted_at));
            }
            if age.saturating_add(uptime.saturating_sub(uptime_at(period.from, series.booted_at))) > self.bounds.keep {
                break;
            }
            young += 1;
        }
        while self.files.len() > young.max(1) {
            self.delete_oldest()?;
        }
        Ok(())
    }

    fn delete_oldest(&mut self) -> io::Result<()> {
        let Some(oldest) = self.files.front() else { return Ok(()) };
        let path = self.path.join(&oldest.series.name);
        // Someone may have put another file in its place.
        if OwnFile::read(&path).is_some_and(|file| file.series == oldest.series) {
            remove_if_there(&path)?;
        }
        self.files.pop_front();
        Ok(())
    }
}
