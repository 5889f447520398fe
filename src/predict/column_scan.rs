//! Routes a block of rows through the nodes that many rows reach, by scanning contiguous columns.
//!
//! A scan evaluates one split for every row of the block with SIMD instructions, and updates the
//! rows that are at that node. It is faster than per-row loads where enough of them are.

use super::element::Element;
use super::packed::PackedTree;
use crate::error::Result;
use crate::tree::Tree;

/// A node is scanned if at least one training row in this many reaches it.
const MAX_SCAN_SPARSITY: u64 = 12;

impl PackedTree {
    /// The ids, ascending, of the nodes to scan. The parent of each is among them.
    pub(super) fn list_scanned_nodes(&self, tree: &Tree) -> Result<Vec<u32>> {
        let nodes = tree.get_nodes();
        let is_scanned = |id: usize| {
            let has_many_rows =
                u64::from(nodes[id].row_count) * MAX_SCAN_SPARSITY >= u64::from(nodes[0].row_count);
            let is_supported =
                !self.nodes[id].threshold.is_nan() || self.get_subset_mask(id as u32).is_some();
            has_many_rows && !nodes[id].is_leaf() && is_supported
        };
        let mut ids = Vec::from_iter(is_scanned(0).then_some(0));
        for index in 0.. {
            let Some(&id) = ids.get(index) else { break };
            ids.try_reserve(2)?;
            let children = nodes[id as usize].get_children();
            ids.extend(children.filter(|&child| is_scanned(child)).map(|child| child as u32));
        }
        ids.sort_unstable();
        Ok(ids)
    }

    /// Advances `node_ids`, which start at the root. `get_column` returns the block of a column.
    #[inline(always)]
    pub(super) fn scan_columns<'a, T: Element + 'a>(
        &self,
        get_column: impl Fn(usize) -> &'a [T],
        node_ids: &mut [u32],
    ) {
        for &id in &self.scanned_nodes {
            let node = self.nodes[id as usize];
            let (values, left) = (get_column(node.column as usize), node.first_child);
            let missing = self.find_child(id, node, f64::NAN);
            if let Some(mask) = self.get_subset_mask(id) {
                let find_child = |value: T| left + (mask >> value.to_bit_index() & 1);
                scan_column(values, node_ids, id, missing, find_child);
                continue;
            }
            let threshold = T::round_down(node.threshold);
            // Without a `threshold` of this type, every value is above the node's.
            let (left, right) = (left + u32::from(threshold.is_none()), left + 1);
            let threshold = threshold.unwrap_or_default();
            let find_child = |value: T| if value > threshold { right } else { left };
            scan_column(values, node_ids, id, missing, find_child);
        }
    }
}

/// Moves the rows that are at the node `id` to its children.
#[inline(always)]
fn scan_column<T: Element>(
    values: &[T],
    node_ids: &mut [u32],
    id: u32,
    missing_child: u32,
    find_child: impl Fn(T) -> u32,
) {
    for (node_id, &value) in node_ids.iter_mut().zip(values) {
        let child = find_child(value);
        let child = if value.is_missing() { missing_child } else { child };
        // A child's id exceeds its parent's, and every row leaves the root first. A plain
        // conditional assignment compiles to a masked store, which is slow on AMD processors.
        *node_id = (*node_id).max(if *node_id == id { child } else { 1 });
    }
}
