//! Applies a split: partitions the node's rows among the branches, and creates the children.

use std::ops::Range;

use super::histogram_subtraction::{derive_child_histograms, order_by_size};
use super::open_node::OpenNode;
use super::partition_node::NodePartitioner;
use super::{TreeBuilder, Workspace};
use crate::criterion::{Criterion, MonotonicConstraint, NodeStats, with_criterion};
use crate::error::Result;
use crate::index::PackedRow;
use crate::index::packed_row::get_row_index;
use crate::partition::PartitionSlice;
use crate::split::{CandidateKind, SplitCandidate, iter_child_seeds};
use crate::tree::Thresholds;
use crate::util::memory::Buffer;

/// Writes `node` to `workspace.subtree`, and appends its children to `workspace.open_nodes`.
pub fn apply_split(
    builder: &TreeBuilder,
    node: &mut OpenNode,
    candidate: &SplitCandidate,
    partition: &mut PartitionSlice,
    workspace: &mut Workspace,
) -> Result<()> {
    let histograms = std::mem::take(&mut node.histograms);
    let feature = &builder.features[candidate.feature as usize];
    let thresholds = compute_split_thresholds(builder, node, candidate, partition);
    let Workspace { partition: buffers, open_nodes, subtree, stats, splitter, .. } = workspace;
    let mut partitioner = NodePartitioner::new(builder, node, candidate, partition, buffers)?;
    // The last branch of a multi-way nominal split is for all other categories, and is empty.
    let branch_count = candidate.get_branch_count();
    let child_count =
        branch_count + usize::from(matches!(candidate.kind, CandidateKind::Values(_)));
    let first_child = subtree.reserve_nodes(child_count)?;
    let children = append_children(node, first_child..first_child + child_count, open_nodes)?;
    let extents: &[_] = if branch_count == 2 {
        let middle = node.range.start + partitioner.partition_binary(partition)?;
        (children[0].range, children[1].range) = (node.range.start..middle, middle..node.range.end);
        compute_child_stats(builder, node, children, partition.rows, stats)?;
        // The columns of two leaves are never read.
        let is_needed = children.iter().any(|child| builder.needs_search(child));
        &partitioner.partition_columns(&node.get_extent(), is_needed, partition)?
    } else {
        let extents = partitioner.partition_multiway(partition)?;
        children
            .iter_mut()
            .zip(&extents)
            .for_each(|(child, extent)| child.range = extent.rows.clone());
        compute_child_stats(builder, node, children, partition.rows, stats)?;
        &{ extents }
    };
    children
        .iter_mut()
        .zip(extents)
        .for_each(|(child, extent)| child.entry_range = extent.entries.clone());
    if branch_count == 2 && !histograms.is_empty() {
        derive_child_histograms(builder, histograms, children, partition, splitter)?;
    }
    let direction = builder.options.policy.get_direction(candidate.feature as usize);
    if let ([left, right], CandidateKind::Ranges(_), 1 | -1) =
        (&mut *children, &candidate.kind, direction)
    {
        let constraint = MonotonicConstraint { direction, bounds: node.value_bounds };
        let values = [&left, &right].map(|child| child.stats.compute_monotonic_value());
        [left.value_bounds, right.value_bounds] = constraint.split_bounds(values);
    }
    let split =
        candidate.to_split(thresholds, feature, children.iter().map(|child| child.stats.weight));
    *subtree.write_parent(node.get_summary(), first_child, builder.data) = Some(split);
    Ok(())
}

/// The thresholds of `candidate`. Its coordinates are valid only until `node` is partitioned.
pub fn compute_split_thresholds(
    builder: &TreeBuilder,
    node: &OpenNode,
    candidate: &SplitCandidate,
    partition: &PartitionSlice,
) -> Thresholds {
    let feature = &builder.features[candidate.feature as usize];
    candidate.compute_thresholds(|coordinate| {
        if let Some(bin_values) = feature.get_bin_values() {
            return bin_values[coordinate as usize];
        }
        let rows = partition.get_column(candidate.feature as usize).as_presorted();
        feature.column.values.get_value(get_row_index(rows[node.range.start + coordinate as usize]))
    })
}

/// Appends a child with no rows for each of `ids`, and returns them.
fn append_children<'a>(
    node: &OpenNode,
    ids: Range<usize>,
    open_nodes: &'a mut Vec<OpenNode>,
) -> Result<&'a mut [OpenNode]> {
    let start = open_nodes.len();
    open_nodes.try_reserve(ids.len())?;
    open_nodes.extend(ids.zip(iter_child_seeds(node.seed)).map(|(id, seed)| OpenNode {
        id,
        depth: node.depth + 1,
        active_features: node.active_features.clone(),
        seed,
        value_bounds: node.value_bounds,
        has_loose_bounds: node.has_loose_bounds,
        ..OpenNode::default()
    }));
    Ok(&mut open_nodes[start..])
}

fn compute_child_stats(
    builder: &TreeBuilder,
    node: &OpenNode,
    children: &mut [OpenNode],
    rows: &[PackedRow],
    buffer: &mut Buffer,
) -> Result<()> {
    let data = builder.data;
    with_criterion!(builder.scoring.criterion, C => {
        let compute_stats = |child: &OpenNode, buffer: &mut Buffer| match &rows[child.range.clone()] {
            [] => Ok(NodeStats::new_empty(&node.stats)),
            rows => C::compute_node_stats(data, rows.iter().copied(), &node.stats, buffer),
        };
        if children.len() == 2 {
            let (smaller, larger) = order_by_size(children);
            smaller.stats = compute_stats(smaller, buffer)?;
            larger.stats = match C::subtract_node_stats(data, &node.stats, &smaller.stats, buffer)? {
                Some(stats) => stats,
                None => compute_stats(larger, buffer)?,
            };
        } else {
            for child in children {
                child.stats = compute_stats(child, buffer)?;
            }
        }
    });
    Ok(())
}
