//! A node whose rows are known, and whose split is not yet decided.

use std::ops::Range;

use crate::criterion::NodeStats;
use crate::histogram::HistogramCache;
use crate::index::FeatureMask;
use crate::partition::{Extent, PartitionSlice};
use crate::split::SearchNode;
use crate::tree::ValueBounds;

#[derive(Default)]
pub struct OpenNode {
    /// The node's index in its `SubtreeBuffer`.
    pub(super) id: usize,
    /// The node's rows in its `PartitionSlice`.
    pub(super) range: Range<usize>,
    /// The node's sparse entries in its `PartitionSlice`.
    pub(super) entry_range: Range<usize>,
    pub depth: usize,
    pub stats: NodeStats,
    /// The features to search. Those that are found to be constant are removed.
    pub active_features: FeatureMask,
    pub seed: u64,
    /// See `SearchNode::value_bounds`.
    pub value_bounds: ValueBounds,
    /// The search of this node, or else of its parent, had to sort much of its quantized columns.
    pub(super) has_loose_bounds: bool,
    pub(super) histograms: HistogramCache,
}

/// What the tree stores of a node, with its depth and its random seed.
#[derive(Clone, Copy)]
pub struct NodeSummary<'a> {
    pub id: usize,
    pub depth: usize,
    pub row_count: usize,
    pub stats: &'a NodeStats,
    pub seed: u64,
}

/// What decides whether a node is a leaf, before any search.
#[derive(Clone, Copy)]
pub struct NodeState {
    pub depth: usize,
    pub row_count: usize,
    pub is_pure: bool,
}

impl NodeSummary<'_> {
    #[inline]
    pub fn get_state(self) -> NodeState {
        NodeState { depth: self.depth, row_count: self.row_count, is_pure: self.stats.is_pure }
    }
}

impl OpenNode {
    #[inline]
    pub(super) fn get_summary(&self) -> NodeSummary<'_> {
        let Self { id, depth, ref stats, seed, .. } = *self;
        NodeSummary { id, depth, row_count: self.range.len(), stats, seed }
    }

    #[inline]
    pub(super) fn as_search_node<'a>(
        &'a self,
        partition: &'a PartitionSlice<'a>,
    ) -> SearchNode<'a> {
        let Self { stats, active_features, histograms, .. } = self;
        SearchNode {
            partition,
            range: self.range.clone(),
            entry_range: self.entry_range.clone(),
            stats,
            active_features,
            histograms,
            seed: self.seed,
            value_bounds: self.value_bounds,
        }
    }

    pub(super) fn get_extent(&self) -> Extent {
        Extent { rows: self.range.clone(), entries: self.entry_range.clone() }
    }
}
