//! The `hunt_rs._core` module. `python/hunt_rs/_core.pyi` describes it.

mod arrow;
mod codes;
mod conditions;
mod diagnostics;
mod distributed;
mod edit;
mod evaluate;
mod factorize;
mod input;
mod node;
mod objects;
mod pool;
mod predict;
mod rows;
mod sparse;
mod training;
mod tree;

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::error::Error;
use crate::impurity::CriterionKind;
use tree::PyTree;

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(message) => PyValueError::new_err(message),
            Error::OutOfMemory => PyMemoryError::new_err(error.to_string()),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

#[pyfunction]
fn compute_impurity(criterion: &Bound<'_, PyAny>, counts: Vec<f64>) -> PyResult<f64> {
    let kind: CriterionKind = pythonize::depythonize(criterion)?;
    if kind.is_regression() {
        let message = format!("criterion={criterion} is for regression; use one for classes");
        return Err(PyValueError::new_err(message));
    }
    Ok(kind.compute_class_impurity(counts.iter().copied()))
}

#[pymodule(gil_used = true)]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("MAX_ROWS", crate::MAX_ROWS)?;
    module.add("MAX_CLASSES", crate::MAX_CLASSES)?;
    module.add("MAX_EXACT_INTEGER", objects::MAX_EXACT_INTEGER)?;
    let tasks = CriterionKind::ALL.iter().map(|kind| (kind.get_name(), kind.is_regression()));
    module.add("CRITERIA", tasks.collect::<Vec<_>>())?;
    module.add_class::<arrow::ArrowColumn>()?;
    module.add("MAX_COST_CLASSES", crate::tree::MAX_COST_CLASSES)?;
    module.add("BINARY_PREFIX", crate::serialize::BINARY_PREFIX)?;
    conditions::add_functions(module)?;
    distributed::add_functions(module)?;
    edit::add_functions(module)?;
    module.add_class::<PyTree>()?;
    module.add_class::<training::PyKernelConfig>()?;
    module.add_class::<node::PyNode>()?;
    module.add_class::<node::PySplit>()?;
    module.add_function(wrap_pyfunction!(training::fit, module)?)?;
    module.add_function(wrap_pyfunction!(training::rank_splits, module)?)?;
    module.add_function(wrap_pyfunction!(compute_impurity, module)?)?;
    module.add_function(wrap_pyfunction!(diagnostics::find_total_candidates, module)?)?;
    module.add_function(wrap_pyfunction!(diagnostics::find_misread_columns, module)?)?;
    module.add_function(wrap_pyfunction!(diagnostics::find_nan_columns, module)?)?;
    module.add_function(wrap_pyfunction!(diagnostics::find_inexact_columns, module)?)?;
    module.add_function(wrap_pyfunction!(codes::find_used_codes, module)?)?;
    module.add_function(wrap_pyfunction!(codes::take_items, module)?)?;
    module.add_function(wrap_pyfunction!(objects::convert_number_columns, module)?)?;
    module.add_function(wrap_pyfunction!(sparse::has_canonical_indices, module)?)?;
    module.add_function(wrap_pyfunction!(evaluate::count_class_rows, module)?)?;
    module.add_function(wrap_pyfunction!(evaluate::sum_weights, module)?)?;
    module.add_function(wrap_pyfunction!(evaluate::summarize_path, module)?)?;
    module.add_function(wrap_pyfunction!(evaluate::summarize_leaves, module)?)?;
    module.add_function(wrap_pyfunction!(factorize::factorize_fixed_width, module)?)?;
    module.add_function(wrap_pyfunction!(factorize::factorize_strings, module)?)?;
    module.add_function(wrap_pyfunction!(factorize::factorize_objects, module)?)
}
