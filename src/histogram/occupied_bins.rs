//! Lists the distinct bins of some rows, in time independent of the column's bin count.

use fearless_simd::prelude::*;

use crate::index::{BinType, compute_equality_mask};
use crate::util::bits::make_low_mask;

/// Writes the distinct values of `bins` to `output`, ascending, and returns their number. `flags`
/// has a byte for each bin, padded to a multiple of 64, and is all zero on entry and on return.
/// `output` has 64 more elements than there can be distinct values.
#[inline(always)]
pub fn list_occupied_bins<S: Simd, T: BinType>(
    simd: S,
    bins: &[T],
    flags: &mut [u8],
    output: &mut [u32],
) -> usize {
    const MAX_FLAGS_PER_ROW: usize = 256;
    let mut count = 0;
    if flags.len() <= 64 {
        let mask = bins.iter().fold(0, |mask, bin| mask | 1 << (bin.to_index() % 64));
        return list_set_bits(simd, mask, 0, output);
    }
    if bins.len() * MAX_FLAGS_PER_ROW < flags.len() {
        let output = &mut output[..bins.len()];
        output.iter_mut().zip(bins).for_each(|(slot, bin)| *slot = bin.to_index() as u32);
        output.sort_unstable();
        for index in 0..output.len() {
            output[count] = output[index];
            count += usize::from(output.get(index + 1) != Some(&output[index]));
        }
        return count;
    }
    bins.iter().for_each(|bin| flags[bin.to_index()] = 1);
    let is_sparse = flags.len() > MAX_FLAGS_PER_ROW;
    for (offset, flags) in (0..).step_by(64).zip(flags.as_chunks_mut::<64>().0) {
        let mask = compute_equality_mask(simd, flags, 1);
        if mask != 0 || !is_sparse {
            *flags = [0; 64];
            count += list_set_bits(simd, mask, offset, &mut output[count..]);
        }
    }
    count
}

/// Writes `offset` plus the index of each set bit, without branching, and returns their number.
#[inline(always)]
fn list_set_bits<S: Simd>(simd: S, mask: u64, offset: u32, output: &mut [u32]) -> usize {
    let (lanes, mut count) = (S::u32s::LEN, 0);
    for start in (0..64).step_by(lanes) {
        let bits = mask >> start & make_low_mask(lanes);
        let indices = S::u32s::from_fn(simd, |lane| (start + lane) as u32) + offset;
        indices
            .compress(S::mask32s::from_bitmask(simd, bits))
            .store_slice(&mut output[count..count + lanes]);
        count += bits.count_ones() as usize;
    }
    count
}
