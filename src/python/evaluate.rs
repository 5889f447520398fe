//! Per-node statistics for `evaluate_leaves`, `explain` and the text exports.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use super::pool;
use super::tree::PyTree;
use crate::error::Result;
use crate::evaluate::{self, LeafSummary};
use crate::path_summary::PathSummary;
use crate::util::memory;

/// The approximate time to summarize one row, in nanoseconds.
const ROW_WORK: usize = 8;

/// The fields of `PathSummary`.
type PathFields = (Vec<usize>, Vec<u32>, Vec<f64>, Vec<f64>);

#[pyfunction]
pub fn summarize_leaves<'py>(
    leaf_ids: PyReadonlyArray1<'py, i64>,
    node_count: usize,
    target: PyReadonlyArray1<'py, f64>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    probabilities: [f64; 2],
    thread_count: Option<usize>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let py = leaf_ids.py();
    let (leaf_ids, target) = (leaf_ids.as_slice()?, target.as_slice()?);
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let summaries = pool::run_job(py, thread_count, target.len() * ROW_WORK, None, |context| {
        evaluate::summarize_leaves(leaf_ids, node_count, target, weights, probabilities, context)
    })?;
    let field_count = size_of::<LeafSummary>() / size_of::<f64>();
    summaries.into_flattened().into_pyarray(py).reshape([node_count, field_count])
}

#[pyfunction]
pub fn sum_weights<'py>(
    keys: PyReadonlyArray1<'py, i64>,
    key_count: usize,
    weights: PyReadonlyArray1<'py, f64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let py = keys.py();
    let (keys, weights) = (keys.as_slice()?, weights.as_slice()?);
    let totals = py.detach(|| evaluate::sum_weights(keys, key_count, weights))?;
    totals.into_flattened().into_pyarray(py).reshape([key_count, 3])
}

#[pyfunction]
pub fn summarize_path(tree: &PyTree, leaf_id: usize, counted_class: u32) -> Result<PathFields> {
    let PathSummary { node_ids, row_counts, observed_values, estimates } =
        PathSummary::new(&tree.tree, leaf_id, counted_class)?;
    Ok((node_ids, row_counts, observed_values, estimates))
}

#[pyfunction]
pub fn count_class_rows<'py>(
    tree: &Bound<'py, PyTree>,
    class: u32,
) -> Result<Bound<'py, PyArray1<i32>>> {
    let (py, tree) = (tree.py(), &tree.get().tree);
    let mut row_counts = memory::allocate_zeroed::<i32>(tree.get_nodes().len())?;
    for (node_id, node) in tree.get_nodes().iter().enumerate().rev() {
        row_counts[node_id] = if node.is_leaf() {
            let counts = tree.get_class_counts(node).iter().filter(|count| count.class == class);
            counts.map(|count| count.row_count as i32).sum()
        } else {
            row_counts[node.get_children()].iter().sum()
        };
    }
    Ok(row_counts.into_pyarray(py))
}
