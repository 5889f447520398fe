//! Sparse columns, in which an absent entry is zero.

use crate::error::{Result, check_argument};

/// The stored entries of one column. Their values may include zeros and NaN.
#[derive(Clone, Copy)]
pub struct SparseColumn<'a> {
    /// Strictly ascending, and below `row_count`.
    rows: &'a [u32],
    values: &'a [f64],
    row_count: usize,
}

impl<'a> SparseColumn<'a> {
    pub fn new(rows: &'a [u32], values: &'a [f64], row_count: usize) -> Result<Self> {
        check_argument!(
            rows.len() == values.len()
                && rows.is_sorted_by(|a, b| a < b)
                && rows.last().is_none_or(|&row| (row as usize) < row_count),
            "a sparse column has {} row indices for {} values; they must be equal in number, \
             strictly ascending, and below row_count={row_count}",
            rows.len(),
            values.len()
        )?;
        Ok(Self { rows, values, row_count })
    }

    pub fn get_row_count(&self) -> usize {
        self.row_count
    }

    pub fn get_entry_count(&self) -> usize {
        self.rows.len()
    }

    /// The row index and the value of each entry that isn't zero.
    pub fn iter_nonzeros(&self) -> impl Iterator<Item = (usize, f64)> + Clone + use<'a> {
        let entries = self.rows.iter().map(|&row| row as usize).zip(self.values.iter().copied());
        entries.filter(|entry| entry.1 != 0.0)
    }

    pub fn get_value(&self, row: usize) -> f64 {
        self.rows.binary_search(&(row as u32)).map_or(0.0, |index| self.values[index])
    }

    /// Fills `output` with the values of the rows from `start`.
    pub fn read_block(&self, start: usize, output: &mut [f64]) {
        output.fill(0.0);
        let first = self.rows.partition_point(|&row| (row as usize) < start);
        for (&row, &value) in self.rows[first..].iter().zip(&self.values[first..]) {
            let Some(slot) = output.get_mut(row as usize - start) else { break };
            *slot = value;
        }
    }
}
