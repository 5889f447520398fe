//! Presorts a column of many distinct values, by radix sort.
//!
//! Keys have 32 bits for every column type. Rounding to `f32` never reverses two values, so only
//! rows with equal keys are then ordered by their full values.

use super::packed_row::{DUPLICATE_BIT, MISSING_BIT, PackedRow, get_row_index};
use crate::data::Values;
use crate::error::Result;
use crate::util::context::ExecutionContext;
use crate::util::float::compute_sort_key;
use crate::util::memory::{self, Buffer};

const MISSING_KEY: u32 = u32::MAX;
/// For fewer rows, comparing all pairs is faster than clearing and summing the buckets.
const MIN_RADIX_ROWS: usize = 96;
/// For fewer rows, four passes over 256 buckets are faster than three over 2,048.
const MIN_WIDE_RADIX_ROWS: usize = 3000;

/// A column's sort keys, in row order.
pub struct SortKeys {
    keys: Vec<u32>,
    /// Every value is representable as `f32`.
    is_lossless: bool,
}

impl SortKeys {
    pub fn new(row_count: usize) -> Result<Self> {
        Ok(Self { keys: memory::allocate_capacity(row_count)?, is_lossless: true })
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    #[inline(always)]
    pub fn append_block(&mut self, block: &[f64]) {
        let is_rounded = |value: f64| f64::from(value as f32) != value && !value.is_nan();
        self.is_lossless &= !block.iter().fold(false, |any, &value| any | is_rounded(value));
        self.keys.extend(block.iter().map(|&value| to_key(value)));
    }

    /// Returns `rows` in order of value, in the keys' allocation, and the number of distinct values.
    pub fn sort_rows(
        self,
        rows: &[PackedRow],
        values: &Values,
        sorter: &mut ValueSorter,
        context: &ExecutionContext,
    ) -> Result<(Vec<PackedRow>, usize)> {
        let mut output = self.keys;
        let (pairs, scratch) = sorter.0.get_slice::<u64>(2 * rows.len())?.split_at_mut(rows.len());
        sort_pairs(output.iter().copied().zip(rows.iter().copied()), pairs, scratch, context)?;
        let present_count = pairs.partition_point(|&pair| get_sort_key(pair) != MISSING_KEY);
        for (row, &pair) in output[present_count..].iter_mut().zip(&pairs[present_count..]) {
            *row = pair as PackedRow | MISSING_BIT;
        }
        let pairs = &pairs[..present_count];
        let mut distinct_count = copy_with_duplicate_bits(pairs, &mut output[..present_count]);
        if !self.is_lossless && distinct_count < present_count {
            distinct_count += sort_equal_keys(pairs, &mut output, values, scratch, context)?;
        }
        Ok((output, distinct_count))
    }
}

#[inline(always)]
fn to_key(value: f64) -> u32 {
    if value.is_nan() { MISSING_KEY } else { compute_sort_key(value as f32) }
}

/// Scratch memory for sorting.
#[derive(Default)]
pub struct ValueSorter(Buffer);

impl ValueSorter {
    /// Each of `values` with its index, in ascending order. Every NaN becomes `f64::NAN`, and is last.
    pub fn sort_values<'a>(
        &'a mut self,
        values: &'a [f64],
        context: &ExecutionContext,
    ) -> Result<impl ExactSizeIterator<Item = (f64, usize)> + use<'a>> {
        let (pairs, scratch) =
            self.0.get_slice::<u64>(2 * values.len())?.split_at_mut(values.len());
        let items = values.iter().map(|&value| to_key(value)).zip(0..);
        // The non-zero values of a binary column, or the values of a sorted one, need no sort.
        if values.is_sorted() {
            pairs.iter_mut().zip(items).for_each(|(slot, item)| *slot = make_pair(item));
        } else {
            sort_pairs(items, pairs, scratch, context)?;
        }
        let get_value = move |pair: &u64| values[*pair as u32 as usize];
        if values.iter().fold(false, |any, &value| any | (f64::from(value as f32) != value)) {
            for run in pairs
                .chunk_by_mut(|&a, &b| get_sort_key(a) == get_sort_key(b))
                .filter(|run| run.len() > 1)
            {
                run.sort_unstable_by(|a, b| get_value(a).total_cmp(&get_value(b)));
            }
        }
        let get_canonical =
            move |pair| if get_value(pair).is_nan() { f64::NAN } else { get_value(pair) };
        Ok(pairs.iter().map(move |pair| (get_canonical(pair), *pair as u32 as usize)))
    }
}

/// A pair has a key in its high half, and a packed row or an index in its low half.
#[inline]
fn make_pair((key, payload): (u32, u32)) -> u64 {
    u64::from(key) << 32 | u64::from(payload)
}

#[inline]
fn get_sort_key(pair: u64) -> u32 {
    (pair >> 32) as u32
}

/// Fills `pairs` from `items`, each a key and a payload, in order of key.
fn sort_pairs(
    items: impl Iterator<Item = (u32, u32)>,
    pairs: &mut [u64],
    scratch: &mut [u64],
    context: &ExecutionContext,
) -> Result<()> {
    let items = items.map(make_pair);
    match pairs.len() {
        ..MIN_RADIX_ROWS => sort_by_rank(items, pairs, scratch),
        MIN_RADIX_ROWS..MIN_WIDE_RADIX_ROWS => {
            sort_digits::<4, 256>(items, pairs, scratch, context)?
        }
        _ => sort_digits::<3, 2048>(items, scratch, pairs, context)?,
    }
    Ok(())
}

/// A stable sort with no data-dependent branches: an item's index is the number of lower keys.
fn sort_by_rank(items: impl Iterator<Item = u64>, output: &mut [u64], scratch: &mut [u64]) {
    // Baseline SIMD instructions compare only signed integers.
    let mut keys = [i32::MAX; MIN_RADIX_ROWS];
    for ((slot, key), pair) in scratch.iter_mut().zip(&mut keys).zip(items) {
        (*slot, *key) = (pair, get_sort_key(pair).cast_signed() ^ i32::MIN);
    }
    let batches = &keys.as_chunks::<16>().0[..output.len().div_ceil(16)];
    let mut tie_counts = [0_u8; MIN_RADIX_ROWS];
    for (pairs, batch) in scratch.chunks(16).zip(batches) {
        let mut ranks = [0_u32; 16];
        for &other in &keys[..output.len()] {
            (0..16).for_each(|lane| ranks[lane] += u32::from(other < batch[lane]));
        }
        for (&pair, &rank) in pairs.iter().zip(&ranks) {
            let tie_count = &mut tie_counts[rank as usize];
            output[rank as usize + usize::from(*tie_count)] = pair;
            *tie_count += 1;
        }
    }
}

/// A radix sort of `items` that alternates between two buffers. For an odd `DIGITS`, the result is
/// in `other`.
fn sort_digits<'a, const DIGITS: usize, const BUCKETS: usize>(
    items: impl Iterator<Item = u64>,
    mut input: &'a mut [u64],
    mut other: &'a mut [u64],
    context: &ExecutionContext,
) -> Result<()> {
    let get_digit = |pair: u64, index: usize| {
        (pair >> (32 + index * BUCKETS.ilog2() as usize)) as usize % BUCKETS
    };
    let mut counts = [[0u32; BUCKETS]; DIGITS];
    for (slot, pair) in input.iter_mut().zip(items) {
        *slot = pair;
        for (index, counts) in counts.iter_mut().enumerate() {
            counts[get_digit(pair, index)] += 1;
        }
    }
    for (index, counts) in counts.iter_mut().enumerate() {
        if input.len() > 1 << 16 {
            context.check_cancelled()?;
        }
        if counts[get_digit(input[0], index)] as usize == input.len() {
            other.copy_from_slice(input);
        } else {
            scatter_pairs(input, other, counts, |pair| get_digit(pair, index));
        }
        std::mem::swap(&mut input, &mut other);
    }
    Ok(())
}

#[inline(always)]
fn scatter_pairs(
    pairs: &[u64],
    output: &mut [u64],
    counts: &mut [u32],
    get_digit: impl Fn(u64) -> usize,
) {
    let mut offset = 0;
    for count in counts.iter_mut() {
        offset += std::mem::replace(count, offset);
    }
    let mut reserve_index = |pair| {
        let next_index = &mut counts[get_digit(pair)];
        *next_index += 1;
        *next_index as usize - 1
    };
    // Reserving a batch of indices before storing keeps the loads of `counts` from stalling.
    let (batches, remainder) = pairs.as_chunks::<8>();
    // `array::map` is not inlined here.
    for &batch in batches {
        let mut indices = [0; 8];
        for lane in 0..8 {
            indices[lane] = reserve_index(batch[lane]);
        }
        for lane in 0..8 {
            output[indices[lane]] = batch[lane];
        }
    }
    remainder.iter().for_each(|&pair| output[reserve_index(pair)] = pair);
}

/// Copies the rows of `pairs`, setting `DUPLICATE_BIT` by key. Returns the number of distinct keys.
fn copy_with_duplicate_bits(pairs: &[u64], rows: &mut [PackedRow]) -> usize {
    let Some(&first) = pairs.first() else { return 0 };
    let mut duplicate_count = 0;
    rows[0] = first as PackedRow;
    let iter_ties = || {
        pairs.iter().zip(&pairs[1..]).map(|(&a, &b)| u32::from(get_sort_key(a) == get_sort_key(b)))
    };
    for ((row, &pair), is_tied) in rows[1..].iter_mut().zip(&pairs[1..]).zip(iter_ties()) {
        *row = pair as PackedRow | (is_tied * DUPLICATE_BIT);
        duplicate_count += is_tied;
    }
    rows.iter_mut().zip(iter_ties()).for_each(|(row, is_tied)| *row |= is_tied * DUPLICATE_BIT);
    pairs.len() - duplicate_count as usize
}

/// Orders each run of equal keys by full value. Returns the number of additional distinct values.
fn sort_equal_keys(
    pairs: &[u64],
    rows: &mut [PackedRow],
    values: &Values,
    scratch: &mut [u64],
    context: &ExecutionContext,
) -> Result<usize> {
    let mut tied_rows: Vec<(f64, PackedRow)> = Vec::new();
    let (mut start, mut additional_count) = (0, 0);
    for run in pairs.chunk_by(|&a, &b| get_sort_key(a) == get_sort_key(b)) {
        let rows = &mut rows[start..start + run.len()];
        start += run.len();
        if run.len() == 1 {
            continue;
        }
        let full_values: &mut [f64] = bytemuck::cast_slice_mut(&mut scratch[..run.len()]);
        for (value, &row) in full_values.iter_mut().zip(&*rows) {
            *value = values.get_value(get_row_index(row));
        }
        if full_values.iter().all(|&value| value == full_values[0]) {
            continue;
        }
        if run.len() > 1 << 12 {
            context.check_cancelled()?;
        }
        tied_rows.clear();
        tied_rows.try_reserve(run.len())?;
        tied_rows.extend(full_values.iter().copied().zip(rows.iter().copied()));
        tied_rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut slots = rows.iter_mut();
        for equal_rows in tied_rows.chunk_by(|a, b| a.0 == b.0) {
            let mask = if equal_rows.len() == 1 { !DUPLICATE_BIT } else { !0 };
            equal_rows.iter().zip(&mut slots).for_each(|(row, slot)| *slot = row.1 & mask);
            additional_count += 1;
        }
        additional_count -= 1;
    }
    Ok(additional_count)
}
