//! Reduced-error pruning: retains a subtree only if it lowers the loss on validation rows.

use crate::data::validate_numeric_target;
use crate::error::{Result, check_argument};
use crate::tree::Tree;
use crate::util::context::ExecutionContext;
use crate::util::memory;

/// A loss reduction below this fraction of its summands is rounding error.
const REDUCTION_TOLERANCE: f64 = 1e-12;
/// The number of nodes that are visited between two checks for cancellation.
const STEPS_PER_CHECK: usize = 1 << 16;

/// The smallest subtree with the least loss on these rows.
///
/// The loss is the criterion's for regression. For classes it is the cost of the errors, with the
/// tree's class weights. `leaf_ids` has each row's leaf. `target` has numbers, or class
/// indices with -1 for a class that the tree doesn't know.
pub fn prune_reduced_error(
    tree: &Tree,
    leaf_ids: &[u32],
    target: &[f64],
    weights: Option<&[f64]>,
    context: &ExecutionContext,
) -> Result<Tree> {
    let row_count = target.len();
    check_argument!(row_count > 0, "validation has 0 rows; pass at least one row")?;
    let weight_count = weights.map_or(row_count, <[f64]>::len);
    check_argument!(
        weight_count == row_count,
        "weights has {weight_count} rows, but target has {row_count}; pass equal lengths"
    )?;
    validate_numeric_target(target)?;
    tree.get_header().criterion.validate_targets(target)?;
    let mut reductions = compute_reductions(tree, leaf_ids, target, weights, context)?;
    for (id, node) in tree.get_nodes().iter().enumerate().rev() {
        let children = &reductions[node.get_children()];
        let [reduction, magnitude] = children
            .iter()
            .fold(reductions[id], |sum, child| [sum[0] + child[0], sum[1] + child[1]]);
        let is_retained = reduction > magnitude * REDUCTION_TOLERANCE;
        reductions[id] = if is_retained { [reduction, magnitude] } else { [0.0; 2] };
    }
    tree.collapse_nodes(|id| reductions[id][0] == 0.0)
}

/// For each node, the loss that its split saves if its children are leaves, and the sum of the
/// magnitudes of the rows' terms.
fn compute_reductions(
    tree: &Tree,
    leaf_ids: &[u32],
    target: &[f64],
    weights: Option<&[f64]>,
    context: &ExecutionContext,
) -> Result<Vec<[f64; 2]>> {
    let (header, class_count) = (tree.get_header(), tree.get_class_count());
    let compute_loss = |target: f64, prediction: f64| match class_count {
        0 => header.criterion.compute_loss(target, prediction),
        _ => header.policy.get_cost(target as u32, prediction as u32),
    };
    let predictions = memory::collect_vec(tree.get_nodes().iter().map(|node| node.prediction))?;
    // Weights are scaled to at most 1, so that no product overflows.
    let find_max = |weights: &[f64]| weights.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let (max_weight, max_class_weight) =
        (weights.map_or(1.0, find_max), find_max(&header.policy.class_weights));
    let mut reductions: Vec<[f64; 2]> = memory::allocate_zeroed(predictions.len())?;
    let mut step_count = 0;
    for (row, (&leaf, &target)) in leaf_ids.iter().zip(target).enumerate() {
        // An unknown class is an error at every node.
        if class_count > 0 && !(0.0..class_count as f64).contains(&target) {
            continue;
        }
        let class_weight = header.policy.class_weights.get(target as usize);
        let weight = weights.map_or(1.0, |weights| weights[row] / max_weight)
            * class_weight.map_or(1.0, |weight| weight / max_class_weight);
        let (mut id, mut loss) = (leaf as usize, compute_loss(target, predictions[leaf as usize]));
        while let Some(parent) = tree.get_parent(id) {
            let parent_loss = compute_loss(target, predictions[parent]);
            let reduction = weight * (parent_loss - loss);
            reductions[parent][0] += reduction;
            reductions[parent][1] += reduction.abs();
            (id, loss, step_count) = (parent, parent_loss, step_count + 1);
        }
        if step_count >= STEPS_PER_CHECK {
            context.check_cancelled()?;
            step_count = 0;
        }
    }
    Ok(reductions)
}
