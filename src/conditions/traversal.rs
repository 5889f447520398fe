//! Finds the values that can reach a branch, given the splits above it.

use super::region::Region;
use crate::error::{Error, Result};
use crate::tree::{Split, SplitKind, Tree};
use crate::util::memory;

/// The branch that leads to a node.
pub struct Branch<'a> {
    pub node_id: usize,
    /// That of the parent.
    pub split: &'a Split,
    pub index: usize,
    /// The values of the split's feature that reach the parent.
    pub reachable: &'a Region,
}

impl Branch<'_> {
    /// The values of the split's feature that reach the node.
    pub fn compute_taken_region(&self) -> Region {
        self.reachable.intersect_region(&Region::from_branch(self.split, self.index))
    }

    /// Whether it takes the categories that have no branch in a multi-way split.
    pub fn is_otherwise(&self) -> bool {
        matches!(&self.split.kind, SplitKind::Values(codes) if self.index == codes.len())
    }
}

/// The parent of a node other than the root, its split, and the index of the node's branch.
fn get_parent_split(tree: &Tree, node_id: usize) -> Option<(usize, &Split, usize)> {
    let parent_id = tree.get_parent(node_id)?;
    let parent = &tree.get_nodes()[parent_id];
    Some((parent_id, parent.split.as_ref()?, node_id - parent.first_child as usize))
}

/// Calls `visit` with the branch to one node, in time proportional to its depth.
pub fn find_branch<T>(tree: &Tree, node_id: usize, visit: impl FnOnce(&Branch) -> T) -> Result<T> {
    tree.get_node(node_id)?;
    let (mut ancestor_id, split, index) = get_parent_split(tree, node_id)
        .ok_or_else(|| Error::Invalid("node_id is 0, but no branch leads to the root".into()))?;
    let mut reachable = Region::default();
    while let Some((parent_id, other_split, index)) = get_parent_split(tree, ancestor_id) {
        if other_split.feature == split.feature {
            reachable = reachable.intersect_region(&Region::from_branch(other_split, index));
        }
        ancestor_id = parent_id;
    }
    Ok(visit(&Branch { node_id, split, index, reachable: &reachable }))
}

/// Calls `visit` with each branch and its node's depth, in preorder. It skips the subtree of a node
/// for which `visit` returns false.
pub fn visit_branches<E: From<Error>>(
    tree: &Tree,
    mut visit: impl FnMut(&Branch, usize) -> std::result::Result<bool, E>,
) -> std::result::Result<(), E> {
    let (nodes, all_values) = (tree.get_nodes(), Region::default());
    // By feature, the index in `path` of the last split on it, plus one.
    let mut positions: Vec<usize> = memory::allocate_zeroed(tree.get_header().feature_count)?;
    // For each branch above the node: its feature, that feature's previous position, and its region.
    let mut path: Vec<(usize, usize, Region)> = Vec::new();
    let mut stack = Vec::from_iter(nodes[0].get_children().rev().map(|id| (id, 1)));
    while let Some((node_id, depth)) = stack.pop() {
        for (feature, position, _) in path.drain(depth - 1..).rev() {
            positions[feature] = position;
        }
        let (_, split, index) =
            get_parent_split(tree, node_id).expect("only the root has no parent");
        let feature = split.feature as usize;
        let reachable = positions[feature].checked_sub(1).map_or(&all_values, |last| &path[last].2);
        let branch = Branch { node_id, split, index, reachable };
        if visit(&branch, depth)? && !nodes[node_id].is_leaf() {
            path.push((feature, positions[feature], branch.compute_taken_region()));
            positions[feature] = depth;
            stack.extend(nodes[node_id].get_children().rev().map(|id| (id, depth + 1)));
        }
    }
    Ok(())
}
