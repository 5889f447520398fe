//! `Criterion`: everything that depends on the measure of impurity, with one file for each measure.
//!
//! The *cost* of some rows is their weight times their impurity. The *gain* of a split is the cost
//! of the node minus the costs of its branches.

mod absolute_error;
mod accumulator;
mod bitset;
mod bitset_weights;
mod classification;
mod entropy;
mod gini;
mod misclassification;
mod multiclass;
mod node_stats;
mod poisson;
mod row_scorer;
mod scalar;
mod scan;
mod score;
mod scorer;
mod squared_error;

pub use absolute_error::AbsoluteError;
pub use accumulator::{Accumulator, ClassCounter, merge_stats, subtract_stats};
pub use bitset::{
    BitsetLabels, BitsetSearch, MASK_BATCH_SIZE, MASK_INDEX_BITS, MAX_BITSET_ROWS, MaskSearch,
    MaskedNode,
};
pub use bitset_weights::search_weighted_masks;
pub use entropy::{Entropy, GainRatio};
pub use gini::Gini;
pub use misclassification::Misclassification;
pub use multiclass::ClassAccumulator;
pub use node_stats::NodeStats;
pub use poisson::Poisson;
pub use row_scorer::{RowBranch, RowScorer};
pub use scan::{BestThreshold, MonotonicConstraint, ScanBuffers, SplitPosition, ThresholdSelector};
pub use score::{Score, Tolerance};
pub use scorer::{AdditiveScorer, BinBounds, MAX_AMPLIFICATION, ScorerVisitor, Slot};
pub use squared_error::SquaredError;

use fearless_simd::Level;

use crate::data::Dataset;
use crate::error::Result;
use crate::index::packed_row::{PackedRow, get_row_index};
use crate::util::memory::Buffer;

/// Evaluates `$body` with `$name` as the `Criterion` type that `$kind` names.
macro_rules! with_criterion {
    ($kind:expr, $name:ident => $body:expr) => {{
        use $crate::criterion as c;
        use $crate::impurity::CriterionKind as Kind;
        match $kind {
            Kind::Gini => {
                type $name = c::Gini;
                $body
            }
            Kind::Entropy => {
                type $name = c::Entropy;
                $body
            }
            Kind::GainRatio => {
                type $name = c::GainRatio;
                $body
            }
            Kind::Misclassification => {
                type $name = c::Misclassification;
                $body
            }
            Kind::SquaredError => {
                type $name = c::SquaredError;
                $body
            }
            Kind::Poisson => {
                type $name = c::Poisson;
                $body
            }
            Kind::AbsoluteError => {
                type $name = c::AbsoluteError;
                $body
            }
        }
    }};
}
pub(crate) use with_criterion;

/// The rows of a node, in any order.
pub trait NodeRows: Iterator<Item = PackedRow> + Clone {}
impl<I: Iterator<Item = PackedRow> + Clone> NodeRows for I {}

/// The weight and the numeric target of each of `rows`.
#[inline(always)]
fn iter_weighted_targets(
    data: &Dataset,
    rows: impl NodeRows,
) -> impl Iterator<Item = (f64, f64)> + Clone {
    let (targets, weights) = (data.target.get_numbers(), data.weights.as_deref());
    rows.map(get_row_index)
        .map(move |row| (weights.map_or(1.0, |weights| weights[row]), targets[row]))
}

/// A measure of impurity. The items with defaults are optional optimizations.
pub trait Criterion {
    /// Features are compared by gain divided by split information, and not by gain.
    const USES_GAIN_RATIO: bool = false;
    /// The gain is that of squared error, on the target or summed over the indicators of its classes.
    const IS_QUADRATIC: bool = false;
    /// The approximate time to search one row, relative to that of a running sum.
    const RELATIVE_WORK: usize = 1;
    /// The bitset builder's search for unweighted rows. Without it, they use the general builder.
    const BITSET_SEARCH: Option<BitsetSearch> = None;

    /// The weight, value and impurity of a node with at least one row. `buffer` contains zeros on
    /// entry and on return.
    fn compute_node_stats(
        data: &Dataset,
        rows: impl NodeRows,
        parent: &NodeStats,
        buffer: &mut Buffer,
    ) -> Result<NodeStats>;

    /// The rounding error that a score may have at this node.
    fn compute_tolerance(data: &Dataset, node: &NodeStats, row_count: usize) -> Tolerance;

    /// The cost that corresponds to one bit of description length, for rows of unit weight.
    fn compute_cost_per_bit(node: &NodeStats) -> f64;

    /// Calls `visitor` with the scorer for the splits of this node.
    fn visit_scorer(
        data: &Dataset,
        node: &NodeStats,
        buffer: &mut Buffer,
        simd: Level,
        visitor: impl ScorerVisitor,
    ) -> Result<()>;

    /// An upper bound on the gain of a binary split of unweighted `rows`. A split that attains it
    /// ends the search.
    fn compute_max_gain(_data: &Dataset, node: &NodeStats, _rows: &[PackedRow]) -> f64 {
        node.get_cost()
    }

    /// A `factor` such that no binary split gains more than `factor * a * (a + b) / b`, where `a` and
    /// `b` are the weights of its branches in either order.
    fn compute_gain_per_weight(_data: &Dataset, _node: &NodeStats, _rows: &[PackedRow]) -> f64 {
        f64::INFINITY
    }

    /// Whether `AdditiveScorer::bound_bins` is tight enough to quantize columns for this target.
    fn has_bin_bounds(_class_count: usize) -> bool {
        false
    }

    /// The statistics of one child of a binary split, if subtracting its `sibling`'s is exact.
    fn subtract_node_stats(
        _data: &Dataset,
        _parent: &NodeStats,
        _sibling: &NodeStats,
        _buffer: &mut Buffer,
    ) -> Result<Option<NodeStats>> {
        Ok(None)
    }

    /// `compute_node_stats` for the rows of `labels` that are in `row_mask`. `BITSET_SEARCH` requires
    /// it. `totals` has an element for each class, and contains zeros on entry and on return.
    fn compute_masked_stats(
        _labels: &BitsetLabels,
        _row_mask: u64,
        _parent: &NodeStats,
        _totals: &mut [[f64; 2]],
    ) -> NodeStats {
        unreachable!("the criterion has no bitset search")
    }

    /// The loss of a row of `class` in a leaf, where that class has `probability`. Its mean over the
    /// leaf's own rows is the impurity. `None` for a regression criterion.
    fn compute_class_loss(_leaf: &NodeStats, _class: f64, _probability: f64) -> Option<f64> {
        None
    }
}
