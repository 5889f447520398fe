//! Arrays, indexed by node id, that describe the shape of a tree.

use super::Tree;
use crate::error::Result;
use crate::util::memory;

impl Tree {
    /// The number of leaves that have training rows.
    pub fn count_leaves(&self) -> usize {
        self.nodes.iter().filter(|node| node.is_leaf() && node.row_count > 0).count()
    }

    /// The number of splits on the longest path.
    pub fn compute_depth(&self) -> Result<usize> {
        Ok(self.compute_depths()?.into_iter().max().unwrap_or(0) as usize)
    }

    /// Each node's parent, and -1 for the root.
    pub fn get_parents(&self) -> &[i32] {
        &self.parents
    }

    pub fn get_parent(&self, id: usize) -> Option<usize> {
        self.parents[id].try_into().ok()
    }

    pub fn compute_depths(&self) -> Result<Vec<i32>> {
        let mut depths: Vec<i32> = memory::allocate_zeroed(self.nodes.len())?;
        for id in 1..depths.len() {
            depths[id] = depths[self.parents[id] as usize] + 1;
        }
        Ok(depths)
    }

    /// The number of leaves with training rows in each node's subtree.
    pub fn compute_leaf_counts(&self) -> Result<Vec<i32>> {
        let mut counts: Vec<i32> = memory::allocate_zeroed(self.nodes.len())?;
        for (id, node) in self.nodes.iter().enumerate().rev() {
            let own_count = i32::from(node.is_leaf() && node.row_count > 0);
            counts[id] = own_count + counts[node.get_children()].iter().sum::<i32>();
        }
        Ok(counts)
    }
}
