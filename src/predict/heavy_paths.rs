//! Routes one row at a time, for trees in which most rows take the same branch at most nodes.
//!
//! A *heavy path* descends from each node to its child of most training rows. Its nodes are stored
//! consecutively, so following it needs no dependent load, and its branches are well predicted.

use super::packed::PackedTree;
use crate::error::Result;
use crate::tree::{Node, SplitKind};
use crate::util::memory;

/// A row continues to the next step if its value in `column` is in `low..=high`.
#[derive(Clone, Copy)]
struct PathStep {
    low: f64,
    high: f64,
    column: u32,
    node_id: u32,
}

pub struct HeavyPaths {
    steps: Vec<PathStep>,
    /// By node id, the index in `steps`.
    indices: Vec<u32>,
    /// The mean number of times that a training row leaves a path at an internal node.
    pub mean_exit_count: f64,
}

impl HeavyPaths {
    pub fn new(nodes: &[Node], columns_by_feature: &[u32]) -> Result<Self> {
        let mut steps = memory::allocate_capacity(nodes.len())?;
        let mut indices: Vec<u32> = memory::allocate_zeroed(nodes.len())?;
        let mut exit_count = 0.0;
        for first_id in 0..nodes.len() {
            let mut next_id = (first_id == 0 || indices[first_id] == 0).then_some(first_id);
            while let Some(id) = next_id {
                let node = &nodes[id];
                next_id = node.get_children().max_by_key(|&child| nodes[child].row_count);
                let interval = next_id.and_then(|child| get_interval(node, child));
                let continuing_rows =
                    next_id.filter(|_| interval.is_some()).map(|id| nodes[id].row_count);
                if !node.is_leaf() {
                    exit_count +=
                        f64::from(node.row_count.saturating_sub(continuing_rows.unwrap_or(0)));
                }
                let [low, high] = interval.unwrap_or([f64::NAN; 2]);
                let column =
                    node.split.as_ref().map_or(0, |s| columns_by_feature[s.feature as usize]);
                indices[id] = steps.len() as u32;
                steps.push(PathStep { low, high, column, node_id: id as u32 });
            }
        }
        Ok(Self { steps, indices, mean_exit_count: exit_count / f64::from(nodes[0].row_count) })
    }
}

/// A closed interval with the training values that go to `child`, if the split implies one.
fn get_interval(node: &Node, child: usize) -> Option<[f64; 2]> {
    let (split, branch) = (node.split.as_ref()?, child - node.first_child as usize);
    match &split.kind {
        SplitKind::Ranges(thresholds) => {
            let low = branch.checked_sub(1).map_or(f64::NEG_INFINITY, |b| thresholds[b].next_up());
            Some([low, *thresholds.get(branch).unwrap_or(&f64::INFINITY)])
        }
        SplitKind::Values(codes) => codes.get(branch).map(|&code| [code.into(); 2]),
        // These are the splits of a boolean feature.
        SplitKind::Subset { members, .. } if matches!(members[..], [0 | 1]) => {
            Some([f64::from(split.find_branch(1.0) == branch); 2])
        }
        _ => None,
    }
}

impl PackedTree {
    /// The leaf of one row. `get_value` returns its value in a column of the used features.
    #[inline(always)]
    pub(super) fn follow_heavy_paths(&self, get_value: impl Fn(usize) -> f64) -> u32 {
        let HeavyPaths { steps, indices, .. } = &self.heavy_paths;
        let mut id = 0;
        while !self.is_leaf(id) {
            // Every path ends at a leaf, whose interval is empty and which leads to itself.
            for step in &steps[indices[id as usize] as usize..] {
                let value = get_value(step.column as usize);
                if !(step.low <= value && value <= step.high) {
                    id = self.find_child(step.node_id, self.nodes[step.node_id as usize], value);
                    break;
                }
            }
        }
        id
    }
}
