//! Read-only copies of one node and one split, for Python.

use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use crate::tree::{Node, Split, SplitKind};

#[pyclass(name = "Split", module = "hunt_rs._core", frozen, get_all)]
pub struct PySplit {
    feature: u32,
    missing_branch: u32,
    kind: Py<PyString>,
    thresholds: Py<PyList>,
    categories: Py<PyList>,
    subset_branch: u32,
}

impl PySplit {
    pub fn new(py: Python<'_>, split: &Split) -> PyResult<Py<Self>> {
        let (kind, thresholds, categories, subset_branch): (_, &[_], &[u32], _) = match &split.kind
        {
            SplitKind::Ranges(thresholds) => (pyo3::intern!(py, "ranges"), thresholds, &[], 0),
            SplitKind::Subset { members, branch } => {
                (pyo3::intern!(py, "subset"), &[], members, *branch)
            }
            SplitKind::Values(codes) => (pyo3::intern!(py, "values"), &[], codes, 0),
            SplitKind::IsMissing => (pyo3::intern!(py, "presence"), &[], &[], 0),
        };
        let thresholds = PyList::new(py, thresholds)?.unbind();
        let categories = PyList::new(py, categories)?.unbind();
        let Split { feature, missing_branch, .. } = *split;
        let kind = kind.clone().unbind();
        Py::new(py, Self { feature, missing_branch, kind, thresholds, categories, subset_branch })
    }
}

#[pyclass(name = "Node", module = "hunt_rs._core", frozen, get_all)]
pub struct PyNode {
    split: Option<Py<PySplit>>,
    first_child: u32,
    child_count: usize,
    row_count: u32,
    weight: f64,
    impurity: f64,
    prediction: f64,
    observed_value: f64,
}

impl PyNode {
    pub fn new(py: Python<'_>, node: &Node) -> PyResult<Self> {
        let split = node.split.as_ref().map(|split| PySplit::new(py, split)).transpose()?;
        let Node { first_child, row_count, weight, impurity, prediction, observed_value, .. } =
            *node;
        let child_count = node.get_children().len();
        Ok(Self {
            split,
            first_child,
            child_count,
            row_count,
            weight,
            impurity,
            prediction,
            observed_value,
        })
    }
}
