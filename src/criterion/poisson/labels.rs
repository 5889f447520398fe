//! Each row's relative deviation from the node's mean, and their additive statistics.

use std::hint::select_unpredictable;
use std::ops::{AddAssign, Sub, SubAssign};

use bytemuck::{Pod, Zeroable};

use crate::criterion::node_stats::NodeStats;
use crate::criterion::scalar::{LabelAccessor, Moments, ScalarSum};
use crate::data::Dataset;
use crate::index::packed_row::{PackedRow, get_row_index};

/// The least relative deviation of a positive target. That of zero is -1.
pub const MIN_POSITIVE_DEVIATION: f64 = (-1.0f64).next_up();

/// Sums of relative deviations, and the number of positive targets.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PoissonSum {
    /// The row count in the low half, and the count of positive targets in the high half.
    counts: u64,
    weight: f64,
    sum: f64,
    positive_sum: f64,
}

impl PoissonSum {
    #[inline(always)]
    fn from_row(weight: f64, deviation: f64) -> Self {
        let (counts, sum) = (u64::from(deviation > -1.0) << 32 | 1, weight * deviation);
        Self { counts, weight, sum, positive_sum: if sum > 0.0 { sum } else { 0.0 } }
    }
}

impl AddAssign for PoissonSum {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.counts += other.counts;
        self.weight += other.weight;
        self.sum += other.sum;
        self.positive_sum += other.positive_sum;
    }
}

impl SubAssign for PoissonSum {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        self.counts -= other.counts;
        self.weight -= other.weight;
        self.sum -= other.sum;
        self.positive_sum -= other.positive_sum;
    }
}

impl Sub for PoissonSum {
    type Output = Self;

    #[inline(always)]
    fn sub(mut self, other: Self) -> Self {
        self -= other;
        self
    }
}

impl ScalarSum for PoissonSum {
    const IS_INTEGER: bool = false;

    #[inline(always)]
    fn get_row_count(self) -> usize {
        self.counts as u32 as usize
    }

    fn set_row_count(&mut self, row_count: usize) {
        self.counts = self.counts >> 32 << 32 | row_count as u64;
    }

    #[inline(always)]
    fn get_positive_count(self) -> u32 {
        (self.counts >> 32) as u32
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

pub struct RelativeTargets<'a> {
    targets: &'a [f64],
    mean: f64,
    mean_reciprocal: f64,
}

impl<'a> RelativeTargets<'a> {
    pub fn new(data: &'a Dataset, node: &NodeStats) -> Self {
        let mean = node.value.max(f64::MIN_POSITIVE);
        Self { targets: data.target.get_numbers(), mean, mean_reciprocal: mean.recip() }
    }
}

impl LabelAccessor for RelativeTargets<'_> {
    type Label = f64;
    type Sum = PoissonSum;
    const IS_BINARY: bool = false;

    #[inline(always)]
    fn read_label(&self, row: PackedRow) -> f64 {
        let target = self.targets[get_row_index(row)];
        let deviation = (target - self.mean) * self.mean_reciprocal;
        let clamped =
            if deviation > MIN_POSITIVE_DEVIATION { deviation } else { MIN_POSITIVE_DEVIATION };
        select_unpredictable(target > 0.0, clamped, -1.0)
    }

    #[inline(always)]
    fn to_sum(deviation: f64) -> PoissonSum {
        PoissonSum::from_row(1.0, deviation)
    }

    fn to_value(&self, mean: f64) -> f64 {
        self.mean + mean * self.mean
    }

    #[inline(always)]
    fn sum_rows(&self, rows: &[PackedRow]) -> PoissonSum {
        let (batches, remainder) = rows.as_chunks::<4>();
        let (mut sums, mut positive_sums, mut positive_counts) = ([0.0; 4], [0.0; 4], [0u64; 4]);
        for batch in batches {
            let targets = [0, 1, 2, 3].map(|lane| self.targets[get_row_index(batch[lane])]);
            for lane in 0..4 {
                let difference = targets[lane] - self.mean;
                sums[lane] += difference;
                positive_sums[lane] += if difference > 0.0 { difference } else { 0.0 };
                positive_counts[lane] += u64::from(targets[lane] > 0.0);
            }
        }
        let row_count = 4 * batches.len();
        let scale_sum = |[a, b, c, d]: [f64; 4]| ((a + c) + (b + d)) * self.mean_reciprocal;
        let mut total = PoissonSum {
            counts: positive_counts.iter().sum::<u64>() << 32 | row_count as u64,
            weight: row_count as f64,
            sum: scale_sum(sums),
            positive_sum: scale_sum(positive_sums),
        };
        remainder.iter().for_each(|&row| total += Self::to_sum(self.read_label(row)));
        total
    }
}

pub struct WeightedRelativeTargets<'a> {
    pub targets: RelativeTargets<'a>,
    pub weights: &'a [f64],
}

impl LabelAccessor for WeightedRelativeTargets<'_> {
    type Label = [f64; 2];
    type Sum = PoissonSum;
    const IS_BINARY: bool = false;

    #[inline(always)]
    fn read_label(&self, row: PackedRow) -> [f64; 2] {
        [self.weights[get_row_index(row)], self.targets.read_label(row)]
    }

    #[inline(always)]
    fn to_sum([weight, deviation]: [f64; 2]) -> PoissonSum {
        PoissonSum::from_row(weight, deviation)
    }

    fn to_value(&self, mean: f64) -> f64 {
        self.targets.to_value(mean)
    }
}
