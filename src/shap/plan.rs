//! The part of a SHAP traversal that is the same for every row.

use std::ops::Range;

use crate::error::Result;
use crate::tree::{LeafValues, Task, Tree};
use crate::util::context::ExecutionContext;
use crate::util::memory;

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    /// Descend to an internal node.
    Enter,
    /// Return from an internal node.
    Exit,
    /// Descend to a leaf, and return.
    VisitLeaf,
}

/// The edge from a node's parent to the node.
#[derive(Clone, Default)]
pub struct Edge {
    /// The column on which the parent splits.
    pub column: u32,
    pub branch: u32,
    /// The node's fraction of its parent's weight.
    pub weight_fraction: f64,
    pub depth: u32,
    /// The depth of the nearest edge above on the same feature, or 0 if there is none.
    pub previous_depth: u32,
    /// The product of `weight_fraction` over all edges above on the same feature.
    pub previous_cover: f64,
    /// The column on which the node itself splits.
    pub next_column: u32,
    outputs: Range<usize>,
}

#[derive(Default)]
pub struct Plan {
    /// By node id.
    pub edges: Vec<Edge>,
    /// Depth first, with node ids. Subtrees without outputs are omitted.
    pub steps: Vec<(Step, u32)>,
    pub depth: usize,
    /// The maximum number of distinct features on one path.
    pub max_path_features: usize,
    outputs: Vec<u16>,
}

impl Plan {
    pub fn new(
        tree: &Tree,
        leaf_values: &LeafValues,
        used_features: &[usize],
        context: &ExecutionContext,
    ) -> Result<Self> {
        let edges = memory::collect_vec(tree.get_nodes().iter().map(|_| Edge::default()))?;
        let steps = memory::allocate_capacity(edges.len() * 3 / 2)?;
        let mut plan = Self { edges, steps, ..Self::default() };
        plan.list_outputs(tree, leaf_values, context)?;
        plan.list_steps(tree, used_features)?;
        Ok(plan)
    }

    /// The outputs that are non-zero in some leaf below `edge`, apart from class 0.
    pub fn iter_outputs(&self, edge: &Edge) -> impl ExactSizeIterator<Item = usize> {
        self.outputs[edge.outputs.clone()].iter().map(|&output| output.into())
    }

    /// Most subtrees contain few of the classes, and need no work for the others.
    fn list_outputs(
        &mut self,
        tree: &Tree,
        leaf_values: &LeafValues,
        context: &ExecutionContext,
    ) -> Result<()> {
        let Task::Classification { class_count } = tree.get_header().task else {
            self.outputs.push(0);
            self.edges.iter_mut().for_each(|edge| edge.outputs = 0..1);
            return Ok(());
        };
        let mut last_node_ids: Vec<usize> = memory::allocate_zeroed(class_count)?;
        for (id, node) in tree.get_nodes().iter().enumerate().skip(1).rev() {
            if id % 256 == 0 {
                context.check_cancelled()?;
            }
            let start = self.outputs.len();
            self.outputs.try_reserve(class_count)?;
            let classes = leaf_values.get_value(id).iter().map(|pair| pair.0 as u16);
            self.outputs.extend(classes.filter(|&class| class > 0));
            for index in node.get_children().flat_map(|child| self.edges[child].outputs.clone()) {
                let class = self.outputs[index];
                if std::mem::replace(&mut last_node_ids[usize::from(class)], id) != id {
                    self.outputs.push(class);
                }
            }
            self.edges[id].outputs = start..self.outputs.len();
        }
        Ok(())
    }

    fn list_steps(&mut self, tree: &Tree, used_features: &[usize]) -> Result<()> {
        // For each column, the depth and cover of its deepest edge on the current path.
        let mut deepest = memory::collect_vec(used_features.iter().map(|_| (0, 1.0)))?;
        let mut feature_count = 0;
        let mut stack = Vec::new();
        self.push_children(tree, used_features, 0, &mut stack)?;
        while let Some((step, id)) = stack.pop() {
            self.steps.push((step, id as u32));
            let edge = &mut self.edges[id];
            let deepest = &mut deepest[edge.column as usize];
            if step != Step::Exit {
                (edge.previous_depth, edge.previous_cover) = *deepest;
                *deepest = (edge.depth, edge.previous_cover * edge.weight_fraction);
                feature_count += usize::from(edge.previous_depth == 0);
                self.max_path_features = self.max_path_features.max(feature_count);
                self.depth = self.depth.max(edge.depth as usize);
            }
            if step == Step::Enter {
                stack.push((Step::Exit, id));
                self.push_children(tree, used_features, id, &mut stack)?;
            } else {
                *deepest = (edge.previous_depth, edge.previous_cover);
                feature_count -= usize::from(edge.previous_depth == 0);
            }
        }
        Ok(())
    }

    /// Initializes the edges from node `id` to its children, and pushes their steps onto `stack`.
    fn push_children(
        &mut self,
        tree: &Tree,
        used_features: &[usize],
        id: usize,
        stack: &mut Vec<(Step, usize)>,
    ) -> Result<()> {
        let nodes = tree.get_nodes();
        let Some(split) = &nodes[id].split else { return Ok(()) };
        let column = used_features.partition_point(|&used| used < split.feature as usize) as u32;
        self.edges[id].next_column = column;
        let depth = self.edges[id].depth + 1;
        stack.try_reserve(split.get_branch_count())?;
        for (branch, child) in (0..).zip(nodes[id].get_children()) {
            let edge = &mut self.edges[child];
            (edge.column, edge.branch, edge.depth) = (column, branch, depth);
            // Below a node without rows every leaf has the same value, so any fractions will do.
            edge.weight_fraction = match nodes[id].row_count {
                0 => f64::from(branch == 0),
                _ => nodes[child].weight / nodes[id].weight,
            };
            if !edge.outputs.is_empty() {
                let step = if nodes[child].is_leaf() { Step::VisitLeaf } else { Step::Enter };
                stack.push((step, child));
            }
        }
        Ok(())
    }
}
