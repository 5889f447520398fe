//! Label statistics that are one running sum: of the minority class for two classes, or of a numeric target.

use std::ops::{AddAssign, Sub, SubAssign};

use bytemuck::{Pod, Zeroable};

/// The weight and the weighted target sum of some rows.
#[derive(Clone, Copy)]
pub struct Moments {
    pub weight: f64,
    pub sum: f64,
    /// The weighted sum of absolute targets, which bounds the rounding error of `sum`.
    pub magnitude: f64,
}

impl Moments {
    /// `positive_sum` is the part of `sum` that comes from positive targets.
    #[inline(always)]
    pub fn from_sums(weight: f64, sum: f64, positive_sum: f64) -> Self {
        Self { weight, sum, magnitude: 2.0 * positive_sum - sum }
    }
}

pub trait ScalarSum: Pod + Sync + AddAssign + SubAssign + Sub<Output = Self> {
    /// The weight and the sum are integers.
    const IS_INTEGER: bool;
    fn get_row_count(self) -> usize;
    /// See `Accumulator::set_row_count`.
    fn set_row_count(&mut self, _row_count: usize) {
        unreachable!("unweighted counts have no separate row count")
    }
    /// See `Accumulator::get_positive_count`.
    #[inline(always)]
    fn get_positive_count(self) -> u32 {
        0
    }
    fn get_moments(self) -> Moments;
    /// The part of the sum that comes from positive targets.
    fn get_positive_sum(self) -> f64;
}

/// The row count in the low half, and the count of the minority class in the high half: one add updates both.
impl ScalarSum for u64 {
    const IS_INTEGER: bool = true;

    #[inline(always)]
    fn get_row_count(self) -> usize {
        self as u32 as usize
    }

    #[inline(always)]
    fn get_moments(self) -> Moments {
        let sum = f64::from((self >> 32) as i32);
        Moments { weight: f64::from(self as i32), sum, magnitude: sum }
    }

    #[inline(always)]
    fn get_positive_sum(self) -> f64 {
        self.get_moments().sum
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct WeightedSum {
    pub row_count: f64,
    pub weight: f64,
    pub sum: f64,
    pub positive_sum: f64,
}

impl WeightedSum {
    #[inline(always)]
    pub fn from_row(weight: f64, target: f64) -> Self {
        let sum = weight * target;
        Self { row_count: 1.0, weight, sum, positive_sum: if sum > 0.0 { sum } else { 0.0 } }
    }
}

impl AddAssign for WeightedSum {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.row_count += other.row_count;
        self.weight += other.weight;
        self.sum += other.sum;
        self.positive_sum += other.positive_sum;
    }
}

impl Sub for WeightedSum {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self {
            row_count: self.row_count - other.row_count,
            weight: self.weight - other.weight,
            sum: self.sum - other.sum,
            positive_sum: self.positive_sum - other.positive_sum,
        }
    }
}

impl SubAssign for WeightedSum {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl ScalarSum for WeightedSum {
    const IS_INTEGER: bool = false;

    #[inline(always)]
    fn get_row_count(self) -> usize {
        self.row_count as u32 as usize
    }

    fn set_row_count(&mut self, row_count: usize) {
        self.row_count = row_count as f64;
    }

    #[inline(always)]
    fn get_moments(self) -> Moments {
        Moments::from_sums(self.weight, self.sum, self.positive_sum)
    }

    #[inline(always)]
    fn get_positive_sum(self) -> f64 {
        self.positive_sum
    }
}
