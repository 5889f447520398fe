//! The nodes that one task has built, before they are put in canonical order.

use super::open_node::NodeSummary;
use crate::data::Dataset;
use crate::error::Result;
use crate::tree::{ClassCount, Header, Node, Split, Tree, UnorderedNodes};
use crate::util::context::ExecutionContext;
use crate::util::memory::allocate_capacity;

#[derive(Default)]
pub struct SubtreeBuffer(UnorderedNodes);

impl SubtreeBuffer {
    /// Appends `count` placeholder nodes, and returns the id of the first.
    #[inline]
    pub fn reserve_nodes(&mut self, count: usize) -> Result<usize> {
        let first_id = self.0.nodes.len();
        self.0.nodes.try_reserve(count)?;
        (0..count).for_each(|_| self.0.nodes.push(Node::default()));
        Ok(first_id)
    }

    #[inline(always)]
    pub fn write_leaf(&mut self, node: NodeSummary, data: &Dataset) -> Result<()> {
        let class_counts = &mut self.0.class_counts;
        let start = class_counts.len() as u32;
        class_counts.try_reserve(node.stats.classes.len())?;
        for count in &node.stats.classes {
            class_counts.push(ClassCount { weight: count.weight * data.weight_unit, ..*count });
        }
        self.write_statistics(node, data).class_range = start..self.0.class_counts.len() as u32;
        Ok(())
    }

    /// Returns the node's split, which the caller must set.
    #[inline(always)]
    pub fn write_parent(
        &mut self,
        node: NodeSummary,
        first_child: usize,
        data: &Dataset,
    ) -> &mut Option<Split> {
        let slot = self.write_statistics(node, data);
        slot.first_child = first_child as u32;
        &mut slot.split
    }

    #[inline(always)]
    pub fn get_split_mut(&mut self, id: usize) -> &mut Option<Split> {
        &mut self.0.nodes[id].split
    }

    /// Fields are assigned in place, since moving a whole `Node` stalls on store forwarding.
    #[inline(always)]
    fn write_statistics(&mut self, node: NodeSummary, data: &Dataset) -> &mut Node {
        let (slot, stats) = (&mut self.0.nodes[node.id], node.stats);
        slot.row_count = node.row_count as u32;
        slot.weight = stats.weight * data.weight_unit;
        slot.impurity = stats.unscale_cost(stats.impurity);
        slot.prediction = stats.value;
        slot.observed_value = if data.target.get_class_count() == 0 { stats.value } else { 0.0 };
        slot
    }

    /// Moves the nodes of `other` into `self`, with its root at `root_id`. Returns the offset that
    /// was added to its other ids.
    pub fn append_subtree(&mut self, root_id: usize, other: &mut Self) -> Result<usize> {
        let (id_offset, class_offset) = (self.0.nodes.len() - 1, self.0.class_counts.len() as u32);
        self.0.nodes.try_reserve(other.0.nodes.len())?;
        self.0.class_counts.try_reserve(other.0.class_counts.len())?;
        self.0.class_counts.append(&mut other.0.class_counts);
        let mut nodes = other.0.nodes.drain(..).map(|node| Node {
            first_child: node.first_child + id_offset as u32,
            class_range: node.class_range.start + class_offset..node.class_range.end + class_offset,
            ..node
        });
        self.0.nodes[root_id] = nodes.next().unwrap_or_default();
        self.0.nodes.extend(nodes);
        let convert_id = |id| if id == 0 { root_id } else { id + id_offset };
        let subtrees = other.0.subtrees.drain(..).map(|(id, nodes)| (convert_id(id), nodes));
        self.0.subtrees.extend(subtrees);
        Ok(id_offset)
    }

    /// Removes the nodes, and keeps the capacity.
    pub fn take_nodes(&mut self) -> Result<Self> {
        let UnorderedNodes { nodes, class_counts, subtrees } = &mut self.0;
        Ok(Self(UnorderedNodes {
            nodes: take_items(nodes)?,
            class_counts: take_items(class_counts)?,
            subtrees: std::mem::take(subtrees),
        }))
    }

    /// Makes the finished subtree `other` the node `root_id`, without moving its nodes.
    pub fn attach_subtree(&mut self, root_id: usize, other: Self) -> Result<()> {
        self.0.subtrees.try_reserve(1)?;
        self.0.subtrees.push((root_id, other.0));
        Ok(())
    }

    pub fn set_root_feature(&mut self, feature: u32) {
        self.0.nodes[0].split.iter_mut().for_each(|split| split.feature = feature);
    }

    pub fn into_tree(self, header: Header, context: &ExecutionContext) -> Result<Tree> {
        Tree::build_from_grown_nodes(header, self.0, context)
    }
}

/// Moves the items to a vector with no spare capacity.
fn take_items<T>(items: &mut Vec<T>) -> Result<Vec<T>> {
    let mut vector = allocate_capacity(items.len())?;
    vector.append(items);
    Ok(vector)
}
