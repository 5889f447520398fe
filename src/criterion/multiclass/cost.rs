//! The formulas that a criterion supplies for a vector of class weights.

use super::class_weight::ClassWeight;
use super::scan::RowScan;
use crate::criterion::accumulator::merge_stats;
use crate::criterion::node_stats::NodeStats;
use crate::criterion::score::Score;
use crate::error::Result;

/// A branch's cost, updated in O(1) as a row joins it. `aggregate` is a function of the class
/// weights, such as the sum of their squares, and is zero for an empty branch. A cost may omit any
/// term whose sum is the same for every partition of the node.
pub trait IncrementalCost: Sync {
    /// The aggregate is the maximum of one term for each class, and not their sum.
    const IS_MAXIMUM: bool = false;

    /// Updates `aggregate` as the weight of one class rises. `weights` is the increase, the old
    /// weight and the new one. `term` is storage for that class, and is initially zero.
    fn update_aggregate<W: ClassWeight>(
        &self,
        aggregate: &mut f64,
        term: &mut f64,
        weights: (W, W, W),
    );

    fn compute_cost<W: ClassWeight>(&self, weight: W, aggregate: f64) -> f64;

    /// The cost in a form whose terms are on the scale of `minority`: the weight of all classes but
    /// the node's majority class. `aggregate` covers only those classes.
    fn compute_separated_cost(&self, majority: f64, minority: f64, aggregate: f64) -> f64;
}

/// The methods with defaults are optional: a tiebreak, and faster kernels for unweighted counts.
pub trait MulticlassCost: IncrementalCost + Sized {
    /// The gain is the sum over the classes of the squared-error gain of their indicators.
    const IS_QUADRATIC: bool = false;

    /// The cost for `Score::tiebreak`.
    fn get_tiebreak(&self) -> Option<&impl IncrementalCost> {
        None::<&Self>
    }

    /// The cost of `left` plus the cost of `total - left`.
    #[inline(always)]
    fn compute_count_cost(_left: &[u32], _total: &[u32]) -> Option<f64> {
        None
    }

    /// See `AdditiveScorer::extend_left`.
    #[inline(always)]
    fn extend_left_counts(left: &mut [u32], bin: &[u32], _total: &[u32], _max_cost: f64) -> bool {
        merge_stats(left, bin);
        false
    }

    /// See `AdditiveScorer::scan_rows`. `W` is `u32`.
    #[inline(always)]
    fn scan_counts<W: ClassWeight>(_scan: &mut RowScan<W>) -> Option<Result<()>> {
        None
    }
}

/// Selects the form of a node's class costs, and bounds their rounding error.
#[derive(Clone, Copy)]
pub struct ClassPrecision {
    /// The node is so nearly pure that its gains are within the rounding error of its total weight.
    /// Costs then use `compute_separated_cost`.
    pub separates_majority: bool,
    /// The fraction of the node's weight that is not in its majority class.
    pub minority_fraction: f64,
    /// The node's minority weight if `separates_majority`, and otherwise its weight.
    pub reference_weight: f64,
    /// The terms of a cost are at most the cost itself plus this multiple of the reference weight.
    pub term_factor: f64,
}

impl ClassPrecision {
    /// `compute_term_factor` takes the reference weight.
    #[inline]
    pub fn new(
        node: &NodeStats,
        is_weighted: bool,
        compute_term_factor: impl Fn(f64) -> f64,
    ) -> Self {
        let minority_weight: f64 = node.classes[1..].iter().map(|count| count.weight).sum();
        let minority_fraction = minority_weight / node.weight;
        // Without weights, moving one row changes a cost by about the square of that fraction.
        let separates_majority = match is_weighted {
            true => minority_fraction < 1.0 / 16.0,
            false => minority_fraction * minority_fraction < 1e-10 * node.weight,
        };
        let reference_weight = if separates_majority { minority_weight } else { node.weight };
        let term_factor = compute_term_factor(reference_weight);
        Self { separates_majority, minority_fraction, reference_weight, term_factor }
    }

    /// The score of a branch, given its part of the reference weight.
    #[inline(always)]
    pub fn make_score(&self, cost: f64, reference_weight: f64) -> Score {
        Score::new(cost, cost.abs() + self.term_factor * reference_weight)
    }

    /// The sort key of a category of this `weight`, of which `class_weight` is in slot `order_index`.
    #[inline(always)]
    pub fn compute_order_key(
        &self,
        order_index: usize,
        class_weight: f64,
        weight: f64,
        sum_others: impl FnOnce() -> f64,
    ) -> f64 {
        if !self.separates_majority {
            return class_weight / weight;
        }
        // The majority's proportion rounds to 1, so its order is the reverse of the minority's.
        let class_weight = if order_index == 0 { -sum_others() } else { class_weight };
        class_weight / weight / self.minority_fraction
    }

    /// The score of all the branches of a split.
    #[inline(always)]
    pub fn make_split_score(&self, cost: f64) -> Score {
        self.make_score(cost, self.reference_weight)
    }

    /// The score of a branch. `weights` are by slot, so the node's majority class is the first.
    #[inline(always)]
    pub fn score_weights<W: ClassWeight>(
        &self,
        cost: &impl MulticlassCost,
        weights: impl Iterator<Item = W> + Clone,
    ) -> Score {
        let (branch_cost, reference_weight) = self.evaluate_cost(cost, weights.clone());
        let score = self.make_score(branch_cost, reference_weight);
        match cost.get_tiebreak() {
            Some(tiebreak) => score.with_tiebreak(self.evaluate_cost(tiebreak, weights).0),
            None => score,
        }
    }

    /// The cost of a branch, and its part of the reference weight.
    #[inline(always)]
    fn evaluate_cost<W: ClassWeight>(
        &self,
        cost: &impl IncrementalCost,
        mut weights: impl Iterator<Item = W>,
    ) -> (f64, f64) {
        let majority = if self.separates_majority { weights.next() } else { None };
        let (mut total, mut aggregate) = (W::zeroed(), 0.0);
        for weight in weights {
            total += weight;
            cost.update_aggregate(&mut aggregate, &mut 0.0, (weight, W::zeroed(), weight));
        }
        let branch_cost = match majority {
            Some(majority) => {
                cost.compute_separated_cost(majority.to_f64(), total.to_f64(), aggregate)
            }
            None => cost.compute_cost(total, aggregate),
        };
        (branch_cost, total.to_f64())
    }
}
