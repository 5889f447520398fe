//! Accumulates a node's rows into a histogram.
//!
//! For a frequent bin, a SIMD comparison builds a row mask, and `popcount(mask & class_masks[c])`
//! gives the count of class `c`. This avoids the store-to-load dependency of repeated increments.

use bytemuck::Zeroable;
use fearless_simd::{Level, Simd, SimdBase, dispatch};

use crate::criterion::{Accumulator, ClassCounter, merge_stats};
use crate::error::Result;
use crate::index::{BinType, PackedRow, compute_equality_mask};
use crate::util::bits::iter_set_bits;
use crate::util::memory::Buffer;

const TILE_WORDS: usize = 64;
const MAX_MASKED_CLASSES: usize = 32;
/// The limit on the bin count times two more than the class count, for counting every bin by popcount.
const MAX_POPCOUNT_WORK: usize = 32;
/// The two sizes of replicas. Smaller ones take less time to clear.
const FEW_REPLICATED_SLOTS: usize = 8;
const MAX_REPLICATED_SLOTS: usize = 32;
/// From this many rows, adding a whole slot in one vector repays the call of a SIMD kernel.
const MIN_DISPATCHED_ROWS: usize = 12;

/// The storage of `NodeLabels`.
#[derive(Default)]
pub struct LabelBuffers {
    labels: Buffer,
    class_masks: Buffer,
}

/// The labels of a node's rows, in the order of its binned columns.
pub struct NodeLabels<'a, A: Accumulator> {
    pub(super) accumulator: &'a A,
    labels: &'a [A::Label],
    /// For each class index, one bit for each row, in words as `get_window` defines them. Empty if bins are not counted by popcount.
    class_masks: &'a [u64],
    pub(super) simd: Level,
}

impl<'a, A: Accumulator> NodeLabels<'a, A> {
    pub fn new(
        accumulator: &'a A,
        rows: &[PackedRow],
        buffers: &'a mut LabelBuffers,
        simd: Level,
    ) -> Result<Self> {
        let labels = buffers.labels.get_slice(rows.len())?;
        labels.iter_mut().zip(rows).for_each(|(label, &row)| *label = accumulator.get_label(row));
        let (word_count, mut class_masks) = (rows.len().div_ceil(64), &mut [][..]);
        if let Some(counter) = accumulator.as_counter()
            && rows.len() >= 64
            && counter.get_class_count() <= MAX_MASKED_CLASSES
        {
            class_masks = buffers.class_masks.get_slice(counter.get_class_count() * word_count)?;
            dispatch!(simd, simd => for word in 0..word_count {
                let (labels, overlap) = get_window(labels, word);
                let mut indices = [0; 64];
                for (index, &label) in indices.iter_mut().zip(labels) {
                    *index = counter.get_label_index(label) as u8;
                }
                for index in 0..counter.get_class_count() {
                    let mask = compute_equality_mask(simd, &indices, index as u8);
                    class_masks[index * word_count + word] = mask & u64::MAX << overlap;
                }
            });
        }
        Ok(Self { accumulator, labels, class_masks, simd })
    }

    /// Adds each row's label to the statistics of its bin in `slots`.
    #[inline(always)]
    pub fn accumulate_bins<T: BinType>(&self, bins: &[T], slots: &mut [A::Slot]) {
        let (mut start, len) = (0, slots.len());
        let is_worth_replicating = |size: usize| len <= size && bins.len() >= 4 * size;
        match self.accumulator.as_counter() {
            Some(counter) if !self.class_masks.is_empty() => {
                let bin_count = len / self.accumulator.get_slot_count();
                if bin_count * (2 + counter.get_class_count()) <= MAX_POPCOUNT_WORK {
                    return dispatch!(self.simd, simd => self.count_all_bins(simd, counter, bins, slots));
                }
                dispatch!(self.simd, simd => self.accumulate_frequent_bins(simd, counter, bins.as_chunks().0, slots));
                start = bins.len() / 64 * 64;
            }
            None if is_worth_replicating(FEW_REPLICATED_SLOTS) => {
                return dispatch!(self.simd, _ => self.accumulate_replicas::<T, FEW_REPLICATED_SLOTS>(bins, slots));
            }
            None if is_worth_replicating(MAX_REPLICATED_SLOTS) => {
                return dispatch!(self.simd, _ => self.accumulate_replicas::<T, MAX_REPLICATED_SLOTS>(bins, slots));
            }
            None if bins.len() >= MIN_DISPATCHED_ROWS => {
                return dispatch!(self.simd, _ => self.accumulate_rows(bins, 0, slots));
            }
            _ => {}
        }
        self.accumulate_rows(&bins[start..], start, slots);
    }

    /// `bins` are those of the rows from position `start`.
    #[inline(always)]
    fn accumulate_rows<T: BinType>(&self, bins: &[T], start: usize, slots: &mut [A::Slot]) {
        let (accumulator, labels) = (self.accumulator, &self.labels[start..][..bins.len()]);
        let slot_count = accumulator.get_slot_count();
        let ((bins, last_bins), (labels, last_labels)) =
            (bins.as_chunks::<4>(), labels.as_chunks::<4>());
        for (bins, labels) in bins.iter().zip(labels) {
            for lane in 0..4 {
                accumulator.add_label_at(slots, bins[lane].to_index() * slot_count, labels[lane]);
            }
        }
        for (bin, &label) in last_bins.iter().zip(last_labels) {
            accumulator.add_label_at(slots, bin.to_index() * slot_count, label);
        }
    }

    /// Adds each batch of four rows to four replicas of a small histogram, one row to each.
    #[inline(always)]
    fn accumulate_replicas<T: BinType, const SIZE: usize>(
        &self,
        bins: &[T],
        slots: &mut [A::Slot],
    ) {
        let mut replicas = [[A::Slot::zeroed(); SIZE]; 4];
        let slot_count = self.accumulator.get_slot_count();
        for (bins, labels) in bins.as_chunks::<4>().0.iter().zip(self.labels.as_chunks::<4>().0) {
            for ((replica, bin), &label) in replicas.iter_mut().zip(bins).zip(labels) {
                self.accumulator.add_label_at(replica, bin.to_index() * slot_count, label);
            }
        }
        replicas.iter().for_each(|replica| merge_stats(slots, replica));
        let start = bins.len() / 4 * 4;
        self.accumulate_rows(&bins[start..], start, slots);
    }

    /// Counts every bin by popcount.
    #[inline(always)]
    fn count_all_bins<S: Simd, T: BinType>(
        &self,
        simd: S,
        counter: &impl ClassCounter<A::Label, A::Slot>,
        bins: &[T],
        slots: &mut [A::Slot],
    ) {
        let (word_count, mut matches) = (bins.len().div_ceil(64), [0; TILE_WORDS]);
        for start in (0..word_count).step_by(TILE_WORDS) {
            let matches = &mut matches[..TILE_WORDS.min(word_count - start)];
            for (bin, stats) in (0..).zip(slots.chunks_exact_mut(self.accumulator.get_slot_count()))
            {
                let mut any_match = 0;
                for (word, mask) in (start..).zip(&mut *matches) {
                    *mask = compute_equality_mask(simd, get_window(bins, word).0, T::from_u32(bin));
                    any_match |= *mask;
                }
                if any_match != 0 {
                    self.count_classes(counter, (start, matches), stats);
                }
            }
        }
    }

    /// Adds to `stats` the rows of `matches`, which are the words from `start`.
    #[inline(always)]
    fn count_classes(
        &self,
        counter: &impl ClassCounter<A::Label, A::Slot>,
        (start, matches): (usize, &[u64]),
        stats: &mut [A::Slot],
    ) {
        let word_count = self.labels.len().div_ceil(64);
        for index in 0..counter.get_class_count() {
            let masks = &self.class_masks[index * word_count + start..];
            let intersection = matches.iter().zip(masks).map(|(a, b)| a & b);
            counter.add_count(stats, index, count_bits(intersection) as u32);
        }
    }

    #[inline(always)]
    fn accumulate_frequent_bins<S: Simd, T: BinType>(
        &self,
        simd: S,
        counter: &impl ClassCounter<A::Label, A::Slot>,
        bins: &[[T; 64]],
        slots: &mut [A::Slot],
    ) {
        let slot_count = self.accumulator.get_slot_count();
        let (mut remaining, mut matches) = ([0; TILE_WORDS], [0; TILE_WORDS]);
        for (start, bins) in (0..).step_by(TILE_WORDS).zip(bins.chunks(TILE_WORDS)) {
            let word_count = bins.len();
            let (remaining, matches) = (&mut remaining[..word_count], &mut matches[..word_count]);
            remaining.fill(u64::MAX);
            // The number of rows for which one pass is faster than scalar increments.
            let vector_count = word_count * 64 / <T::Vector<S> as SimdBase<S>>::LEN;
            let min_matches =
                24 + 2 * vector_count + counter.get_class_count() * (2 + word_count * 5 / 8);
            let (mut remaining_count, mut miss_count, mut sample) = (word_count * 64, 0, 0);
            while miss_count < 2 && remaining_count > min_matches {
                // Samples are spread over the tile, since adjacent rows are often correlated.
                sample = (sample + word_count * 5 / 8 + 1) % word_count;
                while remaining[sample] == 0 {
                    sample = (sample + 1) % word_count;
                }
                let bin = bins[sample][remaining[sample].trailing_zeros() as usize];
                for (mask, bins) in matches.iter_mut().zip(bins) {
                    *mask = compute_equality_mask(simd, bins, bin);
                }
                let match_count = count_bits(matches.iter().copied());
                if match_count < min_matches {
                    miss_count += 1;
                    continue;
                }
                remaining
                    .iter_mut()
                    .zip(&*matches)
                    .for_each(|(remaining, mask)| *remaining &= !mask);
                let stats = &mut slots[bin.to_index() * slot_count..][..slot_count];
                self.count_classes(counter, (start, matches), stats);
                (remaining_count, miss_count) = (remaining_count - match_count, 0);
            }
            if remaining_count == word_count * 64 {
                self.accumulate_rows(bins.as_flattened(), start * 64, slots);
                continue;
            }
            let labels = self.labels[start * 64..].as_chunks::<64>().0;
            for ((&mask, bins), labels) in remaining.iter().zip(bins).zip(labels) {
                for bit in iter_set_bits(mask) {
                    self.accumulator.add_label_at(
                        slots,
                        bins[bit].to_index() * slot_count,
                        labels[bit],
                    );
                }
            }
        }
    }
}

/// The 64 items of mask word `word`. The last word has the last 64, so it can overlap the one before
/// it. Also returns the length of that overlap.
#[inline(always)]
fn get_window<T>(items: &[T], word: usize) -> (&[T; 64], usize) {
    let start = (64 * word).min(items.len() - 64);
    (items[start..].first_chunk().expect("there are at least 64 items"), 64 * word - start)
}

#[inline(always)]
fn count_bits(words: impl Iterator<Item = u64>) -> usize {
    words.map(|word| word.count_ones() as usize).sum()
}
