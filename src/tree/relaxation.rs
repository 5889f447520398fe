//! Moves the leaves of a monotonic classifier back toward their own probabilities.
//!
//! The midpoint bounds of `monotonic` order whole subtrees, but the constraints only order
//! *comparable* leaves: those between which a row can move by changing one constrained feature.
//! Each move stops at the nearest comparable leaf's value, so the constraints hold throughout.

use super::{Split, Tree};

/// The search for comparable leaves takes quadratic time, so larger trees keep the midpoint bounds.
const MAX_RELAXED_NODES: usize = 511;
/// With more values to try than this, every branch of a split is assumed to be reachable.
const MAX_PROBE_COUNT: usize = 256;
const MAX_PASSES: usize = 16;

impl Tree {
    /// Moves each leaf that has rows toward its entry of `targets`, heaviest leaf first. `values`
    /// must satisfy the constraints.
    pub(super) fn relax_leaves(&self, values: &mut [f64], targets: &[f64]) {
        if self.nodes.len() > MAX_RELAXED_NODES {
            return;
        }
        let is_movable = |&id: &usize| {
            self.nodes[id].is_leaf() && self.nodes[id].row_count > 0 && values[id] != targets[id]
        };
        let mut leaves: Vec<usize> = (0..self.nodes.len()).filter(is_movable).collect();
        leaves.sort_by(|&a, &b| self.nodes[b].weight.total_cmp(&self.nodes[a].weight));
        let comparable: Vec<_> = leaves.iter().map(|&id| self.find_comparable_leaves(id)).collect();
        for _ in 0..MAX_PASSES {
            let mut has_moved = false;
            for (&leaf, [lower, higher]) in leaves.iter().zip(&comparable) {
                let low = lower.iter().fold(f64::NEG_INFINITY, |max, &id| values[id].max(max));
                let high = higher.iter().fold(f64::INFINITY, |min, &id| values[id].min(min));
                let value = targets[leaf].max(low).min(high);
                has_moved |= std::mem::replace(&mut values[leaf], value) != value;
            }
            if !has_moved {
                break;
            }
        }
    }

    /// Supersets of the leaves whose values must be at most `leaf`'s, and at least.
    fn find_comparable_leaves(&self, leaf: usize) -> [Vec<usize>; 2] {
        // Each ancestor's id and split, and the branch that leads to `leaf`.
        let path: Vec<(usize, &Split, usize)> =
            std::iter::successors(Some(leaf), |&id| self.get_parent(id))
                .filter_map(|id| {
                    let parent = self.get_parent(id)?;
                    let node = &self.nodes[parent];
                    Some((parent, node.split.as_ref()?, id - node.first_child as usize))
                })
                .collect();
        let mut comparable = [Vec::new(), Vec::new()];
        for &(ancestor, constrained_split, branch) in &path {
            let direction = self.get_split_direction(&self.nodes[ancestor]);
            let siblings = self.nodes[ancestor].get_children().enumerate();
            for (other_branch, sibling) in siblings.filter(|s| direction != 0 && s.0 != branch) {
                let leaves =
                    &mut comparable[usize::from((other_branch > branch) == (direction > 0))];
                let mut stack = vec![sibling];
                while let Some(id) = stack.pop() {
                    let Some(split) = &self.nodes[id].split else {
                        leaves.push(id);
                        continue;
                    };
                    // A row keeps its values of all features but the constrained one.
                    let is_fixed = split.feature != constrained_split.feature;
                    let conditions = path.iter().map(|&(_, split, branch)| (split, branch));
                    let conditions =
                        conditions.filter(|c| is_fixed && c.0.feature == split.feature);
                    let branches = find_reachable_branches(split, conditions);
                    stack.extend(branches.iter().map(|b| self.nodes[id].first_child as usize + b));
                }
            }
        }
        comparable
    }
}

/// The branches of `split` that some value takes while it takes each of the branches `conditions`.
fn find_reachable_branches<'a>(
    split: &'a Split,
    conditions: impl Iterator<Item = (&'a Split, usize)> + Clone,
) -> Vec<usize> {
    // The splits divide the values into classes, and each class has one of these probes.
    let mut probes = vec![f64::NAN, u32::MAX.into()];
    for split in conditions.clone().map(|condition| condition.0).chain([split]) {
        let thresholds = split.get_thresholds().iter().flat_map(|&t| [t, t.next_up()]);
        let categories = split.get_categories().iter().map(|&code| f64::from(code));
        probes.extend(thresholds.chain(categories).take(MAX_PROBE_COUNT));
    }
    if probes.len() > MAX_PROBE_COUNT {
        return (0..split.get_branch_count()).collect();
    }
    probes.retain(|&value| conditions.clone().all(|(s, branch)| s.find_branch(value) == branch));
    let mut branches: Vec<usize> = probes.iter().map(|&value| split.find_branch(value)).collect();
    branches.sort_unstable();
    branches.dedup();
    branches
}
