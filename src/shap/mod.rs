//! Exact path-dependent SHAP values.
//!
//! Take a leaf of value `v`. For each feature `j` on its path, let the **cover** `z` be the fraction
//! of the weight that follows the path through `j`'s splits, and let `o` be 1 if the row does too,
//! or else 0. With `f(t) = z + (o - z) t`, the leaf adds to feature `i` the Shapley value
//!
//! ```text
//! v * integral from 0 to 1 of (product of all f) * (o - z) / f,  with i's own o, z and f.
//! ```
//!
//! The integrand is a polynomial, so Gauss-Legendre quadrature is exact. At one point `t`, the
//! **path product** and the quotient (the **slope**) each change by one term along an edge. An edge
//! therefore contributes its change of slope times the sum, over the leaves below it, of value
//! times path product, and one traversal of the tree serves every leaf.

mod plan;
mod quadrature;
mod traverse;

use crate::error::Result;
use crate::predict::{PackedTree, Rows};
use crate::tree::{LeafValues, Task, Tree};
use crate::util::context::ExecutionContext;
use crate::util::memory;
use plan::Plan;
use traverse::Explainer;

/// The number of rows that traverse the tree together, so that the arithmetic vectorizes.
const LANES: usize = 16;
/// Fewer rows than this are faster one at a time.
const MIN_BLOCK_ROWS: usize = 4;

/// The weighted mean output over the training rows, which is the baseline of the SHAP values.
pub fn compute_expected_value(tree: &Tree, leaf_values: &LeafValues) -> Result<Vec<f64>> {
    let root = &tree.get_nodes()[0];
    let leaves = tree.get_nodes().iter().enumerate().filter(|(_, node)| node.is_leaf());
    if tree.get_header().task == Task::Regression {
        // After smoothing, the mean of the leaves differs from the root's prediction.
        let offsets =
            leaves.map(|(_, leaf)| leaf.weight / root.weight * (leaf.prediction - root.prediction));
        return Ok(vec![root.prediction + offsets.sum::<f64>()]);
    }
    let mut mean: Vec<f64> = memory::allocate_zeroed(tree.get_value_count())?;
    for (id, leaf) in leaves {
        for &(class, probability) in leaf_values.get_value(id) {
            mean[class as usize] += leaf.weight / root.weight * probability;
        }
    }
    Ok(mean)
}

/// SHAP values indexed by row, then feature, then output. `packed` and `leaf_values` are `tree`'s.
pub fn compute_shap_values(
    tree: &Tree,
    (packed, leaf_values): (&PackedTree, &LeafValues),
    rows: &Rows,
    context: &ExecutionContext,
) -> Result<Vec<f64>> {
    let (used_features, row_count) = (packed.get_used_features(), rows.get_row_count());
    rows.check_shape(used_features.len())?;
    let width = tree.get_header().feature_count * tree.get_value_count();
    let mut values: Vec<f64> = memory::allocate_zeroed(row_count.saturating_mul(width))?;
    if values.is_empty() || used_features.is_empty() {
        return Ok(values);
    }
    let plan = Plan::new(tree, leaf_values, used_features, context)?;
    let points = quadrature::compute_gauss_legendre(plan.max_path_features.div_ceil(2), context)?;
    let baseline = compute_expected_value(tree, leaf_values)?[0];
    let explainer = Explainer { tree, leaf_values, plan, points, baseline, packed, rows, context };
    if row_count < MIN_BLOCK_ROWS {
        explainer.explain_rows::<1>(&mut values)?;
    } else {
        explainer.explain_rows::<LANES>(&mut values)?;
    }
    Ok(values)
}
