//! Appends each sample to the newest file of a series, and goes on whatever the disk does.

use super::{
    boot::Boot,
    brief_parts::join_brief_parts,
    file::FileEncoder,
    folder::{Bounds, Folder},
    rounding::round_times,
    syncer::Syncer,
};
use crate::{
    base::text::counted,
    sample::{Break, CLOCK_TOLERANCE, ChannelScope, Context, Period, Record, Sample, Subject},
};
use anyhow::{Result, bail};
use std::{
    fs::File,
    io::{self, ErrorKind},
    path::Path,
    sync::Arc,
};

pub struct SeriesRecorder {
    folder: Folder,
    syncer: Syncer,
    keeps_commands: bool,
    context: Option<Arc<Context>>,
    /// A file that an earlier run left is never written to.
    newest: Option<(Arc<File>, FileEncoder)>,
    /// As of the latest sample.
    boot: Boot,
    pub samples: u64,
    /// Since the last one that was written.
    lost_samples: u64,
}

fn is_disk_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

impl SeriesRecorder {
    /// Fails if the folder cannot be written to, or has a recorder already.
    pub fn open(path: &Path, bounds: Bounds, keeps_commands: bool) -> Result<Self> {
        Ok(Self {
            folder: Folder::open(path, bounds)?,
            syncer: Syncer::start()?,
            keeps_commands,
            context: None,
            newest: None,
            boot: Boot::read(),
            samples: 0,
            lost_samples: 0,
        })
    }

    pub fn path(&self) -> &Path {
        &self.folder.path
    }

    pub fn is_losing_samples(&self) -> bool {
        self.lost_samples > 0
    }

    /// Drops the detail that a series does not keep. Whatever else takes the record should take it after this.
    pub fn condense(&self, record: &mut Record) {
        // `--tasks` and `-p` ask for every part, and a channel of tasks has a value for each.
        if let (Record::Sample(sample), Some(context)) = (record, &self.context)
            && context.plan.subject == Subject::Cpus
            && context.channels.iter().all(|channel| channel.scope != ChannelScope::Task)
        {
            join_brief_parts(sample, &context.machine.reserved());
            round_times(sample);
        }
    }

    /// Returns what the user must be told: that samples have begun or ceased to be lost.
    pub fn write(&mut self, record: &Record) -> Result<Option<String>> {
        match record {
            Record::Context(context) => self.context = Some(context.clone()),
            Record::Sample(sample) => return self.write_sample(sample, Boot::with_id(self.boot.id.clone())),
            Record::WatchStart(_) | Record::Trace(_) => {}
        }
        Ok(None)
    }

    pub(super) fn write_sample(&mut self, sample: &Sample, now: Boot) -> Result<Option<String>> {
        let Some(context) = self.context.clone() else { return Ok(None) };
        let booted_at = now.booted_at_for(sample.unix_time, &self.boot);
        self.boot = now;
        let stored = self.store(&context, sample, booted_at);
        self.samples += u64::from(stored.is_ok());
        let expired = self.folder.expire(&self.boot);
        let name = self.folder.path.display();
        match stored.and(expired) {
            Ok(()) => {
                let lost = std::mem::take(&mut self.lost_samples);
                Ok((lost > 0).then(|| format!("recording to {name} again, after losing {}", counted(lost, "sample"))))
            }
            // Waiting may cure a disk, and not a wrong flag.
            Err(error) if self.samples == 0 && error.kind() == ErrorKind::InvalidInput => {
                bail!("cannot record to {name}: {error}")
            }
            Err(error) => {
                self.lost_samples += 1;
                Ok((self.lost_samples == 1).then(|| format!("cannot record to {name}: {error}. It keeps trying")))
            }
        }
    }

    fn store(&mut self, context: &Arc<Context>, sample: &Sample, booted_at: i64) -> io::Result<()> {
        let period = Period::ending(sample.unix_time, sample.interval);
        if let Some((file, mut encoder)) = self.newest.take() {
            // Where it cannot be appended, a new file may still take the sample.
            if self.continues_newest(period, booted_at)
                && self.folder.append(&file, period.to, &encoder.encode(context, sample, self.keeps_commands)?).is_ok()
            {
                self.syncer.sync_soon(&file);
                self.newest = Some((file, encoder));
                return Ok(());
            }
            let _ = file.sync_data();
        }
        self.folder.review()?;
        let mut encoder = FileEncoder::new(self.folder.next_file(period.to, &self.boot.id, booted_at));
        let bytes = encoder.encode(context, sample, self.keeps_commands)?;
        let file = loop {
            match self.folder.create(&encoder.series, period, &bytes) {
                Err(error) if is_disk_full(&error) && self.folder.yield_to_full_disk()? => {}
                created => break created?,
            }
        };
        self.newest = Some((Arc::new(file), encoder));
        Ok(())
    }

    /// A break begins another file, so that a reader learns of it from the files' ends alone.
    fn continues_newest(&self, period: Period, booted_at: i64) -> bool {
        let Some(newest) = self.folder.newest() else { return false };
        !self.folder.is_newest_complete()
            && newest.series.booted_at.abs_diff(booted_at) <= CLOCK_TOLERANCE
            && period.to > newest.period.to
            && Break::find(Period { from: newest.period.to, to: period.from }, None, None).is_none()
    }
}
