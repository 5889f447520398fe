//! Adjusts node values so that they satisfy the monotonic constraints.
//!
//! As in scikit-learn, a split on a constrained feature bounds its children's subtrees at the
//! midpoints between the children's values. Two rows that differ only in that feature diverge at
//! such a split, so the constraint holds for internal nodes too, and survives any pruning. For
//! classes, `relaxation` then undoes the clipping of leaves that no constraint requires. Missing
//! values have no order, so only `SplitKind::Ranges` is constrained.

use super::{Node, SplitKind, Tree};
use crate::error::Result;
use crate::util::memory;

/// The closed interval in which a node's value must lie.
pub type ValueBounds = [f64; 2];
const UNBOUNDED: ValueBounds = [f64::NEG_INFINITY, f64::INFINITY];

/// Adjacent children that share their weighted mean value.
struct Pool {
    child_count: usize,
    weight: f64,
    value: f64,
}

impl Tree {
    /// Adjusts `values`, which has each node's number or probability of class 1, and returns each
    /// node's bounds. A node without rows gets the valid value that is nearest to its parent's.
    pub fn enforce_monotonicity(&self, values: &mut [f64]) -> Result<Vec<ValueBounds>> {
        let mut bounds = memory::collect_vec(self.nodes.iter().map(|_| UNBOUNDED))?;
        let (mut children, mut pools) = (Vec::new(), Vec::new());
        for (id, node) in self.nodes.iter().enumerate().filter(|(_, node)| !node.is_leaf()) {
            let is_constrained = self.list_children(node, &mut children)?;
            children.retain(|&child| self.nodes[child].row_count > 0);
            if is_constrained {
                self.pool_adjacent_violators(&children, values, &mut pools)?;
            }
            let [low, high] = bounds[id];
            bounds[node.get_children()].fill([low, high]);
            children.iter().for_each(|&child| values[child] = values[child].clamp(low, high));
            for &[lower, upper] in children.array_windows().filter(|_| is_constrained) {
                let midpoint = values[lower].midpoint(values[upper]);
                (bounds[lower][1], bounds[upper][0]) = (midpoint, midpoint);
            }
        }
        if self.nodes.iter().any(|node| node.row_count == 0) {
            self.fill_empty_nodes(values)?;
        }
        Ok(bounds)
    }

    /// The order that `node`'s children's values must have: 1, -1, or 0 for any.
    pub fn get_split_direction(&self, node: &Node) -> i8 {
        let split = node.split.as_ref().filter(|split| matches!(split.kind, SplitKind::Ranges(_)));
        split.map_or(0, |split| self.header.policy.get_direction(split.feature as usize))
    }

    /// Lists `node`'s children from the lowest required value to the highest, and returns whether
    /// that order is required.
    fn list_children(&self, node: &Node, children: &mut Vec<usize>) -> Result<bool> {
        children.clear();
        children.try_reserve(node.get_children().len())?;
        children.extend(node.get_children());
        let direction = self.get_split_direction(node);
        if direction < 0 {
            children.reverse();
        }
        Ok(direction != 0)
    }

    /// Replaces the values of `children` by their weighted isotonic regression.
    fn pool_adjacent_violators(
        &self,
        children: &[usize],
        values: &mut [f64],
        pools: &mut Vec<Pool>,
    ) -> Result<()> {
        pools.try_reserve(children.len())?;
        for &child in children {
            let weight = self.nodes[child].weight;
            let mut pool = Pool { child_count: 1, weight, value: values[child] };
            while let Some(previous) = pools.pop_if(|previous| previous.value > pool.value) {
                pool.child_count += previous.child_count;
                pool.weight += previous.weight;
                pool.value += (previous.value - pool.value) * (previous.weight / pool.weight);
            }
            pools.push(pool);
        }
        let pooled = pools.drain(..).flat_map(|p| std::iter::repeat_n(p.value, p.child_count));
        children.iter().zip(pooled).for_each(|(&child, value)| values[child] = value);
        Ok(())
    }

    /// Nodes without rows impose no bounds on their siblings, and are clamped between them instead.
    fn fill_empty_nodes(&self, values: &mut [f64]) -> Result<()> {
        // The minimum and maximum value of the nodes with rows in each subtree.
        let mut ranges = memory::collect_vec(values.iter().map(|&value| [value; 2]))?;
        for id in (1..self.nodes.len()).rev() {
            if self.nodes[id].row_count == 0 {
                ranges[id] = [f64::INFINITY, f64::NEG_INFINITY];
            }
            let ([min, max], parent) = (ranges[id], &mut ranges[self.parents[id] as usize]);
            *parent = [parent[0].min(min), parent[1].max(max)];
        }
        let mut children = Vec::new();
        for (id, node) in self.nodes.iter().enumerate() {
            let is_constrained = self.list_children(node, &mut children)?;
            let is_empty = |child: usize| self.nodes[child].row_count == 0;
            let (mut value, mut high) = (values[id], f64::INFINITY);
            for &child in &children {
                if is_empty(child) {
                    values[child] = value;
                } else if is_constrained {
                    value = value.max(ranges[child][1]);
                }
            }
            for &child in children.iter().rev().filter(|_| is_constrained) {
                high = high.min(ranges[child][0]);
                values[child] =
                    if is_empty(child) { values[child].min(high) } else { values[child] };
            }
        }
        Ok(())
    }
}
