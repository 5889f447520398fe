//! The losses of a regression tree's nodes, under the loss function of its criterion.

use super::{HeldOutRows, NodeLosses, WORK_PER_CHECK};
use crate::error::Result;
use crate::tree::{TargetRange, Tree};
use crate::util::context::ExecutionContext;
use crate::util::memory;

/// A held-out row is an outlier of a node if its loss is this many times the node's impurity, and
/// it is this many times farther from the values in the node's subtree than they are apart.
const OUTLIER_LOSS_RATIO: f64 = 400.0;
const OUTLIER_DISTANCE_RATIO: f64 = 4.0;
/// The impurity of a smaller node is too uncertain to define outliers.
const MIN_OUTLIER_NODE_ROWS: u32 = 20;

/// One `NodeLosses` for each of `smoothings`. `target_ranges`, by node, bound the smoothed values.
///
/// An outlier of a node, such as a row on the wrong side of a large step, keeps its loss in the
/// whole subtree. It is no evidence about those splits, and its noise would outweigh all other rows.
pub fn compute_regression_losses(
    tree: &Tree,
    held_out: &HeldOutRows,
    smoothings: &[f64],
    target_ranges: &[TargetRange],
    context: &ExecutionContext,
) -> Result<Vec<NodeLosses>> {
    let (nodes, criterion) = (tree.get_nodes(), tree.get_header().criterion);
    let mut losses = NodeLosses::allocate_for(tree, smoothings.len())?;
    let value_ranges = compute_value_ranges(tree)?;
    // The weight, target and fixed loss of each row. An outlier has zero weight.
    let mut rows =
        memory::collect_vec(held_out.rows.iter().map(|&[weight, target]| [weight, target, 0.0]))?;
    let mut work = 0;
    tree.visit_smoothed_values(smoothings, |id, values| {
        let (node, rows) = (&nodes[id], &mut rows[held_out.get_range(id)]);
        let [low, high] = value_ranges[id];
        if !node.is_leaf() && node.row_count >= MIN_OUTLIER_NODE_ROWS {
            for [weight, target, fixed_loss] in rows.iter_mut() {
                let loss = criterion.compute_loss(*target, values[0]);
                if loss > OUTLIER_LOSS_RATIO * node.impurity
                    && (*target - target.clamp(low, high)).abs()
                        > OUTLIER_DISTANCE_RATIO * (high - low)
                {
                    *fixed_loss += std::mem::take(weight) * loss;
                }
            }
        }
        let [min, max] = tree.get_target_range(id, target_ranges);
        for (losses, value) in losses.iter_mut().zip(&values[1..]) {
            let value = value.clamp(min, max);
            // This is exact for a loss that the mean minimizes, and an upper bound for the median.
            let mean_loss = node.impurity + criterion.compute_loss(values[0], value);
            losses.training[id] = node.weight / nodes[0].weight * mean_loss;
            let row_losses = rows.iter().map(|&[weight, target, fixed_loss]| {
                fixed_loss + weight * criterion.compute_loss(target, value)
            });
            losses.held_out[id] = row_losses.sum();
        }
        work += (1 + rows.len()) * smoothings.len();
        work < WORK_PER_CHECK || context.check_cancelled().map(|()| work = 0).is_ok()
    })?;
    context.check_cancelled()?;
    Ok(losses)
}

/// The minimum and maximum observed value in each node's subtree.
fn compute_value_ranges(tree: &Tree) -> Result<Vec<TargetRange>> {
    let mut ranges =
        memory::collect_vec(tree.get_nodes().iter().map(|node| [node.observed_value; 2]))?;
    tree.merge_subtree_ranges(&mut ranges);
    Ok(ranges)
}
