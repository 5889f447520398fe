//! The training values on either side of each threshold.

use super::{SplitKind, Tree};
use crate::error::Result;
use crate::util::memory;

impl Tree {
    /// For each threshold on `feature`, in node order: the greatest value below it and the least
    /// above it, among the rows of its node. `rows` has each row's leaf id and value of `feature`.
    pub fn find_threshold_neighbors(
        &self,
        feature: u32,
        rows: impl Iterator<Item = (usize, f64)>,
    ) -> Result<Vec<[f64; 2]>> {
        let merge_extents = |a: [f64; 2], b: &[f64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
        let mut extents = memory::collect_vec(self.nodes.iter().map(|_| [f64::NAN; 2]))?;
        for (leaf_id, value) in rows {
            self.get_node(leaf_id)?;
            extents[leaf_id] = merge_extents(extents[leaf_id], &[value; 2]);
        }
        for (id, node) in self.nodes.iter().enumerate().rev() {
            extents[id] = extents[node.get_children()].iter().fold(extents[id], merge_extents);
        }
        let mut neighbors = Vec::new();
        for node in &self.nodes {
            if let Some(split) = node.split.as_ref().filter(|split| split.feature == feature)
                && let SplitKind::Ranges(thresholds) = &split.kind
            {
                neighbors.try_reserve(thresholds.len())?;
                let pairs = extents[node.get_children()].windows(2);
                neighbors.extend(pairs.map(|pair| [pair[0][1], pair[1][0]]));
            }
        }
        Ok(neighbors)
    }
}
