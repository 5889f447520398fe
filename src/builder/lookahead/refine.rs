//! Alternating optimization: each split is optimized in turn, with the rest of the tree fixed.

use super::rollout::{UNLIMITED_LEAVES, prune_to_size};
use super::split_search::{FeatureScope, RoutingProblem};
use super::subtree::{Subtree, is_lower_cost};
use super::table::{SearchTable, group_by_branch};
use crate::error::Result;
use crate::index::packed_row::{PackedRow, get_row_index};
use crate::tree::Split;
use crate::util::memory;

impl SearchTable<'_> {
    /// Optimizes every split of `subtree` until none improves, or `max_passes` times.
    pub fn refine_subtree(
        &self,
        subtree: &mut Subtree,
        max_leaves: usize,
        max_passes: usize,
    ) -> Result<()> {
        for _ in 0..max_passes {
            let mut refined = self.refine_splits(subtree.clone())?;
            prune_to_size(&mut refined, max_leaves)?;
            self.grow_greedily(&mut refined, max_leaves)?;
            if max_leaves != UNLIMITED_LEAVES {
                // Moves a split from where it gains least to where it gains most.
                let mut rebalanced = refined.clone();
                self.grow_greedily(&mut rebalanced, max_leaves + 2)?;
                prune_to_size(&mut rebalanced, max_leaves)?;
                refined.update_best(rebalanced);
            }
            if !subtree.update_best(refined) {
                break;
            }
        }
        Ok(())
    }

    /// One pass from the root to the leaves.
    fn refine_splits(&self, mut subtree: Subtree) -> Result<Subtree> {
        let Some(split) = &subtree.split else { return Ok(subtree) };
        let scope = FeatureScope::AllAnd(split.feature);
        if subtree.is_stump() {
            let (node, branch_count) = (subtree.node.clone(), subtree.children.len());
            for criterion in self.objective.list_criteria() {
                if let Some(best) = self.find_best_split(&node, criterion, scope, branch_count)?
                    && Some(&best.split) != subtree.split.as_ref()
                    && let Some(stump) = self.apply_split(&node, &best.split)?
                {
                    subtree.update_best(stump);
                }
            }
            return Ok(subtree);
        }
        if subtree.children.len() == 2
            && let Some(rerouted) = self.reroute_rows(&subtree, split, scope)?
        {
            subtree.update_best(rerouted);
        }
        let (context, children) = (self.builder.context, subtree.children);
        Ok(Subtree { children: context.map_items(children, |c| self.refine_splits(c))?, ..subtree })
    }

    /// Replaces `split`, the binary root split of `subtree`, with the split that sends most rows to
    /// the child in which their loss is lower.
    fn reroute_rows(
        &self,
        subtree: &Subtree,
        split: &Split,
        scope: FeatureScope,
    ) -> Result<Option<Subtree>> {
        let problem = self.build_routing_problem(subtree)?;
        // The regret of a split, and its regret with the branches swapped.
        let sum_regrets = |split: &Split| -> Result<[f64; 2]> {
            let mut sums = [0.0; 2];
            let branches = self.find_branches(split, &problem.rows)?;
            for ((&branch, &preferred), regret) in
                branches.iter().zip(&problem.branches).zip(&problem.regrets)
            {
                let is_preferred = f64::from(branch == u32::from(preferred));
                sums = [sums[0] + (1.0 - is_preferred) * regret, sums[1] + is_preferred * regret];
            }
            Ok(sums)
        };
        let [current_regret, _] = sum_regrets(split)?;
        if current_regret == 0.0 {
            return Ok(None);
        }
        let Some(new_split) = self.find_routing_split(&problem, scope)? else { return Ok(None) };
        let [regret, swapped_regret] = sum_regrets(&new_split)?;
        if !is_lower_cost(regret.min(swapped_regret), current_regret) {
            return Ok(None);
        }
        let mut template = Subtree { split: Some(new_split), ..subtree.clone() };
        if swapped_regret < regret {
            template.children.reverse();
        }
        self.copy_splits(subtree.to_leaf(), &template, &Split::clone).map(Some)
    }

    fn build_routing_problem(&self, subtree: &Subtree) -> Result<RoutingProblem> {
        let rows = &subtree.node.rows;
        let left_losses = self.compute_row_losses(&subtree.children[0], rows)?;
        let right_losses = self.compute_row_losses(&subtree.children[1], rows)?;
        let mut problem = RoutingProblem {
            rows: memory::allocate_capacity(rows.len())?,
            branches: memory::allocate_capacity(rows.len())?,
            regrets: memory::allocate_capacity(rows.len())?,
        };
        // Regrets are fractions of the node's cost, so that they are in the valid range of weights.
        let scale = subtree.node.leaf_cost.recip();
        for ((&row, left), right) in rows.iter().zip(left_losses).zip(right_losses) {
            let regret = (left - right).abs() * self.builder.data.get_weight(get_row_index(row));
            if regret * scale > 1e-100 {
                problem.rows.push(row);
                problem.branches.push(u16::from(right < left));
                problem.regrets.push((regret * scale).min(1e100));
            }
        }
        Ok(problem)
    }

    /// The loss that each of `rows` would have in `subtree`, whose leaf values are fixed.
    fn compute_row_losses(&self, subtree: &Subtree, rows: &[PackedRow]) -> Result<Vec<f64>> {
        let Some(split) = subtree.split.as_ref().filter(|_| !rows.is_empty()) else {
            let (leaf, target) = (&subtree.node.open, self.builder.data.target);
            return self.objective.compute_row_losses(leaf, target, rows);
        };
        let (branches, leaf) = (self.find_branches(split, rows)?, subtree.to_leaf());
        let groups = group_by_branch(rows, &branches, split.get_branch_count())?;
        let mut losses = Vec::new();
        for (branch, rows) in groups.iter().enumerate() {
            let child = subtree.children.get(branch).unwrap_or(&leaf);
            losses.push(self.compute_row_losses(child, rows)?.into_iter());
        }
        memory::collect_vec(branches.iter().map(|&b| losses[b as usize].next().unwrap_or(0.0)))
    }
}
