//! Node values: the class probabilities of a node, or its number.

use super::{Node, Task, Tree};
use crate::error::Result;
use crate::util::memory;

impl Tree {
    /// The length of a node's value: the class count, or 1 for regression.
    pub fn get_value_count(&self) -> usize {
        self.get_class_count().max(1)
    }

    /// Writes the class fractions of `node`'s own training rows, or their mean, to `value`.
    pub(super) fn compute_observed_value(&self, node: &Node, value: &mut [f64]) {
        if self.header.task == Task::Regression {
            value[0] = node.observed_value;
            return;
        }
        value.fill(0.0);
        for count in self.get_class_counts(node) {
            value[count.class as usize] += count.weight;
        }
        value.iter_mut().for_each(|fraction| *fraction /= node.weight);
    }

    /// Whether every node's probabilities are the class fractions of its own rows.
    pub fn has_observed_probabilities(&self) -> bool {
        self.header.smoothing == 0.0 && self.adjusted_probabilities.is_empty()
    }

    /// Calls `visit(id, value)` on nodes, parents first. Returning false skips the node's subtree.
    pub(super) fn visit_values(&self, mut visit: impl FnMut(usize, &[f64]) -> bool) -> Result<()> {
        let is_regression = self.header.task == Task::Regression;
        if !is_regression && self.adjusted_probabilities.is_empty() {
            return self.visit_unadjusted_values(self.header.smoothing, &[], visit);
        }
        let mut stack = vec![0];
        while let Some(id) = stack.pop() {
            let node = &self.nodes[id];
            let visits_children = match self.adjusted_probabilities.get(id) {
                Some(&probability) => visit(id, &[1.0 - probability, probability]),
                None => visit(id, &[node.prediction]),
            };
            if visits_children {
                stack.try_reserve(node.get_children().len())?;
                stack.extend(node.get_children());
            }
        }
        Ok(())
    }

    /// An estimate of the number of pairs in this tree's `LeafValues`, beyond those that the tree
    /// stores itself. Smoothing gives every class a probability in every leaf.
    pub fn estimate_leaf_value_count(&self) -> usize {
        if self.header.smoothing > 0.0 { self.nodes.len() / 2 * self.get_class_count() } else { 0 }
    }

    /// The concatenated values of the nodes `ids`.
    pub fn compute_values(&self, ids: &[usize]) -> Result<Vec<f64>> {
        let mut values = memory::allocate_zeroed(ids.len().saturating_mul(self.get_value_count()))?;
        let mut requests = memory::collect_vec(ids.iter().copied().zip(0..ids.len()))?;
        requests.sort_unstable();
        let mut is_ancestor = memory::allocate_zeroed::<bool>(self.nodes.len())?;
        for &id in ids {
            self.get_node(id)?;
            let mut ancestor = id;
            while let Some(parent) = self.get_parent(ancestor)
                && !std::mem::replace(&mut is_ancestor[parent], true)
            {
                ancestor = parent;
            }
        }
        self.visit_values(|id, value| {
            let remaining = &requests[requests.partition_point(|request| request.0 < id)..];
            for &(_, index) in remaining.iter().take_while(|request| request.0 == id) {
                values[index * value.len()..][..value.len()].copy_from_slice(value);
            }
            is_ancestor[id]
        })?;
        Ok(values)
    }
}

/// The value of every leaf, as `(class, probability)` pairs without zeros, or `(0, number)`.
pub struct LeafValues {
    ranges: Vec<[usize; 2]>,
    pairs: Vec<(u32, f64)>,
}

impl LeafValues {
    pub fn new(tree: &Tree) -> Result<Self> {
        let ranges = memory::allocate_zeroed(tree.nodes.len())?;
        let mut values = Self { ranges, pairs: Vec::new() };
        let leaves = tree.nodes.iter().enumerate().filter(|(_, node)| node.is_leaf());
        if tree.header.task == Task::Regression {
            for (id, leaf) in leaves {
                values.insert_value(id, std::iter::once((0, leaf.prediction)))?;
            }
        } else if tree.has_observed_probabilities()
            && leaves.clone().all(|(_, leaf)| leaf.row_count > 0)
        {
            for (id, leaf) in leaves {
                let counts = tree.get_class_counts(leaf).iter();
                values.insert_value(id, counts.map(|c| (c.class, c.weight / leaf.weight)))?;
            }
        } else {
            let mut result = Ok(());
            tree.visit_values(|id, value| {
                if tree.nodes[id].is_leaf() && result.is_ok() {
                    let pairs = (0..).zip(value.iter().copied());
                    result = values.insert_value(id, pairs.filter(|pair| pair.1 > 0.0));
                }
                result.is_ok()
            })?;
            result?;
        }
        Ok(values)
    }

    fn insert_value(&mut self, id: usize, pairs: impl Iterator<Item = (u32, f64)>) -> Result<()> {
        let start = self.pairs.len();
        self.pairs.try_reserve(pairs.size_hint().1.unwrap_or(0))?;
        self.pairs.extend(pairs);
        self.ranges[id] = [start, self.pairs.len()];
        Ok(())
    }

    /// The value of the leaf `id`. It is empty for an internal node.
    #[inline]
    pub fn get_value(&self, id: usize) -> &[(u32, f64)] {
        let [start, end] = self.ranges[id];
        &self.pairs[start..end]
    }
}
