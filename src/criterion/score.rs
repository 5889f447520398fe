//! The score of a split or of one branch, and the comparison of scores within rounding error.

use std::ops::{Add, Sub};

/// Lower is better. The rounding error of a cost is at most its scale times `Tolerance::relative`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    pub cost: f64,
    /// The magnitude of the terms that were added to compute `cost`.
    pub cost_scale: f64,
    /// A secondary cost that orders splits of equal `cost`. Zero for most criteria.
    pub tiebreak: f64,
    pub tiebreak_scale: f64,
}

/// The rounding error of the scores of one node.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    /// The relative error of a sum over the node's rows.
    pub relative: f64,
    /// An upper bound on the error of any score, and of the cheaper formulas that exclude splits.
    /// Only `relative` decides a tie.
    pub absolute: f64,
}

impl Tolerance {
    /// For a node of `row_count` rows whose scores have terms up to `max_scale`. Sums of integers
    /// are exact, so only the final formula rounds.
    pub fn new(has_integer_sums: bool, row_count: usize, max_scale: f64) -> Self {
        let operation_count = if has_integer_sums { 64.0 } else { 256.0 + row_count as f64 / 4.0 };
        let relative = f64::EPSILON * operation_count;
        Self { relative, absolute: relative * max_scale }
    }
}

impl Score {
    pub const WORST: Self = Self::new(f64::INFINITY, 0.0);

    #[inline(always)]
    pub const fn new(cost: f64, cost_scale: f64) -> Self {
        Self { cost, cost_scale, tiebreak: 0.0, tiebreak_scale: 0.0 }
    }

    #[inline(always)]
    pub fn with_tiebreak(self, tiebreak: f64) -> Self {
        Self { tiebreak, tiebreak_scale: tiebreak.abs(), ..self }
    }

    /// For a score of statistics that were obtained by subtraction, which loses precision.
    #[inline(always)]
    pub fn amplify_error(self, factor: f64) -> Self {
        Self {
            cost_scale: self.cost_scale * factor,
            tiebreak_scale: self.tiebreak_scale * factor,
            ..self
        }
    }

    /// The greatest difference between the costs of `self` and `other` that is a tie.
    #[inline(always)]
    pub fn compute_margin(self, other: Self, tolerance: Tolerance) -> f64 {
        tolerance.relative * (self.cost_scale + other.cost_scale) / 2.0
    }

    /// Whether `self` is lower than `other` by more than rounding error.
    #[inline(always)]
    pub fn is_better_than(self, other: Self, tolerance: Tolerance) -> bool {
        let margin = self.compute_margin(other, tolerance);
        let tiebreak_margin =
            tolerance.relative * (self.tiebreak_scale + other.tiebreak_scale) / 2.0;
        self.cost <= other.cost + margin
            && (self.cost < other.cost - margin || self.tiebreak < other.tiebreak - tiebreak_margin)
    }
}

impl Add for Score {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            cost: self.cost + other.cost,
            cost_scale: self.cost_scale + other.cost_scale,
            tiebreak: self.tiebreak + other.tiebreak,
            tiebreak_scale: self.tiebreak_scale + other.tiebreak_scale,
        }
    }
}

impl Sub for Score {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + Self { cost: -other.cost, tiebreak: -other.tiebreak, ..other }
    }
}
