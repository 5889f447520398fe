//! Changes to the structure of a tree. Each returns a new tree.

use super::{Node, Split, Tree};
use crate::error::{Result, check_argument};
use crate::util::memory;

impl Tree {
    /// A copy in which every node whose id satisfies `becomes_leaf` is a leaf.
    pub fn collapse_nodes(&self, becomes_leaf: impl Fn(usize) -> bool) -> Result<Self> {
        let nodes = self.copy_nodes(|id| becomes_leaf(id).then_some(self.nodes[id].prediction))?;
        let mut tree = Self::build_from_nodes(self.header.clone(), nodes, &self.class_counts)?;
        // A leaf's adjusted probability depends on the other leaves.
        if !tree.adjusted_probabilities.is_empty() {
            tree.update_predictions()?;
        }
        Ok(tree)
    }

    /// The nodes down to the leaves, or to those for which `get_leaf_prediction` returns `Some`.
    fn copy_nodes(&self, get_leaf_prediction: impl Fn(usize) -> Option<f64>) -> Result<Vec<Node>> {
        let mut nodes: Vec<Node> = memory::allocate_capacity(self.nodes.len())?;
        nodes.push(self.nodes[0].clone());
        let mut stack = vec![(0, 0)];
        while let Some((old_id, new_id)) = stack.pop() {
            if self.nodes[old_id].is_leaf() {
                continue;
            }
            if let Some(prediction) = get_leaf_prediction(old_id) {
                (nodes[new_id].split, nodes[new_id].prediction) = (None, prediction);
                continue;
            }
            let children = self.nodes[old_id].get_children();
            nodes[new_id].first_child = nodes.len() as u32;
            stack.try_reserve(children.len())?;
            stack.extend(children.clone().zip(nodes.len()..));
            nodes.extend_from_slice(&self.nodes[children]);
        }
        Ok(nodes)
    }

    /// A copy in which every subtree whose leaves have one prediction is a leaf. No row's
    /// prediction changes.
    pub fn merge_leaves(&self) -> Result<Self> {
        // The common prediction of each subtree's leaves, or NaN.
        let mut common = memory::collect_vec(self.nodes.iter().map(|node| node.prediction))?;
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if let [first, others @ ..] = &common[node.get_children()] {
                let is_uniform = others.iter().all(|other| other == first);
                common[id] = if is_uniform { *first } else { f64::NAN };
            }
        }
        // A smoothed or tied node may predict another class than all of its leaves do. Only
        // adjusted probabilities can follow the leaves then.
        let is_adjusted =
            !self.adjusted_probabilities.is_empty() && self.header.policy.find_cutoff().is_some();
        let is_merged = |id: usize| {
            common[id] == self.nodes[id].prediction || (is_adjusted && !common[id].is_nan())
        };
        let nodes = self.copy_nodes(|id| is_merged(id).then_some(common[id]))?;
        Self::build_from_nodes(self.header.clone(), nodes, &self.class_counts)
    }

    /// A copy with the splits of `subtree` in place of those at and below `node_id`, which keeps
    /// its id. Call `recount_nodes` on the result: the statistics of the new nodes are invalid.
    pub fn replace_subtree(&self, node_id: usize, subtree: &Tree) -> Result<Self> {
        self.replace_nodes(node_id, &subtree.nodes)
    }

    /// As `replace_subtree`, with a subtree of one split.
    pub fn replace_split(&self, node_id: usize, split: Split) -> Result<Self> {
        let leaf = Node { split: None, ..self.get_node(node_id)?.clone() };
        let mut nodes =
            memory::collect_vec(std::iter::repeat_n(leaf, 1 + split.get_branch_count()))?;
        (nodes[0].split, nodes[0].first_child) = (Some(split), 1);
        self.replace_nodes(node_id, &nodes)
    }

    fn replace_nodes(&self, node_id: usize, new_nodes: &[Node]) -> Result<Self> {
        let old_node = self.get_node(node_id)?;
        for split in new_nodes.iter().filter_map(|node| node.split.as_ref()) {
            let (feature, feature_count) = (split.feature, self.header.feature_count);
            check_argument!(
                (feature as usize) < feature_count,
                "feature is {feature}; use an index below {feature_count}"
            )?;
        }
        let offset = self.nodes.len() as u32;
        let mut nodes = memory::allocate_capacity(self.nodes.len() + new_nodes.len())?;
        nodes.extend_from_slice(&self.nodes);
        nodes.extend(new_nodes.iter().map(|node| Node {
            first_child: node.first_child + offset,
            class_range: 0..0,
            ..node.clone()
        }));
        let Node { split, first_child, .. } = std::mem::take(&mut nodes[offset as usize]);
        nodes[node_id] = Node { split, first_child, ..old_node.clone() };
        Self::build_from_nodes(self.header.clone(), nodes, &self.class_counts)
    }

    /// For each node, whether it is `node_id` or one of its descendants.
    pub fn mark_subtree(&self, node_id: usize) -> Result<Vec<bool>> {
        self.get_node(node_id)?;
        let mut is_inside: Vec<bool> = memory::allocate_zeroed(self.nodes.len())?;
        is_inside[node_id] = true;
        for id in node_id + 1..self.nodes.len() {
            is_inside[id] = is_inside[self.parents[id] as usize];
        }
        Ok(is_inside)
    }

    /// As `Clone::clone`, but a failed allocation of the node arrays is an error.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            header: self.header.clone(),
            nodes: memory::collect_vec(self.nodes.iter().cloned())?,
            parents: memory::collect_vec(self.parents.iter().copied())?,
            class_counts: memory::collect_vec(self.class_counts.iter().copied())?,
            weighted_costs: memory::collect_vec(self.weighted_costs.iter().copied())?,
            adjusted_probabilities: memory::collect_vec(
                self.adjusted_probabilities.iter().copied(),
            )?,
        })
    }
}
