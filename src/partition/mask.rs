//! The side that each row of a node takes in a binary partition.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::kernels::{
    build_shuffles, compute_predicate_mask, partition_by_mask, partition_by_shuffles,
};
use super::row_marks::RowMarks;
use crate::error::Result;
use crate::index::packed_row::get_row_index;
use crate::index::{
    ColumnData, ColumnSlice, FeatureInfo, PackedRow, SparseEntries, compute_equality_mask,
};
use crate::util::bits::iter_set_bits;
use crate::util::memory::{Buffer, grow_vec};

/// Which rows of a node go left. Binned columns read it by position, and presorted columns by row.
#[derive(Default)]
pub struct PartitionMask {
    /// One bit for each position in the node, set if that row goes left.
    left_bits: Vec<u64>,
    /// For each vector of bytes, the lane indices of the left rows, and then of the right rows.
    shuffles: Vec<u8>,
    /// The rows of the marked side. Empty between partitions.
    row_marks: RowMarks,
    /// Whether the marked side is the left one. `None` if no row is marked.
    is_left_marked: Option<bool>,
}

/// Scratch memory for the right side of a partition, and for the mask of one presorted column.
#[derive(Default)]
pub struct PartitionBuffer {
    right_items: Buffer,
    left_bits: Buffer,
}

impl PartitionMask {
    /// Sets the mask from the bin or the value of each row.
    pub fn set_from_items<T: Copy>(
        &mut self,
        items: &[T],
        goes_left: impl Fn(T) -> bool + Copy,
        simd: Level,
    ) -> Result<()> {
        let bits = resize_vec(&mut self.left_bits, items.len().div_ceil(64))?;
        dispatch!(simd, simd => compute_predicate_mask(simd, items, goes_left, bits));
        Ok(())
    }

    /// Moves left each row of `bin` whose position satisfies `goes_left`.
    pub fn add_rows_of_bin(
        &mut self,
        (bins, bin): (&[u8], u8),
        goes_left: impl Fn(usize) -> bool,
        simd: Level,
    ) {
        dispatch!(simd, simd => for (index, word) in self.left_bits.iter_mut().enumerate() {
            let (start, bins) = (64 * index, &bins[64 * index..]);
            let matches = match bins.first_chunk() {
                Some(bins) => compute_equality_mask(simd, bins, bin),
                None => bins.iter().rfold(0, |mask, &other| 2 * mask + u64::from(other == bin)),
            };
            iter_set_bits(matches).for_each(|bit| *word |= u64::from(goes_left(start + bit)) << bit);
        });
    }

    /// Sets the mask for `rows`, which take the side `is_default_left` unless their index is in
    /// `exceptions`. No row is marked before or after.
    pub fn set_from_exceptions(
        &mut self,
        rows: &[PackedRow],
        is_default_left: bool,
        exceptions: impl Iterator<Item = usize> + Clone,
        table_row_count: usize,
        simd: Level,
    ) -> Result<()> {
        self.row_marks.mark_rows(exceptions.clone(), table_row_count)?;
        self.is_left_marked = Some(!is_default_left);
        self.set_from_marks(rows, simd)?;
        self.row_marks.clear_marks(exceptions);
        self.is_left_marked = None;
        Ok(())
    }

    /// Sets the mask from the marked rows.
    pub fn set_from_marks(&mut self, rows: &[PackedRow], simd: Level) -> Result<()> {
        let bits = resize_vec(&mut self.left_bits, rows.len().div_ceil(64))?;
        let is_left_marked = self.is_left_marked == Some(true);
        dispatch!(simd, simd => self.row_marks.compute_mask(simd, rows, is_left_marked, bits));
        Ok(())
    }

    /// Marks `rows`, which are on one side. `table_row_count` bounds their indices.
    pub fn mark_rows(
        &mut self,
        rows: &[PackedRow],
        is_left: bool,
        table_row_count: usize,
    ) -> Result<()> {
        self.is_left_marked = Some(is_left);
        self.row_marks.mark_rows(rows.iter().map(|&row| get_row_index(row)), table_row_count)
    }

    /// Marks the smaller of the two sides, unless one is marked already.
    pub fn mark_smaller_side(
        &mut self,
        left: &[PackedRow],
        right: &[PackedRow],
        table_row_count: usize,
    ) -> Result<bool> {
        if let Some(is_left) = self.is_left_marked {
            return Ok(is_left);
        }
        let is_left = left.len() <= right.len();
        self.mark_rows(if is_left { left } else { right }, is_left, table_row_count)?;
        Ok(is_left)
    }

    /// `left` and `right` are all the rows of each side.
    pub fn clear_marks(&mut self, left: &[PackedRow], right: &[PackedRow]) {
        if let Some(is_left) = self.is_left_marked.take() {
            let rows = if is_left { left } else { right };
            self.row_marks.clear_marks(rows.iter().map(|&row| get_row_index(row)));
        }
    }

    pub fn count_left_rows(&self) -> usize {
        self.left_bits.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn partition_rows(
        &self,
        rows: &mut [PackedRow],
        range: Range<usize>,
        buffer: &mut PartitionBuffer,
        simd: Level,
    ) -> Result<()> {
        let (rows, len) = (&mut rows[range.start..], range.len());
        let right_items = buffer.right_items.get_slice(len + 64)?;
        dispatch!(simd, simd => partition_by_mask(simd, (rows, len), &self.left_bits, right_items));
        Ok(())
    }

    /// Returns the number of left entries. One side must be marked.
    pub fn partition_entries(
        &self,
        entries: &mut SparseEntries<&mut [u32]>,
        range: Range<usize>,
        buffer: &mut PartitionBuffer,
        simd: Level,
    ) -> Result<usize> {
        let (start, len) = (range.start, range.len());
        let bits = buffer.left_bits.get_slice(len.div_ceil(64))?;
        let right_items = buffer.right_items.get_slice::<u32>(len + 64)?;
        let is_left_marked = self.is_left_marked == Some(true);
        dispatch!(simd, simd => {
            self.row_marks.compute_mask(simd, &entries.rows[range], is_left_marked, bits);
            for items in [&mut entries.rows, &mut entries.keys] {
                partition_by_mask(simd, (&mut items[start..], len), bits, right_items);
            }
            Ok(bits.iter().map(|word| word.count_ones() as usize).sum())
        })
    }

    /// Must be called before `partition_columns` is given a `u8` column.
    pub fn prepare_shuffles(&mut self, simd: Level) -> Result<()> {
        let shuffles = resize_vec(&mut self.shuffles, self.left_bits.len() * 128)?;
        dispatch!(simd, simd => build_shuffles(simd, &self.left_bits, shuffles));
        Ok(())
    }

    /// A presorted column requires one side to be marked.
    pub fn partition_columns<'a, 'f: 'a, 'r: 'a>(
        &self,
        columns: impl Iterator<Item = (&'a FeatureInfo<'f>, &'a mut ColumnSlice<'r>)>,
        range: Range<usize>,
        buffer: &mut PartitionBuffer,
        simd: Level,
    ) -> Result<()> {
        let (start, len) = (range.start, range.len());
        let bits = buffer.left_bits.get_slice(len.div_ceil(64))?;
        let right_items = buffer.right_items.get_slice::<u32>(len + 64)?;
        let is_left_marked = self.is_left_marked == Some(true);
        dispatch!(simd, simd => for (feature, column) in columns {
            match column {
                ColumnData::U32(rows) if feature.is_presorted() => {
                    self.row_marks.compute_mask(simd, &rows[range.clone()], is_left_marked, bits);
                    partition_by_mask(simd, (&mut rows[start..], len), bits, right_items);
                }
                ColumnData::U8(bins) => partition_by_shuffles(simd, (&mut bins[start..], len), &self.left_bits, &self.shuffles, right_items),
                ColumnData::U16(bins) => partition_by_mask(simd, (&mut bins[start..], len), &self.left_bits, right_items),
                ColumnData::U32(bins) => partition_by_mask(simd, (&mut bins[start..], len), &self.left_bits, right_items),
            }
        });
        Ok(())
    }
}

/// Existing elements keep their values.
fn resize_vec<T: Copy + Default>(vector: &mut Vec<T>, len: usize) -> Result<&mut [T]> {
    vector.truncate(len);
    grow_vec(vector, len)
}
