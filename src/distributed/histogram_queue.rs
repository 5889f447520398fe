//! The large nodes that await their histograms. Of two siblings, only the smaller has to be counted.

use std::collections::HashMap;

use super::layout::FitPlan;
use super::open_node::OpenNode;
use crate::tree::Node;

/// One node's histograms, by feature.
type Histograms = Vec<Vec<f64>>;

#[derive(Default)]
pub struct HistogramQueue {
    entries: Vec<QueueEntry>,
    /// By the id of its left child, the histograms of a node with two children in the next level.
    parents: HashMap<usize, Histograms>,
}

struct QueueEntry {
    node: OpenNode,
    /// The node that the partitions count: this one, or else its sibling.
    counted_id: usize,
    /// The parent's histograms, if the sibling is counted.
    minuend: Option<Histograms>,
}

impl HistogramQueue {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Keeps the histograms of a node that was just split, if they subtract exactly and fit in memory.
    pub fn cache_parent(&mut self, parent: &Node, histograms: Histograms, plan: &FitPlan) {
        if plan.stats_layout.has_class_counts()
            && parent.get_children().len() == 2
            && self.parents.len() < plan.compute_batch_size()
        {
            self.parents.insert(parent.get_children().start, histograms);
        }
    }

    /// Adds the large nodes of a level, in order of id. `tree_nodes` has their siblings.
    pub fn add_level(&mut self, nodes: Vec<OpenNode>, tree_nodes: &[Node]) {
        for node in nodes {
            let is_left = self.parents.contains_key(&node.id);
            let left_id = if is_left { node.id } else { node.id.wrapping_sub(1) };
            let sibling_id = left_id.wrapping_add(is_left.into());
            let is_derived = self.parents.contains_key(&left_id)
                && (tree_nodes[sibling_id].row_count as usize, sibling_id)
                    < (node.row_count, node.id);
            let minuend = if is_derived { self.parents.remove(&left_id) } else { None };
            let counted_id = if is_derived { sibling_id } else { node.id };
            self.entries.push(QueueEntry { node, counted_id, minuend });
        }
        self.parents.clear();
    }

    /// The id and the value of each node that the next request counts.
    pub fn list_counted_nodes(&self, plan: &FitPlan) -> Vec<(usize, f64)> {
        let batch = self.entries.iter().take(plan.compute_batch_size());
        let mut nodes =
            Vec::from_iter(batch.map(|entry| (entry.counted_id, entry.node.stats.value)));
        nodes.dedup_by_key(|node| node.0);
        nodes
    }

    /// Removes the nodes of the last request. `counted` is its response, by node and then by feature.
    pub fn take_batch(
        &mut self,
        counted: &[Vec<f64>],
        plan: &FitPlan,
    ) -> Vec<(OpenNode, Histograms)> {
        let counted_ids = self.list_counted_nodes(plan).into_iter().map(|node| node.0);
        let counted: HashMap<_, _> =
            counted_ids.zip(counted.chunks(plan.table.bin_edges.len())).collect();
        let batch = self.entries.drain(..plan.compute_batch_size().min(self.entries.len()));
        let complete_entry = |QueueEntry { node, counted_id, minuend }| {
            let Some(mut histograms) = minuend else {
                return (node, counted[&counted_id].to_vec());
            };
            let pairs = histograms.iter_mut().flatten().zip(counted[&counted_id].iter().flatten());
            pairs.for_each(|(count, sibling_count)| *count -= sibling_count);
            (node, histograms)
        };
        batch.map(complete_entry).collect()
    }
}
