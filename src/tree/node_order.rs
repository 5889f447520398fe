//! Moves nodes into canonical order: depth first, with consecutive ids for siblings.
//!
//! The descendants of a node then have consecutive ids, so subtrees can be moved in parallel.

use std::mem::take;

use super::class_counts::merge_class_counts;
use super::{ClassCount, Node};
use crate::error::Result;
use crate::util::context::ExecutionContext;

/// Nodes in any order, with the root first.
#[derive(Default)]
pub(crate) struct UnorderedNodes {
    pub nodes: Vec<Node>,
    /// Each leaf's `class_range` indexes these.
    pub class_counts: Vec<ClassCount>,
    /// Each replaces the node with that id. All of its nodes are reachable, and none of its leaves
    /// has a class twice.
    pub subtrees: Vec<(usize, UnorderedNodes)>,
}

impl UnorderedNodes {
    /// The number of nodes below the root, and the number of class counts.
    fn count_items(&self) -> [usize; 2] {
        let counts = self.subtrees.iter().map(|subtree| subtree.1.count_items());
        counts.fold([self.nodes.len() - 1, self.class_counts.len()], |a, b| {
            [a[0] + b[0], a[1] + b[1]]
        })
    }
}

/// The arrays of a `Tree`.
pub(super) struct OrderedNodes {
    pub nodes: Vec<Node>,
    pub parents: Vec<i32>,
    pub class_counts: Vec<ClassCount>,
}

/// Unreachable nodes are dropped.
pub(super) fn order_nodes(
    source: UnorderedNodes,
    context: &ExecutionContext,
) -> Result<OrderedNodes> {
    let [descendant_count, class_count_len] = source.count_items();
    let mut nodes = context.repeat_value(Node::default(), 1 + descendant_count)?;
    let mut parents = context.repeat_value(-1, 1 + descendant_count)?;
    let mut class_counts = context.repeat_value(ClassCount::default(), class_count_len)?;
    let (root, descendants) = nodes.split_at_mut(1);
    let output = Output {
        nodes: descendants,
        parents: &mut parents[1..],
        class_counts: &mut class_counts,
        next_id: 1,
        next_count_index: 0,
    };
    let node_count =
        Subtree { source, root: &mut root[0], root_id: 0, output }.move_nodes(context)?;
    class_counts.truncate(nodes[0].class_range.end as usize);
    class_counts.shrink_to_fit();
    nodes.truncate(node_count);
    nodes.shrink_to_fit();
    parents.truncate(node_count);
    parents.shrink_to_fit();
    Ok(OrderedNodes { nodes, parents, class_counts })
}

/// An unwritten range of each array.
struct Output<'a> {
    nodes: &'a mut [Node],
    parents: &'a mut [i32],
    class_counts: &'a mut [ClassCount],
    next_id: usize,
    next_count_index: usize,
}

impl Output<'_> {
    #[inline(always)]
    fn split_off_front(&mut self, [node_count, class_count_len]: [usize; 2]) -> Self {
        fn take_front<'a, T>(slice: &mut &'a mut [T], len: usize) -> &'a mut [T] {
            slice.split_off_mut(..len).expect("the output has a slot for each item")
        }
        let front = Self {
            nodes: take_front(&mut self.nodes, node_count),
            parents: take_front(&mut self.parents, node_count),
            class_counts: take_front(&mut self.class_counts, class_count_len),
            ..*self
        };
        self.next_id += node_count;
        self.next_count_index += class_count_len;
        front
    }
}

struct Subtree<'a> {
    source: UnorderedNodes,
    root: &'a mut Node,
    root_id: usize,
    output: Output<'a>,
}

impl Subtree<'_> {
    /// Returns the id after the last that it wrote.
    fn move_nodes(self, context: &ExecutionContext) -> Result<usize> {
        let Self { source, root, root_id, mut output } = self;
        let UnorderedNodes { mut nodes, class_counts, mut subtrees } = source;
        subtrees.sort_unstable_by_key(|subtree| subtree.0);
        let (mut stack, mut deferred, mut merged) = (vec![(0, root_id, root)], vec![], vec![]);
        // For each ancestor: the stack's length when its subtree is finished, and its class range.
        let mut ancestors = Vec::new();
        while let Some((source_id, id, node)) = stack.pop() {
            if let Ok(index) = subtrees.binary_search_by_key(&source_id, |subtree| subtree.0) {
                let source = take(&mut subtrees[index].1);
                let output = output.split_off_front(source.count_items());
                deferred.try_reserve(1)?;
                deferred.push(Subtree { source, root: node, root_id: id, output });
            } else {
                let source = &mut nodes[source_id];
                let (children, start) = (source.get_children(), output.next_count_index as u32);
                let (mut counts, first_child) = (&[][..], output.next_id as u32);
                if children.is_empty() {
                    counts = &class_counts[source.get_class_range()];
                }
                if counts.len() > 1 {
                    merged.clear();
                    merged.try_reserve(counts.len())?;
                    merged.extend_from_slice(counts);
                    merge_class_counts(&mut merged, 0);
                    counts = &merged;
                }
                let slots = output.split_off_front([children.len(), counts.len()]);
                slots.class_counts.iter_mut().zip(counts).for_each(|(slot, count)| *slot = *count);
                *node = Node {
                    split: source.split.take(),
                    first_child: if children.is_empty() { 0 } else { first_child },
                    class_range: start..output.next_count_index as u32,
                    ..*source
                };
                if !children.is_empty() {
                    ancestors.try_reserve(1)?;
                    ancestors.push((stack.len(), &mut node.class_range));
                    stack.try_reserve(children.len())?;
                }
                for (offset, child) in slots.nodes.iter_mut().enumerate().rev() {
                    slots.parents[offset] = id as i32;
                    stack.push((children.start + offset, slots.next_id + offset, child));
                }
            }
            while let Some((_, range)) = ancestors.pop_if(|ancestor| ancestor.0 == stack.len()) {
                range.end = output.next_count_index as u32;
            }
        }
        if !deferred.is_empty() {
            context.map_items(deferred, |subtree| subtree.move_nodes(context))?;
        }
        Ok(output.next_id)
    }
}
