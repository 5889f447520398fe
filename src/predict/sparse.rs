//! Routes the rows of a sparse matrix, in time proportional to their entries and path lengths.

use std::ops::{AddAssign, Range};

use super::element::Element;
use super::packed::{PackedTree, UNUSED_COLUMNS};
use super::traverse::{BLOCK_ROWS, TILE_STRIDE};
use crate::error::{Error, Result};
use crate::util::memory::{self, Buffer};

/// If a row's used features take more bytes, a tile exceeds the cache, and rows are routed singly.
const MAX_TILE_ROW_BYTES: usize = 2048;
const _: () = assert!(BLOCK_ROWS <= 256, "`list_entry_rows` stores a row in one byte");

/// A matrix in compressed sparse row format, with SciPy's conventions: an absent entry is 0, the
/// indices of a row may be unsorted, and duplicates are summed. Indices are validated as they are read.
#[derive(Clone, Copy)]
pub struct CsrMatrix<'a> {
    pub values: CsrValues<'a>,
    pub indices: CsrIndices<'a>,
}

#[derive(Clone, Copy)]
pub enum CsrValues<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

/// The column of each entry, and the offset of each row's first entry followed by the entry count.
#[derive(Clone, Copy)]
pub enum CsrIndices<'a> {
    I32 { columns: &'a [i32], row_offsets: &'a [i32] },
    I64 { columns: &'a [i64], row_offsets: &'a [i64] },
}

impl CsrMatrix<'_> {
    pub fn get_row_count(&self) -> usize {
        let offset_count = match self.indices {
            CsrIndices::I32 { row_offsets, .. } => row_offsets.len(),
            CsrIndices::I64 { row_offsets, .. } => row_offsets.len(),
        };
        offset_count.saturating_sub(1)
    }

    pub fn get_entry_count(&self) -> usize {
        match self.values {
            CsrValues::F32(values) => values.len(),
            CsrValues::F64(values) => values.len(),
        }
    }
}

/// Evaluates `$body` with the matrix's typed `CsrRows` for the range `$rows` as `$name`.
macro_rules! with_typed_rows {
    ($matrix:expr, $rows:expr, |$name:ident| $body:expr) => {
        with_typed_rows!($matrix, $rows, $name, $body; F32 I32, F32 I64, F64 I32, F64 I64)
    };
    ($matrix:expr, $rows:expr, $name:ident, $body:expr; $($value:ident $index:ident),*) => {
        match ($matrix.values, $matrix.indices) {
            $((CsrValues::$value(values), CsrIndices::$index { columns, row_offsets }) => {
                let row_offsets = &row_offsets[$rows.start..=$rows.end];
                let $name = CsrRows { values, features: columns, row_offsets };
                $body
            })*
        }
    };
}

/// Consecutive rows of a `CsrMatrix`.
#[derive(Clone, Copy)]
struct CsrRows<'a, T, I> {
    values: &'a [T],
    features: &'a [I],
    row_offsets: &'a [I],
}

impl<'a, T, I: Copy + Into<i64>> CsrRows<'a, T, I> {
    /// The values and features of the entries of `rows`.
    #[inline(always)]
    fn get_entries(&self, rows: Range<usize>) -> Result<(&'a [T], &'a [I])> {
        let (start, end) = (self.row_offsets[rows.start].into(), self.row_offsets[rows.end].into());
        let range = start as usize..end as usize;
        match (self.values.get(range.clone()), self.features.get(range)) {
            (Some(values), Some(features)) => Ok((values, features)),
            _ => Err(make_range_error(start, end)),
        }
    }

    /// Each entry's row, for at most 256 rows. A loop over each row would mispredict its length.
    fn list_entry_rows(&self, entry_count: usize) -> Result<Vec<u8>> {
        let mut rows: Vec<u8> = memory::allocate_zeroed(entry_count + 1)?;
        let first_offset: i64 = self.row_offsets[0].into();
        for (row, &[start, end]) in self.row_offsets.array_windows().enumerate() {
            let (start, end): (i64, i64) = (start.into(), end.into());
            // Of the rows that start at one entry, all but the last are empty.
            match rows.get_mut(start.wrapping_sub(first_offset) as usize) {
                Some(first_entry) if start <= end => *first_entry = row as u8,
                _ => return Err(make_range_error(start, end)),
            }
        }
        let mut row = 0;
        for entry_row in &mut rows {
            row = row.max(*entry_row);
            *entry_row = row;
        }
        Ok(rows)
    }
}

/// Receives one row at a time, as a dense slice with a value for each of the tree's used features.
pub trait RowVisitor {
    fn visit_row<T: Copy + Into<f64>>(&mut self, index: usize, values: &[T]);
}

/// Stores each row's leaf.
struct LeafFinder<'a> {
    tree: &'a PackedTree,
    leaves: &'a mut [u32],
}

impl RowVisitor for LeafFinder<'_> {
    #[inline(always)]
    fn visit_row<T: Copy + Into<f64>>(&mut self, index: usize, values: &[T]) {
        self.leaves[index] = self.tree.follow_heavy_paths(|column| values[column].into());
    }
}

// Unused features are written to `UNUSED_COLUMNS` extra columns of `buffer`, which avoids a branch.
// Its other columns must contain only zeros, and do so again after a successful call.
impl PackedTree {
    /// Writes the leaves of the rows from `start` on.
    pub(super) fn route_sparse_rows(
        &self,
        matrix: &CsrMatrix,
        start: usize,
        buffer: &mut Buffer,
        leaves: &mut [u32],
    ) -> Result<()> {
        let max_column_count = match matrix.values {
            CsrValues::F32(_) => MAX_TILE_ROW_BYTES / size_of::<f32>(),
            CsrValues::F64(_) => MAX_TILE_ROW_BYTES / size_of::<f64>(),
        };
        // Allocating a tile takes time for each column, which few rows wouldn't recover.
        if self.used_features.len() > max_column_count.min(matrix.get_row_count() / 4) {
            let rows = start..start + leaves.len();
            return self.visit_sparse_rows(
                matrix,
                rows,
                buffer,
                &mut LeafFinder { tree: self, leaves },
            );
        }
        for (leaves, start) in leaves.chunks_mut(BLOCK_ROWS).zip((start..).step_by(BLOCK_ROWS)) {
            let range = start..start + leaves.len();
            with_typed_rows!(matrix, range, |rows| self.route_sparse_block(rows, buffer, leaves))?;
        }
        Ok(())
    }

    /// Passes `range` of the rows of `matrix` to `visitor`, numbered from 0.
    pub(crate) fn visit_sparse_rows(
        &self,
        matrix: &CsrMatrix,
        range: Range<usize>,
        buffer: &mut Buffer,
        visitor: &mut impl RowVisitor,
    ) -> Result<()> {
        with_typed_rows!(matrix, range, |rows| self.scatter_rows(rows, buffer, visitor))
    }

    fn route_sparse_block<T: Element + AddAssign, I: Copy + Into<i64>>(
        &self,
        rows: CsrRows<T, I>,
        buffer: &mut Buffer,
        leaves: &mut [u32],
    ) -> Result<()> {
        let tile =
            buffer.get_slice::<T>((self.used_features.len() + UNUSED_COLUMNS) * TILE_STRIDE)?;
        let (values, features) = rows.get_entries(0..leaves.len())?;
        let entry_rows = rows.list_entry_rows(values.len())?;
        for ((&value, &feature), &row) in values.iter().zip(features).zip(&entry_rows) {
            tile[self.find_column(feature.into())? * TILE_STRIDE + usize::from(row)] += value;
        }
        self.route_tile(tile, leaves)?;
        let used_values = &mut tile[..self.used_features.len() * TILE_STRIDE];
        if is_filling_faster(used_values, values.len()) {
            bytemuck::fill_zeroes(used_values);
            return Ok(());
        }
        for (&feature, &row) in features.iter().zip(&entry_rows) {
            tile[self.find_column(feature.into())? * TILE_STRIDE + usize::from(row)] = T::zeroed();
        }
        Ok(())
    }

    fn scatter_rows<T: Element + AddAssign + Into<f64>, I: Copy + Into<i64>>(
        &self,
        rows: CsrRows<T, I>,
        buffer: &mut Buffer,
        visitor: &mut impl RowVisitor,
    ) -> Result<()> {
        let dense_row = buffer.get_slice::<T>(self.used_features.len() + UNUSED_COLUMNS)?;
        for row in 0..rows.row_offsets.len() - 1 {
            let (values, features) = rows.get_entries(row..row + 1)?;
            for (&value, &feature) in values.iter().zip(features) {
                dense_row[self.find_column(feature.into())?] += value;
            }
            visitor.visit_row(row, dense_row);
            if is_filling_faster(dense_row, features.len()) {
                bytemuck::fill_zeroes(dense_row);
                continue;
            }
            for &feature in features {
                dense_row[self.find_column(feature.into())?] = T::zeroed();
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn find_column(&self, feature: i64) -> Result<usize> {
        let column = self.columns_by_feature.get(feature as usize).map(|&column| column as usize);
        column.ok_or_else(|| {
            let feature_count = self.columns_by_feature.len();
            make_corruption_error(format!("indices has {feature}, with {feature_count} columns"))
        })
    }
}

/// Clearing 64 contiguous bytes takes about as long as looking up one entry.
fn is_filling_faster<T>(values: &[T], entry_count: usize) -> bool {
    size_of_val(values) <= 64 * entry_count
}

#[cold]
fn make_range_error(start: i64, end: i64) -> Error {
    make_corruption_error(format!("indptr has the invalid range {start} to {end}"))
}

#[cold]
fn make_corruption_error(reason: String) -> Error {
    Error::Invalid(format!("the sparse matrix X is corrupt: {reason}; build it again"))
}
