//! The exact search of a quantized column.
//!
//! The histogram over its ranges gives the gain at each boundary between them, and an upper bound on
//! the gain within each. Only the rows of the ranges that could contain the best threshold are sorted.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x32};

use super::additive::ScoredNode;
use crate::criterion::{Accumulator, AdditiveScorer, BinBounds, Slot, merge_stats};
use crate::data::Values;
use crate::error::Result;
use crate::histogram::HistogramView;
use crate::index::packed_row::{PackedRow, get_row_index};
use crate::index::{RANGE_COUNT, ValueSorter};
use crate::util::bits::iter_set_bits;
use crate::util::memory::Buffer;

/// One bit for each range.
pub type RangeSet = u128;

/// For each range, an upper bound on the gain of a threshold in it or at either of its boundaries.
pub fn bound_ranges<S: AdditiveScorer>(
    node: &ScoredNode<S>,
    view: &HistogramView<Slot<S>>,
    min_gain: f64,
    scratch: &mut [Slot<S>],
) -> [f64; RANGE_COUNT] {
    let (accumulator, search) = (node.scorer.get_accumulator(), node.search);
    let slot_count = accumulator.get_slot_count();
    let (mut gains, left) = ([f64::NEG_INFINITY; RANGE_COUNT], &mut scratch[..slot_count]);
    for initial_left in
        [None, view.missing].into_iter().take(1 + usize::from(view.missing.is_some()))
    {
        bytemuck::fill_zeroes(left);
        merge_stats(left, initial_left.unwrap_or_default());
        let (mut left_weight, mut side_gains) =
            (accumulator.get_weight(left), [f64::INFINITY; RANGE_COUNT]);
        let bins = view.bins.iter().map(|&bin| view.get_bin_stats(bin, slot_count));
        let bounds = BinBounds {
            total: node.total,
            tolerance: search.tolerance,
            min_gain,
            gains: &mut side_gains,
        };
        node.scorer.bound_bins(bins.clone(), left, bounds);
        for ((&bin, stats), mut gain) in view.bins.iter().zip(bins).zip(side_gains) {
            let right_weight = search.size.weight * (1.0 + search.tolerance.relative) - left_weight;
            left_weight += accumulator.get_weight(stats);
            // The bound of the scorer is infinite at both ends of the column.
            if gain >= min_gain {
                gain = gain.min(search.bound_branch_gain(left_weight.min(right_weight)));
            }
            gains[bin as usize] = gains[bin as usize].max(gain * (1.0 + 1e-6));
        }
    }
    gains
}

/// One node's rows of a quantized column.
pub struct QuantizedRows<'a> {
    pub rows: &'a [PackedRow],
    pub bins: &'a [u8],
    pub values: &'a Values<'a>,
}

#[derive(Default)]
pub struct RangeRefiner {
    rows: Buffer,
    values: Buffer,
    sorter: ValueSorter,
    slots: Buffer,
    bins: Buffer,
    bin_values: Buffer,
}

impl RangeRefiner {
    /// A histogram with one bin for each distinct value of the selected ranges, and one for each run
    /// of other ranges, whose value is NaN. Also returns the number of rows that it sorted.
    pub fn refine_ranges<'a, S: AdditiveScorer>(
        &'a mut self,
        node: &ScoredNode<S>,
        (view, column): (&HistogramView<'a, Slot<S>>, QuantizedRows),
        selected: RangeSet,
        simd: Level,
    ) -> Result<(HistogramView<'a, Slot<S>>, usize)> {
        let accumulator = node.scorer.get_accumulator();
        let slot_count = accumulator.get_slot_count();
        let count_rows = |bin: u32| accumulator.get_row_count(view.get_bin_stats(bin, slot_count));
        let selected_bins = view.bins.iter().filter(|&&bin| contains_range(selected, bin));
        let row_count: usize = selected_bins.map(|&bin| count_rows(bin)).sum();
        let rows = self.rows.get_slice::<PackedRow>(row_count)?;
        if row_count > 0 {
            dispatch!(simd, simd => select_rows(simd, &column, selected, rows));
        }
        let values = self.values.get_slice::<f64>(row_count)?;
        column.values.gather_values(rows.iter().map(|&row| get_row_index(row)), values);
        let mut sorted = self.sorter.sort_values(values, node.search.context)?;
        let capacity = row_count + RANGE_COUNT;
        let slots = self.slots.get_slice::<Slot<S>>(capacity * slot_count)?;
        let bin_values = self.bin_values.get_slice::<f64>(capacity)?;
        bytemuck::fill_zeroes(slots);
        let (mut bin_count, mut last_value) = (0, f64::NAN);
        for &bin in view.bins {
            if contains_range(selected, bin) {
                for (value, index) in sorted.by_ref().take(count_rows(bin)) {
                    bin_count += usize::from(value != last_value);
                    (bin_values[bin_count - 1], last_value) = (value, value);
                    accumulator.add_label(
                        &mut slots[(bin_count - 1) * slot_count..],
                        accumulator.get_label(rows[index]),
                    );
                }
            } else {
                bin_count += usize::from(bin_count == 0 || !last_value.is_nan());
                (bin_values[bin_count - 1], last_value) = (f64::NAN, f64::NAN);
                merge_stats(
                    &mut slots[(bin_count - 1) * slot_count..],
                    view.get_bin_stats(bin, slot_count),
                );
            }
        }
        let bins = self.bins.get_slice::<u32>(bin_count)?;
        (0..).zip(&mut *bins).for_each(|(bin, slot)| *slot = bin);
        Ok((HistogramView { slots, bins, bin_values, ..*view }, row_count))
    }
}

/// `output` has an element for each selected row.
#[inline(always)]
fn select_rows<S: Simd>(
    simd: S,
    column: &QuantizedRows,
    selected: RangeSet,
    output: &mut [PackedRow],
) {
    // Each bin selects a byte of the set, and then a bit of that byte.
    let bytes = u8x32::block_splat(u8x16::load_array(simd, selected.to_le_bytes()));
    let bits = u8x32::from_fn(simd, |lane| 1 << (lane % 8));
    let ((chunks, remainder), mut slots) = (column.bins.as_chunks::<32>(), output.iter_mut());
    for (bins, rows) in chunks.iter().zip(column.rows.as_chunks::<32>().0) {
        let bins = u8x32::load_array_ref(simd, bins);
        let flags =
            bytes.swizzle_dyn_within_blocks(bins >> 3) & bits.swizzle_dyn_within_blocks(bins & 7);
        let lanes = iter_set_bits(flags.simd_ne(0).to_bitmask());
        lanes.zip(&mut slots).for_each(|(lane, slot)| *slot = rows[lane % 32]);
    }
    let rows = remainder.iter().zip(&column.rows[32 * chunks.len()..]);
    let rows = rows.filter(|&(&bin, _)| contains_range(selected, bin.into()));
    rows.zip(slots).for_each(|((_, &row), slot)| *slot = row);
}

#[inline(always)]
fn contains_range(set: RangeSet, bin: u32) -> bool {
    set >> bin & 1 == 1
}
