//! Floating-point comparisons whose result must not depend on rounding error.

/// Sums of weights that differ by less than this fraction of their total are equal.
pub const WEIGHT_TOLERANCE: f64 = 1e-11;
/// Adding 2^52 to a smaller non-negative integer stores that integer in the low mantissa bits.
pub const MANTISSA_OFFSET: f64 = (1u64 << 52) as f64;

/// Sorts `(key, rank)` pairs by key. Keys within `tolerance` of each other, or within
/// `WEIGHT_TOLERANCE` of their magnitude, are ordered by rank.
pub fn sort_by_key_then_rank(pairs: &mut [(f64, u32)], tolerance: f64) {
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    for tied in pairs.chunk_by_mut(|a, b| b.0 - a.0 <= tolerance.max(WEIGHT_TOLERANCE * a.0.abs()))
    {
        tied.sort_unstable_by_key(|pair| pair.1);
    }
}

/// The index of the maximum weight. Of weights within `WEIGHT_TOLERANCE`, the first is returned.
pub fn find_max_weight_index(weights: impl Iterator<Item = f64>) -> usize {
    let mut best = (0, f64::NEG_INFINITY);
    for (index, weight) in weights.enumerate() {
        if weight * (1.0 - WEIGHT_TOLERANCE) > best.1 {
            best = (index, weight);
        }
    }
    best.0
}

/// A sort key for a non-negative `value`, equal for values that agree to nine digits.
pub fn compute_coarse_key(value: f64) -> u64 {
    (value.max(0.0).to_bits() + (1 << 21)) >> 22
}

/// An unsigned sort key with the order of `value`. `0.0` and `-0.0` have the same key.
#[inline(always)]
pub fn compute_sort_key(value: f32) -> u32 {
    let bits = (value + 0.0).to_bits();
    bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)
}
