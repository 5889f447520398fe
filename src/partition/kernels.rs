//! SIMD kernels for a stable partition with no data-dependent branches.

use fearless_simd::prelude::*;

use super::compress::compress_lanes;
use crate::index::{BinType, compute_equality_mask};
use crate::util::bits::make_low_mask;

const TILE_WORDS: usize = 8;

/// Sets bit `i` of `mask` if `predicate(items[i])`.
#[inline(always)]
pub fn compute_predicate_mask<S: Simd, T: Copy>(
    simd: S,
    items: &[T],
    predicate: impl Fn(T) -> bool + Copy,
    mask: &mut [u64],
) {
    let mut tile = [[0; 64]; TILE_WORDS];
    for (items, words) in items.chunks(64 * TILE_WORDS).zip(mask.chunks_mut(TILE_WORDS)) {
        let (flags, padding) = tile.as_flattened_mut().split_at_mut(items.len());
        evaluate_predicate(items, predicate, flags);
        padding[..items.len().wrapping_neg() % 64].fill(0);
        for (word, flags) in words.iter_mut().zip(&tile) {
            *word = compute_equality_mask(simd, flags, 1);
        }
    }
}

/// Not inlined into SIMD code, where it could compile to gathers, which are slower than scalar loads.
#[inline(never)]
fn evaluate_predicate<T: Copy>(items: &[T], predicate: impl Fn(T) -> bool, flags: &mut [u8]) {
    flags.iter_mut().zip(items).for_each(|(flag, &item)| *flag = predicate(item).into());
}

/// Partitions `items[..len]` by `left_bits`. The items after `len` are overwritten and restored, so
/// that a partial vector can be stored as a full one. `split_vector` takes a vector, its bits and
/// its position, and returns what `compress_lanes` does.
#[inline(always)]
fn partition_items<S: Simd, T: BinType>(
    simd: S,
    (items, len): (&mut [T], usize),
    left_bits: &[u64],
    right_items: &mut [T],
    split_vector: impl Fn(T::Vector<S>, u64, usize) -> [T::Vector<S>; 2],
) {
    let lanes = T::Vector::<S>::LEN;
    let saved_suffix = items.get(len..len + lanes).map(
        #[inline(always)]
        |suffix| T::Vector::<S>::from_slice(simd, suffix),
    );
    let (mut read_count, mut left_count) = (0, 0);
    // Windows of constant size let the compiler remove the bounds checks of the inner loop.
    for &word in &left_bits[..len / 64] {
        let source: [T; 64] = items[read_count..read_count + 64].try_into().unwrap();
        let left_window = &mut items[left_count..left_count + 64];
        let right_window = &mut right_items[read_count - left_count..][..64];
        for offset in (0..64 / lanes).map(|vector_index| vector_index * lanes) {
            let left_offset = offset.min((word & !(u64::MAX << offset)).count_ones() as usize);
            let vector = T::Vector::<S>::from_slice(simd, &source[offset..offset + lanes]);
            let [left, right] =
                split_vector(vector, word >> offset & make_low_mask(lanes), read_count + offset);
            left.store_slice(&mut left_window[left_offset..left_offset + lanes]);
            right.store_slice(&mut right_window[offset - left_offset..][..lanes]);
        }
        read_count += 64;
        left_count += word.count_ones() as usize;
    }
    let mut word = left_bits.get(len / 64).copied().unwrap_or(0);
    while read_count < len && (saved_suffix.is_some() || read_count + lanes <= len) {
        let vector = T::Vector::<S>::from_slice(simd, &items[read_count..read_count + lanes]);
        let [left, right] = split_vector(vector, word & make_low_mask(lanes), read_count);
        left.store_slice(&mut items[left_count..left_count + lanes]);
        right.store_slice(&mut right_items[read_count - left_count..][..lanes]);
        read_count += lanes;
        left_count += (word & make_low_mask(lanes)).count_ones() as usize;
        word = word.unbounded_shr(lanes as u32);
    }
    for position in read_count..len {
        right_items[position - left_count] = items[position];
        items[left_count] = items[position];
        (left_count, word) = (left_count + word as usize % 2, word >> 1);
    }
    if saved_suffix.is_some() && len - left_count <= lanes {
        T::Vector::<S>::from_slice(simd, &right_items[..lanes])
            .store_slice(&mut items[left_count..left_count + lanes]);
    } else {
        items[left_count..len].copy_from_slice(&right_items[..len - left_count]);
    }
    if let Some(suffix) = saved_suffix {
        suffix.store_slice(&mut items[len..len + lanes]);
    }
}

#[inline(always)]
pub fn partition_by_mask<S: Simd, T: BinType>(
    simd: S,
    items: (&mut [T], usize),
    left_bits: &[u64],
    right_items: &mut [u32],
) {
    partition_items(
        simd,
        items,
        left_bits,
        bytemuck::cast_slice_mut(right_items),
        #[inline(always)]
        |vector, bits, _| compress_lanes(simd, vector, bits),
    );
}

/// Compressing bytes is slow on most processors, so lane indices are compressed once, and every
/// `u8` column is shuffled by them.
#[inline(always)]
pub fn build_shuffles<S: Simd>(simd: S, left_bits: &[u64], shuffles: &mut [u8]) {
    let lanes = S::u8s::LEN;
    let indices = S::u8s::from_fn(simd, |lane| lane as u8);
    for (position, pair) in (0..).step_by(lanes).zip(shuffles.chunks_exact_mut(2 * lanes)) {
        let [left, right] =
            compress_lanes(simd, indices, left_bits[position / 64] >> (position % 64));
        left.store_slice(&mut pair[..lanes]);
        right.store_slice(&mut pair[lanes..]);
    }
}

#[inline(always)]
pub fn partition_by_shuffles<S: Simd>(
    simd: S,
    items: (&mut [u8], usize),
    left_bits: &[u64],
    shuffles: &[u8],
    right_items: &mut [u32],
) {
    let lanes = S::u8s::LEN;
    partition_items(
        simd,
        items,
        left_bits,
        bytemuck::cast_slice_mut(right_items),
        #[inline(always)]
        |vector: S::u8s, _, position| {
            let (left, right) = shuffles[2 * position..][..2 * lanes].split_at(lanes);
            [
                vector.swizzle_dyn(S::u8s::from_slice(simd, left)),
                vector.swizzle_dyn(S::u8s::from_slice(simd, right)),
            ]
        },
    );
}
