//! Lower bounds on the score of any threshold inside a range of values, for any concave criterion.
//!
//! Let `L` and `R` be the statistics on both sides of the range, and let `D(k)` be the range's whole
//! weight with the target of its group `k`. The part of the range that goes left is a convex
//! combination of zero and the `D(k)`, and so is the rest. A cost is concave, so a threshold costs
//! at least the mean over groups, by weight, of `min(C(L + D(k)) + C(R), C(L) + C(R + D(k)))`.

use std::ops::Range;

use super::additive::ScoredNode;
use super::constraints::BranchSize;
use crate::criterion::{
    Accumulator, AdditiveScorer, MonotonicConstraint, Score, Slot, merge_stats,
};
use crate::error::Result;
use crate::histogram::HistogramView;
use crate::util::memory;

/// Widens the rounding error of a bound, so that a threshold that ties is never excluded.
const ERROR_FACTOR: f64 = 8.0;

/// Bounds each item of `view` whose value is NaN. An item has two bounds if the missing values may
/// go to either side, and none if the constraints exclude all its thresholds.
///
/// `add_vertex` adds `D(group)` to some statistics, and returns the weight of `group`.
pub fn compute_item_bounds<S: AdditiveScorer>(
    node: &ScoredNode<S>,
    view: HistogramView<Slot<S>>,
    monotonic: MonotonicConstraint,
    get_groups: impl Fn(usize) -> Range<usize>,
    add_vertex: impl Fn(&mut [Slot<S>], usize) -> f64,
) -> Result<Vec<(usize, Score)>> {
    let (slot_count, item_count) =
        (node.scorer.get_accumulator().get_slot_count(), view.bins.len());
    let mut bounds = Vec::new();
    for missing_side in 0..=usize::from(view.missing.is_some()) {
        // Both sides are sums, since a difference would lose the precision of a light side.
        let mut suffixes: Vec<Slot<S>> = memory::allocate_zeroed((item_count + 1) * slot_count)?;
        let mut left: Vec<Slot<S>> = memory::allocate_zeroed(slot_count)?;
        let sides = [&mut left[..], &mut suffixes[item_count * slot_count..]];
        merge_stats(sides[missing_side], view.missing.unwrap_or_default());
        for item in (0..item_count).rev() {
            let (suffix, next) = suffixes[item * slot_count..].split_at_mut(slot_count);
            suffix.copy_from_slice(view.get_bin_stats(item as u32, slot_count));
            merge_stats(suffix, next);
        }
        let mut vertex = left.clone();
        for (item, right) in suffixes.chunks_exact(slot_count).skip(1).enumerate() {
            let stats = view.get_bin_stats(item as u32, slot_count);
            if view.bin_values[item].is_nan() {
                let range = RangeSides { node, sides: [&left, right], size: node.get_size(stats) };
                let bound =
                    range.compute_bound(monotonic, get_groups(item), &mut vertex, &add_vertex);
                bounds.extend(bound.map(|bound| (item, bound)));
            }
            merge_stats(&mut left, stats);
        }
    }
    Ok(bounds)
}

struct RangeSides<'a, S: AdditiveScorer> {
    node: &'a ScoredNode<'a, S>,
    /// The statistics to the left and to the right of the range.
    sides: [&'a [Slot<S>]; 2],
    /// Of the range.
    size: BranchSize,
}

impl<S: AdditiveScorer> RangeSides<'_, S> {
    fn compute_bound(
        &self,
        monotonic: MonotonicConstraint,
        groups: Range<usize>,
        vertex: &mut [Slot<S>],
        add_vertex: impl Fn(&mut [Slot<S>], usize) -> f64,
    ) -> Option<Score> {
        let Self { node, sides, size } = *self;
        let sizes = sides.map(|stats| node.get_size(stats));
        let can_satisfy_limits = sizes.iter().all(|side| {
            let (row_count, weight) = (side.row_count + size.row_count, side.weight + size.weight);
            let positive_count = side.positive_count + size.positive_count;
            node.search.constraints.allows_branch(BranchSize { row_count, weight, positive_count })
        });
        if size.row_count < 2 || !can_satisfy_limits {
            return None;
        }
        let mut scores = [Score::default(); 2];
        let mut value_ranges = [[f64::INFINITY, f64::NEG_INFINITY]; 2];
        let mut visit_side = |side: usize, stats: &[Slot<S>]| {
            if monotonic.direction != 0 {
                let ([min, max], value) = (value_ranges[side], node.scorer.compute_value(stats));
                value_ranges[side] = [min.min(value), max.max(value)];
            }
            node.scorer.compute_score(stats)
        };
        for side in (0..2).filter(|&side| sizes[side].row_count > 0) {
            scores[side] = visit_side(side, sides[side]);
        }
        let mut bound = Score::default();
        for group in groups {
            let mut fraction = 0.0;
            let [a, b] = [0, 1].map(|side| {
                vertex.copy_from_slice(sides[side]);
                fraction = add_vertex(vertex, group) / size.weight;
                visit_side(side, vertex) + scores[1 - side]
            });
            bound.cost += fraction * a.cost.min(b.cost);
            bound.tiebreak += fraction * a.tiebreak.min(b.tiebreak);
            bound.cost_scale += fraction * a.cost_scale.max(b.cost_scale);
            bound.tiebreak_scale += fraction * a.tiebreak_scale.max(b.tiebreak_scale);
        }
        // Of the values that each side can have, those that best satisfy the constraint.
        let get_best_values = || {
            [0, 1].map(|side| {
                let ([min, max], is_high) =
                    (value_ranges[side], side ^ usize::from(monotonic.direction < 0));
                monotonic.bounds[is_high].min(max).max(min)
            })
        };
        monotonic.allows_values(get_best_values).then(|| bound.amplify_error(ERROR_FACTOR))
    }
}
