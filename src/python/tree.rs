//! The `hunt_rs._core.Tree` class.

use std::collections::HashMap;
use std::sync::OnceLock;

use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyArray3, PyArrayDescrMethods, PyArrayMethods,
    PyReadonlyArray1, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};

use super::input;
use super::node::{PyNode, PySplit};
use super::rows::PyRows;
use crate::error::{Result, check_argument};
use crate::predict::PackedTree;
use crate::tree::{CostMatrix, LeafValues, Node, Split, Task, Tree};
use crate::util::memory;
use crate::{prune, serialize, shap};

type Array<'py, T> = Bound<'py, PyArray1<T>>;
type Matrix<'py> = Bound<'py, PyArray2<f64>>;

#[pyclass(name = "Tree", module = "hunt_rs._core", frozen)]
pub struct PyTree {
    pub tree: Tree,
    packed: OnceLock<PackedTree>,
    leaf_values: OnceLock<LeafValues>,
    used_features: OnceLock<Vec<usize>>,
}

/// Unlike `OnceLock::get_or_init`, this holds no lock while `compute` runs, so a fork is safe.
fn get_or_compute<T>(cache: &OnceLock<T>, compute: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cache.get() {
        Some(value) => Ok(value),
        None => compute().map(|value| cache.get_or_init(|| value)),
    }
}

impl PyTree {
    pub fn new(tree: Tree) -> Self {
        Self {
            tree,
            packed: OnceLock::new(),
            leaf_values: OnceLock::new(),
            used_features: OnceLock::new(),
        }
    }

    pub(super) fn get_packed(&self) -> Result<&PackedTree> {
        get_or_compute(&self.packed, || PackedTree::new(&self.tree))
    }

    pub(super) fn get_leaf_values(&self) -> Result<&LeafValues> {
        get_or_compute(&self.leaf_values, || LeafValues::new(&self.tree))
    }

    fn map_nodes<'py, T: Element>(
        &self,
        py: Python<'py>,
        function: impl Fn(&Node) -> T,
    ) -> Result<Array<'py, T>> {
        Ok(memory::collect_vec(self.tree.get_nodes().iter().map(function))?.into_pyarray(py))
    }
}

#[pymethods]
impl PyTree {
    #[getter]
    fn criterion(&self) -> String {
        self.tree.get_header().criterion.get_name()
    }

    #[getter]
    fn n_features(&self) -> usize {
        self.tree.get_header().feature_count
    }

    #[getter]
    fn n_classes(&self) -> usize {
        self.tree.get_class_count()
    }

    #[getter]
    fn n_nodes(&self) -> usize {
        self.tree.get_nodes().len()
    }

    #[getter]
    fn n_leaves(&self) -> usize {
        self.tree.count_leaves()
    }

    #[getter]
    fn depth(&self) -> Result<usize> {
        self.tree.compute_depth()
    }

    #[getter]
    fn used_features(&self) -> Result<&Vec<usize>> {
        get_or_compute(&self.used_features, || self.tree.find_used_features())
    }

    #[getter]
    fn is_weighted(&self) -> bool {
        self.tree.get_nodes().iter().any(|node| node.weight != f64::from(node.row_count))
    }

    #[getter]
    fn smoothing(&self) -> f64 {
        self.tree.get_header().smoothing
    }

    #[getter]
    fn class_weights(&self) -> Vec<f64> {
        self.tree.get_header().policy.class_weights.clone()
    }

    #[getter]
    fn cost_matrix(&self) -> Option<Vec<(u32, u32, f64)>> {
        self.tree.get_header().policy.cost_matrix.as_ref().map(CostMatrix::list_entries)
    }

    #[getter]
    fn monotonic(&self) -> Vec<i8> {
        self.tree.get_header().policy.monotonic.clone()
    }

    #[getter]
    fn positive_class(&self) -> Option<u32> {
        self.tree.find_positive_class()
    }

    // Arrays indexed by node id

    fn get_parents<'py>(&self, py: Python<'py>) -> Result<Array<'py, i32>> {
        Ok(memory::collect_vec(self.tree.get_parents().iter().copied())?.into_pyarray(py))
    }

    fn get_depths<'py>(&self, py: Python<'py>) -> Result<Array<'py, i32>> {
        Ok(self.tree.compute_depths()?.into_pyarray(py))
    }

    fn get_leaf_counts<'py>(&self, py: Python<'py>) -> Result<Array<'py, i32>> {
        Ok(self.tree.compute_leaf_counts()?.into_pyarray(py))
    }

    fn get_first_children<'py>(&self, py: Python<'py>) -> Result<Array<'py, i32>> {
        self.map_nodes(py, |node| node.first_child as i32)
    }

    fn get_child_counts<'py>(&self, py: Python<'py>) -> Result<Array<'py, i32>> {
        self.map_nodes(py, |node| node.get_children().len() as i32)
    }

    fn get_features<'py>(&self, py: Python<'py>) -> Result<Array<'py, i32>> {
        self.map_nodes(py, |node| node.split.as_ref().map_or(-1, |split| split.feature as i32))
    }

    fn get_missing_branches<'py>(&self, py: Python<'py>) -> Result<Array<'py, i32>> {
        self.map_nodes(py, |node| node.split.as_ref().map_or(0, |s| s.missing_branch as i32))
    }

    fn get_thresholds<'py>(&self, py: Python<'py>) -> Result<Array<'py, f64>> {
        self.map_nodes(py, |node| match node.split.as_ref().map(Split::get_thresholds) {
            Some(&[threshold]) => threshold,
            _ => f64::NAN,
        })
    }

    fn get_row_counts<'py>(&self, py: Python<'py>) -> Result<Array<'py, i32>> {
        self.map_nodes(py, |node| node.row_count as i32)
    }

    fn get_weights<'py>(&self, py: Python<'py>) -> Result<Array<'py, f64>> {
        self.map_nodes(py, |node| node.weight)
    }

    fn get_impurities<'py>(&self, py: Python<'py>) -> Result<Array<'py, f64>> {
        self.map_nodes(py, |node| node.impurity)
    }

    fn get_predictions<'py>(&self, py: Python<'py>) -> Result<Array<'py, f64>> {
        self.map_nodes(py, |node| node.prediction)
    }

    fn get_observed_values<'py>(&self, py: Python<'py>) -> Result<Array<'py, f64>> {
        self.map_nodes(py, |node| node.observed_value)
    }

    fn compute_first_max_classes<'py>(&self, py: Python<'py>) -> Result<Array<'py, i64>> {
        let classes = self.tree.predict_classes(|_| 0)?;
        Ok(memory::collect_vec(classes.iter().map(|&class| class as i64))?.into_pyarray(py))
    }

    fn get_gains<'py>(&self, py: Python<'py>) -> Result<Array<'py, f64>> {
        self.map_nodes(py, |node| self.tree.get_gain(node))
    }

    fn get_splits<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let splits = PyList::empty(py);
        for node in self.tree.get_nodes() {
            splits.append(node.split.as_ref().map(|split| PySplit::new(py, split)).transpose()?)?;
        }
        Ok(splits)
    }

    // Single nodes

    fn get_node(&self, py: Python<'_>, node_id: usize) -> PyResult<PyNode> {
        PyNode::new(py, self.tree.get_node(node_id)?)
    }

    fn get_class_total(&self, node_id: usize, class: u32) -> Result<(u32, f64)> {
        let counts = self.tree.get_class_counts(self.tree.get_node(node_id)?).iter();
        let counts = counts.filter(|count| count.class == class);
        Ok(counts.fold((0, 0.0), |sum, count| (sum.0 + count.row_count, sum.1 + count.weight)))
    }

    fn get_class_counts(&self, node_id: usize) -> Result<Vec<(u32, u32, f64)>> {
        let counts = self.tree.sum_class_counts(self.tree.get_node(node_id)?)?;
        memory::collect_vec(counts.iter().map(|count| (count.class, count.row_count, count.weight)))
    }

    fn class_totals<'py>(
        &self,
        py: Python<'py>,
        node_id: usize,
    ) -> Result<(Array<'py, i64>, Array<'py, f64>)> {
        let mut row_counts: Vec<i64> = memory::allocate_zeroed(self.n_classes())?;
        let mut weights: Vec<f64> = memory::allocate_zeroed(self.n_classes())?;
        for count in self.tree.get_class_counts(self.tree.get_node(node_id)?) {
            row_counts[count.class as usize] += i64::from(count.row_count);
            weights[count.class as usize] += count.weight;
        }
        Ok((row_counts.into_pyarray(py), weights.into_pyarray(py)))
    }

    fn compute_values<'py>(&self, py: Python<'py>, node_ids: Vec<usize>) -> PyResult<Matrix<'py>> {
        let values = py.detach(|| self.tree.compute_values(&node_ids))?;
        values.into_pyarray(py).reshape([node_ids.len(), self.tree.get_value_count()])
    }

    fn compute_importances(&self) -> Result<Vec<f64>> {
        self.tree.compute_importances()
    }

    // Prediction

    fn apply<'py>(
        &self,
        py: Python<'py>,
        blocks: PyRows,
        row_count: usize,
        thread_count: Option<usize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.fill_array(py, (&blocks, row_count, thread_count), |packed, rows, output, context| {
            packed.map_leaves(rows, output, context, |leaf| leaf as i64)
        })
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        blocks: PyRows,
        row_count: usize,
        thread_count: Option<usize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let input = (&blocks, row_count, thread_count);
        match self.tree.get_header().task {
            Task::Regression => self.fill_array(py, input, |packed, rows, output, context| {
                packed.predict(rows, output, context, |number| number)
            }),
            Task::Classification { .. } => {
                self.fill_array(py, input, |packed, rows, output, context| {
                    packed.predict(rows, output, context, |class| i64::from(class as u32))
                })
            }
        }
    }

    fn predict_labels<'py>(
        &self,
        py: Python<'py>,
        labels: &Bound<'py, PyUntypedArray>,
        blocks: PyRows,
        row_count: usize,
        thread_count: Option<usize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if labels.dtype().has_object() {
            let classes = self.predict(py, blocks, row_count, thread_count)?;
            return labels.call_method1(pyo3::intern!(py, "take"), (classes,));
        }
        self.copy_labels(labels, (&blocks, row_count, thread_count))
    }

    fn predict_proba<'py>(
        &self,
        py: Python<'py>,
        blocks: PyRows,
        row_count: usize,
        thread_count: Option<usize>,
    ) -> PyResult<Matrix<'py>> {
        let values = self.compute_probabilities(py, (&blocks, row_count, thread_count))?;
        values.into_pyarray(py).reshape([row_count, self.tree.get_value_count()])
    }

    fn route_row(&self, values: Vec<f64>) -> Result<(usize, f64)> {
        let used_features = self.used_features()?;
        let expected_count = used_features.len();
        check_argument!(
            values.len() == expected_count,
            "values has {} entries; pass one for each of the {expected_count} used features",
            values.len()
        )?;
        let leaf = self
            .tree
            .find_leaf(|feature| values[used_features.partition_point(|&used| used < feature)]);
        Ok((leaf, self.tree.get_nodes()[leaf].prediction))
    }

    fn shap_values<'py>(
        &self,
        py: Python<'py>,
        blocks: PyRows,
        row_count: usize,
        thread_count: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let input = (&blocks, row_count, thread_count);
        let values = self.run_on_rows(py, input, self.n_nodes() * 4, |packed, rows, context| {
            shap::compute_shap_values(&self.tree, (packed, self.get_leaf_values()?), rows, context)
        })?;
        values.into_pyarray(py).reshape([row_count, self.n_features(), self.tree.get_value_count()])
    }

    fn expected_value<'py>(&self, py: Python<'py>) -> Result<Array<'py, f64>> {
        Ok(shap::compute_expected_value(&self.tree, self.get_leaf_values()?)?.into_pyarray(py))
    }

    // Derived trees

    fn find_threshold_neighbors(
        &self,
        feature: u32,
        leaf_ids: PyReadonlyArray1<i64>,
        values: PyReadonlyArray1<f64>,
    ) -> Result<Vec<[f64; 2]>> {
        let (leaf_ids, values) = (leaf_ids.as_array(), values.as_array());
        let rows = leaf_ids.iter().zip(&values).map(|(&id, &value)| (id as usize, value));
        self.tree.find_threshold_neighbors(feature, rows)
    }

    fn list_thresholds(&self, feature: u32) -> Vec<f64> {
        let splits = self.tree.iter_splits().filter(|split| split.feature == feature);
        splits.flat_map(Split::get_thresholds).copied().collect()
    }

    fn with_thresholds(&self, thresholds: HashMap<usize, Vec<f64>>) -> Result<Self> {
        let mut tree = self.tree.try_clone()?;
        let mut remaining: HashMap<_, _> =
            thresholds.iter().map(|(&feature, values)| (feature, values.iter())).collect();
        for (feature, threshold) in tree.iter_thresholds_mut() {
            if let Some(&value) = remaining.get_mut(&feature).and_then(Iterator::next) {
                *threshold = value;
            }
        }
        Ok(Self::new(tree))
    }

    fn pruning_path(&self, py: Python<'_>) -> Result<(Vec<f64>, Vec<f64>, Vec<usize>)> {
        let steps = py.detach(|| prune::PruningPath::new(&self.tree))?.steps;
        Ok((
            memory::collect_vec(steps.iter().map(|step| step.alpha))?,
            memory::collect_vec(steps.iter().map(|step| step.impurity))?,
            memory::collect_vec(steps.iter().map(|step| step.leaf_count))?,
        ))
    }

    fn prune_at(&self, py: Python<'_>, alpha: f64) -> Result<Self> {
        py.detach(|| prune::prune_at_alpha(&self.tree, alpha)).map(Self::new)
    }

    fn prune_to(&self, py: Python<'_>, max_leaves: usize) -> Result<Self> {
        py.detach(|| prune::prune_to_leaf_count(&self.tree, max_leaves)).map(Self::new)
    }

    fn prune_on(
        &self,
        py: Python<'_>,
        blocks: PyRows,
        target: PyReadonlyArray1<f64>,
        weights: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<Self> {
        let target = input::copy_array(&target)?;
        let weights = weights.as_ref().map(input::copy_array).transpose()?;
        let input = (&blocks, target.len(), Some(1));
        let pruned = self.run_on_rows(py, input, 0, |packed, rows, context| {
            let leaves = packed.find_leaves(rows, context)?;
            prune::prune_reduced_error(&self.tree, &leaves, &target, weights.as_deref(), context)
        });
        pruned.map(Self::new)
    }

    // Serialization

    fn to_json<'py>(&self, py: Python<'py>, schema: &str) -> PyResult<Bound<'py, PyBytes>> {
        copy_bytes(py, &py.detach(|| serialize::to_json(&self.tree, schema))?)
    }

    fn to_binary<'py>(&self, py: Python<'py>, schema: &str) -> PyResult<Bound<'py, PyBytes>> {
        copy_bytes(py, &py.detach(|| serialize::to_binary(&self.tree, schema))?)
    }

    #[staticmethod]
    fn from_json(py: Python<'_>, document: &[u8]) -> Result<(Self, String)> {
        let (tree, schema) = py.detach(|| serialize::from_json(document))?;
        Ok((Self::new(tree), schema))
    }

    #[staticmethod]
    fn from_binary(py: Python<'_>, document: &[u8]) -> Result<(Self, String)> {
        let (tree, schema) = py.detach(|| serialize::from_binary(document))?;
        Ok((Self::new(tree), schema))
    }
}

/// Unlike `PyBytes::new`, this raises `MemoryError` if the allocation fails.
fn copy_bytes<'py>(py: Python<'py>, source: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, source.len(), |bytes| {
        bytes.copy_from_slice(source);
        Ok(())
    })
}
