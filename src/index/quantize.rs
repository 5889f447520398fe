//! Maps a column of many distinct values to a few ordered ranges of about equal row count.
//!
//! The ranges only bound where the best threshold can be. The search then reads the exact values in
//! the ranges that could contain it, so any monotone mapping gives the same tree.

use crate::data::Values;
use crate::util::float::MANTISSA_OFFSET;

/// The number of ranges. The next bin index is for missing values.
pub const RANGE_COUNT: usize = 127;
/// The values between two quantiles of a sample are divided into this many cells of equal width.
const CELL_COUNT: usize = 4095;
const SAMPLE_SIZE: usize = 1024;

pub struct Quantizer {
    offset: f64,
    scale: f64,
    /// The last cell is for missing values.
    bins_by_cell: Box<[u8; CELL_COUNT + 1]>,
}

impl Quantizer {
    /// `None` if one range would have too many of the rows, as in a very skewed column.
    pub fn from_sample(values: &Values) -> Option<Self> {
        let (row_count, mut sample) = (values.get_row_count(), [0.0; SAMPLE_SIZE]);
        values.gather_values(
            (0..SAMPLE_SIZE).map(|index| index * row_count / SAMPLE_SIZE),
            &mut sample,
        );
        let mut finite: Vec<f64> = sample.into_iter().filter(|value| value.is_finite()).collect();
        let (len, trim) = (finite.len(), finite.len() / 256);
        if len < SAMPLE_SIZE / 4 {
            return None;
        }
        let [low, high] = [trim, len - 1 - trim]
            .map(|rank| *finite.select_nth_unstable_by(rank, f64::total_cmp).1);
        let (offset, scale) = (low, CELL_COUNT as f64 / (high - low));
        if !scale.is_normal() {
            return None;
        }
        let mut counts = [0u16; CELL_COUNT + 1];
        finite.iter().for_each(|&value| counts[find_cell(value, offset, scale)] += 1);
        if counts.iter().any(|&count| usize::from(count) > len / 16) {
            return None;
        }
        let mut bins_by_cell = Box::new([RANGE_COUNT as u8; CELL_COUNT + 1]);
        let (mut rank, bins_per_rank) = (0, RANGE_COUNT as f32 / (len + 1) as f32);
        for (bin, count) in bins_by_cell[..CELL_COUNT].iter_mut().zip(counts) {
            *bin = (f32::from(rank) * bins_per_rank) as u8;
            rank += count;
        }
        Some(Self { offset, scale, bins_by_cell })
    }

    pub fn find_bin(&self, value: f64) -> u8 {
        self.bins_by_cell[find_cell(value, self.offset, self.scale)]
    }

    /// `cells` is scratch memory of at least the length of `block`.
    #[inline(always)]
    pub fn append_bins(&self, block: &[f64], cells: &mut [u32], bins: &mut Vec<u8>) {
        for (cell, &value) in cells.iter_mut().zip(block) {
            *cell = find_cell(value, self.offset, self.scale) as u32;
        }
        let bins_by_cell = &self.bins_by_cell;
        bins.extend(
            cells[..block.len()].iter().map(|&cell| bins_by_cell[cell as usize % (CELL_COUNT + 1)]),
        );
    }
}

/// Non-decreasing in `value`, and written to vectorize.
#[inline(always)]
fn find_cell(value: f64, offset: f64, scale: f64) -> usize {
    let (position, max) = ((value - offset) * scale, CELL_COUNT as f64 - 1.0);
    let position = if position > 0.0 { position } else { 0.0 };
    let position = if position < max { position } else { max };
    let position = if value.is_nan() { max + 1.0 } else { position };
    (position + MANTISSA_OFFSET).to_bits() as usize % (CELL_COUNT + 1)
}
