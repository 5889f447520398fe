//! The constructors of `Tree`. They put nodes in canonical order, so that ids are independent of how
//! a tree was built.

use super::node_order::{OrderedNodes, UnorderedNodes, order_nodes};
use super::{ClassCount, Header, Node, SplitKind, Tree};
use crate::error::Result;
use crate::util::context::ExecutionContext;
use crate::util::memory;

impl Tree {
    /// For nodes from a builder. Their weights include the policy's cost factors, which are divided
    /// out, and each `prediction` is the node's observed value.
    pub(crate) fn build_from_grown_nodes(
        header: Header,
        nodes: UnorderedNodes,
        context: &ExecutionContext,
    ) -> Result<Self> {
        let mut tree = Self::from_ordered_nodes(header, order_nodes(nodes, context)?);
        if let Some(factors) = tree.header.policy.get_cost_factors() {
            tree.class_counts.iter_mut().for_each(|c| c.weight /= factors[c.class as usize]);
            tree.update_class_statistics()?;
        }
        if tree.header.policy.cost_matrix.is_some() || tree.header.policy.is_monotonic() {
            tree.update_predictions()?;
        }
        Ok(tree)
    }

    /// The root is `nodes[0]`, and each leaf's `class_range` indexes `leaf_counts`.
    pub(crate) fn build_from_nodes(
        header: Header,
        nodes: Vec<Node>,
        leaf_counts: &[ClassCount],
    ) -> Result<Self> {
        let class_counts = memory::collect_vec(leaf_counts.iter().copied())?;
        let nodes = UnorderedNodes { nodes, class_counts, subtrees: Vec::new() };
        let nodes = order_nodes(nodes, &ExecutionContext::new_serial())?;
        let mut tree = Self::from_ordered_nodes(header, nodes);
        tree.update_derived_fields()?;
        Ok(tree)
    }

    fn from_ordered_nodes(header: Header, nodes: OrderedNodes) -> Self {
        let OrderedNodes { nodes, parents, class_counts } = nodes;
        let (weighted_costs, adjusted_probabilities) = (Vec::new(), Vec::new());
        Self { header, nodes, parents, class_counts, weighted_costs, adjusted_probabilities }
    }

    /// Every threshold, with its feature, in node order.
    pub fn iter_thresholds_mut(&mut self) -> impl Iterator<Item = (usize, &mut f64)> {
        self.nodes.iter_mut().filter_map(|node| node.split.as_mut()).flat_map(|split| {
            let feature = split.feature as usize;
            let thresholds = match &mut split.kind {
                SplitKind::Ranges(thresholds) => &mut thresholds[..],
                _ => &mut [],
            };
            thresholds.iter_mut().map(move |threshold| (feature, threshold))
        })
    }
}
