//! One feature at one node, as the searches see it.

use std::ops::Range;

use super::constraints::BranchSize;
use crate::criterion::{BestThreshold, Score};
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct Branch {
    pub score: Score,
    pub size: BranchSize,
    /// See `AdditiveScorer::compute_value`.
    pub value: f64,
}

/// The rows that have a value, in order of value: one item for each row, or for each bin.
pub trait ValueSequence {
    fn len(&self) -> usize;
    /// The number of distinct values, or an upper bound on it.
    fn get_distinct_count(&self) -> usize;
    /// The feature value of an item.
    fn get_value(&self, item: usize) -> f64;
    /// The coordinates, as in `CandidateKind::Ranges`, of items `left_len - 1` and `left_len`.
    fn get_neighbors(&self, left_len: usize) -> [u32; 2];
    /// Whether the node also has rows with missing values.
    fn has_missing(&self) -> bool;

    /// Evaluates the items in `range` as one branch, with the missing values if `includes_missing`.
    fn evaluate_branch(&mut self, range: Range<usize>, includes_missing: bool) -> Branch;

    /// The score of the split of the missing values from all others, and the size of their branch.
    fn evaluate_missing_split(&mut self) -> (Score, BranchSize);

    /// Improves `best` with the thresholds within `range`, which has two or more items. If
    /// `includes_missing`, the missing values are tried on each side. Positions are relative to the
    /// start of `range`, and only splits that satisfy the limits on leaf size and `best.monotonic`
    /// are accepted.
    fn scan_thresholds(
        &mut self,
        range: Range<usize>,
        includes_missing: bool,
        best: &mut BestThreshold,
    ) -> Result<()>;
}

/// A sequence of bins, with a mutable subset of its groups. Group `i` is item `i`, and group `len()`
/// is the missing values.
pub trait BinSequence: ValueSequence {
    /// The bin index of each item.
    fn get_bins(&self) -> &[u32];
    /// Whether subtraction loses no precision.
    const IS_EXACT: bool;

    fn clear_subset(&mut self);
    fn move_group(&mut self, group: usize, is_added: bool);
    /// The score of the split of the subset from the other groups. Its error scale accounts for any
    /// subtraction, so it is precise only if the subset was built by additions and is the lighter.
    fn compute_subset_score(&self) -> Score;
    /// The cost of the subset as one branch.
    fn compute_subset_cost(&self) -> f64;
    fn get_subset_size(&self) -> BranchSize;
    /// See `AdditiveScorer::get_order_count`.
    fn get_order_count(&self) -> usize;
    /// See `AdditiveScorer::compute_order_key`. The subset must be cleared afterwards.
    fn compute_order_key(&mut self, group: usize, order_index: usize) -> f64;
}
