//! The formulas that a criterion supplies for scalar sums.

use super::sums::{Moments, ScalarSum};
use crate::criterion::score::Score;

/// A cost that is a concave function of a branch's `Moments`. For two classes, the sum is the weight
/// of the node's minority class.
pub trait ScalarCost: Sync {
    /// The gain is proportional to the gain proxy, so that no second bound is worth evaluating.
    const IS_PROXY_EXACT: bool = false;

    /// See `AdditiveScorer::compute_score`. `moments` are from a sum of type `S`.
    fn compute_score<S: ScalarSum>(&self, moments: Moments) -> Score;

    /// A lower bound on `total weight * gain proxy / gain`, in a node whose mean target is `mean`.
    /// Zero disables the bound.
    fn compute_proxy_per_gain(&self, mean: f64) -> f64;

    #[inline(always)]
    fn compute_split_score<S: ScalarSum>(&self, left: Moments, right: Moments) -> Score {
        self.compute_score::<S>(left) + self.compute_score::<S>(right)
    }

    /// Whether a test cheaper than `compute_score` shows that a split's cost exceeds `max_cost`.
    #[inline(always)]
    fn exceeds_cost(&self, _left: Moments, _right: Moments, _max_cost: f64) -> bool {
        false
    }
}

/// `-FACTOR * sum² / weight`: squared error with `FACTOR` 1, and two-class Gini with `FACTOR` 2.
pub struct QuadraticCost<const FACTOR: u8>;

impl<const FACTOR: u8> ScalarCost for QuadraticCost<FACTOR> {
    const IS_PROXY_EXACT: bool = true;

    #[inline(always)]
    fn compute_score<S: ScalarSum>(&self, Moments { weight, sum, magnitude }: Moments) -> Score {
        let slope = f64::from(FACTOR) * sum / (weight + 1e-200);
        Score::new(-slope * sum, slope.abs() * magnitude)
    }

    fn compute_proxy_per_gain(&self, _mean: f64) -> f64 {
        f64::from(FACTOR).recip()
    }

    /// One division serves both branches.
    #[inline(always)]
    fn compute_split_score<S: ScalarSum>(&self, left: Moments, right: Moments) -> Score {
        let factor = f64::from(FACTOR) / (left.weight * right.weight + 1e-300);
        let (left_slope, right_slope) =
            (left.sum * right.weight * factor, right.sum * left.weight * factor);
        let scale = left_slope.abs() * left.magnitude + right_slope.abs() * right.magnitude;
        Score::new(-(left_slope * left.sum + right_slope * right.sum), scale)
    }

    /// Compares fractions, with no division.
    #[inline(always)]
    fn exceeds_cost(&self, left: Moments, right: Moments, max_cost: f64) -> bool {
        let numerator = left.sum * left.sum * right.weight + right.sum * right.sum * left.weight;
        -f64::from(FACTOR) * numerator > max_cost * (left.weight * right.weight)
    }
}
