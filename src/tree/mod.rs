//! A fitted tree: a flat array of nodes of any arity. No operation on it recurses.

mod canonicalize;
mod class_counts;
mod edit;
mod header;
mod monotonic;
mod neighbors;
mod node_order;
mod policy;
mod predictions;
mod recount;
mod relaxation;
mod smoothing;
mod split;
mod topology;
mod values;

use std::ops::Range;

pub use header::{Header, Task};
pub use monotonic::ValueBounds;
pub(crate) use node_order::UnorderedNodes;
pub use policy::{CostMatrix, DecisionPolicy, MAX_COST_CLASSES};
pub use smoothing::TargetRange;
pub(crate) use smoothing::{compute_shrinkage_factor, limit_shrinkage};
pub use split::{Codes, Split, SplitKind, Thresholds};
pub use values::LeafValues;

use crate::error::{Result, check_argument};
use crate::util::memory;

/// The training rows of one class in a node.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ClassCount {
    pub class: u32,
    pub row_count: u32,
    pub weight: f64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    /// `None` for a leaf.
    pub split: Option<Split>,
    /// Children have consecutive ids, which are greater than their parent's.
    pub first_child: u32,
    pub row_count: u32,
    pub weight: f64,
    pub impurity: f64,
    /// A class index, or a number.
    pub prediction: f64,
    /// For regression, the prediction before smoothing and monotonic adjustment: the mean or median
    /// of the node's own rows. Zero for classification.
    pub observed_value: f64,
    /// The range of `Tree::class_counts` that belongs to the leaves of this subtree. Only leaves
    /// store class counts, so their size is bounded by the row count for any number of classes.
    pub(crate) class_range: Range<u32>,
}

impl Node {
    pub fn get_children(&self) -> Range<usize> {
        let first_child = self.first_child as usize;
        first_child..first_child + self.split.as_ref().map_or(0, Split::get_branch_count)
    }

    pub fn is_leaf(&self) -> bool {
        self.split.is_none()
    }

    pub(crate) fn get_class_range(&self) -> Range<usize> {
        self.class_range.start as usize..self.class_range.end as usize
    }
}

pub struct Tree {
    header: Header,
    nodes: Vec<Node>,
    /// By node id. The root's entry is -1.
    parents: Vec<i32>,
    class_counts: Vec<ClassCount>,
    /// By node id, `get_cost` under the policy's cost factors. Empty if it has none.
    weighted_costs: Vec<f64>,
    /// By node id, the probability of class 1 under monotonic constraints. Otherwise empty.
    adjusted_probabilities: Vec<f64>,
}

impl Tree {
    pub fn get_header(&self) -> &Header {
        &self.header
    }

    /// Zero for regression.
    pub fn get_class_count(&self) -> usize {
        self.header.task.get_class_count()
    }

    /// The nodes by id. The root has id 0.
    pub fn get_nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The node with an id that has not been validated.
    pub fn get_node(&self, node_id: usize) -> Result<&Node> {
        let max_id = self.nodes.len() - 1;
        check_argument!(node_id <= max_id, "node_id is {node_id}; use an id from 0 to {max_id}")?;
        Ok(&self.nodes[node_id])
    }

    pub fn iter_splits(&self) -> impl Iterator<Item = &Split> {
        self.nodes.iter().filter_map(|node| node.split.as_ref())
    }

    /// The features that some split uses, ascending.
    pub fn find_used_features(&self) -> Result<Vec<usize>> {
        let mut is_used: Vec<bool> = memory::allocate_zeroed(self.header.feature_count)?;
        self.iter_splits().for_each(|split| is_used[split.feature as usize] = true);
        let mut features = memory::allocate_capacity(is_used.len().min(self.nodes.len()))?;
        features.extend((0..is_used.len()).filter(|&feature| is_used[feature]));
        Ok(features)
    }

    /// The id of one row's leaf. `get_value` returns the row's value of a feature.
    pub fn find_leaf(&self, mut get_value: impl FnMut(usize) -> f64) -> usize {
        let mut id = 0;
        while let Node { split: Some(split), first_child, .. } = &self.nodes[id] {
            id = *first_child as usize + split.find_branch(get_value(split.feature as usize));
        }
        id
    }

    /// The class counts of all leaves in `node`'s subtree. A class may occur more than once.
    pub fn get_class_counts(&self, node: &Node) -> &[ClassCount] {
        &self.class_counts[node.get_class_range()]
    }

    /// `node`'s weight times its impurity, divided by the root's weight. With a cost matrix, both
    /// are computed from class weights that are multiplied by the cost factors, as during growth.
    #[inline]
    pub fn get_cost(&self, node: &Node) -> f64 {
        if !self.weighted_costs.is_empty() {
            return self.weighted_costs
                [self.nodes.element_offset(node).expect("a node of this tree")];
        }
        node.weight / self.nodes[0].weight * node.impurity
    }

    /// The decrease in cost from `node` to its children.
    #[inline]
    pub fn get_gain(&self, node: &Node) -> f64 {
        let (cost, children) = (self.get_cost(node), &self.nodes[node.get_children()]);
        let gain = cost - children.iter().map(|child| self.get_cost(child)).sum::<f64>();
        if node.is_leaf() || gain < cost * 1e-13 { 0.0 } else { gain }
    }

    /// Each feature's fraction of the total gain, or of the splits if the total gain is zero.
    pub fn compute_importances(&self) -> Result<Vec<f64>> {
        let mut gains: Vec<f64> = memory::allocate_zeroed(self.header.feature_count)?;
        // Visiting the parent of each group of siblings avoids an unpredictable test for a leaf.
        for parent_ids in self.parents[1..].chunk_by(|a, b| a == b) {
            let node = &self.nodes[parent_ids[0] as usize];
            let split = node.split.as_ref().expect("a parent has a split");
            gains[split.feature as usize] += self.get_gain(node);
        }
        if gains.iter().all(|&gain| gain == 0.0) {
            self.iter_splits().for_each(|split| gains[split.feature as usize] += 1.0);
        }
        let total = gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        gains.iter_mut().for_each(|gain| *gain /= total);
        Ok(gains)
    }

    /// The policy's positive class. The default is the rarer of two classes, before class weights.
    pub fn find_positive_class(&self) -> Option<u32> {
        let policy = &self.header.policy;
        if policy.positive_class.is_some() || self.get_class_count() != 2 {
            return policy.positive_class;
        }
        let (mut weights, mut row_counts) = ([0.0; 2], [0; 2]);
        for count in &self.class_counts {
            let class = count.class as usize;
            weights[class] += count.weight / policy.class_weights.get(class).unwrap_or(&1.0);
            row_counts[class] += count.row_count;
        }
        // Format 1 doesn't store class weights, so equal weights may be due to "balanced".
        let is_tie = (weights[0] - weights[1]).abs() <= 1e-9 * weights[0];
        Some(u32::from(if is_tie {
            row_counts[1] <= row_counts[0]
        } else {
            weights[1] < weights[0]
        }))
    }

    /// The mean weight of a training row.
    pub fn get_mean_weight(&self) -> f64 {
        self.nodes[0].weight / f64::from(self.nodes[0].row_count)
    }
}
