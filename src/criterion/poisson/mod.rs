//! Poisson deviance. A node's value is its weighted mean, and its impurity is half the mean deviance.
//!
//! Scores use *relative deviations*, `target / node mean - 1`. A branch with weight `w` and mean
//! relative deviation `x` gains `node mean * w * ((1 + x) ln(1 + x) - x)`.

mod labels;

use fearless_simd::{Level, dispatch};

use super::bitset::{
    BitsetLabels, BitsetSearch, MASK_BATCH_SIZE, MaskSearch, convert_small_integer, count_rows,
};
use super::node_stats::NodeStats;
use super::scalar::{LabelAccessor, Moments, ScalarCost, ScalarScorer, ScalarSum};
use super::score::{Score, Tolerance};
use super::scorer::ScorerVisitor;
use super::{Criterion, NodeRows, iter_weighted_targets};
use crate::data::Dataset;
use crate::error::Result;
use crate::impurity::{compute_poisson_loss, compute_relative_deviance};
use crate::util::bits::iter_set_bits;
use crate::util::memory::Buffer;
use labels::{MIN_POSITIVE_DEVIATION, PoissonSum, RelativeTargets, WeightedRelativeTargets};

/// An upper bound on `-ln(1 + MIN_POSITIVE_DEVIATION)`.
const MAX_NEGATIVE_SLOPE: f64 = 40.0;

pub struct Poisson;

impl Criterion for Poisson {
    const BITSET_SEARCH: Option<BitsetSearch> = Some(
        |search, labels, node| dispatch!(search.simd, _ => search_masks(search, labels, node)),
    );

    fn compute_node_stats(
        data: &Dataset,
        rows: impl NodeRows,
        _: &NodeStats,
        _: &mut Buffer,
    ) -> Result<NodeStats> {
        Ok(compute_stats(iter_weighted_targets(data, rows)))
    }

    fn compute_masked_stats(
        labels: &BitsetLabels,
        row_mask: u64,
        _: &NodeStats,
        _: &mut [[f64; 2]],
    ) -> NodeStats {
        compute_stats(labels.iter_targets(row_mask))
    }

    fn compute_tolerance(_: &Dataset, node: &NodeStats, row_count: usize) -> Tolerance {
        Tolerance::new(false, row_count, MAX_NEGATIVE_SLOPE * node.get_cost())
    }

    /// The log-likelihood ratio is the gain over the dispersion, which the mean deviance estimates.
    fn compute_cost_per_bit(node: &NodeStats) -> f64 {
        2.0 * std::f64::consts::LN_2 * node.impurity
    }

    #[inline(always)]
    fn visit_scorer(
        data: &Dataset,
        node: &NodeStats,
        _: &mut Buffer,
        simd: Level,
        visitor: impl ScorerVisitor,
    ) -> Result<()> {
        let (targets, cost) = (RelativeTargets::new(data, node), PoissonCost { mean: node.value });
        let key_scale = (node.impurity / node.value).max(1e-300).sqrt().recip();
        match data.weights.as_deref() {
            None => {
                visitor.visit_additive(&ScalarScorer { labels: targets, cost, key_scale, simd })
            }
            Some(weights) => {
                let labels = WeightedRelativeTargets { targets, weights };
                visitor.visit_additive(&ScalarScorer { labels, cost, key_scale, simd })
            }
        }
    }
}

/// `rows` are pairs of a weight and a target.
fn compute_stats(rows: impl Iterator<Item = (f64, f64)> + Clone) -> NodeStats {
    /// The losses of smaller integer targets are computed once for each value.
    const COUNTED_TARGETS: usize = 32;
    let first = rows.clone().next().map_or(0.0, |row| row.1);
    let (mut weight, mut sum, mut positive_count, mut is_pure) = (0.0, 0.0, 0, true);
    for (row_weight, target) in rows.clone() {
        weight += row_weight;
        sum += row_weight * target;
        positive_count += u32::from(target > 0.0);
        is_pure &= target == first;
    }
    let mut value = if is_pure { first } else { sum / weight };
    // Relative deviations from a subnormal mean would overflow.
    is_pure |= value < f64::MIN_POSITIVE;
    let mut cost = 0.0;
    if !is_pure {
        let (mut target_weights, mut used_targets, mut residual) = ([0.0; COUNTED_TARGETS], 0, 0.0);
        for (row_weight, target) in rows {
            let index = target as i32 as usize % COUNTED_TARGETS;
            residual += row_weight * (target - value);
            if index as f64 == target {
                target_weights[index] += row_weight;
                used_targets |= 1 << index;
            } else {
                cost += row_weight * compute_poisson_loss(target, value);
            }
        }
        for index in iter_set_bits(used_targets) {
            cost += target_weights[index] * compute_poisson_loss(index as f64, value);
        }
        value += residual / weight;
    }
    let impurity = cost / weight;
    NodeStats { weight, value, impurity, is_pure, positive_count, ..NodeStats::default() }
}

struct PoissonCost {
    mean: f64,
}

impl PoissonCost {
    /// An upper bound on a branch's gain, from rational bounds on the logarithm. The two agree to
    /// second order in the mean relative deviation.
    #[inline(always)]
    fn bound_gain(&self, weight: f64, sum: f64) -> f64 {
        let (numerator, denominator) = match sum > 0.0 {
            true => (3.0 * weight + sum, weight * (6.0 * weight + 4.0 * sum)),
            false => (1.0, 2.0 * weight + if sum > -weight { sum } else { -weight }),
        };
        self.mean * sum * (sum * numerator / denominator)
    }
}

impl ScalarCost for PoissonCost {
    #[inline(always)]
    fn compute_score<S: ScalarSum>(&self, Moments { weight, sum, magnitude }: Moments) -> Score {
        let deviation = (sum / (weight + 1e-200)).max(MIN_POSITIVE_DEVIATION);
        let (deviance, slope) = compute_relative_deviance(deviation);
        Score::new(-self.mean * weight * deviance, self.mean * slope.abs() * magnitude)
    }

    /// The gain is at most the chi-squared statistic.
    fn compute_proxy_per_gain(&self, mean: f64) -> f64 {
        (1.0 + mean) / self.mean
    }

    #[inline(always)]
    fn exceeds_cost(&self, left: Moments, right: Moments, max_cost: f64) -> bool {
        self.bound_gain(left.weight, left.sum) + self.bound_gain(right.weight, right.sum)
            < -max_cost
    }
}

/// Bounds the gain of every candidate in vector lanes, and computes it only where it could win.
#[inline(always)]
fn search_masks(
    search: &mut MaskSearch,
    labels: &BitsetLabels,
    node: &NodeStats,
) -> Option<(usize, f64)> {
    let masked = search.node;
    let (relative, cost) =
        (RelativeTargets::new(labels.data, node), PoissonCost { mean: node.value });
    let positive_bits =
        iter_set_bits(masked.row_mask).map(|bit| u64::from(labels.targets[bit] > 0.0) << bit);
    let positive_mask = positive_bits.fold(0, |mask, bit| mask | bit);
    search.sum_centered_labels(|bit_index| relative.read_label(labels.rows[bit_index]));
    let (sums, mut max_gain): (&mut [f64], _) = (bytemuck::cast_slice_mut(search.sums), 0.0_f64);
    let masks = search.left_masks.as_chunks::<MASK_BATCH_SIZE>().0.iter();
    for (sums, lefts) in sums.as_chunks_mut::<MASK_BATCH_SIZE>().0.iter_mut().zip(masks) {
        let (left_sums, mut candidates) = (std::mem::replace(sums, [-1.0; _]), 0);
        for lane in 0..MASK_BATCH_SIZE {
            let (left, left_count) = (lefts[lane], count_rows(lefts[lane] & masked.row_mask));
            let (weight, sum) = (convert_small_integer(left_count), left_sums[lane]);
            let bound = cost.bound_gain(weight, sum) + cost.bound_gain(node.weight - weight, -sum);
            let is_candidate = masked.allows_left_count(left_count)
                & (positive_mask & left != 0)
                & (positive_mask & !left != 0)
                & (bound >= max_gain - 2.0 * masked.tolerance);
            candidates |= u64::from(is_candidate) << lane;
        }
        for lane in iter_set_bits(candidates) {
            let weight = convert_small_integer(count_rows(lefts[lane] & masked.row_mask));
            let branches = [(weight, left_sums[lane]), (node.weight - weight, -left_sums[lane])];
            let [left, right] = branches.map(|(weight, sum)| {
                cost.compute_score::<PoissonSum>(Moments { weight, sum, magnitude: 0.0 }).cost
            });
            sums[lane] = (left + right).abs();
            max_gain = max_gain.max(sums[lane]);
        }
    }
    search.find_first_best(|gain, _| gain)
}
