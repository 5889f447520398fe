//! Bins one node's values of a column that has no index, where that is possible without a sort.

use fearless_simd::{Level, dispatch};

use super::random::draw_threshold;
use crate::error::Result;
use crate::histogram::BinnedRows;
use crate::index::convert_to_bytes;
use crate::util::memory::Buffer;

/// The value of each bin of a column of bytes.
static BYTE_VALUES: [f64; 256] = {
    let (mut values, mut byte) = ([0.0; 256], 0);
    while byte < values.len() {
        values[byte] = byte as f64;
        byte += 1;
    }
    values
};

#[derive(Default)]
pub struct NodeBinner {
    bins: Buffer,
    range: [f64; 2],
}

impl NodeBinner {
    /// With `threshold_seed`, there is a bin for each side of the random threshold that it gives.
    /// Otherwise each value is its own bin, or the result is `None` if one is not a byte.
    pub fn bin_values(
        &mut self,
        values: &[f64],
        threshold_seed: Option<u64>,
        simd: Level,
    ) -> Result<Option<BinnedRows<'_, u8>>> {
        let bins = self.bins.get_slice::<u8>(values.len())?;
        let bin_values = if let Some(seed) = threshold_seed {
            self.range = dispatch!(simd, _ => find_range(values));
            let threshold = draw_threshold(self.range, &mut fastrand::Rng::with_seed(seed));
            dispatch!(simd, _ => for (bin, &value) in bins.iter_mut().zip(values) {
                *bin = u8::from(value > threshold) + 2 * u8::from(value.is_nan());
            });
            &self.range[..]
        } else {
            let max_byte = dispatch!(simd, _ => write_bytes(values, bins));
            let Some(max_byte) = max_byte else { return Ok(None) };
            &BYTE_VALUES[..=max_byte.into()]
        };
        Ok(Some(BinnedRows { bins, bin_values, cached_counts: None }))
    }
}

/// Returns the greatest byte.
#[inline(always)]
fn write_bytes(values: &[f64], bytes: &mut [u8]) -> Option<u8> {
    bytes.iter_mut().zip(convert_to_bytes(values)?).for_each(|(slot, byte)| *slot = byte);
    Some(bytes.iter().fold(0, |max, &byte| byte.max(max)))
}

/// The least and the greatest value that is not NaN.
#[inline(always)]
fn find_range(values: &[f64]) -> [f64; 2] {
    let (mut mins, mut maxes) = ([f64::INFINITY; 4], [f64::NEG_INFINITY; 4]);
    let mut add_value = |lane: usize, value: f64| {
        mins[lane] = if value < mins[lane] { value } else { mins[lane] };
        maxes[lane] = if value > maxes[lane] { value } else { maxes[lane] };
    };
    let (batches, remainder) = values.as_chunks::<4>();
    for batch in batches {
        (0..4).for_each(|lane| add_value(lane, batch[lane]));
    }
    remainder.iter().for_each(|&value| add_value(0, value));
    [mins.into_iter().fold(mins[0], f64::min) + 0.0, maxes.into_iter().fold(maxes[0], f64::max)]
}
