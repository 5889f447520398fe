//! Builds a tree within a limit on leaves, always splitting the leaf with the highest gain.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::apply_split::apply_split;
use super::open_node::OpenNode;
use super::subtree_buffer::SubtreeBuffer;
use super::{TreeBuilder, Workspace};
use crate::error::Result;
use crate::partition::PartitionSlice;
use crate::split::{SplitCandidate, SplitConstraints};
use crate::util::float::compute_coarse_key;

/// Of leaves with equal gain, the one with the lowest id is split first.
pub fn build_subtree(
    builder: &TreeBuilder,
    root: OpenNode,
    mut partition: PartitionSlice,
    max_leaves: usize,
) -> Result<SubtreeBuffer> {
    let mut workspace = Workspace::default();
    workspace.subtree.reserve_nodes(1)?;
    let mut frontier: Vec<Option<(OpenNode, SplitCandidate)>> = Vec::new();
    let mut queue = BinaryHeap::new();
    let (mut unsearched, mut leaf_budget) = (vec![root], max_leaves.saturating_sub(1));
    loop {
        builder.context.check_cancelled()?;
        let constraints = SplitConstraints { max_branches: leaf_budget + 1, ..builder.constraints };
        for mut node in unsearched.drain(..) {
            if leaf_budget > 0
                && let Some(split) =
                    builder.decide_node_split(&mut node, &partition, constraints, &mut workspace)?
            {
                frontier.try_reserve(1)?;
                queue.try_reserve(1)?;
                let priority = compute_coarse_key(split.gain / builder.root_weight);
                queue.push((priority, Reverse(node.id), frontier.len()));
                frontier.push(Some((node, split)));
            } else {
                builder.context.add_progress(node.range.len());
                workspace.subtree.write_leaf(node.get_summary(), builder.data)?;
            }
        }
        let Some((mut node, split)) = queue.pop().and_then(|(.., index)| frontier[index].take())
        else {
            return Ok(workspace.subtree);
        };
        if let Some(remaining_budget) = leaf_budget.checked_sub(split.get_branch_count() - 1) {
            leaf_budget = remaining_budget;
            apply_split(builder, &mut node, &split, &mut partition, &mut workspace)?;
            unsearched.append(&mut workspace.open_nodes);
        } else {
            // The split has too many branches now, so the node is searched again.
            unsearched.push(node);
        }
    }
}
