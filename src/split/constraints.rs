//! The limits that a split must satisfy.

use crate::criterion::NodeStats;
use crate::impurity::CriterionKind;
use crate::options::Options;
use crate::util::float::WEIGHT_TOLERANCE;

#[derive(Clone, Copy)]
pub struct SplitConstraints {
    /// A nominal or ordinal feature has one branch for each value.
    pub is_multiway: bool,
    pub max_intervals: usize,
    /// The maximum number of non-empty branches of any split.
    pub max_branches: usize,
    pub min_leaf_rows: usize,
    pub min_leaf_weight: f64,
    /// The minimum `BranchSize::positive_count`.
    pub min_positive_count: u32,
}

#[derive(Clone, Copy, Default)]
pub struct BranchSize {
    pub row_count: usize,
    pub weight: f64,
    /// See `Accumulator::get_positive_count`.
    pub positive_count: u32,
}

impl BranchSize {
    #[inline(always)]
    pub fn from_stats(stats: &NodeStats, row_count: usize) -> Self {
        Self { row_count, weight: stats.weight, positive_count: stats.positive_count }
    }
}

impl SplitConstraints {
    pub fn new(options: &Options, root_weight: f64) -> Self {
        Self {
            is_multiway: options.multiway,
            max_intervals: options.max_intervals,
            max_branches: usize::MAX,
            min_leaf_rows: options.min_samples_leaf.max(1),
            min_leaf_weight: options.min_weight_fraction_leaf
                * root_weight
                * (1.0 - WEIGHT_TOLERANCE),
            min_positive_count: options
                .criterion
                .is_some_and(CriterionKind::requires_positive_mean)
                .into(),
        }
    }

    pub fn has_leaf_limits(&self) -> bool {
        self.min_leaf_rows > 1 || self.min_leaf_weight > 0.0 || self.min_positive_count > 0
    }

    /// Whether every split has two branches.
    pub fn is_binary(&self) -> bool {
        !self.is_multiway && self.max_intervals == 2
    }

    pub fn allows_branch(&self, size: BranchSize) -> bool {
        size.row_count >= self.min_leaf_rows
            && size.positive_count >= self.min_positive_count
            && (size.weight >= self.min_leaf_weight || self.min_leaf_weight == 0.0)
    }

    /// Whether both branches of a binary split are allowed. `get_sizes` gives the size of either
    /// branch and the size of both together.
    #[inline(always)]
    pub fn allows_split(&self, get_sizes: impl FnOnce() -> [BranchSize; 2]) -> bool {
        !self.has_leaf_limits() || {
            let [size, total] = get_sizes();
            let row_count = total.row_count - size.row_count;
            self.allows_branch(size)
                && self.allows_branch(BranchSize {
                    row_count,
                    weight: total.weight - size.weight,
                    positive_count: total.positive_count - size.positive_count,
                })
        }
    }
}
