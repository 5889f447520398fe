//! Absolute error. A node's value is its weighted median, and its impurity is the mean absolute
//! deviation from that.
//!
//! A branch's score is its negated gain: the error that its own median saves over the node's. Only
//! the targets between the two medians enter it, so outliers don't reduce its precision.

mod rank_set;
mod unweighted;
mod weighted;

use fearless_simd::Level;
use smallvec::SmallVec;

use super::node_stats::NodeStats;
use super::row_scorer::RowBranch;
use super::score::Tolerance;
use super::scorer::ScorerVisitor;
use super::{Criterion, NodeRows};
use crate::data::Dataset;
use crate::error::Result;
use crate::index::packed_row::{PackedRow, get_row_index};
use crate::util::float::WEIGHT_TOLERANCE;
use crate::util::memory::Buffer;
use unweighted::UnweightedScorer;
use weighted::WeightedScorer;

/// Categories are ordered by their median, and by their mean sign of deviation from the node's.
const ORDER_COUNT: usize = 2;

pub struct AbsoluteError;

impl Criterion for AbsoluteError {
    const RELATIVE_WORK: usize = 16;

    fn compute_node_stats(
        data: &Dataset,
        rows: impl NodeRows,
        _: &NodeStats,
        buffer: &mut Buffer,
    ) -> Result<NodeStats> {
        let (targets, pairs) = (data.target.get_numbers(), buffer.get_slice(rows.clone().count())?);
        for (pair, row) in pairs.iter_mut().zip(rows.map(get_row_index)) {
            *pair = [targets[row], data.get_weight(row)];
        }
        let weight: f64 = pairs.iter().map(|pair| pair[1]).sum();
        let value = match data.weights {
            Some(_) => compute_weighted_median(pairs, weight),
            None => compute_median(pairs),
        };
        let cost: f64 = pairs.iter().map(|[target, weight]| weight * (target - value).abs()).sum();
        let is_pure = pairs.iter().all(|pair| pair[0] == value);
        bytemuck::fill_zeroes(pairs);
        Ok(NodeStats { weight, value, impurity: cost / weight, is_pure, ..NodeStats::default() })
    }

    fn compute_tolerance(_: &Dataset, node: &NodeStats, row_count: usize) -> Tolerance {
        Tolerance::new(false, row_count, 4.0 * node.get_cost())
    }

    /// Under Laplace errors, the log-likelihood ratio of a split is its gain over the impurity.
    fn compute_cost_per_bit(node: &NodeStats) -> f64 {
        std::f64::consts::LN_2 * node.impurity
    }

    fn visit_scorer(
        data: &Dataset,
        node: &NodeStats,
        buffer: &mut Buffer,
        _: Level,
        visitor: impl ScorerVisitor,
    ) -> Result<()> {
        let (ranked, terms) = RankedTargets::new(data, node, visitor.iter_rows(), buffer)?;
        match data.weights {
            Some(_) => visitor.visit_rows(&WeightedScorer::new(ranked, terms)),
            None => visitor.visit_rows(&UnweightedScorer::new(ranked, terms, node.get_cost())),
        }
    }

    /// For a few rows: the gain of the best threshold on the target itself.
    fn compute_max_gain(data: &Dataset, node: &NodeStats, rows: &[PackedRow]) -> f64 {
        const MAX_SORTED_ROWS: usize = 8;
        if rows.len() > MAX_SORTED_ROWS {
            return node.get_cost();
        }
        let targets = rows.iter().map(|&row| data.target.get_numbers()[get_row_index(row)]);
        let mut targets: SmallVec<f64, MAX_SORTED_ROWS> = targets.collect();
        targets.sort_unstable_by(f64::total_cmp);
        let compute_gain = |branch: &[f64]| -> f64 {
            // The point of the interval of medians that is nearest to the node's median.
            let median = node.value.clamp(branch[(branch.len() - 1) / 2], branch[branch.len() / 2]);
            let (low, high) = (median.min(node.value), median.max(node.value));
            let clamped = branch.iter().map(|target| target.clamp(low, high));
            clamped.map(|target| (target - node.value).abs() - (target - median).abs()).sum()
        };
        let splits = (1..targets.len()).map(|left_len| targets.split_at(left_len));
        splits.map(|(left, right)| compute_gain(left) + compute_gain(right)).fold(0.0, f64::max)
    }
}

/// Each of `pairs` is a target and its weight, which is ignored.
fn compute_median(pairs: &mut [[f64; 2]]) -> f64 {
    let (middle, is_odd) = (pairs.len() / 2, pairs.len() % 2 == 1);
    let (lower, &mut [upper, _], _) =
        pairs.select_nth_unstable_by(middle, |a, b| a[0].total_cmp(&b[0]));
    if is_odd { upper } else { lower.iter().fold(f64::MIN, |max, p| max.max(p[0])).midpoint(upper) }
}

/// The midpoint of the interval that minimizes the absolute error, as in scikit-learn.
fn compute_weighted_median(pairs: &mut [[f64; 2]], total_weight: f64) -> f64 {
    pairs.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
    let [lower, upper] = [-WEIGHT_TOLERANCE, WEIGHT_TOLERANCE].map(|offset| {
        let mut remaining = total_weight * (0.5 + offset);
        let is_reached = |pair: &&[f64; 2]| {
            remaining -= pair[1];
            remaining <= 0.0
        };
        pairs.iter().find(is_reached).unwrap_or(&pairs[pairs.len() - 1])[0]
    });
    lower.midpoint(upper)
}

/// A node's rows in order of target. Ranks start at 1, between two sentinels.
struct RankedTargets<'a> {
    data: &'a Dataset<'a>,
    /// By row index. Only the entries of the node's rows are valid.
    ranks: &'a [u32],
    /// By rank. The sentinels have `median`.
    targets: &'a [f64],
    median: f64,
}

impl<'a> RankedTargets<'a> {
    /// Also returns, by rank, the deviation from the median and the weight.
    fn new(
        data: &'a Dataset,
        node: &NodeStats,
        rows: impl NodeRows,
        buffer: &'a mut Buffer,
    ) -> Result<(Self, &'a mut [[f64; 2]])> {
        let (len, median) = (rows.clone().count() + 2, node.value);
        let storage = buffer.get_slice::<f64>(3 * len + data.get_row_count().div_ceil(2))?;
        let (targets, storage) = storage.split_at_mut(len);
        let (terms, ranks) = storage.split_at_mut(2 * len);
        let (terms, ranks) = (terms.as_chunks_mut().0, bytemuck::cast_slice_mut(ranks));
        let pairs = &mut terms[1..len - 1];
        for (pair, row) in pairs.iter_mut().zip(rows.map(get_row_index)) {
            *pair = [data.target.get_numbers()[row], row as f64];
        }
        pairs.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
        for (rank, pair) in (1..).zip(pairs) {
            let (target, row) = (pair[0], pair[1] as usize);
            (ranks[row], targets[rank]) = (rank as u32, target);
            *pair = [target - median, data.get_weight(row)];
        }
        for sentinel in [0, len - 1] {
            (targets[sentinel], terms[sentinel]) = (median, [0.0; 2]);
        }
        Ok((Self { data, ranks, targets, median }, terms))
    }

    #[inline(always)]
    fn get_rank(&self, row: PackedRow) -> usize {
        self.ranks[get_row_index(row)] as usize
    }

    fn get_row_count(&self) -> usize {
        self.targets.len() - 2
    }

    fn count_targets_below(&self, value: f64) -> usize {
        self.targets[1..=self.get_row_count()].partition_point(|&target| target < value)
    }

    /// See `RowScorer::compute_order_key`.
    fn compute_order_key(
        &self,
        rows: &[PackedRow],
        order_index: usize,
        scratch: &mut impl RowBranch,
    ) -> f64 {
        if order_index == 0 {
            scratch.add_rows(rows);
            let median = scratch.compute_value();
            scratch.remove_rows(rows);
            return self.count_targets_below(median) as f64;
        }
        let (mut weight, mut sign_sum) = (0.0, 0.0);
        for row in rows.iter().map(|&row| get_row_index(row)) {
            let target = self.data.target.get_numbers()[row];
            let sign = f64::from(target > self.median) - f64::from(target < self.median);
            weight += self.data.get_weight(row);
            sign_sum += self.data.get_weight(row) * sign;
        }
        sign_sum / weight
    }
}
