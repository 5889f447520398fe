//! Converts the table argument of a fitted tree's methods to `Rows`.

use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::input::{self, Block};
use super::sparse::{CscMatrix, Either, PySparseMatrix, get_slice};
use crate::data::Values;
use crate::error::{Error, Result, check_argument};
use crate::predict::{CsrIndices, CsrMatrix, CsrValues, PackedTree, Rows};
use crate::util::memory;

/// A list of dense blocks, or of one CSR or CSC matrix.
pub enum PyRows<'py> {
    Dense(Vec<Block<'py>>),
    Sparse(Box<PySparseMatrix<'py>>),
}

impl<'py> FromPyObject<'_, 'py> for PyRows<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let blocks = object.cast::<PyList>()?;
        match blocks.iter().next().filter(|block| !block.is_instance_of::<PyUntypedArray>()) {
            Some(matrix) => Ok(Self::Sparse(Box::new(matrix.extract()?))),
            None => blocks.extract().map(Self::Dense),
        }
    }
}

impl PyRows<'_> {
    /// Calls `function` with the rows. Dense blocks have every feature of `tree`, or the used ones.
    pub fn with_rows<T>(
        &self,
        tree: &PackedTree,
        row_count: usize,
        function: impl FnOnce(&Rows) -> PyResult<T>,
    ) -> PyResult<T> {
        let (used_features, feature_count) = (tree.get_used_features(), tree.get_feature_count());
        let (mut columns, csc): (Vec<Values>, _);
        match self {
            Self::Dense(blocks) => columns = input::borrow_values(blocks)?,
            Self::Sparse(matrix) => {
                let (shape, expected) = (matrix.shape, (row_count, feature_count));
                check_argument!(
                    shape == expected,
                    "X has the shape {shape:?}; expected {expected:?}"
                )?;
                if matrix.format == "csr" {
                    return function(&Rows::Sparse(matrix.borrow_csr_arrays()?));
                }
                csc = CscMatrix::copy_columns(matrix, used_features.iter().copied())?;
                columns = Vec::new();
                csc.add_columns(&mut columns)?;
            }
        }
        if columns.len() == feature_count && columns.len() > used_features.len() {
            columns = memory::collect_vec(used_features.iter().map(|&feature| columns[feature]))?;
        }
        function(&Rows::Dense { columns: &columns, row_count })
    }
}

impl PySparseMatrix<'_> {
    fn borrow_csr_arrays(&self) -> Result<CsrMatrix<'_>> {
        let values = match &self.data {
            Either::Narrow(data) => CsrValues::F32(get_slice(data)?),
            Either::Wide(data) => CsrValues::F64(get_slice(data)?),
        };
        let indices = match (&self.indices, &self.indptr) {
            (Either::Narrow(columns), Either::Narrow(offsets)) => {
                CsrIndices::I32 { columns: get_slice(columns)?, row_offsets: get_slice(offsets)? }
            }
            (Either::Wide(columns), Either::Wide(offsets)) => {
                CsrIndices::I64 { columns: get_slice(columns)?, row_offsets: get_slice(offsets)? }
            }
            _ => return Err(Error::Invalid("X.indices and X.indptr must have one dtype".into())),
        };
        let (matrix, row_count) = (CsrMatrix { values, indices }, self.shape.0);
        check_argument!(
            matrix.get_row_count() == row_count,
            "the sparse matrix X is corrupt: indptr describes {} of {row_count} rows; build it again",
            matrix.get_row_count()
        )?;
        Ok(matrix)
    }
}
