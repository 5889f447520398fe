//! Bins a column of few distinct values, one bin for each value, without sorting its rows.

use fearless_simd::{Level, dispatch};

use super::bin_type::{BinType, ColumnData, OwnedColumn, with_bin_type};
use crate::error::Result;
use crate::util::bits::iter_set_bits;
use crate::util::float::MANTISSA_OFFSET;
use crate::util::memory;

/// The key of an empty slot: the bits of -0.0, which `compute_key` never returns.
const EMPTY_KEY: u64 = 1 << 63;
const INITIAL_SLOT_COUNT: usize = 256;

/// Numbers values in order of first appearance, with an open-addressing hash table whose load
/// factor is low enough that most lookups take one probe.
pub struct BinEncoder {
    /// Empty while `seen_bytes` is in use.
    slots: Vec<(u64, u32)>,
    values: Vec<f64>,
    bins: OwnedColumn,
    row_count: usize,
    /// While every value is an integer from 0 to 255, it is its own bin, and this is 1 for each
    /// value that has occurred.
    seen_bytes: Option<[u8; 256]>,
}

impl BinEncoder {
    pub fn new(row_count: usize) -> Result<Self> {
        Ok(Self {
            slots: Vec::new(),
            values: Vec::new(),
            bins: ColumnData::U8(memory::allocate_capacity(row_count)?),
            row_count,
            seen_bytes: Some([0; 256]),
        })
    }

    /// Appends the rows of `block`; `bins` is scratch memory of at least its length. Returns false
    /// if the column now has over `max_bin_count` values, after which the encoder is invalid.
    pub fn encode_block(
        &mut self,
        block: &[f64],
        bins: &mut [u32],
        max_bin_count: usize,
        simd: Level,
    ) -> Result<bool> {
        if let (Some(seen), ColumnData::U8(column)) = (&mut self.seen_bytes, &mut self.bins) {
            if let Some(distinct_count) = dispatch!(simd, _ => append_bytes(block, column, seen)) {
                return Ok(distinct_count <= max_bin_count);
            }
            self.insert_seen_bytes()?;
        }
        let mut encoded_count = 0;
        // Runs of one value are common in tables that are sorted, or mostly one value.
        if block[0] == block[block.len() - 1] && dispatch!(simd, _ => is_constant(block)) {
            encoded_count = block.len();
            bins[..encoded_count].fill(self.find_or_insert(block[0])?);
        }
        loop {
            let slots = &self.slots[..];
            for (bin, &value) in bins[encoded_count..].iter_mut().zip(&block[encoded_count..]) {
                let (key, stored_bin) = slots[hash_key(compute_key(value), slots.len())];
                if key != compute_key(value) {
                    break;
                }
                *bin = stored_bin;
                encoded_count += 1;
            }
            let Some(&value) = block.get(encoded_count) else { break };
            bins[encoded_count] = self.find_or_insert(value)?;
            encoded_count += 1;
            if self.values.len() > max_bin_count {
                return Ok(false);
            }
        }
        self.widen_bin_type(self.values.len().saturating_sub(1))?;
        with_bin_type!(&mut self.bins, column => append_bins(column, &bins[..block.len()]));
        Ok(self.values.len() <= max_bin_count)
    }

    /// Moves the values in `seen_bytes` into the hash table.
    fn insert_seen_bytes(&mut self) -> Result<()> {
        let Some(seen) = self.seen_bytes.take() else { return Ok(()) };
        self.slots = allocate_slots(INITIAL_SLOT_COUNT)?;
        self.values.try_reserve(INITIAL_SLOT_COUNT / 8)?;
        for value in self.rank_bytes(&seen)? {
            self.find_or_insert(value)?;
        }
        Ok(())
    }

    /// Replaces each byte by its rank among those that `seen` has, and returns their values.
    fn rank_bytes(&mut self, seen: &[u8; 256]) -> Result<Vec<f64>> {
        let mut values = memory::allocate_capacity(count_seen_bytes(seen))?;
        for (start, flags) in (0..).step_by(8).zip(seen.as_chunks().0) {
            let bit_indices = iter_set_bits(u64::from_le_bytes(*flags));
            bit_indices.for_each(|bit_index| values.push(f64::from(start + bit_index as u32 / 8)));
        }
        if values.last().is_some_and(|&max| max >= values.len() as f64) {
            let mut ranks = [0; 256];
            (0..).zip(&values).for_each(|(rank, &byte)| ranks[byte as usize] = rank);
            with_bin_type!(&mut self.bins, column => remap_bins(column, &ranks));
        }
        Ok(values)
    }

    #[inline(never)]
    fn find_or_insert(&mut self, value: f64) -> Result<u32> {
        let value = if value.is_nan() { f64::NAN } else { value + 0.0 };
        let slot = self.find_slot(value);
        if self.slots[slot].0 != EMPTY_KEY {
            return Ok(self.slots[slot].1);
        }
        let bin = self.values.len() as u32;
        self.slots[slot] = (value.to_bits(), bin);
        self.values.try_reserve(1)?;
        self.values.push(value);
        // A large table has a higher load factor, which limits it to a few bytes for each row.
        let is_small = self.slots.len() < (self.row_count / 16).max(1024);
        if self.values.len() * if is_small { 8 } else { 2 } > self.slots.len() {
            self.slots = allocate_slots(2 * self.slots.len())?;
            for (bin, &value) in self.values.iter().enumerate() {
                let slot = self.find_slot(value);
                self.slots[slot] = (value.to_bits(), bin as u32);
            }
        }
        Ok(bin)
    }

    fn find_slot(&self, value: f64) -> usize {
        let mut slot = hash_key(value.to_bits(), self.slots.len());
        while ![EMPTY_KEY, value.to_bits()].contains(&self.slots[slot].0) {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        slot
    }

    fn widen_bin_type(&mut self, max_bin: usize) -> Result<()> {
        fn convert_bins<A: Copy, B: From<A>>(bins: &[A], capacity: usize) -> Result<Vec<B>> {
            let mut converted = memory::allocate_capacity(capacity)?;
            converted.extend(bins.iter().map(|&bin| B::from(bin)));
            Ok(converted)
        }
        if let ColumnData::U8(bins) = &self.bins
            && max_bin > u8::MAX.into()
        {
            self.bins = ColumnData::U16(convert_bins(bins, self.row_count)?);
        }
        if let ColumnData::U16(bins) = &self.bins
            && max_bin > u16::MAX.into()
        {
            self.bins = ColumnData::U32(convert_bins(bins, self.row_count)?);
        }
        Ok(())
    }

    /// The distinct values in ascending order, without NaN, and each row's index among them.
    pub fn into_sorted_bins(mut self) -> Result<(Vec<f64>, OwnedColumn)> {
        if let Some(seen) = self.seen_bytes.take() {
            return Ok((self.rank_bytes(&seen)?, self.bins));
        }
        let mut order = memory::collect_vec(self.values.iter().copied().enumerate())?;
        order.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
        let mut ranks = memory::allocate_zeroed(order.len())?;
        for (rank, &(bin, value)) in order.iter().enumerate() {
            ranks[bin] = rank as u32;
            self.values[rank] = value;
        }
        if !ranks.is_sorted() {
            with_bin_type!(&mut self.bins, column => remap_bins(column, &ranks));
        }
        self.values.retain(|value| !value.is_nan());
        Ok((self.values, self.bins))
    }
}

/// `None` unless each of `values` is an integer from 0 to 255.
#[inline(always)]
pub fn convert_to_bytes(values: &[f64]) -> Option<impl Iterator<Item = u8>> {
    let to_integer = |value: f64| (value + MANTISSA_OFFSET).to_bits() ^ MANTISSA_OFFSET.to_bits();
    let get_excess_bits = |&value: &f64| {
        to_integer(value) >> 8 | u64::from(value + MANTISSA_OFFSET - MANTISSA_OFFSET != value)
    };
    for chunk in values.chunks(256) {
        if chunk.iter().map(get_excess_bits).fold(0, |any, bits| any | bits) != 0 {
            return None;
        }
    }
    Some(values.iter().map(move |&value| to_integer(value) as u8))
}

/// If every value of `block` is an integer from 0 to 255, appends them to `column`, and returns the
/// number of distinct values so far.
#[inline(always)]
fn append_bytes(block: &[f64], column: &mut Vec<u8>, seen: &mut [u8; 256]) -> Option<usize> {
    column.extend(convert_to_bytes(block)?);
    let bytes = &column[column.len() - block.len()..];
    let max_byte = bytes.iter().fold(0, |max, &byte| byte.max(max));
    if seen[..=max_byte.into()].contains(&0) {
        bytes.iter().for_each(|&byte| seen[usize::from(byte)] = 1);
    }
    Some(count_seen_bytes(seen))
}

#[inline(always)]
fn count_seen_bytes(seen: &[u8; 256]) -> usize {
    seen.iter().map(|&seen| u16::from(seen)).sum::<u16>().into()
}

#[inline(always)]
fn is_constant(block: &[f64]) -> bool {
    block.chunks(32).all(|chunk| chunk.iter().fold(true, |all, &value| all & (value == block[0])))
}

fn allocate_slots(count: usize) -> Result<Vec<(u64, u32)>> {
    memory::collect_vec(std::iter::repeat_n((EMPTY_KEY, 0), count))
}

/// Adding zero converts -0.0 to 0.0.
#[inline]
fn compute_key(value: f64) -> u64 {
    (value + 0.0).to_bits()
}

#[inline]
fn hash_key(key: u64, slot_count: usize) -> usize {
    let hash = (key ^ (key >> 32)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (hash >> 32) as usize & (slot_count - 1)
}

fn append_bins<T: BinType>(column: &mut Vec<T>, bins: &[u32]) {
    column.extend(bins.iter().map(|&bin| T::from_u32(bin)));
}

fn remap_bins<T: BinType>(column: &mut [T], new_bins: &[u32]) {
    for bin in column {
        *bin = T::from_u32(new_bins[bin.to_index()]);
    }
}
