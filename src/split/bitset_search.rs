//! The search of `SplitMasks` for one node of a bitset subtree.
//!
//! The node is a mask too, so its class counts on one side of a split are popcounts. One vectorized
//! pass finds its best split, and no column is partitioned.

use std::ops::Range;

use fearless_simd::Level;
use smallvec::SmallVec;

use super::bitset::{ListedSplit, SplitMasks};
use super::feature_sampler::FeatureSampler;
use crate::criterion::{
    BitsetLabels, BitsetSearch, MASK_BATCH_SIZE, MAX_BITSET_ROWS, MaskSearch, MaskedNode, NodeStats,
};
use crate::error::Result;
use crate::util::memory::grow_vec;

/// A node filters the list that it inherits if that was made for this many times its rows.
const MIN_FILTER_RATIO: f32 = 2.5;
/// A smaller subtree has too few searches to repay a filter.
const MIN_FILTERED_ROWS: u32 = 5;

#[derive(Clone, Copy)]
pub struct MaskSplit {
    /// In `SplitMasks`.
    pub index: usize,
    pub feature: usize,
    /// The node's rows that go left.
    pub left_mask: u64,
    pub gain: f64,
}

/// Those of the subtree's splits that can divide one node and its descendants.
#[derive(Clone)]
pub struct SplitList {
    /// In the arrays of `SearchBuffers`. The length is a multiple of `MASK_BATCH_SIZE`.
    range: Range<usize>,
    /// Of the node that made the list.
    row_count: u32,
}

#[derive(Default)]
pub struct SearchBuffers {
    /// A stack of lists: those of a node's ancestors, and then its own.
    left_masks: Vec<u64>,
    /// For each of `left_masks`, its index in `SplitMasks`.
    split_indices: Vec<u32>,
    sums: Vec<u64>,
    rows: Vec<(u64, f64)>,
    draws: DrawBuffers,
}

/// For `max_features`.
#[derive(Default)]
struct DrawBuffers {
    sampler: FeatureSampler,
    drawn_features: Vec<u32>,
    /// By feature: the indices in `SplitMasks` of its thresholds or subsets, and then of its
    /// missing-indicator split.
    split_ranges: Vec<[[u32; 2]; 2]>,
}

/// Nodes must be searched depth first.
pub struct SubtreeSearch<'a> {
    pub masks: &'a SplitMasks,
    pub labels: &'a BitsetLabels<'a>,
    pub search_masks: BitsetSearch,
    pub buffers: &'a mut SearchBuffers,
    pub simd: Level,
}

impl SubtreeSearch<'_> {
    /// The list of all splits.
    pub fn create_root_list(&mut self) -> Result<SplitList> {
        let (splits, buffers) = (&self.masks.splits, &mut *self.buffers);
        let len = splits.len().next_multiple_of(MASK_BATCH_SIZE);
        let masks = grow_vec(&mut buffers.left_masks, len)?;
        masks.iter_mut().zip(splits).for_each(|(mask, split)| *mask = split.left_mask);
        masks[splits.len()..].fill(0);
        let indices = grow_vec(&mut buffers.split_indices, len)?;
        indices.iter_mut().zip(0..).for_each(|(slot, index)| *slot = index);
        indices[splits.len()..].fill(splits.len().saturating_sub(1) as u32);
        grow_vec(&mut buffers.sums, len)?;
        grow_vec(&mut buffers.rows, MAX_BITSET_ROWS)?;
        Ok(SplitList { range: 0..len, row_count: self.labels.rows.len() as u32 })
    }

    /// Whether `left_mask`, of the split with this index, divides the split's domain in `row_mask`.
    #[inline(always)]
    fn divides_domain(&self, index: u32, left_mask: u64, row_mask: u64) -> bool {
        divides_rows(left_mask, self.masks.splits[index as usize].domain_mask & row_mask)
    }

    /// The splits of `list` that divide `row_mask`.
    fn filter_list(&mut self, list: &SplitList, row_mask: u64) -> Result<SplitList> {
        let (Range { start, end }, buffers) = (list.range.clone(), &mut *self.buffers);
        let masks = &mut grow_vec(&mut buffers.left_masks, 2 * end - start)?[end..];
        let (indices, new_indices) =
            grow_vec(&mut buffers.split_indices, 2 * end - start)?.split_at_mut(end);
        let indices = indices[start..].iter().copied();
        let len = write_list(&self.masks.splits, indices, row_mask, (masks, new_indices));
        Ok(SplitList { range: end..end + len, row_count: row_mask.count_ones() })
    }

    /// Must be called once before `find_best_drawn_split`.
    pub fn index_features(&mut self, feature_count: usize) -> Result<()> {
        let ranges = &mut self.buffers.draws.split_ranges;
        ranges.clear();
        grow_vec(ranges, feature_count)?;
        for (index, split) in (0..).zip(&self.masks.splits) {
            let kind = usize::from(self.masks.is_missing_indicator(index as usize));
            let range = &mut ranges[split.feature as usize][kind];
            *range = [if range[1] == 0 { index } else { range[0] }, index + 1];
        }
        Ok(())
    }

    /// `find_best_split` among the features that the node with this `seed` draws. It overwrites the
    /// list of all splits.
    pub fn find_best_drawn_split(
        &mut self,
        (node, stats): (MaskedNode, &NodeStats),
        max_features: usize,
        seed: u64,
    ) -> Result<Option<MaskSplit>> {
        let mut buffers = std::mem::take(&mut self.buffers.draws);
        let DrawBuffers { sampler, drawn_features, split_ranges } = &mut buffers;
        let mut draws = sampler.start_node(split_ranges.len(), max_features, seed)?;
        let is_active = |feature: usize| split_ranges[feature] != [[0; 2]; 2];
        let (kind_count, mut best) = (1 + usize::from(self.masks.has_missing_values()), None);
        while best.is_none() && draws.draw_features(is_active, drawn_features)? {
            let iter_indices = |kind: usize| {
                let ranges = drawn_features.iter().map(|&feature| &split_ranges[feature as usize]);
                ranges.flat_map(move |ranges| ranges[kind][0]..ranges[kind][1])
            };
            let indices = (0..kind_count).flat_map(iter_indices);
            let output = (&mut self.buffers.left_masks[..], &mut self.buffers.split_indices[..]);
            let len = write_list(&self.masks.splits, indices, node.row_mask, output);
            best = self.search_list((node, stats), 0..len);
        }
        self.buffers.draws = buffers;
        Ok(best)
    }

    /// `list` is that of the node's parent, and becomes the node's.
    #[inline(always)]
    pub fn find_best_split(
        &mut self,
        (node, stats): (MaskedNode, &NodeStats),
        list: &mut SplitList,
    ) -> Result<Option<MaskSplit>> {
        let row_count = node.row_mask.count_ones();
        let has_shrunk = MIN_FILTER_RATIO * row_count as f32 <= list.row_count as f32;
        // A criterion's search ignores domains, which matter only if values are missing.
        if self.masks.has_missing_values() && row_count > 2
            || has_shrunk && row_count >= MIN_FILTERED_ROWS
        {
            *list = self.filter_list(list, node.row_mask)?;
        }
        Ok(self.search_list((node, stats), list.range.clone()))
    }

    #[inline(always)]
    fn search_list(
        &mut self,
        (node, stats): (MaskedNode, &NodeStats),
        range: Range<usize>,
    ) -> Option<MaskSplit> {
        let row_mask = node.row_mask;
        let (position, gain) = if row_mask.count_ones() == 2 {
            // All valid splits of two rows are equivalent.
            let masks = self.buffers.left_masks[range.clone()].iter();
            let mut splits = masks.zip(&self.buffers.split_indices[range.clone()]);
            let position = splits.position(|(&mask, &index)| {
                divides_rows(mask, row_mask) && self.divides_domain(index, mask, row_mask)
            })?;
            (position, stats.get_cost())
        } else {
            let SearchBuffers { left_masks, sums, rows, .. } = &mut *self.buffers;
            let (left_masks, sums) = (&left_masks[range.clone()], &mut sums[..range.len()]);
            let mut search = MaskSearch { left_masks, sums, rows, node, simd: self.simd };
            (self.search_masks)(&mut search, self.labels, stats)?
        };
        let index = self.buffers.split_indices[range.start + position] as usize;
        let ListedSplit { left_mask, feature, .. } = self.masks.splits[index];
        let (feature, gain) = (feature as usize, stats.unscale_cost(gain));
        Some(MaskSplit { index, feature, left_mask: left_mask & row_mask, gain })
    }

    /// Whether a mask of the nominal feature of `best` splits `node` differently, with an equal gain.
    pub fn has_tied_subset(
        &mut self,
        (node, stats): (MaskedNode, &NodeStats),
        best: MaskSplit,
    ) -> bool {
        let splits = self.masks.get_feature_splits(best.index);
        let (left_mask, right_mask) = (best.left_mask, node.row_mask & !best.left_mask);
        let is_other = |&mask: &u64| {
            ![left_mask, right_mask].contains(&mask)
                && self.divides_domain(best.index as u32, mask, node.row_mask)
        };
        let masks = splits.iter().map(|split| split.left_mask & node.row_mask);
        let mut others: SmallVec<u64, 64> = masks.filter(is_other).collect();
        if others.is_empty() {
            return false;
        }
        others.resize(others.len().next_multiple_of(MASK_BATCH_SIZE), 0);
        let SearchBuffers { sums, rows, .. } = &mut *self.buffers;
        let sums = &mut sums[..others.len()];
        let mut search = MaskSearch { left_masks: &others, sums, rows, node, simd: self.simd };
        let min_gain = best.gain - stats.unscale_cost(2.0 * node.tolerance);
        (self.search_masks)(&mut search, self.labels, stats)
            .is_some_and(|(_, gain)| stats.unscale_cost(gain) >= min_gain)
    }
}

/// Writes the mask and the index of each of the splits with `indices` that divides `row_mask`, unless
/// it repeats the one before it. Returns their number, with padding.
#[inline(always)]
fn write_list(
    splits: &[ListedSplit],
    indices: impl Iterator<Item = u32>,
    row_mask: u64,
    (output_masks, output_indices): (&mut [u64], &mut [u32]),
) -> usize {
    let (len, _) = indices.fold(
        (0, (0, 0)),
        #[inline(always)]
        |(len, last): (usize, _), index| {
            let split = &splits[index as usize];
            let (mask, domain) = (split.left_mask & row_mask, split.domain_mask & row_mask);
            (output_masks[len], output_indices[len]) = (mask, index);
            let is_new = (mask != last.0) | (domain != last.1);
            (len + usize::from(divides_rows(mask, domain) & is_new), (mask, domain))
        },
    );
    let padded_len = len.next_multiple_of(MASK_BATCH_SIZE);
    output_masks[len..padded_len].fill(0);
    // Padding repeats the last split, so that a later filter drops it.
    let last_index = len.checked_sub(1).map_or(0, |last| output_indices[last]);
    output_indices[len..padded_len].fill(last_index);
    padded_len
}

/// Whether `left_mask` has some of `row_mask`, and not all.
#[inline(always)]
fn divides_rows(left_mask: u64, row_mask: u64) -> bool {
    (left_mask & row_mask != 0) & (!left_mask & row_mask != 0)
}
