//! The scorer for two classes and for regression, whose statistics are one running sum.
//! Its scan bounds the gain in each block of a presorted column, and skips most blocks.

mod bound;
mod cost;
mod label_accessor;
mod sums;

use fearless_simd::{Level, dispatch};

pub use cost::{QuadraticCost, ScalarCost};
pub use label_accessor::{
    BinaryCounts, CenteredTargets, LabelAccessor, PackedLabels, TwoOfManyLabels, WeightedBinary,
    WeightedTargets,
};
pub use sums::{Moments, ScalarSum};

use super::scan::blocks::{MAX_UNBLOCKED_ROWS, visit_blocks, with_block_size};
use super::scan::{ScanBuffers, ThresholdSelector};
use super::score::{Score, Tolerance};
use super::scorer::{AdditiveScorer, BinBounds, MAX_AMPLIFICATION};
use crate::error::Result;
use crate::index::PackedRow;
use bound::GainBound;

pub struct ScalarScorer<A, C> {
    pub labels: A,
    pub cost: C,
    /// The factor from a mean label to a category's sort key.
    pub key_scale: f64,
    pub simd: Level,
}

impl<A: LabelAccessor, C: ScalarCost> ScalarScorer<A, C> {
    #[inline(always)]
    fn subtract_moments(total: Moments, left: Moments) -> Moments {
        // Cancellation can reduce the weight of a very light branch to zero.
        let (weight, min_weight) = (total.weight - left.weight, total.weight * 1e-15);
        let weight = if A::Sum::IS_INTEGER || weight > min_weight { weight } else { min_weight };
        Moments {
            weight,
            sum: total.sum - left.sum,
            magnitude: (total.magnitude - left.magnitude).abs(),
        }
    }

    #[inline(always)]
    fn score_branches(&self, left: Moments, right: Moments) -> Score {
        self.cost.compute_split_score::<A::Sum>(left, right)
    }

    #[inline(always)]
    fn compute_mean_value(&self, moments: Moments) -> f64 {
        self.labels.to_value(moments.sum / moments.weight)
    }

    /// Passes a threshold to `selector`. `summed` is its right branch if `IS_RIGHT`, and otherwise
    /// its left; the other branch is obtained by subtraction.
    #[inline(always)]
    fn evaluate_threshold<const IS_RIGHT: bool>(
        &self,
        selector: &mut ThresholdSelector,
        left_len: usize,
        summed: Moments,
        total: Moments,
    ) {
        let other = Self::subtract_moments(total, summed);
        if !C::IS_PROXY_EXACT && self.cost.exceeds_cost(summed, other, selector.best.get_max_cost())
        {
            return;
        }
        let branches = if IS_RIGHT { [other, summed] } else { [summed, other] };
        if selector
            .best
            .monotonic
            .allows_values(|| branches.map(|branch| self.compute_mean_value(branch)))
        {
            let amplification = if A::Sum::IS_INTEGER { 1.0 } else { total.weight / other.weight };
            selector.update_best(
                left_len,
                self.score_branches(summed, other).amplify_error(amplification),
            );
        }
    }

    /// Evaluates the last thresholds, whose right branch is too light to obtain by subtraction, from
    /// the end. Returns the number of thresholds that remain.
    #[inline(always)]
    fn scan_light_suffix(
        &self,
        selector: &mut ThresholdSelector,
        bound: &GainBound,
        mut right: A::Sum,
    ) -> usize {
        let max_weight = bound.total.weight / MAX_AMPLIFICATION;
        let mut min_proxy = bound.compute_min_proxy(selector);
        for (left_len, &row) in selector.rows.iter().enumerate().skip(1).rev() {
            right += A::to_sum(self.labels.read_label(row));
            if right.get_moments().weight >= max_weight {
                return left_len;
            }
            let (numerator, denominator) = bound.compute_proxy(right.get_moments());
            if numerator >= min_proxy * denominator {
                self.evaluate_threshold::<true>(
                    selector,
                    left_len,
                    right.get_moments(),
                    bound.total,
                );
                min_proxy = bound.compute_min_proxy(selector);
            }
        }
        0
    }

    /// Fills `prefix_sums` with the left sum before each block, and after the last.
    #[inline(always)]
    fn sum_blocks<const BLOCK: usize>(
        &self,
        rows: &[PackedRow],
        mut left: A::Sum,
        prefix_sums: &mut [A::Sum],
    ) {
        let (blocks, remainder) = rows.as_chunks::<BLOCK>();
        prefix_sums[0] = left;
        for (block, prefix_sum) in blocks.iter().zip(&mut prefix_sums[1..]) {
            left += self.labels.sum_rows(block);
            *prefix_sum = left;
        }
        left += self.labels.sum_rows(remainder);
        prefix_sums[prefix_sums.len() - 1] = left;
    }

    /// Evaluates the threshold after each row of `start..end`. `left` is the sum before `start`.
    #[inline(always)]
    fn scan_block(
        &self,
        selector: &mut ThresholdSelector,
        bound: &GainBound,
        mut left: A::Sum,
        start: usize,
        end: usize,
    ) {
        let mut min_proxy = bound.compute_min_proxy(selector);
        for (left_len, &row) in (start + 1..).zip(&selector.rows[start..end]) {
            left += A::to_sum(self.labels.read_label(row));
            let (numerator, denominator) = bound.compute_proxy(left.get_moments());
            if numerator >= min_proxy * denominator {
                self.evaluate_threshold::<false>(
                    selector,
                    left_len,
                    left.get_moments(),
                    bound.total,
                );
                min_proxy = bound.compute_min_proxy(selector);
            }
        }
    }

    /// For two classes: the class weights within a block span a rectangle, and a concave cost has
    /// its minimum at a corner. `start` and `end` are the left sums before and after the block.
    #[inline(always)]
    fn score_corners(
        &self,
        total: Moments,
        start: Moments,
        end: Moments,
    ) -> impl Iterator<Item = Score> {
        let positive_weight = end.sum - start.sum;
        let corners = [
            Moments { weight: start.weight + positive_weight, ..end },
            Moments { weight: end.weight - positive_weight, ..start },
            start,
            end,
        ];
        corners.into_iter().map(
            #[inline(always)]
            move |corner| {
                self.score_branches(corner, Self::subtract_moments(total, corner))
                    .amplify_error(2.0 * MAX_AMPLIFICATION)
            },
        )
    }

    fn make_bound(&self, total: &[A::Sum], tolerance: Tolerance) -> GainBound {
        let get_proxy_per_gain = |mean| self.cost.compute_proxy_per_gain(mean);
        GainBound::new(
            total[0].get_moments(),
            self.compute_score(total).cost,
            tolerance,
            get_proxy_per_gain,
        )
    }

    #[inline(always)]
    fn scan_blocks<const BLOCK: usize>(
        &self,
        selector: &mut ThresholdSelector,
        bound: &GainBound,
        initial_left: A::Sum,
        buffers: &mut ScanBuffers,
    ) -> Result<()> {
        let threshold_count = selector.rows.len() - 1;
        let block_count = threshold_count.div_ceil(BLOCK);
        let sums = buffers.stats.get_slice::<A::Sum>(block_count + 1)?;
        self.sum_blocks::<BLOCK>(&selector.rows[..threshold_count], initial_left, sums);
        let (upper_bounds, end_proxies) =
            buffers.costs.get_slice::<f64>(2 * block_count)?.split_at_mut(block_count);
        for (block, (upper, end)) in upper_bounds.iter_mut().zip(&mut *end_proxies).enumerate() {
            (*upper, *end) = bound.bound_block::<A>(sums[block], sums[block + 1]);
        }
        visit_blocks::<BLOCK>(
            selector,
            upper_bounds,
            end_proxies,
            |selector| bound.compute_min_proxy(selector),
            #[inline(always)]
            |selector, block, start, end| {
                let [before, after] = [sums[block], sums[block + 1]].map(A::Sum::get_moments);
                if C::IS_PROXY_EXACT
                    || !A::IS_BINARY
                    || !self.score_corners(bound.total, before, after).all(|score| {
                        selector.best.score.is_better_than(score, selector.best.tolerance)
                    })
                {
                    self.scan_block(selector, bound, sums[block], start, end);
                }
            },
        );
        Ok(())
    }
}

impl<A: LabelAccessor, C: ScalarCost> AdditiveScorer for ScalarScorer<A, C> {
    type Accumulator = A;

    #[inline(always)]
    fn get_accumulator(&self) -> &A {
        &self.labels
    }

    #[inline(always)]
    fn compute_score(&self, stats: &[A::Sum]) -> Score {
        self.cost.compute_score::<A::Sum>(stats[0].get_moments())
    }

    #[inline(always)]
    fn compute_split_score(&self, left: &[A::Sum], total: &[A::Sum]) -> Score {
        let left = left[0].get_moments();
        self.score_branches(left, Self::subtract_moments(total[0].get_moments(), left))
    }

    #[inline(always)]
    fn extend_left(
        &self,
        left: &mut [A::Sum],
        bin: &[A::Sum],
        total: &[A::Sum],
        max_cost: f64,
    ) -> bool {
        left[0] += bin[0];
        let (left, total) = (left[0].get_moments(), total[0].get_moments());
        self.cost.exceeds_cost(left, Self::subtract_moments(total, left), max_cost)
    }

    fn bound_bins<'b>(
        &self,
        bins: impl Iterator<Item = &'b [A::Sum]>,
        left: &mut [A::Sum],
        bounds: BinBounds<A::Sum>,
    ) {
        let (bound, mut end) = (self.make_bound(bounds.total, bounds.tolerance), left[0]);
        let node_score = self.compute_score(bounds.total);
        for (bin, gain) in bins.zip(bounds.gains) {
            let start = end;
            end += bin[0];
            *gain = bound.convert_to_gain(bound.bound_block::<A>(start, end).0);
            let [start, end] = [start, end].map(A::Sum::get_moments);
            let is_right_heavy =
                (bound.total.weight - end.weight) * MAX_AMPLIFICATION >= bound.total.weight;
            if !C::IS_PROXY_EXACT && A::IS_BINARY && *gain >= bounds.min_gain && is_right_heavy {
                let get_gain = |score: Score| {
                    node_score.cost - score.cost
                        + score.compute_margin(node_score, bounds.tolerance)
                };
                *gain =
                    self.score_corners(bound.total, start, end).map(get_gain).fold(0.0, f64::max);
            }
        }
    }

    fn compute_value(&self, stats: &[A::Sum]) -> f64 {
        self.compute_mean_value(stats[0].get_moments())
    }

    fn get_order_count(&self) -> usize {
        1
    }

    fn compute_order_key(&self, stats: &[A::Sum], _: usize) -> f64 {
        let Moments { weight, sum, .. } = stats[0].get_moments();
        sum / weight * self.key_scale
    }

    fn scan_rows(
        &self,
        selector: &mut ThresholdSelector,
        [initial_left, initial_right]: [&[A::Sum]; 2],
        total: &[A::Sum],
        buffers: &mut ScanBuffers,
    ) -> Result<()> {
        let bound = self.make_bound(total, selector.best.tolerance);
        if !A::Sum::IS_INTEGER {
            let threshold_count = self.scan_light_suffix(selector, &bound, initial_right[0]);
            selector.rows = &selector.rows[..=threshold_count];
        }
        let row_count = selector.rows.len();
        if row_count <= MAX_UNBLOCKED_ROWS {
            self.scan_block(selector, &bound, initial_left[0], 0, row_count - 1);
            return Ok(());
        }
        with_block_size!(row_count, BLOCK => dispatch!(self.simd, _ => self.scan_blocks::<BLOCK>(selector, &bound, initial_left[0], buffers)))
    }
}
