//! `ValueSequence` for additive statistics, over the items of `presorted` or of `binned`.

use std::ops::Range;

use super::constraints::BranchSize;
use super::node_search::NodeSearch;
use super::sequence::{Branch, ValueSequence};
use crate::criterion::{
    Accumulator, AdditiveScorer, BestThreshold, MAX_AMPLIFICATION, Score, Slot, merge_stats,
};
use crate::error::Result;

/// A node's search, with its scorer and its statistics.
pub struct ScoredNode<'a, S: AdditiveScorer> {
    pub search: &'a NodeSearch<'a>,
    pub scorer: &'a S,
    pub total: &'a [Slot<S>],
}

impl<S: AdditiveScorer> ScoredNode<'_, S> {
    pub const IS_EXACT: bool = <S::Accumulator as Accumulator>::IS_EXACT;

    /// The factor by which the subtraction in `total - stats` amplifies rounding error.
    #[inline(always)]
    pub fn compute_amplification(&self, stats: &[Slot<S>], total_weight: f64) -> f64 {
        if Self::IS_EXACT {
            return 1.0;
        }
        let weight = self.scorer.get_accumulator().get_weight(stats);
        total_weight / (total_weight - weight).max(total_weight * 1e-15)
    }

    #[inline(always)]
    pub fn get_size(&self, stats: &[Slot<S>]) -> BranchSize {
        let accumulator = self.scorer.get_accumulator();
        BranchSize {
            row_count: accumulator.get_row_count(stats),
            weight: accumulator.get_weight(stats),
            positive_count: accumulator.get_positive_count(stats),
        }
    }
}

/// The items of an `AdditiveSequence`. The methods correspond to those of `ValueSequence`.
pub trait SequenceItems<S: AdditiveScorer> {
    fn len(&self) -> usize;
    fn get_distinct_count(&self) -> usize;
    fn get_value(&self, item: usize) -> f64;
    fn get_neighbors(&self, left_len: usize) -> [u32; 2];
    fn add_range(&self, scorer: &S, range: Range<usize>, stats: &mut [Slot<S>]);
    /// `scratch` has the length of two slices of statistics.
    fn scan_thresholds(
        &mut self,
        node: &ScoredNode<S>,
        scan: RangeScan<Slot<S>>,
        scratch: &mut [Slot<S>],
        best: &mut BestThreshold,
    ) -> Result<()>;
}

/// A range of items to scan, for one side of the missing values.
pub struct RangeScan<'a, Slot> {
    pub range: Range<usize>,
    /// The statistics of the missing values, if they are part of the range.
    pub missing: Option<&'a [Slot]>,
    pub is_missing_left: bool,
    /// The statistics of the range, including `missing`.
    pub total: &'a [Slot],
}

pub struct AdditiveSequence<'a, S: AdditiveScorer, I> {
    pub node: &'a ScoredNode<'a, S>,
    pub items: I,
    pub missing: Option<&'a [Slot<S>]>,
    /// Two slices of statistics. The first also holds the subset of `BinSequence`.
    pub(super) scratch: &'a mut [Slot<S>],
    range_total: &'a mut [Slot<S>],
    /// A group has been subtracted from the subset since it was cleared.
    pub(super) has_subtracted: bool,
}

impl<'a, S: AdditiveScorer, I> AdditiveSequence<'a, S, I> {
    /// `scratch` has the length of three slices of statistics.
    #[inline(always)]
    pub fn new(
        node: &'a ScoredNode<'a, S>,
        items: I,
        missing: Option<&'a [Slot<S>]>,
        scratch: &'a mut [Slot<S>],
    ) -> Self {
        let (range_total, scratch) =
            scratch.split_at_mut(node.scorer.get_accumulator().get_slot_count());
        Self { node, items, missing, scratch, range_total, has_subtracted: false }
    }
}

impl<S: AdditiveScorer, I: SequenceItems<S>> AdditiveSequence<'_, S, I> {
    #[inline(always)]
    fn sum_range(&mut self, range: Range<usize>, includes_missing: bool) {
        bytemuck::fill_zeroes(self.range_total);
        self.items.add_range(self.node.scorer, range, self.range_total);
        if let Some(missing) = self.missing.filter(|_| includes_missing) {
            merge_stats(self.range_total, missing);
        }
    }
}

impl<S: AdditiveScorer, I: SequenceItems<S>> ValueSequence for AdditiveSequence<'_, S, I> {
    fn len(&self) -> usize {
        self.items.len()
    }

    fn get_distinct_count(&self) -> usize {
        self.items.get_distinct_count()
    }

    fn get_value(&self, item: usize) -> f64 {
        self.items.get_value(item)
    }

    fn get_neighbors(&self, left_len: usize) -> [u32; 2] {
        self.items.get_neighbors(left_len)
    }

    fn has_missing(&self) -> bool {
        self.missing.is_some()
    }

    fn evaluate_branch(&mut self, range: Range<usize>, includes_missing: bool) -> Branch {
        self.sum_range(range, includes_missing);
        let stats = &*self.range_total;
        Branch {
            score: self.node.scorer.compute_score(stats),
            size: self.node.get_size(stats),
            value: self.node.scorer.compute_value(stats),
        }
    }

    #[inline(always)]
    fn evaluate_missing_split(&mut self) -> (Score, BranchSize) {
        let (node, missing) = (self.node, self.missing.unwrap_or_default());
        let amplification = node.compute_amplification(missing, node.search.size.weight);
        let score = if amplification > MAX_AMPLIFICATION {
            node.scorer.compute_score(missing) + self.evaluate_branch(0..self.len(), false).score
        } else {
            node.scorer.compute_split_score(missing, node.total).amplify_error(amplification)
        };
        (score, node.get_size(missing))
    }

    #[inline(always)]
    fn scan_thresholds(
        &mut self,
        range: Range<usize>,
        includes_missing: bool,
        best: &mut BestThreshold,
    ) -> Result<()> {
        let total = if range.len() == self.items.len() {
            self.node.total
        } else {
            self.sum_range(range.clone(), includes_missing);
            &*self.range_total
        };
        let missing = self.missing.filter(|_| includes_missing);
        for side in 0..=u8::from(missing.is_some()) {
            let scan =
                RangeScan { range: range.clone(), missing, is_missing_left: side == 1, total };
            self.items.scan_thresholds(self.node, scan, self.scratch, best)?;
        }
        Ok(())
    }
}
