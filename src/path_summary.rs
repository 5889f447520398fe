//! The statistics of each node on the path to a leaf, for an explanation.

use crate::error::Result;
use crate::tree::{ClassCount, Node, Tree};

/// Lists go from the root to the leaf.
pub struct PathSummary {
    pub node_ids: Vec<usize>,
    pub row_counts: Vec<u32>,
    /// The fraction of the training rows that have the counted class, or `Node::observed_value`.
    pub observed_values: Vec<f64>,
    /// The probability of the class that the leaf predicts, or the predicted number.
    pub estimates: Vec<f64>,
}

impl PathSummary {
    pub fn new(tree: &Tree, leaf_id: usize, counted_class: u32) -> Result<Self> {
        let leaf = tree.get_node(leaf_id)?;
        let mut node_ids =
            Vec::from_iter(std::iter::successors(Some(leaf_id), |&id| tree.get_parent(id)));
        node_ids.reverse();
        let nodes = node_ids.iter().map(|&id| &tree.get_nodes()[id]);
        let row_counts = nodes.clone().map(|node| node.row_count).collect();
        if tree.get_class_count() == 0 {
            let (observed_values, estimates) =
                nodes.map(|n| (n.observed_value, n.prediction)).unzip();
            return Ok(Self { node_ids, row_counts, observed_values, estimates });
        }
        // The class counts of a node contain those of its child, so each one is added once.
        let (all_counts, predicted_class) =
            (tree.get_class_counts(&tree.get_nodes()[0]), leaf.prediction as u32);
        let (mut summed, mut row_count, mut weight) = (None, 0, 0.0);
        let summarize_node = |node: &Node| {
            let range = node.get_class_range();
            let inner = summed.replace(range.clone()).unwrap_or(range.start..range.start);
            let parts = [range.start..inner.start, inner.end..range.end];
            for part in parts.map(|part| &all_counts[part]) {
                let (part_rows, part_weight) = sum_classes(part, counted_class, predicted_class);
                (row_count, weight) = (row_count + part_rows, weight + part_weight);
            }
            (f64::from(row_count) / f64::from(node.row_count), weight / node.weight)
        };
        let (mut observed_values, mut estimates): (Vec<_>, Vec<_>) =
            nodes.rev().map(summarize_node).unzip();
        observed_values.reverse();
        estimates.reverse();
        if !tree.has_observed_probabilities() || leaf.row_count == 0 {
            let values = tree.compute_values(&node_ids)?.into_iter().skip(predicted_class as usize);
            estimates = values.step_by(tree.get_class_count()).collect();
        }
        Ok(Self { node_ids, row_counts, observed_values, estimates })
    }
}

/// The rows of `counted_class` and the weight of `weighed_class`, without a branch.
fn sum_classes(counts: &[ClassCount], counted_class: u32, weighed_class: u32) -> (u32, f64) {
    counts.iter().fold((0, 0.0), |(row_count, weight), count| {
        let row_mask = u32::from(count.class == counted_class).wrapping_neg();
        let weight_mask = u64::from(count.class == weighed_class).wrapping_neg();
        let class_weight = f64::from_bits(count.weight.to_bits() & weight_mask);
        (row_count + (count.row_count & row_mask), weight + class_weight)
    })
}
