//! Applies `max_leaf_nodes` to a tree whose parts were grown separately.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::tree::Node;
use crate::util::float::compute_coarse_key;

/// Replays best-first growth on the binary splits in `nodes`, and returns by node id whether it
/// applies that node's split. A split that it rejects is also rejected once `nodes` has grown.
pub fn replay_best_first(nodes: &[Node], max_leaves: usize) -> Vec<bool> {
    let get_cost = |node: &Node| node.weight / nodes[0].weight * node.impurity;
    let compute_priority = |node: &Node| {
        let gain = get_cost(node) - nodes[node.get_children()].iter().map(get_cost).sum::<f64>();
        compute_coarse_key(if gain < get_cost(node) * 1e-13 { 0.0 } else { gain })
    };
    let (mut is_split, mut queue) = (vec![false; nodes.len()], BinaryHeap::new());
    let (mut new_ids, mut creation_order) = (0..1, 0..);
    for _ in 1..max_leaves {
        for (id, order) in new_ids.zip(&mut creation_order).filter(|&(id, _)| !nodes[id].is_leaf())
        {
            queue.push((compute_priority(&nodes[id]), Reverse(order), id));
        }
        let Some((.., id)) = queue.pop() else { break };
        (is_split[id], new_ids) = (true, nodes[id].get_children());
    }
    is_split
}
