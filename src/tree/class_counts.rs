//! The class counts of internal nodes, and the impurities and costs that follow from them.

use super::{ClassCount, Node, Tree};
use crate::error::Result;
use crate::util::memory;

impl Tree {
    /// The counts of the classes that occur in `node`, in class order.
    pub fn sum_class_counts(&self, node: &Node) -> Result<Vec<ClassCount>> {
        let mut counts = memory::collect_vec(self.get_class_counts(node).iter().copied())?;
        merge_class_counts(&mut counts, 0);
        Ok(counts)
    }

    /// Applies `function` to each node and its `sum_class_counts`. The results are by node id.
    pub(crate) fn map_class_counts<T: bytemuck::Zeroable>(
        &self,
        function: impl Fn(&Node, &[ClassCount]) -> T,
    ) -> Result<Vec<T>> {
        let mut results = memory::allocate_zeroed(self.nodes.len())?;
        // A postorder traversal. `counts` has the sums of the finished children of each ancestor,
        // and `starts` has the offset in `counts` of each ancestor's first child.
        let (mut counts, mut starts, mut id) = (Vec::new(), Vec::new(), 0);
        loop {
            while !self.nodes[id].is_leaf() {
                starts.try_reserve(1)?;
                starts.push(counts.len());
                id = self.nodes[id].first_child as usize;
            }
            let leaf_counts = self.get_class_counts(&self.nodes[id]);
            results[id] = function(&self.nodes[id], leaf_counts);
            counts.try_reserve(leaf_counts.len())?;
            counts.extend_from_slice(leaf_counts);
            loop {
                let Some(parent) = self.get_parent(id) else { return Ok(results) };
                if id + 1 < self.nodes[parent].get_children().end {
                    id += 1;
                    break;
                }
                let start = starts.pop().unwrap_or_default();
                merge_class_counts(&mut counts, start);
                results[parent] = function(&self.nodes[parent], &counts[start..]);
                id = parent;
            }
        }
    }

    /// Sets each node's row count, weight and impurity from the leaves' class counts.
    pub(super) fn update_class_statistics(&mut self) -> Result<()> {
        let statistics = self.map_class_counts(|_, counts| {
            let weights = counts.iter().map(|count| count.weight);
            let row_count: u32 = counts.iter().map(|count| count.row_count).sum();
            let weight = weights.clone().fold(0.0, |sum, weight| sum + weight);
            (row_count, weight, self.header.criterion.compute_class_impurity(weights))
        })?;
        for (node, statistics) in self.nodes.iter_mut().zip(statistics) {
            (node.row_count, node.weight, node.impurity) = statistics;
        }
        Ok(())
    }

    /// Each node's `get_cost` under the policy's cost factors. Empty if it has none.
    pub(super) fn compute_weighted_costs(&self) -> Result<Vec<f64>> {
        let Some(factors) = self.header.policy.get_cost_factors() else { return Ok(Vec::new()) };
        let get_weight = |count: &ClassCount| count.weight * factors[count.class as usize];
        let root_weight: f64 = self.class_counts.iter().map(get_weight).sum();
        self.map_class_counts(|_, counts| {
            let weights = counts.iter().map(get_weight);
            let fraction = weights.clone().sum::<f64>() / root_weight.max(f64::MIN_POSITIVE);
            fraction * self.header.criterion.compute_class_impurity(weights)
        })
    }
}

/// Sorts `counts[start..]` by class, and sums the entries of each class.
pub(super) fn merge_class_counts(counts: &mut Vec<ClassCount>, start: usize) {
    if counts.len() - start < 2 {
        return;
    }
    counts[start..].sort_by_key(|count| count.class);
    let mut last = start;
    for index in start + 1..counts.len() {
        let next = counts[index];
        if next.class == counts[last].class {
            counts[last].row_count += next.row_count;
            counts[last].weight += next.weight;
        } else {
            last += 1;
            counts[last] = next;
        }
    }
    counts.truncate(last + 1);
}
