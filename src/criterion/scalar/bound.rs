//! Upper bounds on the gain of a threshold, for scalar sums.
//!
//! The *centered sum* of a threshold is the left sum minus the left weight times the node's mean.
//! Its *gain proxy* is `centered sum² / (left weight * right weight)`. Each `ScalarCost` bounds its
//! gain by a multiple of the proxy.

use super::label_accessor::LabelAccessor;
use super::sums::{Moments, ScalarSum};
use crate::criterion::scan::ThresholdSelector;
use crate::criterion::score::Tolerance;

pub struct GainBound {
    pub total: Moments,
    /// The total weight less its rounding error, so that no right weight is overestimated.
    min_total_weight: f64,
    mean: f64,
    node_cost: f64,
    /// The least gain proxy for each unit of gain.
    proxy_per_gain: f64,
}

impl GainBound {
    #[inline(always)]
    pub fn new(
        total: Moments,
        node_cost: f64,
        tolerance: Tolerance,
        get_proxy_per_gain: impl Fn(f64) -> f64,
    ) -> Self {
        let mean = total.sum / total.weight;
        let min_total_weight = total.weight * (1.0 - tolerance.relative);
        Self {
            total,
            min_total_weight,
            mean,
            node_cost,
            proxy_per_gain: get_proxy_per_gain(mean) / total.weight,
        }
    }

    /// A threshold with a lower gain proxy can't improve on `selector.best`.
    #[inline(always)]
    pub fn compute_min_proxy(&self, selector: &ThresholdSelector) -> f64 {
        let gain = self.node_cost - selector.best.get_max_cost();
        if gain > 0.0 { gain * self.proxy_per_gain * (1.0 - 1e-9) } else { 0.0 }
    }

    /// The greatest gain of a threshold with this gain proxy.
    #[inline(always)]
    pub fn convert_to_gain(&self, proxy: f64) -> f64 {
        proxy * self.proxy_per_gain.recip()
    }

    #[inline(always)]
    fn compute_centered_sum(&self, left: Moments) -> f64 {
        left.sum - left.weight * self.mean
    }

    #[inline(always)]
    fn compute_weight_product(&self, left: Moments) -> f64 {
        left.weight * (self.min_total_weight - left.weight)
    }

    /// The gain proxy, as numerator and denominator.
    #[inline(always)]
    pub fn compute_proxy(&self, left: Moments) -> (f64, f64) {
        let centered_sum = self.compute_centered_sum(left);
        (centered_sum * centered_sum, self.compute_weight_product(left))
    }

    /// An upper bound on the gain proxy within a block, and the proxy at its end. `start` and `end`
    /// are the left sums before and after the block.
    #[inline(always)]
    pub fn bound_block<A: LabelAccessor>(&self, start: A::Sum, end: A::Sum) -> (f64, f64) {
        // Unlike `f64::max`, this compiles to one vector instruction.
        let max = |a: f64, b: f64| if a > b { a } else { b };
        let positive_sum = (end - start).get_positive_sum();
        let (start, end) = (start.get_moments(), end.get_moments());
        // Centered targets have a non-zero mean where the node's value was rounded.
        let max_increase = match A::IS_BINARY {
            true => positive_sum * (1.0 - self.mean),
            false => positive_sum + max(-self.mean, 0.0) * (end.weight - start.weight),
        };
        let max_magnitude = max(
            self.compute_centered_sum(start) + max_increase,
            max_increase - self.compute_centered_sum(end),
        );
        let (end_square, end_product) = self.compute_proxy(end);
        let min_product = max(-max(-self.compute_weight_product(start), -end_product), 1e-300);
        (max_magnitude * max_magnitude / min_product, end_square / max(end_product, 1e-300))
    }
}
