//! The interface between a criterion and the bitset builder, and the parts common to its searches.
//!
//! In a subtree of at most 64 rows, a set of rows is a mask with one bit for each row.

use fearless_simd::Level;

use super::node_stats::NodeStats;
use crate::data::{Dataset, Target};
use crate::error::Result;
use crate::index::packed_row::{PackedRow, get_row_index};
use crate::util::bits::iter_set_bits;
use crate::util::float::MANTISSA_OFFSET;
use crate::util::memory::Buffer;

pub const MAX_BITSET_ROWS: usize = 64;
/// The number of candidate masks is padded to a multiple of this.
pub const MASK_BATCH_SIZE: usize = 8;
/// The index of a candidate mask fits in this many bits.
pub const MASK_INDEX_BITS: u32 = 24;

/// Searches a node of at least three rows. Returns the index of the first valid candidate with the
/// highest gain, and that gain.
pub type BitsetSearch = fn(&mut MaskSearch, &BitsetLabels, &NodeStats) -> Option<(usize, f64)>;

/// The rows of a subtree, in order of bit index.
pub struct BitsetLabels<'a> {
    pub data: &'a Dataset<'a>,
    pub rows: &'a [PackedRow],
    /// By class, its rows. Only the entries of the subtree's classes are valid.
    pub class_masks: &'a [u64],
    /// Zero for classification.
    pub targets: [f64; MAX_BITSET_ROWS],
    pub weights: [f64; MAX_BITSET_ROWS],
}

impl<'a> BitsetLabels<'a> {
    #[inline(always)]
    pub fn new(
        data: &'a Dataset,
        rows: &'a [PackedRow],
        root: &NodeStats,
        buffer: &'a mut Buffer,
    ) -> Result<Self> {
        let class_masks = buffer.get_slice::<u64>(data.target.get_class_count())?;
        root.classes.iter().for_each(|count| class_masks[count.class as usize] = 0);
        let (mut targets, mut weights) = ([0.0; _], [0.0; _]);
        for (bit_index, row) in rows.iter().map(|&row| get_row_index(row)).enumerate() {
            weights[bit_index] = data.get_weight(row);
            match data.target {
                Target::Numbers(numbers) => targets[bit_index] = numbers[row],
                Target::Classes { labels, .. } => {
                    class_masks[usize::from(labels[row])] |= 1 << bit_index;
                }
            }
        }
        Ok(Self { data, rows, class_masks, targets, weights })
    }

    /// The weight and the numeric target of each row in `row_mask`.
    #[inline(always)]
    pub(super) fn iter_targets(&self, row_mask: u64) -> impl Iterator<Item = (f64, f64)> + Clone {
        iter_set_bits(row_mask).map(|bit_index| (self.weights[bit_index], self.targets[bit_index]))
    }

    /// For each class of `node`, its rows within `row_mask`.
    #[inline(always)]
    pub(super) fn iter_class_masks(
        &self,
        node: &NodeStats,
        row_mask: u64,
    ) -> impl Iterator<Item = u64> + Clone {
        node.classes.iter().map(move |count| self.class_masks[count.class as usize] & row_mask)
    }
}

/// The candidate splits of a subtree's root, in the order in which they win ties, to be evaluated
/// for one node of that subtree.
pub struct MaskSearch<'a> {
    /// For each candidate, the rows that go left.
    pub left_masks: &'a [u64],
    /// Scratch memory, with one element for each candidate.
    pub sums: &'a mut [u64],
    /// Scratch memory, for the bit and a value of each row.
    pub rows: &'a mut [(u64, f64)],
    pub node: MaskedNode,
    pub simd: Level,
}

#[derive(Clone, Copy)]
pub struct MaskedNode {
    pub row_mask: u64,
    pub min_leaf_rows: usize,
    /// The rounding error that a gain may have.
    pub tolerance: f64,
}

impl MaskedNode {
    /// Whether both branches have enough rows.
    #[inline(always)]
    pub(super) fn allows_left_count(self, left_count: u64) -> bool {
        let min_rows = self.min_leaf_rows as i64;
        (left_count as i64 >= min_rows)
            & (left_count as i64 <= count_rows(self.row_mask) as i64 - min_rows)
    }
}

impl MaskSearch<'_> {
    /// Sets each element of `sums`, as `f64`, to the candidate's left sum of `get_label(bit index)`.
    /// The labels are centered again, since a large mean is inexact.
    #[inline(always)]
    pub(super) fn sum_centered_labels(&mut self, get_label: impl Fn(usize) -> f64) {
        let (rows, mut sum) = (&mut self.rows[..count_rows(self.node.row_mask) as usize], 0.0);
        for (row, bit_index) in rows.iter_mut().zip(iter_set_bits(self.node.row_mask)) {
            *row = (1 << bit_index, get_label(bit_index));
            sum += row.1;
        }
        let mean = sum / rows.len() as f64;
        rows.iter_mut().for_each(|row| row.1 -= mean);
        let left_sums: &mut [f64] = bytemuck::cast_slice_mut(self.sums);
        for (sums, masks) in
            left_sums.as_chunks_mut().0.iter_mut().zip(self.left_masks.as_chunks().0)
        {
            *sums = sum_masked_values(masks, rows);
        }
    }

    /// The first valid candidate whose gain ties with the highest. `compute_gain` takes a
    /// candidate's element of `sums`, as `f64`, and its left row count; it is never negative.
    #[inline(always)]
    pub(super) fn find_first_best(
        &mut self,
        compute_gain: impl Fn(f64, f64) -> f64,
    ) -> Option<(usize, f64)> {
        let (node, gains): (_, &mut [f64]) = (self.node, bytemuck::cast_slice_mut(self.sums));
        // Non-negative floats have the order of their bits, and an integer maximum vectorizes.
        let mut max_bits = -1;
        for (gain, &left) in gains.iter_mut().zip(self.left_masks) {
            let left_count = count_rows(left & node.row_mask);
            let split_gain = compute_gain(*gain, convert_small_integer(left_count));
            *gain = if node.allows_left_count(left_count) { split_gain } else { f64::MIN };
            max_bits = max_bits.max(gain.to_bits() as i64);
        }
        let min_gain =
            (max_bits >= 0).then_some(f64::from_bits(max_bits as u64) - node.tolerance)?;
        let index = gains.as_chunks::<MASK_BATCH_SIZE>().0.iter().enumerate().find_map(
            #[inline(always)]
            |(batch, gains)| {
                let bits =
                    gains.iter().zip(0..).map(|(&gain, lane)| u32::from(gain >= min_gain) << lane);
                let lane = bits.fold(0, |bits, bit| bits | bit).lowest_one()?;
                Some(batch * MASK_BATCH_SIZE + lane as usize)
            },
        )?;
        Some((index, if gains[index] > node.tolerance { gains[index] } else { 0.0 }))
    }
}

#[inline(always)]
pub(super) fn count_rows(mask: u64) -> u64 {
    mask.count_ones().into()
}

/// Converts an integer below 2^52, with instructions that vectorize on every processor.
#[inline(always)]
pub(super) fn convert_small_integer(integer: u64) -> f64 {
    f64::from_bits(integer | MANTISSA_OFFSET.to_bits()) - MANTISSA_OFFSET
}

/// For each of `masks`, the sum of the values of those `rows` whose bit it has.
#[inline(always)]
pub(super) fn sum_masked_values(
    masks: &[u64; MASK_BATCH_SIZE],
    rows: &[(u64, f64)],
) -> [f64; MASK_BATCH_SIZE] {
    let mut sums = [0.0; MASK_BATCH_SIZE];
    for &(bit, target) in rows {
        for (sum, mask) in sums.iter_mut().zip(masks) {
            *sum += if mask & bit == 0 { 0.0 } else { target };
        }
    }
    sums
}
