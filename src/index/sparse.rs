//! The index of the columns that are mostly zero: only their other values are stored.

use std::ops::Range;

use super::packed_row::PackedRow;
use super::presort::ValueSorter;
use crate::data::Values;
use crate::error::{Result, check_argument};
use crate::util::bits::iter_set_bits;
use crate::util::context::ExecutionContext;
use crate::util::memory;

/// The non-zero entries of all sparse columns, in order of key. A key numbers the distinct pairs of
/// a feature and a value, in order of feature and then of value.
#[derive(Clone, Default)]
pub struct SparseEntries<T> {
    pub rows: T,
    pub keys: T,
}

impl SparseEntries<Vec<u32>> {
    /// Appends the entries of the next sparse feature, whose keys start at `first_key`.
    pub(super) fn append_column(&mut self, column: &Self, first_key: usize) -> Result<()> {
        check_argument!(
            self.rows.len() + column.rows.len() < u32::MAX as usize,
            "X has over {} non-zero entries in its sparse columns; use fewer rows or columns",
            u32::MAX
        )?;
        self.rows.try_reserve(column.rows.len())?;
        self.keys.try_reserve(column.rows.len())?;
        self.rows.extend_from_slice(&column.rows);
        self.keys.extend(column.keys.iter().map(|key| key + first_key as u32));
        Ok(())
    }
}

/// The keys of one sparse feature.
#[derive(Default)]
pub struct SparseKeys {
    pub first_key: u32,
    /// The value of each key, ascending. NaN is the last, if the feature has missing values.
    pub values: Vec<f64>,
}

impl SparseKeys {
    /// Including zero, and without NaN.
    pub fn count_distinct_values(&self) -> usize {
        1 + self.values.len() - usize::from(self.values.last().is_some_and(|value| value.is_nan()))
    }

    /// The range of `keys`, which ascend, that belongs to this feature. The search is fastest if
    /// `hint` is at or just before its start.
    #[inline(always)]
    pub fn find_range(&self, keys: &[u32], hint: usize) -> Range<usize> {
        let is_hint_valid = keys.get(hint.wrapping_sub(1)).is_some_and(|&key| key < self.first_key);
        let start = find_key(keys, if is_hint_valid { hint } else { 0 }, self.first_key);
        start..find_key(keys, start, self.first_key + self.values.len() as u32)
    }

    /// The value and the row of each of `entries[range]`.
    #[inline(always)]
    pub fn iter_entries<'a>(
        &'a self,
        entries: &'a SparseEntries<impl AsRef<[u32]>>,
        range: Range<usize>,
    ) -> impl ExactSizeIterator<Item = (f64, PackedRow)> + Clone + 'a {
        let keys = entries.keys.as_ref()[range.clone()].iter();
        let values = keys.map(|&key| self.values[(key - self.first_key) as usize]);
        values.zip(entries.rows.as_ref()[range].iter().copied())
    }
}

/// The first index from `start` whose key is at least `min_key`, by exponential search.
#[inline(always)]
fn find_key(keys: &[u32], mut start: usize, min_key: u32) -> usize {
    let mut step = 1;
    while keys.get(start + step - 1).is_some_and(|&key| key < min_key) {
        (start, step) = (start + step, 2 * step);
    }
    start + keys[start..keys.len().min(start + step - 1)].partition_point(|&key| key < min_key)
}

/// The non-zero values of one column, as they are read.
#[derive(Default)]
pub struct NonzeroReader {
    values: Vec<f64>,
    row_indices: Vec<u32>,
}

impl NonzeroReader {
    /// `None` for a dense column, whose blocks the caller appends.
    pub fn from_sparse(values: &Values) -> Result<Option<Self>> {
        let Values::Sparse(column) = values else { return Ok(None) };
        let mut reader = Self::default();
        reader.reserve_entries(column.get_entry_count())?;
        column.iter_nonzeros().for_each(|(row, value)| reader.push_entry(row, value));
        Ok(Some(reader))
    }

    fn reserve_entries(&mut self, count: usize) -> Result<()> {
        self.values.try_reserve(count)?;
        Ok(self.row_indices.try_reserve(count)?)
    }

    #[inline(always)]
    fn push_entry(&mut self, row: usize, value: f64) {
        self.values.push(value);
        self.row_indices.push(row as u32);
    }

    /// `block` has the values of the rows from `start`.
    #[inline(always)]
    pub fn append_block(&mut self, start: usize, block: &[f64]) -> Result<()> {
        for (offset, values) in (start..).step_by(64).zip(block.chunks(64)) {
            let bits = values
                .iter()
                .zip(0..)
                .map(|(&value, bit): (_, u64)| u64::from(value != 0.0) << bit);
            let mask = bits.fold(0, |mask, bit| mask | bit);
            self.reserve_entries(mask.count_ones() as usize)?;
            iter_set_bits(mask).for_each(|bit| self.push_entry(offset + bit, values[bit]));
        }
        Ok(())
    }

    /// The distinct values, and the entries with keys from 0. `rows` has every row of the table.
    pub fn sort_entries(
        self,
        rows: &[PackedRow],
        sorter: &mut ValueSorter,
        context: &ExecutionContext,
    ) -> Result<(Vec<f64>, SparseEntries<Vec<u32>>)> {
        let len = self.values.len();
        let mut entries = SparseEntries {
            rows: memory::allocate_capacity(len)?,
            keys: memory::allocate_capacity(len)?,
        };
        let mut distinct_values: Vec<f64> = Vec::new();
        for (value, index) in sorter.sort_values(&self.values, context)? {
            if distinct_values.last().is_none_or(|last| last.to_bits() != value.to_bits()) {
                distinct_values.try_reserve(1)?;
                distinct_values.push(value);
            }
            entries.keys.push(distinct_values.len() as u32 - 1);
            entries.rows.push(rows[self.row_indices[index] as usize]);
        }
        distinct_values.shrink_to_fit();
        Ok((distinct_values, entries))
    }
}
