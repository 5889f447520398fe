//! Cost-complexity pruning: the smallest subtree with the minimum of `cost + alpha * leaf_count`.

use std::collections::BinaryHeap;

use crate::error::Result;
use crate::tree::{Node, Tree};
use crate::util::float::compute_coarse_key;
use crate::util::memory;

/// Alphas with a smaller relative difference belong to one step.
const STEP_TOLERANCE: f64 = 1e-9;
/// Relative error that an `alpha` argument may have, as after conversion to decimal text.
const ALPHA_TOLERANCE: f64 = 1e-12;

/// The subtree that is optimal from `alpha` up to the next step's `alpha`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PruningStep {
    pub alpha: f64,
    /// The total cost of the leaves.
    pub impurity: f64,
    pub leaf_count: usize,
}

/// The sequence of nested subtrees that weakest-link pruning produces.
pub struct PruningPath {
    /// The minimum alpha at which each node is a leaf or removed. It never exceeds its parent's.
    pub node_alphas: Vec<f64>,
    /// From the unpruned tree at alpha 0 to the root-only tree.
    pub steps: Vec<PruningStep>,
}

impl PruningPath {
    /// The path on scikit-learn's scale.
    pub fn new(tree: &Tree) -> Result<Self> {
        Self::from_gains(
            tree,
            &memory::collect_vec(tree.get_nodes().iter().map(|node| tree.get_gain(node)))?,
        )
    }

    /// The path for the split gains `gains[id]`. Each step's `impurity` is still the criterion's.
    pub fn from_gains(tree: &Tree, gains: &[f64]) -> Result<Self> {
        let nodes = tree.get_nodes();
        let mut node_alphas = compute_collapse_alphas(tree, gains)?;
        let mut splits: Vec<(f64, usize)> = memory::allocate_capacity(nodes.len() / 2)?;
        for (id, node) in nodes.iter().enumerate().filter(|(_, node)| !node.is_leaf()) {
            for child in node.get_children() {
                node_alphas[child] = node_alphas[child].min(node_alphas[id]);
            }
            splits.push((node_alphas[id], id));
        }
        splits.sort_unstable_by_key(|&(alpha, id)| (alpha.to_bits(), id));

        let leaf_costs = nodes.iter().filter(|node| node.is_leaf()).map(|node| tree.get_cost(node));
        let mut step =
            PruningStep { alpha: 0.0, impurity: leaf_costs.sum(), leaf_count: tree.count_leaves() };
        let mut steps = memory::allocate_capacity(splits.len() + 1)?;
        for (alpha, id) in splits {
            if alpha > step.alpha * (1.0 + STEP_TOLERANCE) {
                steps.push(step);
                step.alpha = alpha;
            }
            node_alphas[id] = step.alpha;
            step.impurity += tree.get_gain(&nodes[id]);
            step.leaf_count -= count_added_leaves(tree, &nodes[id]);
        }
        steps.push(PruningStep { impurity: tree.get_cost(&nodes[0]), ..step });
        Ok(Self { node_alphas, steps })
    }
}

/// The tree on the path at `alpha`. Zero prunes nothing.
pub fn prune_at_alpha(tree: &Tree, alpha: f64) -> Result<Tree> {
    let alphas = PruningPath::new(tree)?.node_alphas;
    tree.collapse_nodes(|id| alphas[id] <= alpha * (1.0 + ALPHA_TOLERANCE))
}

/// The largest tree on the path within `max_leaf_count`, plus the next splits that fit the limit.
pub fn prune_to_leaf_count(tree: &Tree, max_leaf_count: usize) -> Result<Tree> {
    let nodes = tree.get_nodes();
    let alphas = PruningPath::new(tree)?.node_alphas;
    let priority = |id: usize| {
        (alphas[id].to_bits(), compute_coarse_key(tree.get_gain(&nodes[id])), std::cmp::Reverse(id))
    };
    let mut is_retained: Vec<bool> = memory::allocate_zeroed(nodes.len())?;
    let mut leaf_budget = max_leaf_count.saturating_sub(1);
    let mut frontier = BinaryHeap::from(memory::allocate_capacity(nodes.len())?);
    frontier.push(priority(0));
    while let Some((.., std::cmp::Reverse(id))) = frontier.pop() {
        if let Some(remainder) = leaf_budget.checked_sub(count_added_leaves(tree, &nodes[id])) {
            (leaf_budget, is_retained[id]) = (remainder, true);
            let splits = nodes[id].get_children().filter(|&child| !nodes[child].is_leaf());
            frontier.extend(splits.map(priority));
        }
    }
    tree.collapse_nodes(|id| !is_retained[id])
}

/// The number of leaves that a node's split adds.
fn count_added_leaves(tree: &Tree, node: &Node) -> usize {
    tree.get_nodes()[node.get_children()]
        .iter()
        .filter(|child| child.row_count > 0)
        .count()
        .saturating_sub(1)
}

/// The alpha at which each node would become a leaf if it were the root.
///
/// A node's split is merged with every descendant group whose alpha is at least its own.
fn compute_collapse_alphas(tree: &Tree, gains: &[f64]) -> Result<Vec<f64>> {
    let nodes = tree.get_nodes();
    let mut heap = SkewHeap(memory::collect_vec(nodes.iter().map(|_| SplitGroup::default()))?);
    for (id, node) in nodes.iter().enumerate().rev().filter(|(_, node)| !node.is_leaf()) {
        let splits = node.get_children().filter(|&child| !nodes[child].is_leaf());
        let mut descendants =
            splits.fold(EMPTY_HEAP, |root, child| heap.merge_heaps(root, child as u32));
        let (mut gain, mut leaf_count) = (gains[id], count_added_leaves(tree, node) as u32);
        while descendants != EMPTY_HEAP {
            let top = heap.0[descendants as usize];
            if leaf_count > 0 && top.alpha < gain / f64::from(leaf_count) {
                break;
            }
            gain += top.gain;
            leaf_count += top.leaf_count;
            descendants = heap.merge_heaps(top.children[0], top.children[1]);
        }
        // The remaining groups have a lower alpha, so this one is the top of the subtree's heap.
        let alpha = gain / f64::from(leaf_count.max(1));
        heap.0[id] = SplitGroup { alpha, gain, leaf_count, children: [descendants, EMPTY_HEAP] };
    }
    let alpha = |(node, group): (&Node, &SplitGroup)| {
        if node.is_leaf() { 0.0 } else { group.alpha.max(f64::MIN_POSITIVE) }
    };
    memory::collect_vec(nodes.iter().zip(&heap.0).map(alpha))
}

/// The root is in no other node's heap, so its id can denote the empty heap.
const EMPTY_HEAP: u32 = 0;

/// Splits that are pruned together, stored under the id of their common ancestor.
#[derive(Clone, Copy, Default)]
struct SplitGroup {
    alpha: f64,
    gain: f64,
    leaf_count: u32,
    children: [u32; 2],
}

/// Max-heaps by alpha that share one array. A merge takes amortised logarithmic time.
struct SkewHeap(Vec<SplitGroup>);

impl SkewHeap {
    fn merge_heaps(&mut self, a: u32, b: u32) -> u32 {
        let (top, mut other) = self.order_by_alpha(a, b);
        let mut tail = top;
        while other != EMPTY_HEAP {
            let [left, right] = self.0[tail as usize].children;
            let (next, rest) = self.order_by_alpha(right, other);
            self.0[tail as usize].children = [next, left];
            (tail, other) = (next, rest);
        }
        top
    }

    fn order_by_alpha(&self, a: u32, b: u32) -> (u32, u32) {
        let swap = a == EMPTY_HEAP
            || (b != EMPTY_HEAP && self.0[b as usize].alpha > self.0[a as usize].alpha);
        if swap { (b, a) } else { (a, b) }
    }
}
