//! Runs a fitted tree on a table, without the GIL, and allocates the output.

use numpy::{
    Element, PyArrayDescr, PyArrayDescrMethods, PyReadonlyArray1, PyReadwriteArray1,
    PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::pool;
use super::rows::PyRows;
use super::tree::PyTree;
use crate::error::Result;
use crate::predict::{PackedTree, Rows};
use crate::util::context::ExecutionContext;
use crate::util::memory;

/// `predict_proba` caches the values of all leaves if they are at most this many numbers.
const MAX_CACHED_VALUES: usize = 1 << 21;

/// The table, its row count, and the thread count.
type PredictionInput<'a, 'py> = (&'a PyRows<'py>, usize, Option<usize>);

impl PyTree {
    /// Runs `job` without the GIL. `row_work` is its duration for each row, in nanoseconds, apart
    /// from finding the row's leaf.
    pub(super) fn run_on_rows<T: Send>(
        &self,
        py: Python<'_>,
        (blocks, row_count, thread_count): PredictionInput,
        row_work: usize,
        job: impl FnOnce(&PackedTree, &Rows, &ExecutionContext) -> Result<T> + Send,
    ) -> PyResult<T> {
        let packed = self.get_packed()?;
        blocks.with_rows(packed, row_count, |rows| {
            let work = row_count.saturating_mul(packed.estimate_row_work(rows) + row_work);
            pool::run_job(py, thread_count, work, None, |context| job(packed, rows, context))
        })
    }

    /// As `run_on_rows`, for a `job` that fills a new array with one value for each row.
    pub(super) fn fill_array<'py, T: Element + Send>(
        &self,
        py: Python<'py>,
        input: PredictionInput,
        job: impl FnOnce(&PackedTree, &Rows, &mut [T], &ExecutionContext) -> Result<()> + Send,
    ) -> PyResult<Bound<'py, PyAny>> {
        let array = allocate_array(input.1, &numpy::dtype::<T>(py))?;
        let mut output: PyReadwriteArray1<T> = array.extract()?;
        let output = output.as_slice_mut()?;
        self.run_on_rows(py, input, 0, |packed, rows, context| job(packed, rows, output, context))?;
        Ok(array)
    }

    /// Each row's element of `labels`, which has one for each class and contains no objects.
    pub(super) fn copy_labels<'py>(
        &self,
        labels: &Bound<'py, PyUntypedArray>,
        input: PredictionInput,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, dtype) = (labels.py(), labels.dtype());
        let view_bytes = |array: &Bound<'py, PyAny>| {
            array.call_method1(pyo3::intern!(py, "view"), (numpy::dtype::<u8>(py),))
        };
        let array = allocate_array(input.1, &dtype)?;
        let labels: PyReadonlyArray1<u8> = view_bytes(labels)?.extract()?;
        let mut output: PyReadwriteArray1<u8> = view_bytes(&array)?.extract()?;
        let (labels, output) = ((labels.as_slice()?, dtype.itemsize()), output.as_slice_mut()?);
        self.run_on_rows(py, input, 0, |packed, rows, context| {
            packed.predict_labels(rows, labels, output, context)
        })?;
        Ok(array)
    }

    /// Each row's class probabilities, row by row.
    pub(super) fn compute_probabilities(
        &self,
        py: Python<'_>,
        input: PredictionInput,
    ) -> PyResult<Vec<f64>> {
        let width = self.tree.get_value_count();
        self.run_on_rows(py, input, width, |packed, rows, context| {
            // A table of every leaf's value is built only if it is small, or smaller than the output.
            let table_size = self.tree.estimate_leaf_value_count();
            if table_size <= MAX_CACHED_VALUES.max(rows.get_row_count().saturating_mul(width)) {
                return packed.predict_proba(self.get_leaf_values()?, rows, context);
            }
            let leaves = packed.find_leaves(rows, context)?;
            self.tree.compute_values(&memory::collect_vec(leaves.iter().map(|&id| id as usize))?)
        })
    }
}

/// An uninitialized array that NumPy owns, as SciPy requires of an index array.
fn allocate_array<'py>(
    len: usize,
    dtype: &Bound<'py, PyArrayDescr>,
) -> PyResult<Bound<'py, PyAny>> {
    static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    EMPTY.import(dtype.py(), "numpy", "empty")?.call1((len, dtype))
}
