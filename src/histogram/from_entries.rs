//! Builds a histogram from a node's non-zero entries, with one bin for each distinct value.

use super::HistogramView;
use crate::criterion::{Accumulator, subtract_stats};
use crate::data::Values;
use crate::error::Result;
use crate::index::packed_row::{PackedRow, get_row_index};
use crate::util::memory::Buffer;

/// The zero bin is summed directly if it has less than this fraction of the node's weight.
const MIN_SUBTRACTED_FRACTION: f64 = 0.125;

/// Reusable storage. The bins are numbered anew for each node.
#[derive(Default)]
pub struct EntryHistogram {
    slots: Buffer,
    bins: Buffer,
    bin_values: Buffer,
}

/// One feature at one node.
pub struct EntryColumn<'a, I, Slot> {
    /// The value and row of each non-zero entry, in order of value, with canonical NaN last.
    pub entries: I,
    /// An upper bound on the number of distinct values among `entries`.
    pub max_distinct_count: usize,
    pub values: &'a Values<'a>,
    /// All the node's rows, and their statistics.
    pub rows: &'a [PackedRow],
    pub total: &'a [Slot],
}

impl EntryHistogram {
    /// Returns `None` if all rows are in one bin.
    #[inline(always)]
    pub fn build_view<A: Accumulator>(
        &mut self,
        accumulator: &A,
        column: EntryColumn<impl ExactSizeIterator<Item = (f64, PackedRow)>, A::Slot>,
    ) -> Result<Option<HistogramView<'_, A::Slot>>> {
        let (entry_count, slot_count) = (column.entries.len(), accumulator.get_slot_count());
        // Bin 0 is for zero.
        let capacity = 1 + entry_count.min(column.max_distinct_count);
        let slots = self.slots.get_slice::<A::Slot>(capacity * slot_count)?;
        let bin_values = self.bin_values.get_slice::<f64>(capacity)?;
        bytemuck::fill_zeroes(slots);
        let (mut last_bin, mut last_bits) = (0, 0);
        for (value, row) in column.entries {
            last_bin += usize::from(value.to_bits() != last_bits);
            (bin_values[last_bin], last_bits) = (value, value.to_bits());
            accumulator.add_label(&mut slots[last_bin * slot_count..], accumulator.get_label(row));
        }
        let has_zeros = entry_count < column.rows.len();
        if last_bin + usize::from(has_zeros) < 2 {
            return Ok(None);
        }
        let (zeros, nonzeros) = slots[..(last_bin + 1) * slot_count].split_at_mut(slot_count);
        if has_zeros {
            zeros.copy_from_slice(column.total);
            nonzeros.chunks_exact(slot_count).for_each(|stats| subtract_stats(zeros, stats));
            let min_weight = || MIN_SUBTRACTED_FRACTION * accumulator.get_weight(column.total);
            if !A::IS_EXACT && accumulator.get_weight(zeros) < min_weight() {
                bytemuck::fill_zeroes(zeros);
                let is_zero =
                    |&&row: &&PackedRow| column.values.get_value(get_row_index(row)) == 0.0;
                column
                    .rows
                    .iter()
                    .filter(is_zero)
                    .for_each(|&row| accumulator.add_rows(zeros, &[row]));
            }
        }
        bin_values[0] = 0.0;
        let missing =
            bin_values[last_bin].is_nan().then(|| &slots[last_bin * slot_count..][..slot_count]);
        let value_count = last_bin - usize::from(missing.is_some());
        let bins = self.bins.get_slice::<u32>(value_count + 1)?;
        (0..).zip(&mut *bins).for_each(|(bin, slot)| *slot = bin);
        if has_zeros && bin_values[1] < 0.0 {
            bins[..=bin_values[1..=value_count].partition_point(|&value| value < 0.0)]
                .rotate_left(1);
        }
        let bins = &bins[usize::from(!has_zeros)..];
        Ok(Some(HistogramView { slots, bins, missing, bin_values, distinct_bound: None }))
    }
}
