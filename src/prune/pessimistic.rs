//! C4.5's pruning: collapses a subtree unless it lowers the upper confidence bound on errors.

use crate::error::{Result, check_argument};
use crate::tree::Tree;
use crate::util::memory;

const CONFIDENCE: f64 = 0.25;
/// The standard normal deviate that is exceeded with probability `CONFIDENCE`.
const Z_SCORE: f64 = 0.674_489_750_196_081_7;
/// A subtree must reduce the error bound by more than this, as in C4.5.
const MIN_ERROR_REDUCTION: f64 = 0.1;

/// Replaces subtrees by leaves, from the bottom up. Weights are multiplied by the cost factors of
/// their classes, and then count as if their mean were 1.
pub fn prune_pessimistic(tree: &Tree) -> Result<Tree> {
    check_argument!(
        tree.get_class_count() > 0,
        "prune='pessimistic' requires a classification target, but the target is numeric; \
         use prune='auto' or prune='cv'"
    )?;
    let (nodes, factors) = (tree.get_nodes(), tree.get_header().policy.get_cost_factors());
    // The weight of each node, and that of its errors.
    let weights = tree.map_class_counts(|node, counts| {
        counts.iter().fold([0.0; 2], |[total, errors], count| {
            let weight =
                count.weight * factors.map_or(1.0, |factors| factors[count.class as usize]);
            [total + weight, errors + weight * f64::from(f64::from(count.class) != node.prediction)]
        })
    })?;
    let unit = weights[0][0] / f64::from(nodes[0].row_count);
    let mut errors: Vec<f64> = memory::allocate_zeroed(nodes.len())?;
    let mut becomes_leaf: Vec<bool> = memory::allocate_zeroed(nodes.len())?;
    for (id, node) in nodes.iter().enumerate().rev().filter(|(_, node)| node.row_count > 0) {
        let leaf_errors = compute_error_bound(weights[id][0] / unit, weights[id][1] / unit);
        let subtree_errors: f64 = errors[node.get_children()].iter().sum();
        becomes_leaf[id] = node.is_leaf() || leaf_errors <= subtree_errors + MIN_ERROR_REDUCTION;
        errors[id] = if becomes_leaf[id] { leaf_errors } else { subtree_errors };
    }
    tree.collapse_nodes(|id| becomes_leaf[id])
}

/// The upper confidence limit on the errors in `row_count` rows, given the observed `errors`.
fn compute_error_bound(row_count: f64, errors: f64) -> f64 {
    if errors >= 1.0 {
        return errors + compute_wilson_margin(row_count, errors);
    }
    // The limit is exact for no errors, and interpolated up to one.
    let exact = row_count * (1.0 - CONFIDENCE.powf(row_count.recip()));
    errors + exact + errors * (compute_wilson_margin(row_count, 1.0) - exact)
}

/// How far Wilson's limit, with a continuity correction, lies above `errors`.
fn compute_wilson_margin(row_count: f64, errors: f64) -> f64 {
    let (corrected, square) = (errors + 0.5, Z_SCORE * Z_SCORE);
    if corrected >= row_count {
        return 0.67 * (row_count - errors).max(0.0);
    }
    let half_width = Z_SCORE * (corrected * (1.0 - corrected / row_count) + square / 4.0).sqrt();
    row_count * (corrected + square / 2.0 + half_width) / (row_count + square) - errors
}

#[cfg(test)]
mod tests {
    use super::compute_error_bound;

    #[test]
    fn pure_leaves_have_the_binomial_limit() {
        for (row_count, rate) in [(6.0, 0.206), (9.0, 0.143), (1.0, 0.75)] {
            assert!((compute_error_bound(row_count, 0.0) / row_count - rate).abs() < 5e-4);
        }
    }
}
