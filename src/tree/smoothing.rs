//! Smoothing: the shrinkage of node values toward their ancestors' values.
//!
//! The difference between a child's observed value and its parent's is multiplied by a factor that
//! decreases along a path, so smoothed probabilities stay between 0 and 1.
//!
//! With `Header::bounded_smoothing`, a value also agrees with the node's own rows: their majority
//! class stays the most probable, and a number stays within the range of their targets.

use super::{Node, Tree};
use crate::data::Dataset;
use crate::error::Result;
use crate::impurity::CriterionKind;
use crate::util::float::WEIGHT_TOLERANCE;
use crate::util::memory;

/// The coefficient of the node's own weight in the shrinkage factor. The parent's is 1.
const OWN_WEIGHT_COEFFICIENT: f64 = 0.1;
/// The fraction of the way to a tie that bounded smoothing moves a node's majority class.
const MAX_TIE_FRACTION: f64 = 0.9;

/// The minimum and maximum target of a node's training rows.
pub type TargetRange = [f64; 2];

fn merge_ranges(a: TargetRange, b: &TargetRange) -> TargetRange {
    [a[0].min(b[0]), a[1].max(b[1])]
}

/// How far a node's probabilities may move from its class fractions.
pub(crate) struct ShrinkageLimit {
    /// The fraction of the movement that keeps the node's majority class the most probable.
    pub scale: f64,
    /// The amount by which the majority class is not the most probable without the limit.
    pub deficit: f64,
}

/// `pairs` has the fraction and the smoothed probability of each class.
#[inline]
pub(crate) fn limit_shrinkage(pairs: impl Iterator<Item = (f64, f64)> + Clone) -> ShrinkageLimit {
    let (max_fraction, majority_probability) = pairs.clone().fold((-1.0, 0.0), |best, pair| {
        let is_tied = (pair.0 - best.0).abs() <= WEIGHT_TOLERANCE;
        if (is_tied && pair.1 > best.1) || (!is_tied && pair.0 > best.0) { pair } else { best }
    });
    let mut limit = ShrinkageLimit { scale: 1.0, deficit: 0.0 };
    // An exact tie in probability counts too, since a prediction could resolve it either way.
    let is_competitor = |&(fraction, probability): &(f64, f64)| {
        fraction < max_fraction - WEIGHT_TOLERANCE
            && probability >= majority_probability - WEIGHT_TOLERANCE
    };
    for (fraction, probability) in pairs.filter(is_competitor) {
        let (lead, deficit) =
            (max_fraction - fraction, (probability - majority_probability).max(0.0));
        limit.scale = limit.scale.min(MAX_TIE_FRACTION * lead / (lead + deficit));
        limit.deficit = limit.deficit.max(deficit);
    }
    limit
}

pub(crate) fn compute_shrinkage_factor(smoothing: f64, parent_weight: f64, weight: f64) -> f64 {
    1.0 / (1.0 + smoothing / parent_weight + smoothing * OWN_WEIGHT_COEFFICIENT / weight)
}

impl Tree {
    /// Calls `visit(id, values)` on nodes, parents first. `values` is the node's observed value
    /// followed by its value under each of `smoothings`. Returning false skips the node's subtree.
    pub(crate) fn visit_smoothed_values(
        &self,
        smoothings: &[f64],
        mut visit: impl FnMut(usize, &[f64]) -> bool,
    ) -> Result<()> {
        let width = self.get_value_count() * (1 + smoothings.len());
        let mut values = memory::allocate_zeroed(width)?;
        // An entry has a node's id, its parent's weight, and the end of the parent's values in
        // `ancestor_values`.
        let (mut stack, mut ancestor_values) = (vec![(0, f64::INFINITY, 0)], Vec::new());
        while let Some((id, parent_weight, end)) = stack.pop() {
            ancestor_values.truncate(end);
            let (node, parent_values) =
                (&self.nodes[id], &ancestor_values[end.saturating_sub(width)..]);
            self.smooth_node(node, smoothings, (parent_weight, parent_values), &mut values);
            if visit(id, &values) && !node.is_leaf() {
                // The largest child is visited last, when its parent's values can be dropped, so
                // `ancestor_values` has O(log(row_count)) entries.
                ancestor_values.truncate(stack.last().map_or(0, |entry| entry.2));
                ancestor_values.try_reserve(width)?;
                ancestor_values.extend_from_slice(&values);
                let (start, end) = (stack.len(), ancestor_values.len());
                stack.try_reserve(node.get_children().len())?;
                stack.extend(node.get_children().map(|child| (child, node.weight, end)));
                stack[start..].sort_unstable_by_key(|entry| !self.nodes[entry.0].row_count);
            }
        }
        Ok(())
    }

    /// Fills `values` as `visit_smoothed_values` describes. The root has no `parent_values`.
    #[inline]
    fn smooth_node(
        &self,
        node: &Node,
        smoothings: &[f64],
        (parent_weight, parent_values): (f64, &[f64]),
        values: &mut [f64],
    ) {
        if node.row_count == 0 {
            return values.copy_from_slice(parent_values);
        }
        let value_count = self.get_value_count();
        let (observed, smoothed) = values.split_at_mut(value_count);
        self.compute_observed_value(node, observed);
        smoothed.chunks_mut(value_count).for_each(|value| value.copy_from_slice(observed));
        let parent_smoothed = parent_values.chunks(value_count).skip(1);
        for ((value, parent_value), &smoothing) in
            smoothed.chunks_mut(value_count).zip(parent_smoothed).zip(smoothings)
        {
            let factor = compute_shrinkage_factor(smoothing, parent_weight, node.weight);
            for ((value, parent_observed), base) in
                value.iter_mut().zip(parent_values).zip(parent_value)
            {
                *value = base + (*value - parent_observed) * factor;
            }
        }
    }

    /// As `visit_smoothed_values` for one `smoothing`, which may be zero, with the bounds applied.
    pub(super) fn visit_unadjusted_values(
        &self,
        smoothing: f64,
        target_ranges: &[TargetRange],
        mut visit: impl FnMut(usize, &[f64]) -> bool,
    ) -> Result<()> {
        if smoothing == 0.0 {
            return self.visit_smoothed_values(&[], visit);
        }
        let mut bounded = memory::allocate_zeroed(self.get_value_count())?;
        self.visit_smoothed_values(&[smoothing], |id, values| {
            let (observed, smoothed) = values.split_at(bounded.len());
            if !self.header.bounded_smoothing {
                return visit(id, smoothed);
            }
            if self.get_class_count() == 0 {
                let [min, max] = self.get_target_range(id, target_ranges);
                return visit(id, &[smoothed[0].clamp(min, max)]);
            }
            let pairs = observed.iter().copied().zip(smoothed.iter().copied());
            let scale = limit_shrinkage(pairs.clone()).scale;
            if scale == 1.0 {
                return visit(id, smoothed);
            }
            for (value, (fraction, probability)) in bounded.iter_mut().zip(pairs) {
                *value = fraction + scale * (probability - fraction);
            }
            visit(id, &bounded)
        })
    }

    /// The range of each node's targets in `data`, whose rows are in `leaves`.
    pub fn compute_target_ranges(
        &self,
        leaves: &[u32],
        data: &Dataset,
    ) -> Result<Vec<TargetRange>> {
        let mut ranges = memory::collect_vec(self.nodes.iter().map(|_| [f64::NAN; 2]))?;
        for (row, &leaf) in leaves.iter().enumerate().filter(|pair| data.get_weight(pair.0) > 0.0) {
            let range = &mut ranges[leaf as usize];
            *range = merge_ranges(*range, &[data.target.get_value(row); 2]);
        }
        self.merge_subtree_ranges(&mut ranges);
        Ok(ranges)
    }

    /// Extends each node's range to include those of its descendants. NaN bounds are ignored.
    pub(crate) fn merge_subtree_ranges(&self, ranges: &mut [TargetRange]) {
        for (id, node) in self.nodes.iter().enumerate().rev() {
            ranges[id] = ranges[node.get_children()].iter().fold(ranges[id], merge_ranges);
        }
    }

    /// The bounds on a regression node's value. If `target_ranges` is empty, they are one standard
    /// error on either side of the mean, which equally weighted targets always span.
    pub(crate) fn get_target_range(
        &self,
        mut id: usize,
        target_ranges: &[TargetRange],
    ) -> TargetRange {
        while let Some(parent) = self.get_parent(id).filter(|_| self.nodes[id].row_count == 0) {
            id = parent;
        }
        target_ranges.get(id).copied().filter(|range| range[0] <= range[1]).unwrap_or_else(|| {
            let Node { impurity, row_count, observed_value, .. } = self.nodes[id];
            let variance = if self.header.criterion == CriterionKind::SquaredError {
                impurity.max(0.0)
            } else {
                0.0
            };
            let standard_error = (variance / f64::from(row_count.max(2) - 1)).sqrt();
            [observed_value - standard_error, observed_value + standard_error]
        })
    }

    /// Applies bounded smoothing of this strength, in units of weight, and updates the predictions.
    /// `target_ranges` is the result of `compute_target_ranges`, or empty.
    pub fn apply_smoothing(
        mut self,
        smoothing: f64,
        target_ranges: &[TargetRange],
    ) -> Result<Self> {
        (self.header.smoothing, self.header.bounded_smoothing) = (smoothing, true);
        self.update_predictions_within(target_ranges)?;
        Ok(self)
    }
}
