//! The state of one node's search that is independent of the criterion.

use smallvec::SmallVec;

use super::candidate::{CandidateKind, SplitCandidate};
use super::constraints::{BranchSize, SplitConstraints};
use crate::criterion::{MAX_AMPLIFICATION, MonotonicConstraint, Score, Tolerance};
use crate::impurity::compute_entropy;
use crate::util::context::ExecutionContext;

pub struct NodeSearch<'a> {
    pub size: BranchSize,
    pub constraints: SplitConstraints,
    pub tolerance: Tolerance,
    /// Every feature's best split is required, with its split information, and not only the best of
    /// all features.
    pub needs_all_features: bool,
    /// `Criterion::compute_gain_per_weight`, or infinity if no search will use it.
    pub gain_per_weight: f64,
    pub context: &'a ExecutionContext<'a>,
}

/// The input and output of the search of one feature.
pub struct FeatureBest {
    /// The score to improve on.
    pub incumbent: Score,
    pub monotonic: MonotonicConstraint,
    /// If set, one split is drawn with this seed, and none is searched for.
    pub random_seed: Option<u64>,
    pub candidate: Option<SplitCandidate>,
}

pub type BranchWeights = SmallVec<f64, 2>;

impl NodeSearch<'_> {
    /// Whether a binary split satisfies the limits on leaf size. `get_size` gives either branch.
    #[inline(always)]
    pub fn allows_split(&self, get_size: impl FnOnce() -> BranchSize) -> bool {
        self.constraints.allows_split(|| [get_size(), self.size])
    }

    /// Whether the rest of the node, without a branch of this `weight`, is too light to be obtained
    /// by subtraction.
    #[inline(always)]
    pub fn is_complement_light(&self, weight: f64) -> bool {
        (self.size.weight - weight) * MAX_AMPLIFICATION < self.size.weight
    }

    /// An upper bound on the gain of a binary split that has a branch of at most this `weight`.
    #[inline(always)]
    pub fn bound_branch_gain(&self, weight: f64) -> f64 {
        let other_weight = self.size.weight * (1.0 - self.tolerance.relative) - weight;
        let bound = self.gain_per_weight * weight * self.size.weight / other_weight * (1.0 + 1e-6);
        if bound > 0.0 { bound } else { f64::INFINITY }
    }

    /// The branch weights of a binary split, given one of them and a function that sums the other.
    pub fn complete_weights(&self, weight: f64, sum_other: impl FnOnce() -> f64) -> BranchWeights {
        let other =
            if self.is_complement_light(weight) { sum_other() } else { self.size.weight - weight };
        SmallVec::inline([weight, other])
    }

    /// `describe` returns the candidate's `description_bits` and the weights of its branches. The
    /// splitter sets its `feature` and `gain`.
    #[inline(always)]
    pub fn make_candidate(
        &self,
        kind: CandidateKind,
        missing_branch: Option<u32>,
        score: Score,
        describe: impl FnOnce() -> (f64, BranchWeights),
    ) -> SplitCandidate {
        let mut candidate = SplitCandidate::new(kind, missing_branch, score);
        if self.needs_all_features {
            let (description_bits, weights) = describe();
            candidate.description_bits = description_bits;
            candidate.split_info = compute_entropy(weights.iter().copied());
        }
        candidate
    }

    /// The cost that `score` saves over `node_score`, or zero if that is within rounding error.
    #[inline(always)]
    pub fn compute_gain(&self, node_score: Score, score: Score) -> f64 {
        let gain = node_score.cost - score.cost;
        if gain > score.compute_margin(node_score, self.tolerance) { gain } else { 0.0 }
    }
}
