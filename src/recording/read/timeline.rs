//! A file, or all the files of a folder, as one run of samples. Of a folder it reads only the files that are visited.

use super::{
    indexed::Recording,
    input::Source,
    listing::{FileKey, ListedFile, Listing, by_host},
    outline::Outline,
};
use crate::{
    base::{
        text::{counted, printable, some_of},
        units::Nanos,
    },
    sample::{Break, BreakKind, CLOCK_TOLERANCE, Context, Period, Sample},
};
use anyhow::{Result, bail};
use std::{
    collections::{BTreeSet, VecDeque},
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::Arc,
};

/// The charts reach back from one file into others.
const MOST_OPEN: usize = 4;
const MOST_WARNINGS: usize = 8;

/// Of a sample. It stays valid while a folder grows and its oldest files go.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    file: FileKey,
    /// Within its file.
    pub index: usize,
}

/// A clone reads on its own, so that another thread can be elsewhere in it.
#[derive(Debug, Clone)]
pub struct Timeline {
    /// `None` for a single file.
    listing: Option<Listing>,
    /// Ascending by key. Each has a sample.
    files: Vec<ListedFile>,
    /// In the order in which they were opened.
    open: VecDeque<(FileKey, Recording)>,
    /// About files that are not open.
    warnings: BTreeSet<String>,
}

impl Timeline {
    /// `path` is a file, a pipe or a folder.
    pub fn open(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            return Ok(Self::of(Recording::new(Source::open(path)?)?));
        }
        let mut listing = Listing::new(path);
        let files = listing.files()?;
        match listing.errors().next() {
            _ if !files.is_empty() => {}
            Some(error) => bail!("{} holds no recording that can be read: {error}", path.display()),
            None => bail!("{} holds no recording: it has no .pmc file", path.display()),
        }
        Ok(Self { listing: Some(listing), files, open: VecDeque::new(), warnings: BTreeSet::new() })
    }

    pub fn of(mut recording: Recording) -> Self {
        let files = only_file(&mut recording);
        Self { listing: None, files, open: [(FileKey::default(), recording)].into(), warnings: BTreeSet::new() }
    }

    /// Splits a folder into one timeline for each host's name, or leaves it whole and unnamed if it has only one. They
    /// must not be refreshed.
    pub fn by_host(mut self) -> Vec<(Option<String>, Self)> {
        let others = self.listing.as_mut().map(|listing| std::mem::take(&mut listing.of_other_hosts));
        let hosts = by_host(self.files.iter().cloned().chain(others.unwrap_or_default()));
        if hosts.keys().flatten().count() < 2 {
            return vec![(None, self)];
        }
        let of_host = |(host, files)| (host, Self { files, ..self.clone() });
        hosts.into_iter().map(of_host).collect()
    }

    pub fn is_folder(&self) -> bool {
        self.listing.is_some()
    }

    /// That of a single file, for its watch.
    pub fn recording(&mut self) -> Option<&mut Recording> {
        self.open.front_mut().filter(|_| self.listing.is_none()).map(|(_, recording)| recording)
    }

    /// Looks for what has been written or deleted since, and returns whether there is any.
    pub fn refresh(&mut self) -> bool {
        let files = match &mut self.listing {
            Some(listing) => listing.files().ok(),
            None => self.recording().and_then(|recording| recording.follow().then(|| only_file(recording))),
        };
        let Some(files) = files.filter(|files| *files != self.files) else { return false };
        if self.is_folder() {
            // A deleted file takes its room on the disk for as long as it is open.
            self.open.retain(|(key, _)| files.iter().any(|file| file.key == *key));
            self.open.iter_mut().for_each(|(_, recording)| _ = recording.follow());
        }
        self.files = files;
        true
    }

    /// `None` if it is gone, or cannot be read.
    fn file(&mut self, key: FileKey) -> Option<&mut Recording> {
        if self.open.iter().all(|(open, _)| *open != key) {
            let path = &self.files.iter().find(|file| file.key == key)?.path;
            match Source::open(path).and_then(Recording::new) {
                Ok(recording) => self.open.push_back((key, recording)),
                Err(error) if path.exists() => _ = self.warnings.insert(format!("{error:#}")),
                Err(_) => {}
            }
            if self.open.len() > MOST_OPEN {
                self.warnings.extend(self.open.pop_front()?.1.warnings_in_folder());
            }
        }
        self.open.iter_mut().find(|(open, _)| *open == key).map(|(_, recording)| recording)
    }

    fn keys(&self, is_wanted: impl Fn(&ListedFile) -> bool) -> Vec<FileKey> {
        self.files.iter().filter(|file| is_wanted(file)).map(|file| file.key).collect()
    }

    fn len_of(&mut self, file: FileKey) -> usize {
        self.file(file).map_or(0, |recording| recording.len())
    }

    fn last_of(&mut self, files: Vec<FileKey>) -> Option<Position> {
        files.into_iter().rev().find_map(|file| Some(Position { file, index: self.len_of(file).checked_sub(1)? }))
    }

    pub fn last(&mut self) -> Option<Position> {
        self.last_of(self.keys(|_| true))
    }

    pub fn previous(&mut self, Position { file, index }: Position) -> Option<Position> {
        match index.min(self.len_of(file)).checked_sub(1) {
            Some(index) => Some(Position { file, index }),
            None => self.last_of(self.keys(|other| other.key < file)),
        }
    }

    /// It stops at the first sample.
    pub fn back(&mut self, from: Position, count: usize) -> Position {
        std::iter::successors(Some(from), |&later| self.previous(later)).take(count + 1).last().unwrap_or(from)
    }

    /// The next sample that ends at one of these times, or without `after` the first.
    pub fn next_within(&mut self, after: Option<Position>, times: &RangeInclusive<Nanos>) -> Option<Position> {
        let find = |timeline: &mut Self, file, start| {
            let recording = timeline.file(file)?;
            let is_within = |&index: &usize| recording.period(index).is_some_and(|own| times.contains(&own.to));
            (start..recording.len()).find(is_within).map(|index| Position { file, index })
        };
        after.and_then(|after| find(self, after.file, after.index + 1)).or_else(|| {
            let later = self.keys(|file| after.is_none_or(|after| file.key > after.file) && self.may_hold(file, times));
            later.into_iter().find_map(|file| find(self, file, 0))
        })
    }

    /// The ends of a single file need not bound its times, since it may have been joined from several.
    fn may_hold(&self, file: &ListedFile, times: &RangeInclusive<Nanos>) -> bool {
        let (first, last) = (file.outline.first.to, file.outline.last.to);
        !self.is_folder() || (first.min(last) <= *times.end() && first.max(last) >= *times.start())
    }

    /// The sample that ends soonest from this time on, or else the last.
    pub fn at(&mut self, unix_time: Nanos) -> Option<Position> {
        let next_start = self.files.iter().map(|file| file.outline.first.to).filter(|&start| start >= unix_time).min();
        let mut files = self.keys(|file| self.may_hold(file, &(unix_time..=unix_time)));
        if files.is_empty() {
            files = self.keys(|file| Some(file.outline.first.to) == next_start);
        }
        let mut later = Vec::new();
        for file in files {
            let Some(recording) = self.file(file) else { continue };
            let ends = (0..recording.len()).filter_map(|index| Some((recording.period(index)?.to, index)));
            later.extend(
                ends.filter(|(end, _)| *end >= unix_time).min().map(|(end, index)| (end, Position { file, index })),
            );
        }
        later.into_iter().min().map(|(_, position)| position).or_else(|| self.last())
    }

    /// `None` if it cannot be read, which `warnings` then tells, or if its file has been deleted.
    pub fn sample(&mut self, position: Position) -> Option<(Arc<Context>, Sample)> {
        self.file(position.file)?.sample(position.index)
    }

    /// Up to `count` of them, the earliest first.
    pub fn samples_before(&mut self, position: Position, count: usize) -> Vec<(Arc<Context>, Sample)> {
        let positions =
            Vec::from_iter(std::iter::successors(Some(position), |&later| self.previous(later)).take(count + 1));
        positions[1..].iter().rev().filter_map(|&earlier| self.sample(earlier)).collect()
    }

    pub fn period(&mut self, position: Position) -> Option<Period> {
        self.file(position.file)?.period(position.index)
    }

    /// From the earliest time to the latest.
    pub fn span(&self) -> Option<Period> {
        let ends = self.files.iter().flat_map(|file| [file.outline.first, file.outline.last]);
        ends.reduce(Period::spanning)
    }

    /// Those between the files. A recorder begins another file at each one.
    pub fn breaks(&self) -> Vec<Break> {
        breaks_among(&self.files)
    }

    /// `None` if `next` follows on `latest`. Otherwise a reader enters there, and these breaks lie in what it passes over.
    /// That happens again after the first time if the clock was set back into the chosen times.
    pub fn entry(&mut self, latest: Option<Position>, next: Position) -> Option<Vec<Break>> {
        let Some(latest) = latest else { return Some(Vec::new()) };
        self.previous(next).filter(|&previous| previous > latest)?;
        let passed = self.files.partition_point(|file| file.key < latest.file)
            ..self.files.partition_point(|file| file.key <= next.file);
        Some(breaks_among(&self.files[passed]))
    }

    /// The time within `asked` that lies before the first sample or after the last. The ends of joined recordings need
    /// not be their earliest and latest, so the period of those that were `read` counts too.
    pub fn holes_at_ends(&self, asked: Period, read: Option<Period>) -> Vec<Break> {
        let (Some(span), Some(newest)) = (self.span(), self.files.last()) else { return Vec::new() };
        let recorded = read.map_or(span, |read| read.spanning(span));
        // A running recorder is in the middle of an interval, and may have ended another since the files were listed.
        let pending = newest.outline.last.length().saturating_mul(2).saturating_add(CLOCK_TOLERANCE);
        let mut holes = Vec::new();
        if recorded.from.saturating_sub(asked.from) > CLOCK_TOLERANCE {
            holes.push(Break { kind: BreakKind::Hole, from: asked.from, to: recorded.from });
        }
        if asked.to.saturating_sub(recorded.to) > pending {
            holes.push(Break { kind: BreakKind::Hole, from: recorded.to, to: asked.to });
        }
        holes
    }

    /// What the user should know of the files, and of the samples read so far.
    pub fn warnings(&mut self) -> Vec<String> {
        let Some(listing) = &self.listing else { return self.recording().map(Recording::warnings).unwrap_or_default() };
        let mut all = self.warnings.clone();
        all.extend(listing.errors().map(|error| format!("skipped: {error}")));
        all.extend(self.open.iter_mut().flat_map(|(_, recording)| recording.warnings_in_folder()));
        if let (Some(shown), Some(others)) = (hosts_of(&self.files), hosts_of(&listing.of_other_hosts)) {
            let folder = listing.folder.display();
            all.insert(format!(
                "{folder} holds recordings of several machines. This shows the files of {shown}: open those of {others} \
                 by their names, or see them all with 'pmctop report'"
            ));
        }
        let more = all.len().saturating_sub(MOST_WARNINGS) as u64;
        let rest =
            (more > 0).then(|| format!("and {} about {}", counted(more, "more warning"), listing.folder.display()));
        all.into_iter().take(MOST_WARNINGS).chain(rest).collect()
    }
}

fn hosts_of(files: &[ListedFile]) -> Option<String> {
    let names = BTreeSet::from_iter(files.iter().filter_map(|file| file.outline.host.as_deref()));
    some_of(names.into_iter().map(printable))
}

fn breaks_among(files: &[ListedFile]) -> Vec<Break> {
    let between = |earlier: &Outline, later: &Outline| {
        let gap = Period { from: earlier.last.to, to: later.first.from };
        Break::find(gap, earlier.series.as_ref(), later.series.as_ref())
    };
    files.windows(2).filter_map(|pair| between(&pair[0].outline, &pair[1].outline)).collect()
}

fn only_file(recording: &mut Recording) -> Vec<ListedFile> {
    let listed = |outline| ListedFile { path: PathBuf::new(), key: FileKey::default(), outline };
    Vec::from_iter(Outline::of(recording).map(listed))
}
