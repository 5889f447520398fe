//! `SearchTable`: the rows, columns and limits of one stage of the search. It applies given splits.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use super::normalize::normalize_split;
use super::objective::Objective;
use super::split_search::ScoredSplit;
use super::subtree::{RowNode, Subtree};
use crate::builder::{OpenNode, TreeBuilder};
use crate::criterion::{Criterion, MonotonicConstraint, with_criterion};
use crate::data::Dataset;
use crate::error::Result;
use crate::index::packed_row::get_row_index;
use crate::index::{ColumnIndex, PackedRow, with_bin_type};
use crate::options::Options;
use crate::partition::DataPartition;
use crate::split::{BranchSize, SplitScoring, SplitterWorkspace};
use crate::tree::{Split, SplitKind};
use crate::util::context::ExecutionContext;
use crate::util::memory::{self, Buffer, ObjectPool};

pub enum ColumnSource<'a> {
    /// An index of the table in which every column is binned.
    Binned(&'a ColumnIndex<'a>),
    /// The table's own values, which each split search indexes for its node. A node that is refined
    /// considers these features, which ascend, and its current one.
    Values { features: Vec<u32> },
}

pub struct SearchTable<'a> {
    /// Has the dataset, the limits and the execution context.
    pub builder: TreeBuilder<'a>,
    pub objective: Objective,
    pub source: ColumnSource<'a>,
    /// Best splits by a hash of the query. A hit changes only the duration of the search.
    pub split_cache: Mutex<HashMap<u64, Option<ScoredSplit>>>,
    pub splitter_workspaces: ObjectPool<SplitterWorkspace>,
    stats_buffers: ObjectPool<Buffer>,
}

impl<'a> SearchTable<'a> {
    /// Returns the table, and the leaf that has all of `rows`.
    pub fn new(
        (data, rows): (&'a Dataset<'a>, Vec<PackedRow>),
        source: ColumnSource<'a>,
        objective: Objective,
        options: &'a Options,
        context: &'a ExecutionContext<'a>,
    ) -> Result<(Self, Subtree)> {
        let mut partition = DataPartition { rows, ..DataPartition::default() };
        let scoring = SplitScoring::new(objective.criterion);
        let table = Self {
            builder: TreeBuilder::new(data, &[], &partition, options, scoring, context),
            objective,
            source,
            split_cache: Mutex::default(),
            splitter_workspaces: ObjectPool::default(),
            stats_buffers: ObjectPool::default(),
        };
        let root = table.builder.create_root(&partition.as_slice()?)?;
        let root = table.create_leaf(root, partition.rows)?;
        Ok((table, root))
    }

    /// `node` with `split` and with leaves below it, or `None` if that violates a limit.
    pub fn apply_split(&self, node: &Arc<RowNode>, split: &Split) -> Result<Option<Subtree>> {
        let (builder, parent) = (&self.builder, &node.open);
        if !builder.needs_search(parent) {
            return Ok(None);
        }
        builder.context.check_cancelled()?;
        let branches = self.find_branches(split, &node.rows)?;
        let mut branch_rows = group_by_branch(&node.rows, &branches, split.get_branch_count())?;
        if let SplitKind::Values(_) = split.kind {
            branch_rows.pop_if(|rows| rows.is_empty());
        }
        if branch_rows.iter().any(|rows| rows.len() < builder.constraints.min_leaf_rows) {
            return Ok(None);
        }
        let children = branch_rows.iter().map(|rows| self.create_child(rows, parent));
        let mut children = children.collect::<Result<Vec<_>>>()?;
        let is_large_enough = |child: &OpenNode| {
            let size = BranchSize::from_stats(&child.stats, child.range.len());
            builder.constraints.allows_branch(size)
        };
        let get_cost = |node: &OpenNode| node.stats.unscale_cost(node.stats.get_cost());
        let gain = get_cost(parent) - children.iter().map(get_cost).sum::<f64>();
        if !children.iter().all(is_large_enough)
            || !builder.is_gain_sufficient(gain.max(0.0))
            || !self.apply_monotonic_constraint(split, parent, &mut children)
        {
            return Ok(None);
        }
        let children = children.into_iter().zip(branch_rows);
        let children = children.map(|(open, rows)| self.create_leaf(open, rows));
        let children = children.collect::<Result<Vec<_>>>()?;
        let split = match self.source {
            ColumnSource::Binned(_) => Some(split.clone()),
            ColumnSource::Values { .. } => normalize_split(split, &children, builder.data)?,
        };
        Ok(split.map(|split| Subtree { node: node.clone(), split: Some(split), children }))
    }

    /// The branch that each of `rows` takes.
    pub fn find_branches(&self, split: &Split, rows: &[PackedRow]) -> Result<Vec<u32>> {
        let (feature, rows) = (split.feature as usize, rows.iter().map(|&row| get_row_index(row)));
        let find_branch = |value: f64| split.find_branch(value) as u32;
        if let ColumnSource::Binned(index) = self.source
            && let Some(bin_values) = index.features[feature].get_bin_values()
            && bin_values.len() < rows.len()
        {
            let values = bin_values.iter().copied().chain([f64::NAN]);
            let branches: Vec<u32> = values.map(find_branch).collect();
            return with_bin_type!(&index.columns[feature], bins => {
                memory::collect_vec(rows.map(|row| branches[bins[row] as usize]))
            });
        }
        let values = &self.builder.data.columns[feature].values;
        memory::collect_vec(rows.map(|row| find_branch(values.get_value(row))))
    }

    /// Narrows the value bounds of `children`. Returns false if their values violate the constraint.
    fn apply_monotonic_constraint(
        &self,
        split: &Split,
        parent: &OpenNode,
        children: &mut [OpenNode],
    ) -> bool {
        let direction = self.builder.options.policy.get_direction(split.feature as usize);
        let ([left, right], SplitKind::Ranges(_)) = (children, &split.kind) else { return true };
        let constraint = MonotonicConstraint { direction, bounds: parent.value_bounds };
        let values = [&left, &right].map(|child| child.stats.compute_monotonic_value());
        [left.value_bounds, right.value_bounds] = constraint.split_bounds(values);
        constraint.allows_values(|| values)
    }

    pub fn create_child(&self, rows: &[PackedRow], parent: &OpenNode) -> Result<OpenNode> {
        let stats = self.stats_buffers.with_object(|buffer| {
            with_criterion!(self.objective.criterion, C => {
                C::compute_node_stats(self.builder.data, rows.iter().copied(), &parent.stats, buffer)
            })
        })?;
        let (depth, value_bounds) = (parent.depth + 1, parent.value_bounds);
        Ok(OpenNode { range: 0..rows.len(), depth, stats, value_bounds, ..OpenNode::default() })
    }

    pub fn create_leaf(&self, open: OpenNode, rows: Vec<PackedRow>) -> Result<Subtree> {
        let mut hasher = DefaultHasher::new();
        (&rows, open.value_bounds.map(f64::to_bits)).hash(&mut hasher);
        open.stats.classes.iter().for_each(|count| count.class.hash(&mut hasher));
        let leaf_cost = self.objective.compute_leaf_cost(&open, self.builder.data, &rows)?;
        Ok(Subtree::new_leaf(Arc::new(RowNode { open, rows, key: hasher.finish(), leaf_cost })))
    }
}

/// A stable partition of `rows` by the corresponding `branches`.
pub fn group_by_branch(
    rows: &[PackedRow],
    branches: &[u32],
    branch_count: usize,
) -> Result<Vec<Vec<PackedRow>>> {
    if branch_count > 2 {
        let mut groups = vec![Vec::new(); branch_count];
        for (&row, &branch) in rows.iter().zip(branches) {
            groups[branch as usize].try_reserve(1)?;
            groups[branch as usize].push(row);
        }
        return Ok(groups);
    }
    // Each row is written to both sides, and one cursor advances, so the loop has no branch.
    let right_count = branches.iter().sum::<u32>() as usize;
    let mut left = memory::allocate_zeroed(rows.len() - right_count + 1)?;
    let mut right = memory::allocate_zeroed(right_count + 1)?;
    let mut right_len = 0;
    for (position, (&row, &branch)) in rows.iter().zip(branches).enumerate() {
        (left[position - right_len], right[right_len]) = (row, row);
        right_len += branch as usize;
    }
    left.pop();
    right.pop();
    Ok(vec![left, right])
}
