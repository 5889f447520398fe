//! The two slot types of multi-class statistics: a row count, or a sum of weights.

use std::ops::{AddAssign, Sub, SubAssign};

use bytemuck::Pod;

use crate::impurity::{LogTable, x_log_x};

pub trait ClassWeight: Pod + Sync + AddAssign + SubAssign + Sub<Output = Self> + From<u32> {
    type Label: Pod + Sync;
    /// Weighted statistics have one more slot, for the row count.
    const IS_WEIGHTED: bool;

    fn pack_label(slot: u16, weights: &[f64], row: usize) -> Self::Label;
    /// The slot of the label's class, and its weight.
    fn unpack_label(label: Self::Label) -> (usize, Self);
    /// The statistic of some rows, given both their count and their weight.
    fn select_total(row_count: u32, weight: f64) -> Self;
    fn x_log_x(self, logs: LogTable) -> f64;
    /// A negative result of rounding becomes zero.
    fn to_f64(self) -> f64;
}

impl ClassWeight for u32 {
    type Label = u16;
    const IS_WEIGHTED: bool = false;

    #[inline(always)]
    fn pack_label(slot: u16, _: &[f64], _: usize) -> u16 {
        slot
    }

    #[inline(always)]
    fn unpack_label(slot: u16) -> (usize, u32) {
        (slot.into(), 1)
    }

    #[inline(always)]
    fn select_total(row_count: u32, _: f64) -> u32 {
        row_count
    }

    #[inline(always)]
    fn x_log_x(self, logs: LogTable) -> f64 {
        logs.get_term(self)
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        f64::from(self as i32)
    }
}

impl ClassWeight for f64 {
    type Label = [u64; 2];
    const IS_WEIGHTED: bool = true;

    #[inline(always)]
    fn pack_label(slot: u16, weights: &[f64], row: usize) -> [u64; 2] {
        [slot.into(), weights[row].to_bits()]
    }

    #[inline(always)]
    fn unpack_label([slot, weight]: [u64; 2]) -> (usize, f64) {
        (slot as usize, f64::from_bits(weight))
    }

    #[inline(always)]
    fn select_total(_: u32, weight: f64) -> f64 {
        weight
    }

    #[inline(always)]
    fn x_log_x(self, _: LogTable) -> f64 {
        x_log_x(self)
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        if self > 0.0 { self } else { 0.0 }
    }
}
