//! The interface between a criterion and the split search at one node.

use super::NodeRows;
use super::accumulator::Accumulator;
use super::row_scorer::RowScorer;
use super::scan::{ScanBuffers, ThresholdSelector};
use super::score::{Score, Tolerance};
use crate::error::Result;

/// Subtracting inexact statistics multiplies their relative error by the node's weight over the
/// weight of the difference. Above this factor, a search sums that branch directly instead.
pub const MAX_AMPLIFICATION: f64 = 64.0;

/// The slot type of a scorer's statistics.
pub type Slot<S> = <<S as AdditiveScorer>::Accumulator as Accumulator>::Slot;

/// The arguments and the output of `AdditiveScorer::bound_bins`.
pub struct BinBounds<'a, Slot> {
    pub total: &'a [Slot],
    pub tolerance: Tolerance,
    /// A bound below this gain needs no tightening.
    pub min_gain: f64,
    pub gains: &'a mut [f64],
}

/// Scores splits from additive label statistics.
pub trait AdditiveScorer: Sync {
    type Accumulator: Accumulator;

    fn get_accumulator(&self) -> &Self::Accumulator;

    /// The cost of `stats`, omitting any term whose sum is the same for every partition of the node.
    fn compute_score(&self, stats: &[Slot<Self>]) -> Score;

    /// The score of `left` plus the score of `total - left`, without the error of that subtraction.
    fn compute_split_score(&self, left: &[Slot<Self>], total: &[Slot<Self>]) -> Score;

    /// Adds `bin` to `left`. Returns true if a test cheaper than `compute_split_score(left, total)`
    /// shows that its cost exceeds `max_cost`.
    fn extend_left(
        &self,
        left: &mut [Slot<Self>],
        bin: &[Slot<Self>],
        total: &[Slot<Self>],
        max_cost: f64,
    ) -> bool;

    /// For each of `bins`, which ascend, sets an element of `bounds.gains` to an upper bound on the
    /// gain of any split that sends left `left`, the bins before it, and any of its own rows. `left` is
    /// overwritten. The default leaves the gains infinite.
    fn bound_bins<'b>(
        &self,
        _bins: impl Iterator<Item = &'b [Slot<Self>]>,
        _left: &mut [Slot<Self>],
        _bounds: BinBounds<Slot<Self>>,
    ) {
    }

    /// What a monotonic constraint applies to: the mean target, or the probability of class 1.
    fn compute_value(&self, stats: &[Slot<Self>]) -> f64;

    /// The number of category orders to try. If it is 1, the best subset is a prefix of that order.
    fn get_order_count(&self) -> usize;

    /// The sort key of a category in order `order_index`. Its magnitude is about 1.
    fn compute_order_key(&self, stats: &[Slot<Self>], order_index: usize) -> f64;

    /// Scans `selector.rows` and calls `selector.update_best` for each position that a gain bound
    /// does not exclude. `initial_stats` are the initial left and right statistics: those of the
    /// rows with missing values on one side, and zero on the other.
    fn scan_rows(
        &self,
        selector: &mut ThresholdSelector,
        initial_stats: [&[Slot<Self>]; 2],
        total: &[Slot<Self>],
        buffers: &mut ScanBuffers,
    ) -> Result<()>;
}

/// A computation that is generic over the scorer, with one method for each capability.
pub trait ScorerVisitor {
    fn visit_additive<S: AdditiveScorer>(self, scorer: &S) -> Result<()>;
    fn visit_rows<S: RowScorer>(self, scorer: &S) -> Result<()>;

    /// The node's rows, from which a `RowScorer` is built.
    fn iter_rows(&self) -> impl NodeRows;

    /// Whether a criterion that has both kinds of scorer should pass its `RowScorer`.
    fn prefers_rows(&self) -> bool {
        false
    }
}
