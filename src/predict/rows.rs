//! The rows to predict for: dense columns, or a sparse matrix.

use super::sparse::CsrMatrix;
use crate::data::Values;
use crate::error::{Result, check_argument};

#[derive(Clone, Copy)]
pub enum Rows<'a, 'v> {
    /// One column for each of the tree's used features.
    Dense { columns: &'a [Values<'v>], row_count: usize },
    /// One column for each of the tree's features, used or not.
    Sparse(CsrMatrix<'a>),
}

impl Rows<'_, '_> {
    pub fn get_row_count(&self) -> usize {
        match self {
            Self::Dense { row_count, .. } => *row_count,
            Self::Sparse(matrix) => matrix.get_row_count(),
        }
    }

    /// Checks that dense rows have `column_count` columns of equal length.
    pub(crate) fn check_shape(&self, column_count: usize) -> Result<()> {
        let Self::Dense { columns, row_count } = *self else { return Ok(()) };
        check_argument!(
            columns.len() == column_count,
            "columns has {} entries; pass one for each of the tree's {column_count} used features",
            columns.len()
        )?;
        columns.iter().map(Values::get_row_count).enumerate().try_for_each(|(index, length)| {
            check_argument!(
                length == row_count,
                "columns[{index}] has {length} rows, but row_count is {row_count}"
            )
        })
    }
}
