//! Puts frames into a recording's file while there is room, and then keeps one report at its end.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Write},
    os::unix::fs::FileExt,
};

/// What a limit on the size keeps free for the report, unless that is more than half.
const ROOM_FOR_REPORT: u64 = 4 << 20;

pub struct Storage {
    file: File,
    is_seekable: bool,
    max_size: Option<u64>,
    expects_report: bool,
    /// Of the frames that were appended.
    size: u64,
    /// Of the report that follows them in a full file.
    report_size: u64,
    is_full: bool,
    /// Where the latest frames begin that a report may take the place of, on a full disk.
    expendable: VecDeque<u64>,
}

impl Storage {
    pub fn new(file: File) -> Self {
        let is_seekable = file.metadata().is_ok_and(|metadata| metadata.is_file());
        // Standard output may be a file that is appended to, and a failed write must not cut what it held.
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        Self {
            file,
            is_seekable,
            max_size: None,
            expects_report: false,
            size,
            report_size: 0,
            is_full: false,
            expendable: VecDeque::new(),
        }
    }

    /// Keeps room for a watch's report, and lets the file grow by this much, unless it has a limit already.
    pub fn expect_report(&mut self, bytes: u64) {
        self.expects_report = true;
        self.max_size.get_or_insert(self.size.saturating_add(bytes));
    }

    pub fn limit_size(&mut self, bytes: u64) {
        self.max_size = Some(bytes);
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    pub fn room_for_report(&self) -> u64 {
        self.max_size.map_or(u64::MAX, |most| most.saturating_sub(self.size))
    }

    /// What a report can take from the latest frames, when the disk has nothing more to give.
    pub fn expendable_bytes(&self) -> u64 {
        self.expendable.front().map_or(0, |&start| self.size.saturating_sub(start))
    }

    pub fn has_room_for(&self, frames: &[u8]) -> bool {
        let kept_free = if self.expects_report { ROOM_FOR_REPORT } else { 0 };
        let fits = |most: u64| self.size + frames.len() as u64 <= most - kept_free.min(most / 2);
        !self.is_full && self.max_size.is_none_or(fits)
    }

    /// From here on it takes only reports.
    pub fn close(&mut self) {
        self.is_full = true;
    }

    /// Returns whether there was room. If not, or on a failure, the file stays as it was and is full.
    pub fn append(&mut self, frames: &[u8], is_expendable: bool) -> io::Result<bool> {
        if !self.has_room_for(frames) {
            self.close();
            return Ok(false);
        }
        if let Err(error) = self.file.write_all(frames) {
            self.close();
            self.cut_off_rest();
            return Err(error);
        }
        if is_expendable {
            self.expendable.push_back(self.size);
        } else {
            self.expendable.clear();
        }
        self.size += frames.len() as u64;
        while self.expendable.get(1).is_some_and(|&second| second + ROOM_FOR_REPORT <= self.size) {
            self.expendable.pop_front();
        }
        Ok(true)
    }

    /// Removes what a failed write left.
    fn cut_off_rest(&self) {
        // A pipe cannot be cut, and a reader skips the rest anyway.
        let _ = self.file.set_len(self.size + self.report_size);
    }

    /// Ends a full file with this report. At every moment the file holds a whole one: the earlier, or this.
    pub fn replace_report(&mut self, frame: &[u8], is_last: bool) -> io::Result<()> {
        // A pipe cannot take a report back, so it gets only the last.
        if !self.is_seekable {
            return if is_last { self.file.write_all(frame) } else { Ok(()) };
        }
        let length = frame.len() as u64;
        // A spare copy goes first, clear of both the earlier report and the place of this one.
        let padding = vec![0; length.saturating_sub(self.report_size) as usize];
        if let Err(error) = self.file.write_all_at(&[&padding, frame].concat(), self.size + self.report_size) {
            self.cut_off_rest();
            // The disk is full, so the report takes the place of the latest frames. Doing that for every report would
            // eat the whole recording.
            let start = self.expendable.iter().rfind(|&&start| start + length <= self.size);
            let Some(&start) = start.filter(|_| is_last || self.report_size == 0) else { return Err(error) };
            self.file.write_all_at(frame, start)?;
            self.size = start;
        } else if let Err(error) = self.file.write_all_at(frame, self.size) {
            // The spare copy is the report, and the next one must leave it alone.
            self.report_size += padding.len() as u64 + length;
            return Err(error);
        }
        self.report_size = length;
        self.file.set_len(self.size + length)
    }
}
