//! The scorer for three or more classes.

mod accumulator;
mod class_weight;
mod cost;
mod rows;
mod scan;

use fearless_simd::{Level, dispatch};

pub use accumulator::ClassAccumulator;
pub use class_weight::ClassWeight;
pub use cost::{ClassPrecision, IncrementalCost, MulticlassCost};
pub use rows::ClassRowScorer;
pub use scan::RowScan;

use super::accumulator::{Accumulator, merge_stats};
use super::scan::{ScanBuffers, ThresholdSelector};
use super::score::Score;
use super::scorer::{AdditiveScorer, BinBounds};
use crate::error::Result;

/// Categories are ordered by the proportion of at most this many classes: those of greatest weight.
const MAX_ORDER_COUNT: usize = 8;

fn count_orders(class_count: usize) -> usize {
    if class_count == 2 { 1 } else { class_count.min(MAX_ORDER_COUNT) }
}

pub struct MulticlassScorer<'a, W, C> {
    pub classes: ClassAccumulator<'a, W>,
    pub cost: C,
    pub precision: ClassPrecision,
    pub simd: Level,
}

impl<W: ClassWeight, C: MulticlassCost> MulticlassScorer<'_, W, C> {
    /// Whether the criterion's kernels for unweighted counts apply.
    #[inline(always)]
    fn has_count_kernels(&self) -> bool {
        !W::IS_WEIGHTED && !self.precision.separates_majority
    }
}

impl<'a, W: ClassWeight, C: MulticlassCost> AdditiveScorer for MulticlassScorer<'a, W, C> {
    type Accumulator = ClassAccumulator<'a, W>;

    #[inline(always)]
    fn get_accumulator(&self) -> &Self::Accumulator {
        &self.classes
    }

    #[inline(always)]
    fn compute_score(&self, stats: &[W]) -> Score {
        self.precision.score_weights(&self.cost, stats[..self.classes.class_count].iter().copied())
    }

    #[inline(always)]
    fn compute_split_score(&self, left: &[W], total: &[W]) -> Score {
        if self.has_count_kernels()
            && let Some(cost) =
                C::compute_count_cost(bytemuck::cast_slice(left), bytemuck::cast_slice(total))
        {
            return self.precision.make_split_score(cost);
        }
        let right =
            total[..self.classes.class_count].iter().zip(left).map(|(&total, &left)| total - left);
        self.compute_score(left) + self.precision.score_weights(&self.cost, right)
    }

    #[inline(always)]
    fn extend_left(&self, left: &mut [W], bin: &[W], total: &[W], max_cost: f64) -> bool {
        if self.has_count_kernels() {
            let (bin, total) = (bytemuck::cast_slice(bin), bytemuck::cast_slice(total));
            return C::extend_left_counts(bytemuck::cast_slice_mut(left), bin, total, max_cost);
        }
        merge_stats(left, bin);
        false
    }

    /// The bound of `scalar::bound`, summed over each class against the others.
    fn bound_bins<'b>(
        &self,
        bins: impl Iterator<Item = &'b [W]>,
        left: &mut [W],
        bounds: BinBounds<W>,
    ) {
        if !C::IS_QUADRATIC {
            return;
        }
        let (class_count, total_weight) =
            (self.classes.class_count, self.classes.get_weight(bounds.total));
        let (error, weight_reciprocal) =
            (bounds.tolerance.relative * total_weight, total_weight.recip());
        let mut start_weight = self.classes.get_weight(left);
        for (bin, gain) in bins.zip(bounds.gains) {
            let (bin_weight, mut squares) = (self.classes.get_weight(bin), 0.0);
            for ((left, bin), total) in left[..class_count].iter().zip(bin).zip(bounds.total) {
                let (proportion, class_weight) = (total.to_f64() * weight_reciprocal, bin.to_f64());
                let centered = left.to_f64() - start_weight * proportion;
                let above = centered + class_weight * (1.0 - proportion);
                let below = (bin_weight - class_weight) * proportion - centered;
                squares += (if above > below { above } else { below } + error).powi(2);
            }
            let [start, end] = [start_weight, start_weight + bin_weight]
                .map(|left| left * (total_weight - error - left));
            *gain = squares * total_weight / start.min(end).max(1e-300);
            start_weight += bin_weight;
            merge_stats(left, bin);
        }
    }

    /// Monotonic constraints require regression or two classes.
    fn compute_value(&self, _: &[W]) -> f64 {
        f64::NAN
    }

    fn get_order_count(&self) -> usize {
        count_orders(self.classes.class_count)
    }

    fn compute_order_key(&self, stats: &[W], order_index: usize) -> f64 {
        let (class_weight, weight) = (stats[order_index].to_f64(), self.classes.get_weight(stats));
        let minority = stats[1..self.classes.class_count].iter().map(|weight| weight.to_f64());
        self.precision.compute_order_key(order_index, class_weight, weight, || minority.sum())
    }

    fn scan_rows(
        &self,
        selector: &mut ThresholdSelector,
        initial_stats: [&[W]; 2],
        total: &[W],
        buffers: &mut ScanBuffers,
    ) -> Result<()> {
        let (classes, precision) = (&self.classes, self.precision);
        let mut scan = RowScan { classes, precision, selector, initial_stats, total, buffers };
        if precision.separates_majority {
            return scan.scan_incrementally::<true>(&self.cost);
        }
        dispatch!(self.simd, _ => match self.has_count_kernels().then(#[inline(always)] || C::scan_counts(&mut scan)).flatten() {
            Some(result) => result,
            None => scan.scan_incrementally::<false>(&self.cost),
        })
    }
}
