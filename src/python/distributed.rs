//! The functions of `_core` for `hunt_rs.dask`: the coordinator, and the kernels of the workers.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pythonize::depythonize;

use super::input::{self, Block, TargetArray};
use super::training::TrainingInput;
use super::tree::PyTree;
use crate::distributed::{self, Coordinator, Partition, SubtreePlan};
use crate::error::Result;
use crate::util::memory;
use crate::{fit, prune};

pub fn add_functions(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyCoordinator>()?;
    module.add_function(wrap_pyfunction!(compute_bin_edges, module)?)?;
    module.add_function(wrap_pyfunction!(assign_bins, module)?)?;
    module.add_function(wrap_pyfunction!(answer_request, module)?)?;
    module.add_function(wrap_pyfunction!(merge_responses, module)?)?;
    module.add_function(wrap_pyfunction!(route_partition, module)?)?;
    module.add_function(wrap_pyfunction!(build_subtree, module)?)
}

#[pyclass(name = "Coordinator", module = "hunt_rs._core")]
struct PyCoordinator(Coordinator);

/// The router, and the row count and root of each subtree.
type PlanTuple = (Vec<u8>, Vec<(usize, Vec<u8>)>);

#[pymethods]
impl PyCoordinator {
    #[new]
    fn new(table: &Bound<'_, PyAny>, options: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(Coordinator::new(depythonize(table)?, depythonize(options)?)?))
    }

    fn make_request(&mut self) -> Result<Option<Vec<u8>>> {
        self.0.make_request()
    }

    fn expects_histograms(&self) -> bool {
        self.0.expects_histograms()
    }

    fn add_response(&mut self, py: Python<'_>, response: &[u8]) -> Result<()> {
        py.detach(|| self.0.add_response(response))
    }

    fn plan_subtrees(&self) -> Result<PlanTuple> {
        self.0.plan_subtrees().map(|SubtreePlan { router, roots }| (router, roots))
    }

    fn assemble_tree(
        &mut self,
        py: Python<'_>,
        subtrees: Vec<PyBackedBytes>,
        max_leaf_count: Option<usize>,
        smoothing: f64,
    ) -> Result<PyTree> {
        py.detach(|| {
            let mut tree = self.0.assemble_tree(&borrow_bytes(&subtrees))?;
            if let Some(max_leaf_count) = max_leaf_count {
                tree = prune::prune_to_leaf_count(&tree, max_leaf_count)?;
            }
            if smoothing > 0.0 {
                tree = tree.apply_smoothing(smoothing, &[])?;
            }
            fit::prune_grown_tree(tree, self.0.get_options()).map(PyTree::new)
        })
    }
}

fn borrow_bytes(messages: &[PyBackedBytes]) -> Vec<&[u8]> {
    messages.iter().map(|message| &message[..]).collect()
}

#[pyfunction]
fn compute_bin_edges(block: Block<'_>, bin_count: usize) -> Result<Vec<f64>> {
    distributed::compute_bin_edges(&block.borrow_column()?, bin_count)
}

#[pyfunction]
fn assign_bins<'py>(
    py: Python<'py>,
    block: Block<'py>,
    edges: Vec<f64>,
) -> Result<Bound<'py, PyArray1<u16>>> {
    let values = block.borrow_column()?;
    let mut bins = memory::allocate_zeroed(values.get_row_count())?;
    py.detach(|| distributed::assign_bins(&values, &edges, &mut bins))?;
    Ok(bins.into_pyarray(py))
}

/// The attributes of `hunt_rs.dask._encoding.EncodedPartition`.
#[derive(FromPyObject)]
struct PartitionArrays<'py> {
    blocks: Vec<Block<'py>>,
    bins: Vec<Option<PyReadonlyArray1<'py, u16>>>,
    target: TargetArray<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    class_count: usize,
}

impl PartitionArrays<'_> {
    /// Runs `job` without the GIL.
    fn run_job<T: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(&Partition) -> Result<T> + Send,
    ) -> PyResult<T> {
        let target = self.target.copy_target()?;
        let bins =
            self.bins.iter().map(|bins| bins.as_ref().map(|bins| bins.as_slice()).transpose());
        let partition = Partition {
            columns: input::borrow_values(&self.blocks)?,
            bins: bins.collect::<std::result::Result<_, _>>()?,
            target: target.as_target(self.class_count),
            weights: self.weights.as_ref().map(|weights| weights.as_slice()).transpose()?,
        };
        Ok(py.detach(|| job(&partition))?)
    }
}

#[pyfunction]
fn answer_request(
    py: Python<'_>,
    partition: PartitionArrays<'_>,
    request: &[u8],
) -> PyResult<Vec<u8>> {
    partition.run_job(py, |partition| partition.answer_request(request))
}

#[pyfunction]
fn merge_responses(
    py: Python<'_>,
    responses: Vec<PyBackedBytes>,
    request: &[u8],
) -> Result<Vec<u8>> {
    py.detach(|| distributed::merge_responses(request, &borrow_bytes(&responses)))
}

#[pyfunction]
fn route_partition<'py>(
    py: Python<'py>,
    partition: PartitionArrays<'py>,
    router: &[u8],
) -> PyResult<Vec<Bound<'py, PyArray1<u32>>>> {
    let rows_by_node = partition.run_job(py, |partition| partition.route_rows(router))?;
    Ok(rows_by_node.iter_nodes().map(|rows| PyArray1::from_slice(py, rows)).collect())
}

#[pyfunction]
fn build_subtree<'py>(
    rows: PartitionArrays<'py>,
    kinds: &str,
    options: &Bound<'py, PyAny>,
    root: &[u8],
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<u8>> {
    let (py, options) = (options.py(), depythonize(options)?);
    let PartitionArrays { blocks, target, weights, class_count, .. } = rows;
    let input = TrainingInput { blocks, kinds, target, class_count, weights, options };
    input.run_job(py, progress, |data, options, context| {
        distributed::build_subtree(data, options, root, context)
    })
}
