//! Reads each row's contribution to a scalar sum.

use std::convert::Infallible;

use bytemuck::{Pod, Zeroable};

use super::sums::{ScalarSum, WeightedSum};
use crate::criterion::accumulator::{Accumulator, ClassCounter};
use crate::index::packed_row::{LABEL_BIT, PackedRow, get_row_index};

pub trait LabelAccessor: Sync {
    type Label: Pod + Sync;
    type Sum: ScalarSum;
    /// Targets are 0 or 1. Otherwise they are centered on the node's mean.
    const IS_BINARY: bool;

    fn read_label(&self, row: PackedRow) -> Self::Label;
    fn to_sum(label: Self::Label) -> Self::Sum;
    /// Converts a mean of labels to the mean target, or to the probability of class 1.
    fn to_value(&self, mean: f64) -> f64;

    #[inline(always)]
    fn sum_rows(&self, rows: &[PackedRow]) -> Self::Sum {
        let mut sum = Self::Sum::zeroed();
        rows.iter().for_each(|&row| sum += Self::to_sum(self.read_label(row)));
        sum
    }

    /// See `Accumulator::as_counter`.
    #[inline(always)]
    fn get_counter(&self) -> Option<&impl ClassCounter<Self::Label, Self::Sum>> {
        None::<&Infallible>
    }
}

impl<A: LabelAccessor> Accumulator for A {
    type Label = A::Label;
    type Slot = A::Sum;
    const IS_EXACT: bool = A::Sum::IS_INTEGER;

    #[inline(always)]
    fn get_slot_count(&self) -> usize {
        1
    }

    #[inline(always)]
    fn get_label(&self, row: PackedRow) -> A::Label {
        self.read_label(row)
    }

    #[inline(always)]
    fn add_label(&self, stats: &mut [A::Sum], label: A::Label) {
        stats[0] += A::to_sum(label);
    }

    #[inline(always)]
    fn get_row_count(&self, stats: &[A::Sum]) -> usize {
        stats[0].get_row_count()
    }

    fn set_row_count(&self, stats: &mut [A::Sum], row_count: usize) {
        stats[0].set_row_count(row_count);
    }

    #[inline(always)]
    fn get_weight(&self, stats: &[A::Sum]) -> f64 {
        stats[0].get_moments().weight
    }

    #[inline(always)]
    fn get_positive_count(&self, stats: &[A::Sum]) -> u32 {
        stats[0].get_positive_count()
    }

    #[inline(always)]
    fn add_rows(&self, stats: &mut [A::Sum], rows: &[PackedRow]) {
        stats[0] += self.sum_rows(rows);
    }

    #[inline(always)]
    fn as_counter(&self) -> Option<&impl ClassCounter<A::Label, A::Sum>> {
        self.get_counter()
    }
}

/// Distinguishes the two classes of a node. The positive one is the minority.
pub trait BinaryLabels: Sync {
    fn is_positive(&self, row: PackedRow) -> bool;
    fn get_positive_class(&self) -> u32;

    /// The probability of class 1, given that of the positive class.
    fn to_probability(&self, mean: f64) -> f64 {
        if self.get_positive_class() == 1 { mean } else { 1.0 - mean }
    }
}

/// A target with two classes, whose label is a bit of the packed row.
pub struct PackedLabels {
    pub positive_class: u32,
}

impl BinaryLabels for PackedLabels {
    #[inline(always)]
    fn is_positive(&self, row: PackedRow) -> bool {
        row & LABEL_BIT == self.positive_class
    }

    fn get_positive_class(&self) -> u32 {
        self.positive_class
    }
}

/// A node that contains only two of the target's classes.
pub struct TwoOfManyLabels<'a> {
    pub labels: &'a [u16],
    pub positive_class: u16,
}

impl BinaryLabels for TwoOfManyLabels<'_> {
    #[inline(always)]
    fn is_positive(&self, row: PackedRow) -> bool {
        self.labels[get_row_index(row)] == self.positive_class
    }

    fn get_positive_class(&self) -> u32 {
        self.positive_class.into()
    }
}

/// Unweighted rows of two classes.
pub struct BinaryCounts<B>(pub B);

impl<B: BinaryLabels> LabelAccessor for BinaryCounts<B> {
    type Label = u8;
    type Sum = u64;
    const IS_BINARY: bool = true;

    #[inline(always)]
    fn read_label(&self, row: PackedRow) -> u8 {
        self.0.is_positive(row).into()
    }

    #[inline(always)]
    fn to_sum(label: u8) -> u64 {
        u64::from(label) << 32 | 1
    }

    fn to_value(&self, mean: f64) -> f64 {
        self.0.to_probability(mean)
    }

    #[inline(always)]
    fn sum_rows(&self, rows: &[PackedRow]) -> u64 {
        let positive_count: u32 = rows.iter().map(|&row| u32::from(self.0.is_positive(row))).sum();
        u64::from(positive_count) << 32 | rows.len() as u64
    }

    #[inline(always)]
    fn get_counter(&self) -> Option<&impl ClassCounter<u8, u64>> {
        Some(self)
    }
}

impl<B: BinaryLabels> ClassCounter<u8, u64> for BinaryCounts<B> {
    #[inline(always)]
    fn get_class_count(&self) -> usize {
        2
    }

    fn get_class_index(&self, class: u32) -> usize {
        (class == self.0.get_positive_class()).into()
    }

    #[inline(always)]
    fn get_label_index(&self, label: u8) -> usize {
        label.into()
    }

    #[inline(always)]
    fn add_count(&self, stats: &mut [u64], class_index: usize, row_count: u32) {
        stats[0] += Self::to_sum(class_index as u8) * u64::from(row_count);
    }
}

/// Weighted rows of a target with two classes.
pub struct WeightedBinary<'a> {
    pub labels: PackedLabels,
    pub weights: &'a [f64],
}

impl LabelAccessor for WeightedBinary<'_> {
    type Label = [f64; 2];
    type Sum = WeightedSum;
    const IS_BINARY: bool = true;

    #[inline(always)]
    fn read_label(&self, row: PackedRow) -> [f64; 2] {
        [
            self.weights[get_row_index(row)],
            f64::from(!(row ^ self.labels.positive_class) & LABEL_BIT),
        ]
    }

    #[inline(always)]
    fn to_sum([weight, label]: [f64; 2]) -> WeightedSum {
        WeightedSum { row_count: 1.0, weight, sum: weight * label, positive_sum: weight * label }
    }

    fn to_value(&self, mean: f64) -> f64 {
        self.labels.to_probability(mean)
    }
}

/// Unweighted numeric targets, centered on the node's mean so that a large offset loses no precision.
pub struct CenteredTargets<'a> {
    pub targets: &'a [f64],
    pub mean: f64,
    /// See `NodeStats::get_target_scale`.
    pub scale: f64,
}

impl LabelAccessor for CenteredTargets<'_> {
    type Label = f64;
    type Sum = WeightedSum;
    const IS_BINARY: bool = false;

    #[inline(always)]
    fn read_label(&self, row: PackedRow) -> f64 {
        (self.targets[get_row_index(row)] - self.mean) * self.scale
    }

    fn to_value(&self, mean: f64) -> f64 {
        self.mean + mean / self.scale
    }

    #[inline(always)]
    fn to_sum(target: f64) -> WeightedSum {
        WeightedSum::from_row(1.0, target)
    }

    /// Four independent sums, so that the additions vectorize.
    #[inline(always)]
    fn sum_rows(&self, rows: &[PackedRow]) -> WeightedSum {
        let (batches, remainder) = rows.as_chunks::<4>();
        let (mut sums, mut positive_sums) = ([0.0; 4], [0.0; 4]);
        for batch in batches {
            let mut targets = [0.0; 4];
            (0..4).for_each(|lane| targets[lane] = self.read_label(batch[lane]));
            for lane in 0..4 {
                sums[lane] += targets[lane];
                positive_sums[lane] += if targets[lane] > 0.0 { targets[lane] } else { 0.0 };
            }
        }
        let row_count = (4 * batches.len()) as f64;
        let [sum, positive_sum] = [sums, positive_sums].map(|[a, b, c, d]| (a + c) + (b + d));
        let mut total = WeightedSum { row_count, weight: row_count, sum, positive_sum };
        remainder.iter().for_each(|&row| total += Self::to_sum(self.read_label(row)));
        total
    }
}

pub struct WeightedTargets<'a> {
    pub targets: CenteredTargets<'a>,
    pub weights: &'a [f64],
}

impl LabelAccessor for WeightedTargets<'_> {
    type Label = [f64; 2];
    type Sum = WeightedSum;
    const IS_BINARY: bool = false;

    #[inline(always)]
    fn read_label(&self, row: PackedRow) -> [f64; 2] {
        [self.weights[get_row_index(row)], self.targets.read_label(row)]
    }

    #[inline(always)]
    fn to_sum([weight, target]: [f64; 2]) -> WeightedSum {
        WeightedSum::from_row(weight, target)
    }

    fn to_value(&self, mean: f64) -> f64 {
        self.targets.to_value(mean)
    }
}
