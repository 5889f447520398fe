//! Misclassification error. Gini breaks its many ties.

use super::classification::ClassCriterion;
use super::gini::GiniCost;
use super::multiclass::{ClassPrecision, ClassWeight, IncrementalCost, MulticlassCost};
use super::node_stats::NodeStats;
use super::scalar::{Moments, QuadraticCost, ScalarCost, ScalarSum};
use super::score::Score;
use crate::impurity::{ClassWeights, compute_misclassification_error};

#[derive(Default)]
pub struct Misclassification;

impl ClassCriterion for Misclassification {
    type BinaryCost = Self;
    type MulticlassCost = Self;

    fn compute_impurity(weights: impl ClassWeights) -> f64 {
        compute_misclassification_error(weights)
    }

    fn compute_loss(node: &NodeStats, class: f64, _: f64) -> f64 {
        f64::from(class != node.value)
    }

    fn make_binary_cost(_: ClassPrecision) -> Self {
        Self
    }

    fn compute_term_factor(_: &NodeStats, _: f64) -> f64 {
        1.0
    }
}

impl ScalarCost for Misclassification {
    #[inline(always)]
    fn compute_score<S: ScalarSum>(&self, moments: Moments) -> Score {
        let tiebreak = QuadraticCost::<2>.compute_score::<S>(moments).cost;
        Score::new(moments.sum.min(moments.weight - moments.sum), 2.0 * moments.magnitude)
            .with_tiebreak(tiebreak)
    }

    /// A split with zero gain can win by its tiebreak, so no threshold is excluded by its proxy.
    fn compute_proxy_per_gain(&self, _mean: f64) -> f64 {
        0.0
    }
}

impl MulticlassCost for Misclassification {
    fn get_tiebreak(&self) -> Option<&impl IncrementalCost> {
        Some(&GiniCost)
    }
}

/// The aggregate is the maximum class weight.
impl IncrementalCost for Misclassification {
    const IS_MAXIMUM: bool = true;

    #[inline(always)]
    fn update_aggregate<W: ClassWeight>(&self, max: &mut f64, _: &mut f64, weights: (W, W, W)) {
        *max = max.max(weights.2.to_f64());
    }

    #[inline(always)]
    fn compute_cost<W: ClassWeight>(&self, _: W, max_weight: f64) -> f64 {
        -max_weight
    }

    #[inline(always)]
    fn compute_separated_cost(&self, majority: f64, minority: f64, max_weight: f64) -> f64 {
        minority.min(minority - max_weight + majority)
    }
}
