//! The functions of `_core` that edit a tree. Each returns a new one.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::input::TargetArray;
use super::rows::PyRows;
use super::training::TrainingInput;
use super::tree::PyTree;
use crate::data::{Dataset, Target};
use crate::error::{Result, check_argument};
use crate::threshold_scores;
use crate::tree::{Split, SplitKind};

/// The approximate time to add one row to a node's statistics, in nanoseconds.
const RECOUNT_WORK: usize = 2;

#[pyfunction]
fn refit_nodes(
    py: Python<'_>,
    tree: &PyTree,
    blocks: PyRows,
    target: TargetArray,
    weights: Option<PyReadonlyArray1<f64>>,
    thread_count: Option<usize>,
) -> PyResult<PyTree> {
    // Recounting checks every index, so these arrays are safe to borrow while the GIL is released.
    let target = match &target {
        TargetArray::Labels(labels) => {
            Target::Classes { labels: labels.as_slice()?, count: tree.tree.get_class_count() }
        }
        TargetArray::Numbers(numbers) => Target::Numbers(numbers.as_slice()?),
    };
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let input = (&blocks, target.get_row_count(), thread_count);
    let refitted = tree.run_on_rows(py, input, RECOUNT_WORK, |packed, rows, context| {
        let data = Dataset::new(&[], target, weights)?;
        tree.tree.try_clone()?.recount_nodes(&packed.find_leaves(rows, context)?, &data)
    });
    refitted.map(PyTree::new)
}

#[pyfunction]
fn find_node_rows<'py>(
    py: Python<'py>,
    tree: &PyTree,
    node_id: usize,
    blocks: PyRows,
    row_count: usize,
    thread_count: Option<usize>,
) -> PyResult<Bound<'py, PyAny>> {
    let is_inside = tree.tree.mark_subtree(node_id)?;
    tree.fill_array(py, (&blocks, row_count, thread_count), |packed, rows, output, context| {
        packed.map_leaves(rows, output, context, |leaf| is_inside[leaf])
    })
}

#[pyfunction]
fn compute_value_bounds(tree: &PyTree, node_id: usize) -> Result<(f64, f64)> {
    tree.tree.compute_value_bounds(node_id).map(Into::into)
}

#[pyfunction]
fn collapse_node(tree: &PyTree, node_id: usize) -> Result<PyTree> {
    tree.tree.collapse_nodes(|id| id == node_id).map(PyTree::new)
}

#[pyfunction]
fn merge_leaves(tree: &PyTree) -> Result<PyTree> {
    tree.tree.merge_leaves().map(PyTree::new)
}

#[pyfunction]
fn replace_subtree(tree: &PyTree, node_id: usize, subtree: &PyTree) -> Result<PyTree> {
    tree.tree.replace_subtree(node_id, &subtree.tree).map(PyTree::new)
}

/// The fields of `_core.Split`, for a binary or a ranges split.
#[derive(FromPyObject)]
struct NewSplit {
    feature: u32,
    missing_branch: u32,
    thresholds: Vec<f64>,
    categories: Vec<u32>,
    subset_branch: u32,
}

#[pyfunction]
fn replace_split(tree: &PyTree, node_id: usize, split: NewSplit) -> Result<PyTree> {
    let NewSplit { feature, missing_branch, thresholds, categories, subset_branch } = split;
    let kind = match (&thresholds[..], &categories[..]) {
        ([], []) => SplitKind::IsMissing,
        ([], members) => SplitKind::Subset { members: members.into(), branch: subset_branch },
        (thresholds, _) => SplitKind::Ranges(thresholds.into()),
    };
    let split = Split { feature, missing_branch, kind };
    check_argument!(
        (missing_branch.max(subset_branch) as usize) < split.get_branch_count()
            && subset_branch < 2
            && categories.is_sorted_by(|a, b| a < b)
            && thresholds.iter().all(|&threshold| threshold < f64::INFINITY),
        "split is invalid ({split:?}); use ascending values and existing branches"
    )?;
    tree.tree.replace_split(node_id, split).map(PyTree::new)
}

/// One row for each threshold: its value, missing branch, impurity, gain and split information.
#[pyfunction]
fn score_thresholds<'py>(
    py: Python<'py>,
    input: TrainingInput,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let scores = input.run_job(py, None, threshold_scores::score_thresholds)?;
    let rows = scores
        .iter()
        .map(|s| [s.threshold, s.missing_branch.into(), s.impurity, s.gain, s.split_info]);
    Ok(crate::util::memory::collect_vec(rows)?.into_flattened().into_pyarray(py))
}

pub fn add_functions(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(refit_nodes, module)?)?;
    module.add_function(wrap_pyfunction!(find_node_rows, module)?)?;
    module.add_function(wrap_pyfunction!(compute_value_bounds, module)?)?;
    module.add_function(wrap_pyfunction!(collapse_node, module)?)?;
    module.add_function(wrap_pyfunction!(merge_leaves, module)?)?;
    module.add_function(wrap_pyfunction!(replace_subtree, module)?)?;
    module.add_function(wrap_pyfunction!(replace_split, module)?)?;
    module.add_function(wrap_pyfunction!(score_thresholds, module)?)
}
