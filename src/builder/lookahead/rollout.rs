//! Completes a subtree greedily, and copies the splits of one subtree to other rows.

use super::split_search::{FeatureScope, ScoredSplit};
use super::subtree::Subtree;
use super::table::SearchTable;
use crate::error::Result;
use crate::index::packed_row::get_row_index;
use crate::tree::{Split, SplitKind};
use crate::util::float::find_max_weight_index;

/// The `max_leaves` of a subtree that only its depth limits.
pub const UNLIMITED_LEAVES: usize = usize::MAX;

impl SearchTable<'_> {
    /// Splits the leaves of `subtree`, best first, until it has `max_leaves` leaves.
    pub fn grow_greedily(&self, subtree: &mut Subtree, max_leaves: usize) -> Result<()> {
        if max_leaves == UNLIMITED_LEAVES {
            if subtree.is_leaf() {
                self.split_leaf(subtree, max_leaves)?;
            }
            let mut children = subtree.children.iter_mut();
            return children.try_for_each(|child| self.grow_greedily(child, max_leaves));
        }
        let mut rejected_keys = Vec::new();
        while let max_branches @ 2.. = (max_leaves + 1).saturating_sub(subtree.count_leaves()) {
            let get_gain = |leaf: &Subtree| {
                if !leaf.is_leaf() || rejected_keys.contains(&leaf.node.key) {
                    return Ok(None);
                }
                Ok(self.find_greedy_split(leaf, max_branches)?.map(|scored| scored.gain))
            };
            let Some((_, path)) = subtree.find_max_path(&get_gain)? else { break };
            let leaf = subtree.get_descendant_mut(&path);
            self.split_leaf(leaf, max_branches)?;
            if leaf.is_leaf() {
                rejected_keys.push(leaf.node.key);
            }
        }
        Ok(())
    }

    /// `root`, a leaf, with the splits of `template` that satisfy the limits on its rows.
    /// `convert_split` maps a split of `template` to the features and values of this table.
    pub fn copy_splits(
        &self,
        root: Subtree,
        template: &Subtree,
        convert_split: &(impl Fn(&Split) -> Split + Sync),
    ) -> Result<Subtree> {
        let is_splittable = self.builder.needs_search(&root.node.open);
        let Some(split) = template.split.as_ref().filter(|_| is_splittable).map(convert_split)
        else {
            return Ok(root);
        };
        // The branches of a multi-way split depend on the values that the node has.
        let is_multiway =
            self.is_multiway_feature(split.feature) && split.kind != SplitKind::IsMissing;
        let new_split = if is_multiway {
            let (scope, criterion) = (FeatureScope::Only(split.feature), self.objective.proxy);
            self.find_best_split(&root.node, criterion, scope, usize::MAX)?.map(|best| best.split)
        } else {
            Some(split.clone())
        };
        let Some(new_split) = new_split else { return Ok(root) };
        let Some(mut subtree) = self.apply_split(&root.node, &new_split)? else {
            // The split is skipped, and the rows follow the branch that most of them take.
            let mut counts = vec![0_u32; split.get_branch_count()];
            self.find_branches(&split, &root.node.rows)?
                .iter()
                .for_each(|&b| counts[b as usize] += 1);
            let branch = find_max_weight_index(counts.into_iter().map(f64::from));
            return match template.children.get(branch) {
                Some(template) => self.copy_splits(root, template, convert_split),
                None => Ok(root),
            };
        };
        let values = &self.builder.data.columns[split.feature as usize].values;
        for child in &mut subtree.children {
            let branch = split.find_branch(values.get_value(get_row_index(child.node.rows[0])));
            if let Some(template) = template.children.get(branch) {
                *child = self.copy_splits(child.to_leaf(), template, convert_split)?;
            }
        }
        Ok(subtree)
    }

    fn split_leaf(&self, leaf: &mut Subtree, max_branches: usize) -> Result<()> {
        if let Some(best) = self.find_greedy_split(leaf, max_branches)?
            && let Some(stump) = self.apply_split(&leaf.node, &best.split)?
        {
            *leaf = stump;
        }
        Ok(())
    }

    fn find_greedy_split(
        &self,
        leaf: &Subtree,
        max_branches: usize,
    ) -> Result<Option<ScoredSplit>> {
        // Gains must be comparable when leaves compete, so all then use the proxy.
        let is_last_level = leaf.node.open.depth + 1 == self.builder.options.max_depth
            && max_branches == UNLIMITED_LEAVES;
        let criterion = if is_last_level { self.objective.criterion } else { self.objective.proxy };
        self.find_best_split(&leaf.node, criterion, FeatureScope::All, max_branches)
    }
}

/// Removes the splits with the least gain, from the bottom, until `max_leaves` leaves remain.
pub fn prune_to_size(subtree: &mut Subtree, max_leaves: usize) -> Result<()> {
    let get_priority = |stump: &Subtree| {
        let compute_priority =
            || (stump.compute_cost() - stump.node.leaf_cost) / (stump.children.len() - 1) as f64;
        Ok(stump.is_stump().then(compute_priority))
    };
    while subtree.count_leaves() > max_leaves
        && let Some((_, path)) = subtree.find_max_path(&get_priority)?
    {
        let stump = subtree.get_descendant_mut(&path);
        *stump = stump.to_leaf();
    }
    Ok(())
}
