//! `FeatureSearch` for additive statistics, with one method for each encoding of a column.

use super::additive::{AdditiveSequence, ScoredNode};
use super::categorical::SubsetBuffers;
use super::feature_search::{
    FeatureBuffers, FeatureSearch, SearchNode, search_bins, search_values,
};
use super::node_search::FeatureBest;
use super::presorted::PresortedRows;
use super::quantized::{QuantizedRows, RangeSet, bound_ranges};
use crate::criterion::{Accumulator, AdditiveScorer, Score, Slot};
use crate::data::{Column, Dataset, FeatureKind};
use crate::error::Result;
use crate::histogram::{
    BinnedRows, EntryColumn, EntryHistogram, Histogram, HistogramView, NodeLabels,
};
use crate::index::packed_row::{has_equal_values, split_off_missing};
use crate::index::{
    ColumnEncoding, FeatureInfo, PackedRow, RANGE_COUNT, RowSet, has_few_values, with_bin_type,
};
use crate::kernel::{Kernel, KernelConfig};

pub struct AdditiveSearch<'a, S: AdditiveScorer> {
    pub data: &'a Dataset<'a>,
    pub features: &'a [FeatureInfo<'a>],
    pub config: &'a KernelConfig,
    pub node: &'a SearchNode<'a>,
    pub row_set: RowSet<'a>,
    pub node_score: Score,
    pub scored: ScoredNode<'a, S>,
    pub labels: NodeLabels<'a, S::Accumulator>,
}

impl<S: AdditiveScorer> AdditiveSearch<'_, S> {
    /// Searches a feature through a temporary histogram of its non-zero entries, which have at most
    /// `max_distinct_count` distinct values.
    #[inline(always)]
    fn search_entries(
        &self,
        info: &FeatureInfo,
        (entries, max_distinct_count): (impl ExactSizeIterator<Item = (f64, PackedRow)>, usize),
        (histogram, subset, scratch): (&mut EntryHistogram, &mut SubsetBuffers, &mut [Slot<S>]),
        best: &mut FeatureBest,
    ) -> Result<bool> {
        if entries.len() == 0 {
            return Ok(false);
        }
        let (values, rows, total) = (&info.column.values, self.row_set.rows, self.scored.total);
        let column = EntryColumn { entries, max_distinct_count, values, rows, total };
        let accumulator = self.scored.scorer.get_accumulator();
        let Some(mut view) = histogram.build_view(accumulator, column)? else { return Ok(false) };
        if self.scored.search.needs_all_features
            && let ColumnEncoding::Sparse(keys) = &info.encoding
            && info.column.kind == FeatureKind::Continuous
            && !has_few_values(keys.count_distinct_values(), self.data.get_row_count())
        {
            let missing_count = view.missing.map_or(0, |stats| accumulator.get_row_count(stats));
            view.distinct_bound =
                Some(keys.count_distinct_values().min(rows.len() - missing_count));
        }
        self.search_view(view, info.column.kind, (subset, scratch), best)?;
        best.candidate.iter_mut().for_each(|candidate| candidate.resolve_bins(view.bin_values));
        Ok(true)
    }

    /// A split with less gain can't improve on `best.incumbent`.
    #[inline(always)]
    fn compute_min_gain(&self, best: &FeatureBest) -> f64 {
        self.node_score.cost - best.incumbent.cost - 2.0 * self.scored.search.tolerance.absolute
    }

    #[inline(never)]
    fn build_range_view<'h>(
        &'h self,
        feature: usize,
        histogram: &'h mut Histogram,
    ) -> Result<Option<HistogramView<'h, Slot<S>>>> {
        let bins = &self.node.partition.get_column(feature).as_quantized()[self.node.range.clone()];
        let cached_counts = self.node.histograms.get_counts(feature as u32);
        let rows = BinnedRows { bins, bin_values: &[f64::NAN; RANGE_COUNT], cached_counts };
        histogram.build_view(&self.labels, self.node.stats, rows)
    }

    #[inline(never)]
    fn search_quantized(
        &self,
        feature: usize,
        buffers: &mut FeatureBuffers,
        best: &mut FeatureBest,
    ) -> Result<bool> {
        self.config.record_kernel(Kernel::QuantizedScan);
        let (node, info, accumulator) =
            (&self.scored, &self.features[feature], self.scored.scorer.get_accumulator());
        let Some(view) = self.build_range_view(feature, &mut buffers.histogram)? else {
            buffers.sorted_count += self.node.range.len();
            return self.search_on_demand(info, buffers, best);
        };
        let scratch = buffers.stats.get_slice::<Slot<S>>(3 * accumulator.get_slot_count())?;
        let min_gain = self.compute_min_gain(best);
        let gains = bound_ranges(node, &view, min_gain, scratch);
        let selected =
            gains.iter().rfold(0, |set, &gain| set << 1 | RangeSet::from(gain >= min_gain));
        let bins = &self.node.partition.get_column(feature).as_quantized()[self.node.range.clone()];
        let rows = QuantizedRows { rows: self.row_set.rows, bins, values: &info.column.values };
        let (refined, sorted_count) =
            buffers.refiner.refine_ranges(node, (&view, rows), selected, self.config.simd)?;
        self.search_view(refined, FeatureKind::Continuous, (&mut buffers.subset, scratch), best)?;
        best.candidate.iter_mut().for_each(|candidate| candidate.resolve_bins(refined.bin_values));
        buffers.sorted_count += sorted_count;
        buffers.histogram.clear_slots(accumulator)?;
        Ok(true)
    }

    #[inline(never)]
    fn search_on_demand(
        &self,
        info: &FeatureInfo,
        buffers: &mut FeatureBuffers,
        best: &mut FeatureBest,
    ) -> Result<bool> {
        let scratch =
            buffers.stats.get_slice(3 * self.scored.scorer.get_accumulator().get_slot_count())?;
        let (Column { values: column, kind }, search) = (&info.column, self.scored.search);
        let values = buffers.on_demand.read_values(column, self.row_set)?;
        let is_threshold = *kind == FeatureKind::Continuous
            || *kind == FeatureKind::Ordinal && !search.constraints.is_multiway;
        let threshold_seed = best.random_seed.filter(|_| is_threshold);
        if let (Some(values), ColumnEncoding::OnDemand) = (values, &info.encoding)
            && let Some(rows) =
                buffers.binner.bin_values(values, threshold_seed, self.config.simd)?
        {
            let view = buffers.histogram.build_view(&self.labels, self.node.stats, rows)?;
            let Some(view) = view else { return Ok(false) };
            self.search_view(view, *kind, (&mut buffers.subset, scratch), best)?;
            best.candidate.iter_mut().for_each(|candidate| candidate.resolve_bins(view.bin_values));
            buffers.histogram.clear_slots(self.scored.scorer.get_accumulator())?;
            return Ok(true);
        }
        let entries = buffers.on_demand.sort_entries(column, self.row_set, search.context)?;
        let buffers = (&mut buffers.entry_histogram, &mut buffers.subset, scratch);
        self.search_entries(info, (entries, self.node.range.len()), buffers, best)
    }

    #[inline(never)]
    fn search_view(
        &self,
        view: HistogramView<Slot<S>>,
        kind: FeatureKind,
        (subset, scratch): (&mut SubsetBuffers, &mut [Slot<S>]),
        best: &mut FeatureBest,
    ) -> Result<()> {
        let mut sequence = AdditiveSequence::new(&self.scored, view, view.missing, scratch);
        search_bins(self.scored.search, &mut sequence, kind, subset, best)
    }
}

impl<S: AdditiveScorer> FeatureSearch for AdditiveSearch<'_, S> {
    #[inline(always)]
    fn compute_node_score(&self) -> Score {
        self.node_score
    }

    fn bound_feature(
        &self,
        feature: usize,
        buffers: &mut FeatureBuffers,
        best: &mut FeatureBest,
    ) -> Result<[f64; 2]> {
        let (node, accumulator) = (&self.scored, self.scored.scorer.get_accumulator());
        let Some(view) = self.build_range_view(feature, &mut buffers.histogram)? else {
            return Ok([0.0, f64::INFINITY]);
        };
        let scratch = buffers.stats.get_slice::<Slot<S>>(3 * accumulator.get_slot_count())?;
        let min_gain = self.compute_min_gain(best);
        let mut max_gain =
            bound_ranges(node, &view, min_gain, scratch).into_iter().fold(0.0, f64::max);
        if max_gain >= min_gain || view.missing.is_some() {
            self.search_view(view, FeatureKind::Continuous, (&mut buffers.subset, scratch), best)?;
        }
        buffers.histogram.clear_slots(accumulator)?;
        let gain = best
            .candidate
            .take()
            .map_or(0.0, |split| node.search.compute_gain(self.node_score, split.score));
        max_gain = max_gain.max(gain);
        Ok([gain, max_gain])
    }

    #[inline(always)]
    fn search_feature(
        &self,
        feature: usize,
        buffers: &mut FeatureBuffers,
        best: &mut FeatureBest,
    ) -> Result<bool> {
        let (node, info) = (&self.scored, &self.features[feature]);
        let (partition, range) = (self.node.partition, self.node.range.clone());
        let accumulator = node.scorer.get_accumulator();
        let slot_count = accumulator.get_slot_count();
        let scratch = buffers.stats.get_slice::<Slot<S>>(4 * slot_count)?;
        let (missing_stats, scratch) = scratch.split_at_mut(slot_count);
        match &info.encoding {
            &ColumnEncoding::Presorted { distinct_count } => {
                let (rows, missing_rows) =
                    split_off_missing(&partition.get_column(feature).as_presorted()[range]);
                let values = &info.column.values;
                if rows.is_empty()
                    || missing_rows.is_empty()
                        && has_equal_values(values, rows[0], rows[rows.len() - 1])
                {
                    return Ok(false);
                }
                self.config.record_kernel(Kernel::PresortedScan);
                let mut missing = None;
                if !missing_rows.is_empty() {
                    bytemuck::fill_zeroes(missing_stats);
                    accumulator.add_rows(missing_stats, missing_rows);
                    missing = Some(&*missing_stats);
                }
                let (data, buffers) = (self.data, &mut buffers.scan);
                let items = PresortedRows { rows, values, distinct_count, data, buffers };
                let mut sequence = AdditiveSequence::new(node, items, missing, scratch);
                search_values(node.search, &mut sequence, best)?;
            }
            ColumnEncoding::Binned { bin_values } => {
                let cached_counts = self.node.histograms.get_counts(feature as u32);
                let view = with_bin_type!(partition.get_column(feature), bins => {
                    let rows = BinnedRows { bins: &bins[range], bin_values, cached_counts };
                    buffers.histogram.build_view(&self.labels, self.node.stats, rows)?
                });
                let Some(items) = view else { return Ok(false) };
                self.config.record_kernel(Kernel::HistogramScan);
                self.search_view(items, info.column.kind, (&mut buffers.subset, scratch), best)?;
                buffers.histogram.clear_slots(accumulator)?;
            }
            ColumnEncoding::Sparse(keys) => {
                let node_entries = partition.get_entries(self.node.entry_range.clone());
                let range = keys.find_range(node_entries.keys, buffers.entry_cursor);
                buffers.entry_cursor = range.end;
                self.config.record_kernel(Kernel::SparseScan);
                // One branch has only non-zero entries, and a normalized weight is below 2.
                let max_weight =
                    range.len() as f64 * if self.data.weights.is_some() { 2.0 } else { 1.0 };
                if (1..self.node.range.len()).contains(&range.len())
                    && node.search.bound_branch_gain(max_weight) < self.compute_min_gain(best)
                {
                    return Ok(true);
                }
                let entries = (keys.iter_entries(&node_entries, range), keys.values.len());
                let buffers = (&mut buffers.entry_histogram, &mut buffers.subset, scratch);
                return self.search_entries(info, entries, buffers, best);
            }
            ColumnEncoding::Quantized(_) => return self.search_quantized(feature, buffers, best),
            ColumnEncoding::OnDemand => {
                self.config.record_kernel(Kernel::OnDemandScan);
                return self.search_on_demand(info, buffers, best);
            }
        }
        Ok(true)
    }
}
