//! `TreeBuilder`: Hunt's algorithm.
//!
//! `decide_split` has the algorithm's four cases. `depth_first`, `best_first` and `bitset` are the
//! orders in which nodes are visited, and `apply_split` moves a node's rows to its children.

mod apply_split;
mod best_first;
mod bitset;
mod bitset_subsets;
mod depth_first;
mod histogram_subtraction;
mod index_usage;
pub mod lookahead;
mod open_node;
mod partition_node;
mod ranking;
mod reindex;
mod subtree_buffer;
mod value_mask;

pub use index_usage::select_index_usage;
pub use open_node::OpenNode;
pub use ranking::{RankedSplit, rank_splits};

use crate::criterion::{Criterion, NodeStats, with_criterion};
use crate::data::{Dataset, FeatureKind};
use crate::error::Result;
use crate::index::packed_row::get_row_index;
use crate::index::{FeatureInfo, FeatureMask};
use crate::options::Options;
use crate::partition::{DataPartition, PartitionBuffer, PartitionSlice};
use crate::split::{SplitCandidate, SplitConstraints, SplitScoring, Splitter, SplitterWorkspace};
use crate::tree::{Header, Task, Tree, ValueBounds};
use crate::util::context::ExecutionContext;
use crate::util::memory::{Buffer, ObjectPool};
use open_node::NodeState;
use subtree_buffer::SubtreeBuffer;

pub struct TreeBuilder<'a> {
    data: &'a Dataset<'a>,
    features: &'a [FeatureInfo<'a>],
    options: &'a Options,
    scoring: SplitScoring,
    context: &'a ExecutionContext<'a>,
    splitter: Splitter<'a>,
    constraints: SplitConstraints,
    nominal_features: FeatureMask,
    monotonic_features: FeatureMask,
    root_weight: f64,
    partition_buffers: ObjectPool<PartitionBuffer>,
}

/// One thread's scratch memory and output, so that building a node allocates nothing.
#[derive(Default)]
struct Workspace {
    splitter: SplitterWorkspace,
    partition: partition_node::PartitionBuffers,
    bitset: bitset::BitsetBuffers,
    features: Vec<u32>,
    /// For `Criterion::compute_node_stats`.
    stats: Buffer,
    /// The children that `apply_split` created and that no builder has taken yet.
    open_nodes: Vec<OpenNode>,
    subtree: SubtreeBuffer,
}

impl<'a> TreeBuilder<'a> {
    /// Limits that are fractions of the total weight refer to the rows of `partition`.
    pub fn new(
        data: &'a Dataset<'a>,
        features: &'a [FeatureInfo<'a>],
        partition: &DataPartition,
        options: &'a Options,
        scoring: SplitScoring,
        context: &'a ExecutionContext<'a>,
    ) -> Self {
        let root_weight = data.weights.as_ref().map_or(partition.rows.len() as f64, |weights| {
            partition.rows.iter().map(|&row| weights[get_row_index(row)]).sum()
        });
        Self {
            data,
            features,
            options,
            scoring,
            context,
            splitter: Splitter::new(data, features, options, scoring, context),
            constraints: SplitConstraints::new(options, root_weight),
            nominal_features: FeatureMask::from_predicate(features.len(), |feature| {
                features[feature].column.kind == FeatureKind::Nominal
            }),
            monotonic_features: FeatureMask::from_predicate(features.len(), |feature| {
                options.policy.get_direction(feature) != 0
            }),
            root_weight,
            partition_buffers: ObjectPool::default(),
        }
    }

    pub fn build_tree(self, mut partition: DataPartition) -> Result<Tree> {
        let root = self.create_root(&partition.as_slice()?)?;
        self.build_subtree(root, partition)
    }

    /// The node that has every row of `partition`, at depth 0 and with every feature active.
    pub fn create_root(&self, partition: &PartitionSlice) -> Result<OpenNode> {
        let (parent, rows) =
            (NodeStats::new_root_parent(&self.data.target), partition.rows.iter().copied());
        Ok(OpenNode {
            range: partition.get_full_range(),
            entry_range: 0..partition.entries.rows.len(),
            stats: with_criterion!(self.scoring.criterion, C => {
                C::compute_node_stats(self.data, rows, &parent, &mut Buffer::default())?
            }),
            active_features: FeatureMask::from_predicate(self.features.len(), |_| true),
            seed: self.options.seed,
            value_bounds: self.compute_root_bounds(),
            ..OpenNode::default()
        })
    }

    /// Builds the tree below `root`, a result of `create_root` whose fields the caller may change.
    pub fn build_subtree(self, root: OpenNode, mut partition: DataPartition) -> Result<Tree> {
        let subtree = match self.options.max_leaf_nodes {
            Some(max_leaves) => {
                best_first::build_subtree(&self, root, partition.as_slice()?, max_leaves)?
            }
            None => depth_first::build_subtree(&self, root, partition.as_slice()?)?,
        };
        let (header, context) = (self.make_header(), self.context);
        drop((partition, self));
        subtree.into_tree(header, context)
    }

    /// One step of Hunt's algorithm: the split of `node`, or `None` to make it a leaf.
    #[inline(always)]
    fn decide_split<S>(
        &self,
        node: NodeState,
        find_best_split: impl FnOnce() -> Result<Option<S>>,
        get_gain: impl FnOnce(&S) -> f64,
    ) -> Result<Option<S>> {
        // Case 1, no rows: a leaf with its parent's prediction.
        if node.row_count == 0 {
            return Ok(None);
        }
        // Case 2, all rows have the same target: a leaf with that target.
        if node.is_pure || self.options.reaches_limit(node.depth, node.row_count) {
            return Ok(None);
        }
        // Case 3, the rows are identical on every feature, so no split exists: a majority leaf.
        let Some(split) = find_best_split()? else {
            return Ok(None);
        };
        // Case 4: the best split is applied, even if its gain is zero.
        Ok(self.is_gain_sufficient(get_gain(&split)).then_some(split))
    }

    #[inline(always)]
    fn is_gain_sufficient(&self, gain: f64) -> bool {
        self.options.allows_gain(gain, self.root_weight)
    }

    /// `decide_split` with the general splitter.
    fn decide_node_split(
        &self,
        node: &mut OpenNode,
        partition: &PartitionSlice,
        constraints: SplitConstraints,
        workspace: &mut Workspace,
    ) -> Result<Option<SplitCandidate>> {
        let state = node.get_summary().get_state();
        let find_best_split = || {
            histogram_subtraction::cache_histograms(self, node, partition, workspace)?;
            let workspace = &mut workspace.splitter;
            let split = self.splitter.find_best_split(
                &node.as_search_node(partition),
                constraints,
                workspace,
            )?;
            for &feature in workspace.get_constant_features() {
                node.active_features.remove_feature(feature as usize);
            }
            // Sorting a value at each remaining level costs twice as much as indexing it once.
            let sorted_count = workspace.get_sorted_count() as f64;
            node.has_loose_bounds = sorted_count > 0.0 && {
                let level_count = self.options.estimate_level_count(self.data.get_row_count());
                let value_count = node.range.len() * node.active_features.count_features();
                2.0 * sorted_count * (level_count - 1.0 - node.depth as f64) > value_count as f64
            };
            Ok(split)
        };
        self.decide_split(state, find_best_split, |split| split.gain)
    }

    /// `Options::value_bounds`, converted to the class proportions that the cost factors give.
    fn compute_root_bounds(&self) -> ValueBounds {
        let bounds = self.options.value_bounds.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
        let Some(&[negative, positive]) = self.options.policy.get_cost_factors() else {
            return bounds;
        };
        bounds
            .map(|bound| bound.clamp(0.0, 1.0))
            .map(|p| positive * p / (positive * p + negative * (1.0 - p)))
    }

    /// Whether `decide_split` will search for a split of `node`.
    fn needs_search(&self, node: &OpenNode) -> bool {
        !node.stats.is_pure && !self.options.reaches_limit(node.depth, node.range.len())
    }

    fn make_header(&self) -> Header {
        let task = Task::new(self.data.target.get_class_count());
        let policy = self.options.policy.clone();
        Header { policy, ..Header::new(task, self.scoring.criterion, self.features.len()) }
    }
}
