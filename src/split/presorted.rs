//! The items of a presorted column, for additive statistics.

use std::ops::Range;

use super::additive::{RangeScan, ScoredNode, SequenceItems};
use super::constraints::BranchSize;
use super::node_search::NodeSearch;
use crate::criterion::{
    Accumulator, AdditiveScorer, BestThreshold, ScanBuffers, Slot, ThresholdSelector,
};
use crate::data::{Dataset, Values};
use crate::error::Result;
use crate::index::has_few_values;
use crate::index::packed_row::{PackedRow, get_row_index, has_equal_values};

/// A node's rows that have a value, in a presorted column.
pub struct PresortedRows<'a> {
    pub rows: &'a [PackedRow],
    pub values: &'a Values<'a>,
    /// In the whole column.
    pub distinct_count: usize,
    pub data: &'a Dataset<'a>,
    pub buffers: &'a mut ScanBuffers,
}

impl PresortedRows<'_> {
    /// The number of `rows` that a branch of size `size` needs to satisfy the limits on leaf size.
    fn count_required_rows<'r>(
        &self,
        search: &NodeSearch,
        mut size: BranchSize,
        rows: impl Iterator<Item = &'r PackedRow>,
    ) -> usize {
        let initial_count = size.row_count;
        for &row in rows {
            size.row_count += 1;
            size.weight += self.data.get_weight(get_row_index(row));
            if search.constraints.min_positive_count > 0 {
                size.positive_count +=
                    u32::from(self.data.target.get_value(get_row_index(row)) > 0.0);
            }
            if search.constraints.allows_branch(size) {
                break;
            }
        }
        size.row_count - initial_count
    }
}

impl<S: AdditiveScorer> SequenceItems<S> for PresortedRows<'_> {
    fn len(&self) -> usize {
        self.rows.len()
    }

    fn get_distinct_count(&self) -> usize {
        if !has_few_values(self.distinct_count, self.values.get_row_count()) {
            return self.distinct_count.min(self.rows.len());
        }
        self.rows.chunk_by(|&low, &high| has_equal_values(self.values, low, high)).count()
    }

    fn get_value(&self, item: usize) -> f64 {
        self.values.get_value(get_row_index(self.rows[item]))
    }

    fn get_neighbors(&self, left_len: usize) -> [u32; 2] {
        [left_len as u32 - 1, left_len as u32]
    }

    fn add_range(&self, scorer: &S, range: Range<usize>, stats: &mut [Slot<S>]) {
        scorer.get_accumulator().add_rows(stats, &self.rows[range]);
    }

    #[inline(always)]
    fn scan_thresholds(
        &mut self,
        node: &ScoredNode<S>,
        RangeScan { range, missing, is_missing_left, total }: RangeScan<Slot<S>>,
        scratch: &mut [Slot<S>],
        best: &mut BestThreshold,
    ) -> Result<()> {
        let rows = &self.rows[range];
        let scratch = &mut scratch[..node.scorer.get_accumulator().get_slot_count()];
        bytemuck::fill_zeroes(scratch);
        let (zeros, missing) = (&*scratch, missing.unwrap_or(scratch));
        let initial_stats = if is_missing_left { [missing, zeros] } else { [zeros, missing] };
        let mut valid_range = 1..rows.len();
        if node.search.constraints.has_leaf_limits() {
            let [left, right] = initial_stats.map(|stats| node.get_size(stats));
            valid_range.start = self.count_required_rows(node.search, left, rows.iter());
            valid_range.end += 1;
            valid_range.end -= self.count_required_rows(node.search, right, rows.iter().rev());
        }
        if !valid_range.is_empty() {
            let values = self.values;
            let mut selector =
                ThresholdSelector { best: *best, rows, values, is_missing_left, valid_range };
            node.scorer.scan_rows(&mut selector, initial_stats, total, self.buffers)?;
            *best = selector.best;
        }
        Ok(())
    }
}
