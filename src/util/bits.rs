//! Functions on 64-bit masks.

/// The mask of the lowest `bit_count` bits. `bit_count` is from 1 to 64.
#[inline(always)]
pub fn make_low_mask(bit_count: usize) -> u64 {
    u64::MAX >> (64 - bit_count)
}

/// The indices of the set bits of `mask`, ascending.
#[inline(always)]
pub fn iter_set_bits(mut mask: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let bit_index = mask.lowest_one()?;
        mask &= mask - 1;
        Some(bit_index as usize)
    })
}
