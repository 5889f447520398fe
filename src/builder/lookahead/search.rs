//! The search at one node: rollouts of many splits, refinement of the best, and recursion.
//!
//! Effort is measured in *passes*. A pass is one split search over all rows of the node. It is
//! divided in advance, so the result doesn't depend on timing or on the thread count.

use super::rollout::{UNLIMITED_LEAVES, prune_to_size};
use super::subtree::Subtree;
use super::table::SearchTable;
use crate::error::Result;
use crate::kernel::Kernel;
use crate::tree::Split;

const MAX_REFINEMENT_PASSES: usize = 4;
const MAX_ROTATIONS: usize = 6;
/// The fraction of a node's own effort that is spent on rollouts. The rest is spent on refinement.
const ROLLOUT_FRACTION: f64 = 0.5;
/// The typical effort of refining one level of a subtree.
const REFINEMENT_EFFORT: f64 = 4.0;
/// The effort that the children of one subtree need, if they have one inner level.
const CHILD_EFFORT: f64 = 60.0;

impl SearchTable<'_> {
    /// Subtrees on the rows of `incumbent` with at most `max_leaves` leaves, best first. The first
    /// is no worse than `incumbent`.
    pub fn search_subtrees(
        &self,
        incumbent: Subtree,
        max_leaves: usize,
        effort: f64,
    ) -> Result<Vec<Subtree>> {
        let level_count = self.count_inner_levels(&incumbent, max_leaves) as f64;
        let node_effort = effort / level_count;
        let candidate_count = (ROLLOUT_FRACTION * node_effort / level_count) as usize;
        if level_count == 0.0 || candidate_count < 2 || incumbent.compute_cost() == 0.0 {
            return Ok(vec![incumbent]);
        }
        let candidates = self.list_candidates(&incumbent, max_leaves, candidate_count)?;
        let remaining_effort = node_effort - candidates.len() as f64 * level_count;
        let refined_count = remaining_effort / (REFINEMENT_EFFORT * (level_count + 1.0));
        let candidates =
            self.select_candidates(&incumbent, candidates, max_leaves, refined_count as usize)?;
        let mut subtrees = self.builder.context.map_items(&candidates, |split| {
            let mut subtree = self.run_rollout(&incumbent, split, max_leaves)?;
            self.refine_subtree(&mut subtree, max_leaves, MAX_REFINEMENT_PASSES)?;
            Ok(subtree)
        })?;
        subtrees.insert(0, incumbent);
        sort_distinct_subtrees(&mut subtrees);
        if level_count > 1.0 {
            let child_effort = effort - node_effort;
            let count = (child_effort / (CHILD_EFFORT * (level_count - 1.0).powi(2))) as usize;
            subtrees.truncate(count.max(1));
            let child_effort = child_effort / subtrees.len() as f64;
            if max_leaves == UNLIMITED_LEAVES && level_count > 2.0 {
                subtrees.extend(self.run_median_rollout(&subtrees[0])?);
                sort_distinct_subtrees(&mut subtrees);
            }
            subtrees = self.builder.context.map_items(subtrees, |subtree| {
                self.search_children(subtree, max_leaves, child_effort)
            })?;
            sort_distinct_subtrees(&mut subtrees);
        }
        if let Some(mut rotated) = self.rotate_subtree(&subtrees[0], max_leaves)? {
            self.refine_subtree(&mut rotated, max_leaves, MAX_REFINEMENT_PASSES)?;
            subtrees.push(rotated);
            sort_distinct_subtrees(&mut subtrees);
        }
        Ok(subtrees)
    }

    /// The number of levels, from the root of `subtree`, whose children can be split again.
    pub fn count_inner_levels(&self, subtree: &Subtree, max_leaves: usize) -> usize {
        let node = &subtree.node.open;
        if !self.builder.needs_search(node) {
            return 0;
        }
        let typical_depth = max_leaves.saturating_sub(1).max(1).ilog2() as usize;
        (self.builder.options.max_depth - node.depth - 1).min(typical_depth)
    }

    /// The root of `subtree` with `split`, completed greedily. A leaf if `split` violates a limit.
    fn run_rollout(&self, subtree: &Subtree, split: &Split, max_leaves: usize) -> Result<Subtree> {
        let stump = self.apply_split(&subtree.node, split)?;
        let Some(mut rollout) = stump.filter(|stump| stump.children.len() <= max_leaves) else {
            return Ok(subtree.to_leaf());
        };
        self.grow_greedily(&mut rollout, max_leaves)?;
        Ok(rollout)
    }

    /// The rollout of the median of the feature at the root of `subtree`. A median leaves the most
    /// depth for later splits, but their gain can be too deep for a rollout, as in a checkerboard.
    fn run_median_rollout(&self, subtree: &Subtree) -> Result<Option<Subtree>> {
        let Some(split) = &subtree.split else { return Ok(None) };
        let medians = self.list_quantile_splits(&subtree.node, split.feature, 1);
        medians
            .first()
            .map(|median| self.run_rollout(subtree, median, UNLIMITED_LEAVES))
            .transpose()
    }

    /// The `count` candidates with the best rollouts, or one if `count` is zero. Nearby thresholds
    /// are refined to the same tree, so each candidate lowers the priority of its feature's others.
    fn select_candidates(
        &self,
        subtree: &Subtree,
        candidates: Vec<Split>,
        max_leaves: usize,
        count: usize,
    ) -> Result<Vec<Split>> {
        if self.builder.context.get_thread_count() > 1 {
            self.builder.options.kernel.record_kernel(Kernel::ParallelRollouts);
        }
        let mut scored = self.builder.context.map_items(candidates, |split| {
            Ok((self.run_rollout(subtree, &split, max_leaves)?.compute_cost(), split))
        })?;
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut repeat_counts = vec![0; self.builder.data.columns.len()];
        let mut prioritized = Vec::new();
        for (rank, (_, split)) in scored.into_iter().enumerate() {
            let repeat_count = &mut repeat_counts[split.feature as usize];
            prioritized.push(((rank + 1) * (1 + 4 * *repeat_count), split));
            *repeat_count += 1;
        }
        prioritized.sort_by_key(|(priority, _)| *priority);
        Ok(prioritized.into_iter().take(count.max(1)).map(|(_, split)| split).collect())
    }

    fn search_children(&self, subtree: Subtree, max_leaves: usize, effort: f64) -> Result<Subtree> {
        let children = self.builder.context.map_items(subtree.children, |child| {
            let is_unlimited = max_leaves == UNLIMITED_LEAVES;
            let max_leaves = if is_unlimited { max_leaves } else { child.count_leaves() };
            Ok(self.search_subtrees(child, max_leaves, effort)?.swap_remove(0))
        })?;
        let mut subtree = Subtree { children, ..subtree };
        self.refine_subtree(&mut subtree, max_leaves, MAX_REFINEMENT_PASSES)?;
        Ok(subtree)
    }

    /// The best tree that has a split of the next two levels at its root, and `subtree` below it.
    fn rotate_subtree(&self, subtree: &Subtree, max_leaves: usize) -> Result<Option<Subtree>> {
        let children = subtree.children.iter();
        let descendants = children.clone().chain(children.flat_map(|child| &child.children));
        let splits = descendants.filter_map(|descendant| descendant.split.as_ref());
        let splits =
            splits.filter(|split| !self.is_multiway_feature(split.feature)).take(MAX_ROTATIONS);
        let rotations = self.builder.context.map_items(splits, |split| {
            let (split, children) =
                (Some(split.clone()), vec![subtree.clone(); split.get_branch_count()]);
            let template = Subtree { split, children, ..subtree.to_leaf() };
            let mut rotated = self.copy_splits(subtree.to_leaf(), &template, &Split::clone)?;
            prune_to_size(&mut rotated, max_leaves)?;
            self.grow_greedily(&mut rotated, max_leaves)?;
            Ok(rotated)
        })?;
        Ok(rotations.into_iter().min_by(|a, b| a.compute_cost().total_cmp(&b.compute_cost())))
    }
}

/// Sorts by cost, and retains the first of the subtrees whose root splits divide the rows equally.
fn sort_distinct_subtrees(subtrees: &mut Vec<Subtree>) {
    subtrees.sort_by(|a, b| a.compute_cost().total_cmp(&b.compute_cost()));
    let mut keys = std::collections::HashSet::new();
    subtrees.retain(|subtree| keys.insert(subtree.children.iter().map(|c| c.node.key).min()));
}
