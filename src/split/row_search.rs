//! `FeatureSearch` for a `RowScorer`, and the choice of that search over histograms of many classes.

use super::feature_search::{FeatureBuffers, FeatureSearch, SearchNode, search_bins};
use super::node_search::{FeatureBest, NodeSearch};
use super::row_groups::{Coordinates, GroupReader};
use super::row_sequence::RowSequence;
use crate::criterion::{RowScorer, Score};
use crate::error::Result;
use crate::index::{ColumnEncoding, FeatureInfo, RowSet};
use crate::kernel::{Kernel, KernelConfig};
use crate::util::memory::Buffer;

/// A histogram with more slots is avoided for its memory, whatever the other features cost.
const MAX_HISTOGRAM_SLOTS: usize = 1 << 22;

#[derive(Default)]
pub struct RowBuffers {
    reader: GroupReader,
    branches: [Buffer; 2],
}

pub struct RowSearch<'a, S> {
    pub features: &'a [FeatureInfo<'a>],
    pub config: &'a KernelConfig,
    pub node: &'a SearchNode<'a>,
    pub row_set: RowSet<'a>,
    pub search: &'a NodeSearch<'a>,
    pub scorer: &'a S,
    pub node_score: Score,
}

impl<S: RowScorer> FeatureSearch for RowSearch<'_, S> {
    fn compute_node_score(&self) -> Score {
        self.node_score
    }

    fn search_feature(
        &self,
        feature: usize,
        buffers: &mut FeatureBuffers,
        best: &mut FeatureBest,
    ) -> Result<bool> {
        let (info, RowBuffers { reader, branches }) = (&self.features[feature], &mut buffers.rows);
        let groups =
            reader.read_groups((feature, info), self.node, self.row_set, self.search.context)?;
        let Some(groups) = groups else { return Ok(false) };
        self.config.record_kernel(Kernel::RowScan);
        self.config.record_kernel(match info.encoding {
            ColumnEncoding::Presorted { .. } => Kernel::PresortedScan,
            ColumnEncoding::Binned { .. } => Kernel::HistogramScan,
            ColumnEncoding::Sparse(_) => Kernel::SparseScan,
            _ => Kernel::OnDemandScan,
        });
        let mut sequence = RowSequence::new(self.search, self.scorer, &groups, branches)?;
        search_bins(self.search, &mut sequence, info.column.kind, &mut buffers.subset, best)?;
        if let (Some(candidate), Coordinates::Bins { bin_values, .. }, false) =
            (&mut best.candidate, groups.coordinates, info.has_coordinates())
        {
            candidate.resolve_bins(bin_values);
        }
        Ok(true)
    }
}

/// Whether histograms of the classes of `node` would have far more slots than the node has rows.
pub fn has_oversized_histograms(
    features: &[FeatureInfo],
    node: &SearchNode,
    config: &KernelConfig,
) -> bool {
    let (row_count, class_count) = (node.range.len(), node.stats.classes.len());
    if class_count <= config.max_slots_per_row {
        return false;
    }
    let max_slots = config.max_slots_per_row * row_count;
    let (mut slot_count, mut budget) = (0, 0);
    for (feature, info) in features.iter().enumerate() {
        if node.active_features.contains_feature(feature) {
            let bin_count = match &info.encoding {
                ColumnEncoding::Presorted { .. } => 0,
                ColumnEncoding::Binned { bin_values } => bin_values.len(),
                ColumnEncoding::Sparse(keys) => keys.values.len(),
                _ => row_count,
            };
            let feature_slots = bin_count.min(row_count) * class_count;
            if feature_slots > max_slots.max(MAX_HISTOGRAM_SLOTS) {
                return true;
            }
            (slot_count, budget) = (slot_count + feature_slots, budget + max_slots);
        }
    }
    slot_count >= budget
}
