//! Additive label statistics, such as class counts or sums of targets.
//!
//! The statistics of some rows are a short slice of slots. Those of disjoint sets of rows merge by
//! adding slot to slot, and so do histograms with the same bins.

use std::convert::Infallible;
use std::ops::{AddAssign, Sub, SubAssign};

use bytemuck::Pod;

use super::node_stats::NodeStats;
use crate::index::PackedRow;

/// Adds rows to label statistics. This is all that histogram construction requires.
pub trait Accumulator: Sync {
    /// One row's contribution: its target and weight.
    type Label: Pod + Sync;
    type Slot: Pod + Sync + AddAssign + SubAssign + Sub<Output = Self::Slot>;

    /// The statistics are integers, so subtracting them loses no precision.
    const IS_EXACT: bool;

    /// The length of a slice of statistics.
    fn get_slot_count(&self) -> usize;
    fn get_label(&self, row: PackedRow) -> Self::Label;
    fn add_label(&self, stats: &mut [Self::Slot], label: Self::Label);
    fn get_row_count(&self, stats: &[Self::Slot]) -> usize;
    /// Makes weighted `stats` stand for `row_count` rows of the same total weight.
    fn set_row_count(&self, stats: &mut [Self::Slot], row_count: usize);
    fn get_weight(&self, stats: &[Self::Slot]) -> f64;

    /// The number of positive targets if `CriterionKind::requires_positive_mean`, and otherwise zero.
    #[inline(always)]
    fn get_positive_count(&self, _stats: &[Self::Slot]) -> u32 {
        0
    }

    /// `add_label` for the statistics that begin at `slots[start]`.
    #[inline(always)]
    fn add_label_at(&self, slots: &mut [Self::Slot], start: usize, label: Self::Label) {
        self.add_label(&mut slots[start..], label);
    }

    #[inline(always)]
    fn add_rows(&self, stats: &mut [Self::Slot], rows: &[PackedRow]) {
        rows.iter().for_each(|&row| self.add_label(stats, self.get_label(row)));
    }

    /// `add_rows` for all the `rows` of `node`.
    #[inline(always)]
    fn add_node(&self, stats: &mut [Self::Slot], rows: &[PackedRow], node: &NodeStats) {
        let Some(counter) = self.as_counter() else { return self.add_rows(stats, rows) };
        for count in &node.classes {
            counter.add_count(stats, counter.get_class_index(count.class), count.row_count);
        }
    }

    /// `Some` if the statistics are unweighted class counts.
    #[inline(always)]
    fn as_counter(&self) -> Option<&impl ClassCounter<Self::Label, Self::Slot>> {
        None::<&Infallible>
    }
}

/// Statistics that are unweighted class counts, so that rows can be counted by popcount, and
/// histograms subtracted exactly. A *class index* numbers the classes of one node.
pub trait ClassCounter<Label, Slot> {
    fn get_class_count(&self) -> usize;
    /// The class index of `class`, a value of the target.
    fn get_class_index(&self, class: u32) -> usize;
    fn get_label_index(&self, label: Label) -> usize;
    fn add_count(&self, stats: &mut [Slot], class_index: usize, row_count: u32);
}

impl<Label, Slot> ClassCounter<Label, Slot> for Infallible {
    fn get_class_count(&self) -> usize {
        match *self {}
    }

    fn get_class_index(&self, _: u32) -> usize {
        match *self {}
    }

    fn get_label_index(&self, _: Label) -> usize {
        match *self {}
    }

    fn add_count(&self, _: &mut [Slot], _: usize, _: u32) {
        match *self {}
    }
}

#[inline(always)]
pub fn merge_stats<Slot: Copy + AddAssign>(stats: &mut [Slot], other: &[Slot]) {
    stats.iter_mut().zip(other).for_each(|(slot, &other)| *slot += other);
}

#[inline(always)]
pub fn subtract_stats<Slot: Copy + SubAssign>(stats: &mut [Slot], other: &[Slot]) {
    stats.iter_mut().zip(other).for_each(|(slot, &other)| *slot -= other);
}
