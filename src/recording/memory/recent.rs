//! Keeps the blocks within their bounds, and finds a sample among them.

use super::block::{Block, Entry, Filling};
use crate::{
    base::units::{Nanos, SECOND},
    sample::{Context, Period, ProcessTable, Sample},
};
use std::{
    collections::VecDeque,
    ops::Range,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// The oldest samples go when they take more than this,
pub(super) const MOST_BYTES: usize = 64 << 20;
/// or when there is this much time without them and they take more than `FEW_BYTES`.
const ENOUGH_TIME: Nanos = 600 * SECOND;
pub(super) const FEW_BYTES: usize = 2 << 20;
/// Samples go a block at a time, and each block holds every name once.
const BLOCK_SAMPLES: usize = 128;
const BLOCK_BYTES: usize = 4 << 20;

#[derive(Debug, Default)]
struct Blocks {
    /// Oldest first. None is empty.
    blocks: VecDeque<Block>,
    filling: Filling,
}

impl Blocks {
    fn numbers(&self) -> Range<usize> {
        let ends = self.blocks.front().zip(self.blocks.back());
        ends.map_or(0..0, |(oldest, newest)| oldest.first..newest.first + newest.entries.len())
    }

    fn size(&self) -> usize {
        self.blocks.iter().map(Block::size).sum()
    }

    fn begin_block(&mut self) {
        let first = self.numbers().end;
        if let Some(newest) = self.blocks.back_mut() {
            newest.seal();
        }
        let (mut size, mut length) = (self.size(), self.blocks.iter().map(|block| block.length).sum::<Nanos>());
        while let Some(oldest) = self.blocks.front()
            && (size + BLOCK_BYTES > MOST_BYTES || (size > FEW_BYTES && length - oldest.length >= ENOUGH_TIME))
        {
            size -= oldest.size();
            length -= oldest.length;
            self.blocks.pop_front();
        }
        self.blocks.push_back(Block::starting_at(first));
        self.filling = Filling::default();
    }

    fn find(&self, number: usize) -> Option<(&Block, &Entry)> {
        let block = &self.blocks[self.blocks.partition_point(|block| block.first <= number).checked_sub(1)?];
        Some((block, block.entries.get(number - block.first)?))
    }
}

/// Samples are numbered from 0 as they are added. A clone has the same samples, for another thread.
#[derive(Debug, Clone, Default)]
pub struct RecentSamples {
    blocks: Arc<Mutex<Blocks>>,
    /// The one that was read last, by its block and its offset there.
    table: Option<((usize, usize), Arc<ProcessTable>)>,
}

impl RecentSamples {
    fn blocks(&self) -> MutexGuard<'_, Blocks> {
        self.blocks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The sample is left as it was.
    pub fn add(&self, context: &Arc<Context>, sample: &mut Sample) {
        let own = &mut *self.blocks();
        if own.blocks.back().is_none_or(|newest| newest.entries.len() == BLOCK_SAMPLES || newest.size() >= BLOCK_BYTES)
        {
            own.begin_block();
        }
        if let Some(newest) = own.blocks.back_mut() {
            newest.add(context, sample, &mut own.filling);
        }
    }

    /// Of the samples that are still held.
    pub fn numbers(&self) -> Range<usize> {
        self.blocks().numbers()
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.blocks().size()
    }

    pub fn period(&self, number: usize) -> Option<Period> {
        self.blocks().find(number).map(|(_, entry)| entry.period)
    }

    /// From the start of the oldest sample to the end of the newest.
    pub fn span(&self) -> Option<Period> {
        let own = self.blocks();
        let (oldest, newest) = (own.blocks.front()?.entries.first()?, own.blocks.back()?.entries.last()?);
        Some(Period { from: oldest.period.from.min(newest.period.from), to: newest.period.to })
    }

    /// The sample that ends soonest from this time on, or else the newest.
    pub fn at(&self, unix_time: Nanos) -> Option<usize> {
        let own = self.blocks();
        let ends = own.blocks.iter().flat_map(|block| &block.entries).map(|entry| entry.period.to).zip(own.numbers());
        let soonest = ends.filter(|(end, _)| *end >= unix_time).min();
        soonest.map(|(_, number)| number).or(own.numbers().next_back())
    }

    /// `None` if it has gone, or is yet to come.
    pub fn sample(&mut self, number: usize) -> Option<(Arc<Context>, Sample)> {
        let own = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        let (block, entry) = own.find(number)?;
        let place = (block.first, entry.table_offset);
        let table = match self.table.take() {
            Some((known, table)) if known == place => table,
            _ => Arc::new(block.table(entry)?),
        };
        self.table = Some((place, table.clone()));
        Some((entry.context.clone(), block.sample(entry, table)?))
    }
}
