//! Squared error. A node's value is its weighted mean, and its impurity is the variance.

use fearless_simd::{Level, dispatch};
use smallvec::SmallVec;

use super::bitset::{BitsetLabels, BitsetSearch, MaskSearch};
use super::node_stats::NodeStats;
use super::scalar::{CenteredTargets, QuadraticCost, ScalarScorer, WeightedTargets};
use super::score::Tolerance;
use super::scorer::ScorerVisitor;
use super::{Criterion, NodeRows, iter_weighted_targets};
use crate::data::Dataset;
use crate::error::Result;
use crate::index::packed_row::{PackedRow, get_row_index};
use crate::util::memory::Buffer;

/// Below this product of a node's cost and squared weight, the terms of a score could underflow, so
/// the targets are scaled until the greatest deviation from the mean is 2^`SCALED_EXPONENT`.
const MIN_UNSCALED_PRODUCT: f64 = 1e-200;
const SCALED_EXPONENT: f64 = 100.0;

pub struct SquaredError;

impl Criterion for SquaredError {
    const IS_QUADRATIC: bool = true;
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

    #[inline(always)]
    fn compute_masked_stats(
        labels: &BitsetLabels,
        row_mask: u64,
        _: &NodeStats,
        _: &mut [[f64; 2]],
    ) -> NodeStats {
        compute_stats(labels.iter_targets(row_mask))
    }

    fn compute_tolerance(_: &Dataset, node: &NodeStats, row_count: usize) -> Tolerance {
        Tolerance::new(false, row_count, node.get_cost())
    }

    /// Converts through the chi-squared statistic, which is the gain divided by the variance.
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
        let targets = CenteredTargets {
            targets: data.target.get_numbers(),
            mean: node.value,
            scale: node.get_target_scale(),
        };
        let (cost, key_scale) = (QuadraticCost::<1>, node.impurity.max(1e-300).sqrt().recip());
        match data.weights.as_deref() {
            None => {
                visitor.visit_additive(&ScalarScorer { labels: targets, cost, key_scale, simd })
            }
            Some(weights) => {
                let labels = WeightedTargets { targets, weights };
                visitor.visit_additive(&ScalarScorer { labels, cost, key_scale, simd })
            }
        }
    }

    /// The greatest squared deviation from the mean.
    fn compute_gain_per_weight(data: &Dataset, node: &NodeStats, rows: &[PackedRow]) -> f64 {
        let targets = rows.iter().map(|&row| data.target.get_numbers()[get_row_index(row)]);
        let deviations = targets.map(|target| (target - node.value).abs());
        let max_deviation =
            deviations.fold(0.0, |max, deviation| if deviation > max { deviation } else { max });
        // The node's value is the mean to within its last bit.
        ((max_deviation + (node.value.abs().next_up() - node.value.abs()))
            * node.get_target_scale())
        .powi(2)
    }

    /// For a few rows: the gain of the best threshold on the target itself.
    fn compute_max_gain(data: &Dataset, node: &NodeStats, rows: &[PackedRow]) -> f64 {
        const MAX_SORTED_ROWS: usize = 8;
        if rows.len() > MAX_SORTED_ROWS {
            return node.get_cost();
        }
        let targets = data.target.get_numbers();
        let centered = rows
            .iter()
            .map(|&row| (targets[get_row_index(row)] - node.value) * node.get_target_scale());
        let mut centered: SmallVec<f64, MAX_SORTED_ROWS> = centered.collect();
        centered.sort_unstable_by(f64::total_cmp);
        let mean = centered.iter().sum::<f64>() / node.weight;
        let (mut left_sum, mut max_gain) = (0.0, 0.0_f64);
        for (left_count, target) in (1..rows.len()).zip(centered) {
            left_sum += target - mean;
            max_gain = max_gain.max(compute_gain(left_sum, left_count as f64, node.weight));
        }
        max_gain
    }
}

/// `rows` are pairs of a weight and a target. The targets are shifted by the first one, so that a
/// large offset loses no precision.
#[inline(always)]
fn compute_stats(rows: impl Iterator<Item = (f64, f64)> + Clone) -> NodeStats {
    let origin = rows.clone().next().map_or(0.0, |row| row.1);
    let (mut weight, mut sum, mut is_pure) = (0.0, 0.0, true);
    for (row_weight, target) in rows.clone() {
        weight += row_weight;
        sum += row_weight * (target - origin);
        is_pure &= target == origin;
    }
    if is_pure {
        return NodeStats { weight, value: origin + 0.0, is_pure, ..NodeStats::default() };
    }
    let shift = sum / weight;
    let deviations = rows.map(|(weight, target)| (weight, target - origin - shift));
    let sum_squares = |scale: f64| -> f64 {
        deviations.clone().map(|(weight, deviation)| weight * (deviation * scale).powi(2)).sum()
    };
    let mut stats = NodeStats { weight, value: origin + shift, is_pure, ..NodeStats::default() };
    let mut cost = sum_squares(1.0);
    if cost * weight * weight < MIN_UNSCALED_PRODUCT {
        let max_deviation = deviations.clone().fold(0.0, |max: f64, row| max.max(row.1.abs()));
        stats.scale_exponent = (SCALED_EXPONENT - max_deviation.log2()).clamp(0.0, 1000.0) as i16;
        cost = sum_squares(stats.get_target_scale());
    }
    stats.impurity = cost / weight;
    stats
}

/// `left_sum` is the sum of the left branch's targets, centered on the node's mean.
#[inline(always)]
fn compute_gain(left_sum: f64, left_count: f64, row_count: f64) -> f64 {
    left_sum * left_sum * row_count / (left_count * (row_count - left_count))
}

#[inline(always)]
fn search_masks(
    search: &mut MaskSearch,
    labels: &BitsetLabels,
    node: &NodeStats,
) -> Option<(usize, f64)> {
    let (mean, scale) = (node.value, node.get_target_scale());
    search.sum_centered_labels(|bit_index| (labels.targets[bit_index] - mean) * scale);
    search.find_first_best(|left_sum, left_count| compute_gain(left_sum, left_count, node.weight))
}
