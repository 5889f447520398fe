//! A candidate tree. Its nodes own their rows, so that candidates can share nodes.

use std::sync::Arc;

use super::objective::convert_stats;
use crate::builder::open_node::{NodeSummary, OpenNode};
use crate::builder::subtree_buffer::SubtreeBuffer;
use crate::criterion::NodeStats;
use crate::data::Dataset;
use crate::error::Result;
use crate::impurity::CriterionKind;
use crate::index::PackedRow;
use crate::tree::{Header, Split, Tree};
use crate::util::context::ExecutionContext;

/// Costs that differ by less than this fraction are equal.
const COST_TOLERANCE: f64 = 1e-11;

pub struct RowNode {
    pub open: OpenNode,
    /// In table order.
    pub rows: Vec<PackedRow>,
    /// A hash of everything that determines the node's best split.
    pub key: u64,
    /// The objective of the node as a leaf.
    pub leaf_cost: f64,
}

#[derive(Clone)]
pub struct Subtree {
    pub node: Arc<RowNode>,
    pub split: Option<Split>,
    /// One for each branch that has rows.
    pub children: Vec<Subtree>,
}

impl Subtree {
    pub fn new_leaf(node: Arc<RowNode>) -> Self {
        Self { node, split: None, children: Vec::new() }
    }

    /// The root of this subtree, as a leaf.
    pub fn to_leaf(&self) -> Self {
        Self::new_leaf(self.node.clone())
    }

    pub fn is_leaf(&self) -> bool {
        self.split.is_none()
    }

    /// Whether the root has a split, and all its children are leaves.
    pub fn is_stump(&self) -> bool {
        !self.is_leaf() && self.children.iter().all(Self::is_leaf)
    }

    pub fn count_leaves(&self) -> usize {
        self.children.iter().map(Self::count_leaves).sum::<usize>().max(1)
    }

    pub fn compute_cost(&self) -> f64 {
        if self.is_leaf() {
            return self.node.leaf_cost;
        }
        self.children.iter().map(Self::compute_cost).sum()
    }

    pub fn is_better_than(&self, other: &Self) -> bool {
        is_lower_cost(self.compute_cost(), other.compute_cost())
    }

    /// Replaces `self` with `other` if that is better, and returns whether it was.
    pub fn update_best(&mut self, other: Self) -> bool {
        let is_better = other.is_better_than(self);
        if is_better {
            *self = other;
        }
        is_better
    }

    /// Appends the splits of this subtree, in preorder.
    pub fn list_splits(&self, splits: &mut Vec<Split>) {
        splits.extend(self.split.clone());
        self.children.iter().for_each(|child| child.list_splits(splits));
    }

    /// The descendant at `path`, which has a child index for each level.
    pub fn get_descendant_mut(&mut self, path: &[usize]) -> &mut Self {
        path.iter().fold(self, |subtree, &index| &mut subtree.children[index])
    }

    /// The path to the first subtree with the highest `get_priority`, which is `None` for subtrees
    /// that are not eligible.
    pub fn find_max_path(
        &self,
        get_priority: &impl Fn(&Self) -> Result<Option<f64>>,
    ) -> Result<Option<(f64, Vec<usize>)>> {
        let mut best = get_priority(self)?.map(|priority| (priority, Vec::new()));
        for (index, child) in self.children.iter().enumerate() {
            if let Some((priority, mut path)) = child.find_max_path(get_priority)?
                && best.as_ref().is_none_or(|best| priority > best.0)
            {
                path.insert(0, index);
                best = Some((priority, path));
            }
        }
        Ok(best)
    }

    /// Replaces each subtree that doesn't lower the cost with a leaf.
    pub fn remove_redundant_splits(&mut self) {
        self.children.iter_mut().for_each(Self::remove_redundant_splits);
        if !is_lower_cost(self.compute_cost(), self.node.leaf_cost) {
            *self = self.to_leaf();
        }
    }

    pub fn to_tree(&self, header: Header, data: &Dataset) -> Result<Tree> {
        let mut buffer = SubtreeBuffer::default();
        let root_id = buffer.reserve_nodes(1)?;
        self.write_nodes(root_id, &mut buffer, data, header.criterion)?;
        buffer.into_tree(header, &ExecutionContext::new_serial())
    }

    fn write_nodes(
        &self,
        id: usize,
        buffer: &mut SubtreeBuffer,
        data: &Dataset,
        criterion: CriterionKind,
    ) -> Result<()> {
        let stats = &convert_stats(self.node.open.stats.clone(), criterion);
        let node = NodeSummary { id, stats, ..self.node.open.get_summary() };
        let Some(split) = &self.split else { return buffer.write_leaf(node, data) };
        let first_child = buffer.reserve_nodes(split.get_branch_count())?;
        *buffer.write_parent(node, first_child, data) = Some(split.clone());
        for (branch, id) in (first_child..first_child + split.get_branch_count()).enumerate() {
            if let Some(child) = self.children.get(branch) {
                child.write_nodes(id, buffer, data, criterion)?;
            } else {
                let stats = &NodeStats::new_empty(stats);
                buffer.write_leaf(NodeSummary { id, row_count: 0, stats, ..node }, data)?;
            }
        }
        Ok(())
    }
}

/// Whether `cost` is lower than `other_cost` by more than rounding error.
pub fn is_lower_cost(cost: f64, other_cost: f64) -> bool {
    cost < other_cost * (1.0 - COST_TOLERANCE)
}
