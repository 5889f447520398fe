//! The functions of `_core` that take training data.

use std::sync::Arc;

use fearless_simd::Level;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::depythonize;

use super::input::{self, Block, TargetArray};
use super::pool;
use super::tree::PyTree;
use crate::data::Dataset;
use crate::kernel::KernelConfig;
use crate::options::Options;
use crate::util::context::ExecutionContext;

/// A training table and its options. Python passes these fields as one tuple.
pub struct TrainingInput<'a, 'py> {
    pub blocks: Vec<Block<'py>>,
    pub kinds: &'a str,
    pub target: TargetArray<'py>,
    pub class_count: usize,
    pub weights: Option<PyReadonlyArray1<'py, f64>>,
    pub options: Options,
}

impl<'a, 'py> FromPyObject<'a, 'py> for TrainingInput<'a, 'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        let (blocks, kinds, target, class_count, weights, options): (_, _, _, _, _, Bound<PyAny>) =
            object.extract()?;
        Ok(Self { blocks, kinds, target, class_count, weights, options: depythonize(&options)? })
    }
}

impl TrainingInput<'_, '_> {
    /// Runs `job` on the validated dataset, without the GIL.
    pub fn run_job<T: Send>(
        &self,
        py: Python<'_>,
        progress: Option<Py<PyAny>>,
        job: impl FnOnce(&Dataset, &Options, &ExecutionContext) -> crate::Result<T> + Send,
    ) -> PyResult<T> {
        let (columns, options) = (input::borrow_columns(&self.blocks, self.kinds)?, &self.options);
        // These are copied, so that a write by another thread can't invalidate their checks.
        let target = self.target.copy_target()?;
        let weights = self.weights.as_ref().map(input::copy_array).transpose()?;
        let target = target.as_target(self.class_count);
        let work = options.estimate_work(target.get_row_count(), columns.len());
        let thread_count =
            if work < options.kernel.min_parallel_work { Some(1) } else { options.threads };
        pool::run_job(py, thread_count, usize::MAX, progress, |context| {
            job(&Dataset::new(&columns, target, weights.as_deref())?, options, context)
        })
    }
}

/// Forces kernels in a fit, and records those that ran. For tests.
#[pyclass(name = "KernelConfig", module = "hunt_rs._core", frozen)]
pub struct PyKernelConfig(KernelConfig);

#[pymethods]
impl PyKernelConfig {
    #[new]
    #[pyo3(signature = (*, use_simd=true, **fields))]
    fn new(use_simd: bool, fields: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let config: KernelConfig =
            fields.map(|fields| depythonize(fields)).transpose()?.unwrap_or_default();
        let simd = if use_simd { config.simd } else { Level::baseline() };
        Ok(Self(KernelConfig { simd, log: Some(Arc::default()), ..config }))
    }

    fn has_run(&self, kernel: &Bound<'_, PyAny>) -> PyResult<bool> {
        let kernel = depythonize(kernel)?;
        Ok(self.0.log.as_ref().is_some_and(|log| log.has_run(kernel)))
    }
}

/// Alpha, leaf count and loss.
type CvRow = (f64, usize, f64);

#[pyfunction]
pub fn fit(
    py: Python<'_>,
    mut input: TrainingInput,
    progress: Option<Py<PyAny>>,
    kernel_config: Option<&PyKernelConfig>,
) -> PyResult<(PyTree, Vec<CvRow>)> {
    if let Some(config) = kernel_config {
        input.options.kernel = config.0.clone();
    }
    let result = input.run_job(py, progress, crate::fit)?;
    let cv_rows = result.cv_results.iter().map(|row| (row.alpha, row.leaf_count, row.loss));
    Ok((PyTree::new(result.tree), cv_rows.collect()))
}

/// Feature, stump, impurity, gain, split information and gain ratio.
type RankedSplitRow = (usize, PyTree, f64, f64, f64, f64);

#[pyfunction]
pub fn rank_splits(py: Python<'_>, input: TrainingInput) -> PyResult<Vec<RankedSplitRow>> {
    let splits = input.run_job(py, None, crate::rank_splits)?;
    let rows = splits.into_iter().map(|split| {
        let stump = PyTree::new(split.stump);
        (split.feature, stump, split.impurity, split.gain, split.split_info, split.gain_ratio)
    });
    Ok(rows.collect())
}
