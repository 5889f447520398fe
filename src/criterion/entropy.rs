//! Entropy in bits, and gain ratio, which differs only in how features are compared.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::dispatch;

use super::bitset::{BitsetLabels, BitsetSearch, MAX_BITSET_ROWS, MaskSearch};
use super::classification::ClassCriterion;
use super::multiclass::{ClassPrecision, ClassWeight, IncrementalCost, MulticlassCost};
use super::node_stats::NodeStats;
use super::scalar::{Moments, ScalarCost, ScalarSum};
use super::score::Score;
use crate::impurity::{ClassWeights, LogTable, compute_entropy, x_log_x};

pub struct Entropy<const USES_GAIN_RATIO: bool = false>;
pub type GainRatio = Entropy<true>;

impl<const USES_GAIN_RATIO: bool> ClassCriterion for Entropy<USES_GAIN_RATIO> {
    type BinaryCost = BinaryEntropyCost;
    type MulticlassCost = EntropyCost;
    const USES_GAIN_RATIO: bool = USES_GAIN_RATIO;
    const BITSET_SEARCH: Option<BitsetSearch> = Some(
        |search, labels, node| dispatch!(search.simd, _ => search_masks(search, labels, node)),
    );

    fn compute_impurity(weights: impl ClassWeights) -> f64 {
        compute_entropy(weights)
    }

    /// Log-loss, which is 10 bits for a class that the node doesn't have.
    fn compute_loss(_: &NodeStats, _: f64, probability: f64) -> f64 {
        if probability > 0.0 { -probability.log2() } else { 10.0 }
    }

    fn make_binary_cost(precision: ClassPrecision) -> BinaryEntropyCost {
        BinaryEntropyCost { cost: EntropyCost::default(), precision }
    }

    /// The binary exponents bound the logarithms in a cost's terms.
    fn compute_term_factor(node: &NodeStats, reference_weight: f64) -> f64 {
        let get_exponent = |weight: f64| f64::from(((weight.to_bits() >> 52) as i32 - 1023).abs());
        5.0 + get_exponent(node.weight).max(get_exponent(reference_weight))
    }

    /// Information gain in nats is at most the chi-squared statistic.
    fn compute_gain_per_weight(_: &NodeStats, min_proportion: f64) -> f64 {
        LOG2_E * (min_proportion.recip() - 1.0)
    }

    fn has_bin_bounds(class_count: usize) -> bool {
        class_count == 2
    }

    fn compute_cost_per_bit(_: &NodeStats) -> f64 {
        1.0
    }
}

#[derive(Default)]
pub struct EntropyCost(LogTable);

pub struct BinaryEntropyCost {
    cost: EntropyCost,
    precision: ClassPrecision,
}

impl ScalarCost for BinaryEntropyCost {
    #[inline(always)]
    fn compute_score<S: ScalarSum>(&self, Moments { weight, sum, .. }: Moments) -> Score {
        if self.precision.separates_majority {
            let (majority, minority) = ((weight - sum).max(0.0), sum.max(0.0));
            let cost = self.cost.compute_separated_cost(majority, minority, x_log_x(minority));
            return self.precision.make_score(cost, minority);
        }
        let term = |x: f64| if S::IS_INTEGER { self.cost.0.get_term(x as u32) } else { x_log_x(x) };
        self.precision.make_score(term(weight) - term(sum) - term(weight - sum), weight)
    }

    /// Information gain in nats is at most the chi-squared statistic.
    fn compute_proxy_per_gain(&self, mean: f64) -> f64 {
        mean * (1.0 - mean) * LN_2
    }
}

impl MulticlassCost for EntropyCost {}

/// The aggregate is the sum of `x_log_x` over the classes.
impl IncrementalCost for EntropyCost {
    #[inline(always)]
    fn update_aggregate<W: ClassWeight>(&self, sum: &mut f64, term: &mut f64, weights: (W, W, W)) {
        let new_term = weights.2.x_log_x(self.0);
        *sum += new_term - std::mem::replace(term, new_term);
    }

    #[inline(always)]
    fn compute_cost<W: ClassWeight>(&self, weight: W, term_sum: f64) -> f64 {
        weight.x_log_x(self.0) - term_sum
    }

    #[inline(always)]
    fn compute_separated_cost(&self, majority: f64, minority: f64, term_sum: f64) -> f64 {
        if minority == 0.0 {
            return 0.0;
        }
        let majority_term =
            if majority > 0.0 { majority * (minority / majority).ln_1p() } else { 0.0 };
        minority * (majority + minority).log2() - term_sum + majority_term * LOG2_E
    }
}

/// The gain is the entropy of the branch, minus its entropy conditional on the class.
#[inline(always)]
fn search_masks(
    search: &mut MaskSearch,
    labels: &BitsetLabels,
    node: &NodeStats,
) -> Option<(usize, f64)> {
    let row_mask = search.node.row_mask;
    let logs = LogTable::default();
    let gains: &mut [f64] = bytemuck::cast_slice_mut(search.sums);
    gains.fill(0.0);
    let mut terms_by_left_count = [0.0; MAX_BITSET_ROWS + 1];
    let classes = labels.iter_class_masks(node, row_mask).filter(|mask| mask.count_ones() > 1);
    for (mask, sign) in classes.map(|mask| (mask, -1.0)).chain([(row_mask, 1.0)]) {
        let count = mask.count_ones();
        for (left, term) in (0..=count).zip(&mut terms_by_left_count) {
            *term =
                sign * (logs.get_term(count) - (logs.get_term(left) + logs.get_term(count - left)));
        }
        for (gain, left_mask) in gains.iter_mut().zip(search.left_masks) {
            *gain += terms_by_left_count[(left_mask & mask).count_ones() as usize];
        }
    }
    search.find_first_best(|gain, _| gain.abs())
}
