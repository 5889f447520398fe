//! SciPy's sparse matrices.

use std::ops::Range;

use numpy::{Element, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::data::{SparseColumn, Values};
use crate::error::{Error, Result, check_argument};
use crate::util::memory;

/// The attributes of a SciPy matrix.
#[derive(FromPyObject)]
pub struct PySparseMatrix<'py> {
    pub format: String,
    pub shape: (usize, usize),
    pub data: Either<'py, f32, f64>,
    pub indices: Either<'py, i32, i64>,
    pub indptr: Either<'py, i32, i64>,
}

#[derive(FromPyObject)]
pub enum Either<'py, Narrow: Element, Wide: Element> {
    Narrow(PyReadonlyArray1<'py, Narrow>),
    Wide(PyReadonlyArray1<'py, Wide>),
}

/// A copy of columns of a CSC matrix, so that a write by another thread can't invalidate its checks.
pub struct CscMatrix {
    row_count: usize,
    values: Vec<f64>,
    rows: Vec<u32>,
    column_offsets: Vec<usize>,
}

impl CscMatrix {
    pub fn copy_columns(
        matrix: &PySparseMatrix,
        columns: impl ExactSizeIterator<Item = usize>,
    ) -> Result<Self> {
        let format = &matrix.format;
        check_argument!(format == "csc", "X is a {format} matrix; pass a csc matrix")?;
        let all_offsets = 0..matrix.shape.1 + 1;
        let offsets = matrix.indptr.copy_indices(&[all_offsets], usize::MAX)?;
        // The entries of adjacent columns are copied as one range.
        let mut ranges: Vec<Range<usize>> = Vec::new();
        let mut column_offsets = memory::allocate_capacity(columns.len() + 1)?;
        let mut entry_count = 0usize;
        for column in columns {
            let (start, end) = (offsets[column], offsets[column + 1]);
            check_argument!(
                start <= end,
                "X.indptr has the invalid range {start} to {end}; build X again"
            )?;
            column_offsets.push(entry_count);
            entry_count = entry_count.saturating_add(end - start);
            match ranges.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => ranges.push(start..end),
            }
        }
        column_offsets.push(entry_count);
        let rows = matrix.indices.copy_indices(&ranges, u32::MAX)?;
        let values = match &matrix.data {
            Either::Narrow(data) => copy_ranges(data, &ranges, f64::from)?,
            Either::Wide(data) => copy_ranges(data, &ranges, |value| value)?,
        };
        Ok(Self { row_count: matrix.shape.0, values, rows, column_offsets })
    }

    pub fn add_columns<'a>(&'a self, columns: &mut Vec<Values<'a>>) -> Result<()> {
        columns.try_reserve(self.column_offsets.len())?;
        for &[start, end] in self.column_offsets.array_windows() {
            let (rows, values) = (&self.rows[start..end], &self.values[start..end]);
            columns.push(Values::Sparse(SparseColumn::new(rows, values, self.row_count)?));
        }
        Ok(())
    }
}

impl Either<'_, i32, i64> {
    /// As `copy_ranges`. An index that `T` can't represent becomes `invalid`.
    fn copy_indices<T: TryFrom<i64> + Copy>(
        &self,
        ranges: &[Range<usize>],
        invalid: T,
    ) -> Result<Vec<T>> {
        let convert = |index: i64| T::try_from(index).unwrap_or(invalid);
        match self {
            Self::Narrow(indices) => copy_ranges(indices, ranges, |index| convert(index.into())),
            Self::Wide(indices) => copy_ranges(indices, ranges, convert),
        }
    }
}

/// The elements in `ranges` of `array`, concatenated and converted.
fn copy_ranges<A: Element + Copy, B>(
    array: &PyReadonlyArray1<A>,
    ranges: &[Range<usize>],
    convert: impl Fn(A) -> B,
) -> Result<Vec<B>> {
    let array = get_slice(array)?;
    let end = ranges.iter().map(|range| range.end).max().unwrap_or(0);
    check_argument!(
        end <= array.len(),
        "X.indptr implies {end} elements in an array of {}; build X again",
        array.len()
    )?;
    let mut copy = memory::allocate_capacity(ranges.iter().map(Range::len).sum())?;
    for range in ranges {
        copy.extend(array[range.clone()].iter().map(|&item| convert(item)));
    }
    Ok(copy)
}

pub fn get_slice<'a, T: Element>(array: &'a PyReadonlyArray1<T>) -> Result<&'a [T]> {
    let message = "the arrays of the sparse matrix X must be contiguous and aligned; pass X.copy()";
    array.as_slice().map_err(|_| Error::Invalid(message.into()))
}

/// Whether the index arrays of a CSR or CSC matrix are valid, sorted and without duplicates.
#[pyfunction]
pub fn has_canonical_indices(
    indices: Either<i32, i64>,
    indptr: Either<i32, i64>,
    minor_size: i64,
) -> Result<bool> {
    Ok(match (&indices, &indptr) {
        (Either::Narrow(a), Either::Narrow(b)) => {
            is_canonical(get_slice(a)?, get_slice(b)?, minor_size)
        }
        (Either::Wide(a), Either::Wide(b)) => {
            is_canonical(get_slice(a)?, get_slice(b)?, minor_size)
        }
        _ => false,
    })
}

/// No loop has a branch that depends on the data, since most segments may be short.
fn is_canonical<I: Copy + Default + Ord + Into<i64>>(
    indices: &[I],
    offsets: &[I],
    size: i64,
) -> bool {
    let get_offset = |offset: &I| (*offset).into() as usize;
    let has_valid_offsets = offsets.first().map(get_offset) == Some(0)
        && offsets.last().map(get_offset) == Some(indices.len())
        && offsets.is_sorted();
    if !has_valid_offsets || indices.is_empty() {
        return has_valid_offsets;
    }
    let (min, max) =
        indices.iter().fold((indices[0], indices[0]), |(a, b), &i| (a.min(i), b.max(i)));
    // An index may fail to exceed the previous one only at the start of a segment.
    let descent_count = indices.iter().zip(&indices[1..]).filter(|(a, b)| a >= b).count();
    let is_descent = |[start, end]: &&[I; 2]| {
        let index = get_offset(start).min(indices.len() - 1);
        (start < end) & (index > 0) & (indices[index.saturating_sub(1)] >= indices[index])
    };
    min >= I::default()
        && max.into() < size
        && descent_count == offsets.array_windows().filter(is_descent).count()
}
