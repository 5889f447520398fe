//! The interface for searching one feature, and the choice of the kind of split.

use super::categorical::{SubsetBuffers, find_categorical_split};
use super::gain_bounds::BoundBuffers;
use super::multiway::find_multiway_split;
use super::node_bins::NodeBinner;
use super::node_search::{FeatureBest, NodeSearch};
use super::ordered::{evaluate_missing_split, find_ordered_split};
use super::quantized::RangeRefiner;
use super::row_search::RowBuffers;
use super::sequence::{BinSequence, ValueSequence};
use crate::criterion::{NodeStats, ScanBuffers, Score};
use crate::data::FeatureKind;
use crate::error::Result;
use crate::histogram::{EntryHistogram, Histogram, HistogramCache};
use crate::index::{FeatureMask, OnDemandReader};
use crate::partition::PartitionSlice;
use crate::tree::ValueBounds;
use crate::util::memory::Buffer;

/// The inputs of one node's search.
pub struct SearchNode<'a> {
    pub partition: &'a PartitionSlice<'a>,
    pub range: std::ops::Range<usize>,
    pub entry_range: std::ops::Range<usize>,
    pub stats: &'a NodeStats,
    /// The features that are not known to be constant in the node.
    pub active_features: &'a FeatureMask,
    pub histograms: &'a HistogramCache,
    pub seed: u64,
    /// The bounds that monotonic constraints put on the values of the node's subtree.
    pub value_bounds: ValueBounds,
}

/// One thread's scratch memory for searching features.
#[derive(Default)]
pub struct FeatureBuffers {
    pub(super) histogram: Histogram,
    pub(super) entry_histogram: EntryHistogram,
    pub(super) on_demand: OnDemandReader,
    pub(super) binner: NodeBinner,
    pub(super) refiner: RangeRefiner,
    pub(super) bounds: BoundBuffers,
    /// The number of values of quantized columns that the search has had to sort.
    pub sorted_count: usize,
    /// The end of the entries of the last sparse feature that was searched.
    pub(super) entry_cursor: usize,
    pub(super) stats: Buffer,
    pub(super) scan: ScanBuffers,
    pub(super) subset: SubsetBuffers,
    pub(super) rows: RowBuffers,
}

/// Searches the features of one node under one scorer.
pub trait FeatureSearch: Sync {
    /// The score of the node as a single branch.
    fn compute_node_score(&self) -> Score;

    /// Sets `best.candidate` if `feature` has a split that improves on `best.incumbent`. Returns
    /// false if the feature is constant in the node.
    fn search_feature(
        &self,
        feature: usize,
        buffers: &mut FeatureBuffers,
        best: &mut FeatureBest,
    ) -> Result<bool>;

    /// For a quantized `feature`: a gain that one of its splits attains, and one that none exceeds.
    /// `best.incumbent` is as for `search_feature`.
    fn bound_feature(
        &self,
        _feature: usize,
        _buffers: &mut FeatureBuffers,
        _best: &mut FeatureBest,
    ) -> Result<[f64; 2]> {
        Ok([0.0, f64::INFINITY])
    }
}

/// Finds the best split of a continuous feature.
#[inline(always)]
pub fn search_values(
    search: &NodeSearch,
    sequence: &mut impl ValueSequence,
    best: &mut FeatureBest,
) -> Result<()> {
    find_ordered_split(search, sequence, search.constraints.max_intervals, best)?;
    evaluate_missing_split(search, sequence, best);
    Ok(())
}

/// Finds the best split of a binned feature of any kind.
#[inline(always)]
pub fn search_bins(
    search: &NodeSearch,
    sequence: &mut impl BinSequence,
    kind: FeatureKind,
    buffers: &mut SubsetBuffers,
    best: &mut FeatureBest,
) -> Result<()> {
    match kind {
        FeatureKind::Nominal | FeatureKind::Ordinal
            if search.constraints.is_multiway && best.monotonic.direction == 0 =>
        {
            find_multiway_split(search, sequence, kind, best);
        }
        FeatureKind::Nominal => find_categorical_split(search, sequence, buffers, best)?,
        FeatureKind::Ordinal | FeatureKind::Continuous => {
            let is_ordinal = kind == FeatureKind::Ordinal;
            let max_intervals = if is_ordinal { 2 } else { search.constraints.max_intervals };
            find_ordered_split(search, sequence, max_intervals, best)?;
        }
    }
    evaluate_missing_split(search, sequence, best);
    Ok(())
}
