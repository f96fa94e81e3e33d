//! Makes the bytes of one file of a series.

use crate::{
    recording::format::{
        frame::{self, DescriptionId, FrameKind, LARGEST_PAYLOAD, REPEAT_EVERY},
        shared_table::SharedTable,
        v2::Packed,
    },
    sample::{Context, Sample, SeriesFile},
};
use std::{io, sync::Arc};

pub struct FileEncoder {
    pub series: SeriesFile,
    context: Option<Described>,
    process_table: SharedTable,
    samples: u64,
}

struct Described {
    context: Arc<Context>,
    id: DescriptionId,
    frame: Vec<u8>,
}

impl Described {
    fn new(context: &Arc<Context>, id: DescriptionId, series: &SeriesFile) -> io::Result<Self> {
        let stored = Context { series: Some(series.clone()), ..Context::clone(context) };
        let payload = frame::pack_json(id, &stored).map_err(io::Error::other)?;
        Ok(Self { context: context.clone(), id, frame: frame::encode(FrameKind::Context, &payload) })
    }
}

impl FileEncoder {
    pub fn new(series: SeriesFile) -> Self {
        Self { series, context: None, process_table: SharedTable::default(), samples: 0 }
    }

    /// The sample, and all that must come before it. If they cannot be written, the file must end.
    pub fn encode(&mut self, context: &Arc<Context>, sample: &Sample, keeps_commands: bool) -> io::Result<Vec<u8>> {
        let mut bytes = if self.samples == 0 { frame::file_header() } else { Vec::new() };
        let described = match self.context.take() {
            Some(known) if Arc::ptr_eq(&known.context, context) => known,
            earlier => {
                let new = Described::new(context, earlier.map_or(0, |earlier| earlier.id + 1), &self.series)?;
                bytes.extend(new.frame.repeat(2));
                new
            }
        };
        let mut sample = self.process_table.leave_out(sample).into_owned();
        if !keeps_commands {
            sample.remove_commands();
        }
        let payload = Packed::new(sample).map(|packed| frame::pack(described.id, &packed));
        let Some(payload) = payload.filter(|payload| payload.len() <= LARGEST_PAYLOAD) else {
            return Err(io::Error::other(format!(
                "one interval needs more than a frame's {} MiB",
                LARGEST_PAYLOAD >> 20
            )));
        };
        bytes.extend(frame::encode(FrameKind::Sample, &payload));
        self.samples += 1;
        if self.samples.is_multiple_of(REPEAT_EVERY) {
            bytes.extend(&described.frame);
        }
        self.context = Some(described);
        Ok(bytes)
    }
}
