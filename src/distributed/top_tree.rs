//! The nodes that the coordinator has created, and the assembly of the whole tree.

use super::layout::FitPlan;
use super::leaf_limit::replay_best_first;
use super::node_totals::NodeTotals;
use super::open_node::OpenNode;
use crate::criterion::{MonotonicConstraint, NodeStats};
use crate::data::{Column, Target};
use crate::error::Result;
use crate::index::{ColumnEncoding, FeatureInfo};
use crate::serialize;
use crate::split::{CandidateKind, SplitCandidate};
use crate::tree::{ClassCount, Header, Node, Split, Task, Tree, UnorderedNodes};
use crate::util::context::ExecutionContext;

/// Weights are those of the partitions, with any cost factors. A child follows its parent.
pub struct TopTree {
    pub nodes: Vec<Node>,
    class_counts: Vec<ClassCount>,
    /// The splits whose children have no statistics yet, in the order of their children's ids.
    pending_splits: Vec<PendingSplit>,
}

struct PendingSplit {
    parent: OpenNode,
    candidate: SplitCandidate,
    item_values: Vec<f64>,
}

impl PendingSplit {
    /// The weights decide only the branch of values that the node doesn't have.
    fn to_split(&self, branch_weights: &[f64], plan: &FitPlan) -> Split {
        let Self { candidate, item_values, .. } = self;
        let feature = FeatureInfo {
            column: Column {
                values: (&[][..]).into(),
                kind: plan.get_kind(candidate.feature as usize),
            },
            encoding: ColumnEncoding::Binned { bin_values: item_values.clone() },
        };
        let thresholds = candidate.compute_thresholds(|item| item_values[item as usize]);
        candidate.to_split(thresholds, &feature, branch_weights.iter().copied())
    }
}

impl TopTree {
    pub fn new() -> Self {
        Self { nodes: vec![Node::default()], class_counts: Vec::new(), pending_splits: Vec::new() }
    }

    /// The ids of the nodes that have no statistics yet.
    pub fn list_new_nodes(&self) -> Vec<usize> {
        if self.nodes[0].row_count == 0 {
            return vec![0];
        }
        let parents = self.pending_splits.iter().map(|split| &self.nodes[split.parent.id]);
        parents.flat_map(Node::get_children).collect()
    }

    /// Returns a split that routes the rows of `parent` as the final one will.
    pub fn add_split(
        &mut self,
        parent: OpenNode,
        candidate: SplitCandidate,
        item_values: Vec<f64>,
        plan: &FitPlan,
    ) -> &Split {
        let (id, pending) = (parent.id, PendingSplit { parent, candidate, item_values });
        let (split, first_child) = (pending.to_split(&[1.0; 2], plan), self.nodes.len());
        self.nodes.resize(first_child + split.get_branch_count(), Node::default());
        self.nodes[id].first_child = first_child as u32;
        self.pending_splits.push(pending);
        self.nodes[id].split.insert(split)
    }

    /// `totals` are those of `list_new_nodes`. Returns those nodes.
    pub fn add_totals(&mut self, totals: &[NodeTotals], plan: &FitPlan) -> Result<Vec<OpenNode>> {
        let (mut totals, mut new_nodes) = (totals.iter(), Vec::new());
        let mut make_node = |id, depth, parent: &NodeStats, value_bounds| -> Result<OpenNode> {
            let totals = totals.next().expect("the response has each requested node");
            let stats = totals.to_node_stats(parent, plan.scoring.criterion)?;
            Ok(OpenNode { id, depth, row_count: totals.row_count, stats, value_bounds })
        };
        if self.pending_splits.is_empty() {
            let target = Target::Classes { labels: &[], count: plan.table.class_count };
            let unbounded = [f64::NEG_INFINITY, f64::INFINITY];
            new_nodes.push(make_node(0, 0, &NodeStats::new_root_parent(&target), unbounded)?);
        }
        for pending in self.pending_splits.drain(..) {
            let (parent, start) = (&pending.parent, new_nodes.len());
            for id in self.nodes[parent.id].get_children() {
                new_nodes.push(make_node(
                    id,
                    parent.depth + 1,
                    &parent.stats,
                    parent.value_bounds,
                )?);
            }
            let weights = Vec::from_iter(new_nodes[start..].iter().map(|child| child.stats.weight));
            self.nodes[parent.id].split = Some(pending.to_split(&weights, plan));
            if let ([left, right], CandidateKind::Ranges(_)) =
                (&mut new_nodes[start..], &pending.candidate.kind)
            {
                let direction =
                    plan.options.policy.get_direction(pending.candidate.feature as usize);
                let constraint = MonotonicConstraint { direction, bounds: parent.value_bounds };
                let values = [&left, &right].map(|child| child.stats.compute_monotonic_value());
                [left.value_bounds, right.value_bounds] = constraint.split_bounds(values);
            }
        }
        for OpenNode { id, row_count, stats, .. } in &new_nodes {
            let start = self.class_counts.len() as u32;
            self.class_counts.extend(&stats.classes);
            self.nodes[*id] = Node {
                row_count: *row_count as u32,
                weight: stats.weight,
                impurity: stats.unscale_cost(stats.impurity),
                prediction: stats.value,
                class_range: start..self.class_counts.len() as u32,
                ..Node::default()
            };
        }
        Ok(new_nodes)
    }

    /// Removes the splits that `max_leaves` rejects. Returns by node id whether it is reachable.
    pub fn apply_leaf_limit(&mut self, max_leaves: usize) -> Vec<bool> {
        let is_split = replay_best_first(&self.nodes, max_leaves);
        let mut is_reachable = vec![false; self.nodes.len()];
        is_reachable[0] = true;
        for (node, is_split) in self.nodes.iter_mut().zip(is_split) {
            node.split.take_if(|_| !is_split);
            is_reachable[node.get_children()].fill(true);
        }
        is_reachable
    }

    /// Replaces the leaf `root_id` with a result of `build_subtree`.
    pub fn append_subtree(&mut self, root_id: usize, subtree: &[u8]) -> Result<()> {
        let subtree = serialize::from_binary(subtree)?.0;
        let (source, id_offset) = (subtree.get_nodes(), self.nodes.len() as u32 - 1);
        let (counts, class_offset) =
            (subtree.get_class_counts(&source[0]), self.class_counts.len() as u32);
        self.nodes.try_reserve(source.len())?;
        self.class_counts.try_reserve(counts.len())?;
        self.class_counts.extend(counts);
        let is_regression = subtree.get_class_count() == 0;
        let mut nodes = source.iter().map(|node| Node {
            first_child: node.first_child + id_offset,
            class_range: node.class_range.start + class_offset..node.class_range.end + class_offset,
            prediction: if is_regression { node.observed_value } else { node.prediction },
            ..node.clone()
        });
        self.nodes[root_id] = nodes.next().unwrap_or_default();
        self.nodes.extend(nodes);
        Ok(())
    }

    pub fn into_tree(mut self, plan: &FitPlan) -> Result<Tree> {
        if let Some(max_leaves) = plan.options.max_leaf_nodes {
            self.apply_leaf_limit(max_leaves);
        }
        self.nodes.iter_mut().for_each(|node| node.weight *= plan.table.weight_unit);
        self.class_counts.iter_mut().for_each(|count| count.weight *= plan.table.weight_unit);
        let (task, feature_count) = (Task::new(plan.table.class_count), plan.table.bin_edges.len());
        let policy = plan.options.policy.clone();
        let header = Header { policy, ..Header::new(task, plan.scoring.criterion, feature_count) };
        let (mut nodes, class_counts) = (self.nodes, self.class_counts);
        if task == Task::Regression {
            nodes.iter_mut().for_each(|node| node.observed_value = node.prediction);
        }
        let nodes = UnorderedNodes { nodes, class_counts, subtrees: Vec::new() };
        Tree::build_from_grown_nodes(header, nodes, &ExecutionContext::new_serial())
    }
}
