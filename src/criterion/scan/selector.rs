//! Records the best threshold of one feature, independently of the order of evaluation.

use std::ops::Range;

use super::monotonic::MonotonicConstraint;
use crate::criterion::score::{Score, Tolerance};
use crate::data::Values;
use crate::index::packed_row::{PackedRow, has_equal_values};

/// Of two tied thresholds the lesser wins: the lower position, and then missing values to the right.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct SplitPosition {
    /// The number of rows or bins below the threshold.
    pub left_len: usize,
    pub is_missing_left: bool,
}

#[derive(Clone, Copy)]
pub struct BestThreshold {
    /// The score of `position` or, while that is `None`, the score to improve on.
    pub score: Score,
    pub position: Option<SplitPosition>,
    pub tolerance: Tolerance,
    /// A scan passes only the thresholds that satisfy this to `set_best`.
    pub monotonic: MonotonicConstraint,
}

impl BestThreshold {
    pub fn new(incumbent: Score, tolerance: Tolerance, monotonic: MonotonicConstraint) -> Self {
        Self { score: incumbent, position: None, tolerance, monotonic }
    }

    /// No threshold with a higher cost can win or tie.
    #[inline(always)]
    pub fn get_max_cost(&self) -> f64 {
        self.score.cost + 2.0 * self.tolerance.absolute
    }

    #[inline(always)]
    pub fn is_improved_by(&self, position: SplitPosition, score: Score) -> bool {
        !self.score.is_better_than(score, self.tolerance)
            && (score.is_better_than(self.score, self.tolerance)
                || self.position.is_some_and(|current| position < current))
    }

    #[inline(always)]
    pub fn set_best(&mut self, position: SplitPosition, score: Score) {
        (self.position, self.score) = (Some(position), score);
    }
}

/// Filters the thresholds of a presorted column, for one side of the missing values.
pub struct ThresholdSelector<'a> {
    pub best: BestThreshold,
    /// The rows that have a value, in order of value.
    pub rows: &'a [PackedRow],
    pub values: &'a Values<'a>,
    pub is_missing_left: bool,
    /// The values of `left_len` that satisfy the limits on leaf size.
    pub valid_range: Range<usize>,
}

impl ThresholdSelector<'_> {
    /// Considers the threshold that has `left_len` rows below it.
    #[inline(always)]
    pub fn update_best(&mut self, left_len: usize, score: Score) {
        let position = SplitPosition { left_len, is_missing_left: self.is_missing_left };
        if self.best.is_improved_by(position, score)
            && self.valid_range.contains(&left_len)
            && !self.has_equal_values(left_len - 1, left_len)
        {
            self.best.set_best(position, score);
        }
    }

    /// `low` and `high` are indices into `rows`.
    #[inline(always)]
    pub fn has_equal_values(&self, low: usize, high: usize) -> bool {
        has_equal_values(self.values, self.rows[low], self.rows[high])
    }
}
