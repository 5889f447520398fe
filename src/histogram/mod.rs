//! Histograms: a node's label statistics for each bin of a binned column.
//!
//! Construction reads rows. The result, a `HistogramView`, has none, so the search over it also
//! serves histograms that were obtained by subtraction or by merging.

mod build;
mod cache;
mod from_entries;
mod occupied_bins;

use fearless_simd::dispatch;

pub use build::{LabelBuffers, NodeLabels};
pub use cache::HistogramCache;
pub use from_entries::{EntryColumn, EntryHistogram};
pub use occupied_bins::list_occupied_bins;

use crate::criterion::{Accumulator, ClassCounter, NodeStats};
use crate::error::Result;
use crate::index::BinType;
use crate::util::memory::Buffer;

/// The non-empty bins of one feature at one node.
#[derive(Clone, Copy)]
pub struct HistogramView<'a, Slot> {
    /// The statistics of bin `b` start at `b * slot_count`.
    pub slots: &'a [Slot],
    /// The non-empty bins, in order of value, without the bin for missing values.
    pub bins: &'a [u32],
    /// The statistics of the rows with missing values, if the node has any.
    pub missing: Option<&'a [Slot]>,
    /// The feature value of each bin.
    pub bin_values: &'a [f64],
    /// Replaces the number of non-empty bins in the MDL penalty. See `has_few_values`.
    pub distinct_bound: Option<usize>,
}

impl<'a, Slot> HistogramView<'a, Slot> {
    #[inline(always)]
    pub fn get_bin_stats(&self, bin: u32, slot_count: usize) -> &'a [Slot] {
        &self.slots[bin as usize * slot_count..][..slot_count]
    }
}

/// Reusable storage for one histogram, all zero between uses. Only non-empty bins are read and
/// cleared, so that the work at a small node is independent of the column's bin count.
#[derive(Default)]
pub struct Histogram {
    slots: Buffer,
    bin_flags: Buffer,
    occupied_bins: Buffer,
    occupied_count: usize,
    /// Including the bin for missing values, which is the last.
    bin_count: usize,
}

/// A node's range of one binned column.
pub struct BinnedRows<'a, T> {
    pub bins: &'a [T],
    /// The value of each bin. The next bin index is for missing values.
    pub bin_values: &'a [f64],
    /// The class counts of these rows from a `HistogramCache`, if it has them.
    pub cached_counts: Option<&'a [u32]>,
}

impl Histogram {
    /// Builds the histogram of `rows`, which the caller must then clear. Returns `None`, and builds
    /// nothing, if all rows are in one bin.
    #[inline(always)]
    pub fn build_view<'a, A: Accumulator, T: BinType>(
        &'a mut self,
        labels: &NodeLabels<A>,
        node: &NodeStats,
        rows: BinnedRows<'a, T>,
    ) -> Result<Option<HistogramView<'a, A::Slot>>> {
        let BinnedRows { bins, bin_values, cached_counts } = rows;
        let missing_bin = bin_values.len();
        let first = bins[0];
        let has_other_bin = |bins: &[T]| bins.iter().fold(false, |any, &bin| any | (bin != first));
        if bins[bins.len() - 1] == first && !bins.chunks(256).any(has_other_bin) {
            return Ok(None);
        }
        let (accumulator, bin_count) = (labels.accumulator, missing_bin + 1);
        let slot_count = accumulator.get_slot_count();
        self.bin_count = bin_count;
        let slots = self.slots.get_slice::<A::Slot>(bin_count * slot_count)?;
        if let (Some(counts), Some(counter)) = (cached_counts, accumulator.as_counter()) {
            for class in node.classes.iter().map(|count| count.class) {
                let counts = counts[class as usize..].iter().step_by(counts.len() / bin_count);
                let class_index = counter.get_class_index(class);
                for (stats, &row_count) in slots.chunks_exact_mut(slot_count).zip(counts) {
                    counter.add_count(stats, class_index, row_count);
                }
            }
        } else {
            labels.accumulate_bins(bins, slots);
        }
        let occupied = self.occupied_bins.get_slice::<u32>(bin_count + 64)?;
        let is_dense = slots.len() <= 16 || bins.len() >= 2 * bin_count * slot_count.min(4);
        self.occupied_count = if is_dense {
            let mut count = 0;
            for (bin, stats) in (0..).zip(slots.chunks_exact(slot_count)) {
                occupied[count] = bin;
                count += usize::from(accumulator.get_row_count(stats) > 0);
            }
            count
        } else {
            let flags = self.bin_flags.get_slice(bin_count.next_multiple_of(64))?;
            dispatch!(labels.simd, simd => list_occupied_bins(simd, bins, flags, occupied))
        };
        let (bins, missing) = match occupied[..self.occupied_count].split_last() {
            Some((&last, bins)) if last as usize == missing_bin => {
                (bins, Some(&slots[missing_bin * slot_count..]))
            }
            _ => (&occupied[..self.occupied_count], None),
        };
        Ok(Some(HistogramView { slots, bins, missing, bin_values, distinct_bound: None }))
    }

    #[inline(always)]
    pub fn clear_slots<A: Accumulator>(&mut self, accumulator: &A) -> Result<()> {
        let slot_count = accumulator.get_slot_count();
        let slots = self.slots.get_slice::<A::Slot>(self.bin_count * slot_count)?;
        if size_of_val(slots) <= 128 * self.occupied_count {
            bytemuck::fill_zeroes(slots);
        } else {
            for &mut bin in self.occupied_bins.get_slice::<u32>(self.occupied_count)? {
                bytemuck::fill_zeroes(&mut slots[bin as usize * slot_count..][..slot_count]);
            }
        }
        Ok(())
    }
}
