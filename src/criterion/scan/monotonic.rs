//! The monotonic constraint on the thresholds of one feature at one node.

use crate::tree::ValueBounds;

/// Values that differ by less than this fraction of their magnitude are equal.
const VALUE_TOLERANCE: f64 = 1e-12;

#[derive(Clone, Copy, Default)]
pub struct MonotonicConstraint {
    /// 1 if the right branch's value must be at least the left's, -1 if at most, or 0 if the feature
    /// is unconstrained.
    pub direction: i8,
    /// The interval in which both branches' values must lie, unless `direction` is 0.
    pub bounds: ValueBounds,
}

impl MonotonicConstraint {
    /// `get_values` returns the left and the right value: a number, or the probability of class 1.
    #[inline(always)]
    pub fn allows_values(&self, get_values: impl FnOnce() -> [f64; 2]) -> bool {
        self.direction == 0 || {
            let [left, right] = get_values();
            let [low, high] = if self.direction > 0 { [left, right] } else { [right, left] };
            let margin = VALUE_TOLERANCE * (low.abs() + high.abs());
            low <= high + margin
                && low >= self.bounds[0] - margin
                && high <= self.bounds[1] + margin
        }
    }

    /// The bounds of the two children of a threshold split, as in scikit-learn.
    pub fn split_bounds(&self, child_values: [f64; 2]) -> [ValueBounds; 2] {
        let [low, high] = self.bounds;
        let [left, right] = child_values.map(|value| value.clamp(low, high));
        let midpoint = left.midpoint(right);
        match self.direction {
            0 => [self.bounds; 2],
            1.. => [[low, midpoint], [midpoint, high]],
            _ => [[midpoint, high], [low, midpoint]],
        }
    }
}
