//! The loss that each node would have as a leaf, on its training rows and on held-out rows.

mod classification;
mod regression;

pub use classification::{ScoringRule, compute_class_losses};
pub use regression::compute_regression_losses;

use crate::data::Dataset;
use crate::error::Result;
use crate::tree::Tree;
use crate::util::context::ExecutionContext;
use crate::util::memory;

/// The number of rows or values that are processed between two checks for cancellation.
const WORK_PER_CHECK: usize = 1 << 16;

/// Losses by node, under one value of smoothing.
pub struct NodeLosses {
    /// Divided by the root's weight.
    pub training: Vec<f64>,
    pub held_out: Vec<f64>,
}

impl NodeLosses {
    fn allocate_for(tree: &Tree, smoothing_count: usize) -> Result<Vec<Self>> {
        let allocate = || memory::allocate_zeroed(tree.get_nodes().len());
        (0..smoothing_count)
            .map(|_| Ok(Self { training: allocate()?, held_out: allocate()? }))
            .collect()
    }

    /// The reduction in training loss from each node's split.
    pub fn compute_gains(&self, tree: &Tree) -> Result<Vec<f64>> {
        let nodes = tree.get_nodes().iter().zip(&self.training);
        memory::collect_vec(
            nodes.map(|(node, loss)| loss - self.training[node.get_children()].iter().sum::<f64>()),
        )
    }
}

/// The leaf id of each of `rows`.
pub fn route_rows(
    tree: &Tree,
    data: &Dataset,
    rows: impl ExactSizeIterator<Item = usize>,
    context: &ExecutionContext,
) -> Result<Vec<u32>> {
    let mut leaf_ids = memory::allocate_capacity(rows.len())?;
    for (position, row) in rows.enumerate() {
        if position % 1024 == 0 {
            context.check_cancelled()?;
        }
        leaf_ids.push(tree.find_leaf(|feature| data.columns[feature].values.get_value(row)) as u32);
    }
    Ok(leaf_ids)
}

/// The weights and targets of held-out rows, ordered so that each node's are contiguous.
pub struct HeldOutRows {
    rows: Vec<[f64; 2]>,
    ranges: Vec<[u32; 2]>,
}

impl HeldOutRows {
    /// `held_out` has pairs of a row of `data` and its weight.
    pub fn new(
        tree: &Tree,
        data: &Dataset,
        held_out: &[(u32, f64)],
        context: &ExecutionContext,
    ) -> Result<Self> {
        let nodes = tree.get_nodes();
        let leaf_ids =
            route_rows(tree, data, held_out.iter().map(|pair| pair.0 as usize), context)?;
        let mut counts = memory::allocate_zeroed::<u32>(nodes.len())?;
        leaf_ids.iter().for_each(|&leaf| counts[leaf as usize] += 1);
        for (id, node) in nodes.iter().enumerate().rev() {
            counts[id] += counts[node.get_children()].iter().sum::<u32>();
        }
        let mut ranges = memory::allocate_zeroed::<[u32; 2]>(nodes.len())?;
        ranges[0][1] = counts[0];
        for (id, node) in nodes.iter().enumerate() {
            let mut start = ranges[id][0];
            for child in node.get_children() {
                ranges[child] = [start, start + counts[child]];
                start += counts[child];
            }
        }
        let mut rows = memory::allocate_zeroed(leaf_ids.len())?;
        for (leaf, &(row, weight)) in leaf_ids.iter().map(|&leaf| leaf as usize).zip(held_out) {
            counts[leaf] -= 1;
            rows[(ranges[leaf][0] + counts[leaf]) as usize] =
                [weight, data.target.get_value(row as usize)];
        }
        Ok(Self { rows, ranges })
    }

    pub fn new_empty(tree: &Tree) -> Result<Self> {
        Ok(Self { rows: Vec::new(), ranges: memory::allocate_zeroed(tree.get_nodes().len())? })
    }

    /// The positions in `rows` of the rows that reach a node.
    fn get_range(&self, id: usize) -> std::ops::Range<usize> {
        self.ranges[id][0] as usize..self.ranges[id][1] as usize
    }
}
