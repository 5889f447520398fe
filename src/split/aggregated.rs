//! The search of one feature whose rows are known only as sums, such as merged histograms.

use super::additive::{AdditiveSequence, ScoredNode};
use super::candidate::SplitCandidate;
use super::categorical::SubsetBuffers;
use super::constraints::BranchSize;
use super::feature_search::search_bins;
use super::node_search::{FeatureBest, NodeSearch};
use super::range_bounds::compute_item_bounds;
use crate::criterion::{
    Accumulator, AdditiveScorer, Criterion, MonotonicConstraint, NodeRows, NodeStats, RowScorer,
    Score, ScorerVisitor, Slot, merge_stats, with_criterion,
};
use crate::data::{Dataset, FeatureKind, Target};
use crate::error::{Result, check_argument};
use crate::histogram::HistogramView;
use crate::impurity::CriterionKind;
use crate::index::packed_row::pack_row;
use crate::options::Options;
use crate::util::memory::{self, Buffer};

/// One feature at one node. An *item* is a non-empty value, range of values, or category. A *group*
/// is the rows of an item that have one target.
#[derive(Default)]
pub struct AggregatedFeature {
    /// By item, ascending. NaN for a range of values.
    pub values: Vec<f64>,
    /// By item, and then for the missing values if there are any.
    pub row_counts: Vec<usize>,
    /// As `row_counts`: the end of the item's entries in `targets` and `weights`.
    pub group_ends: Vec<usize>,
    /// By group, a class index or a number.
    pub targets: Vec<f64>,
    pub weights: Vec<f64>,
}

#[derive(Default)]
pub struct AggregatedResult {
    /// The best split between items. Its coordinates are item indices.
    pub candidate: Option<SplitCandidate>,
    /// For each item that is a range and may contain a valid threshold: its index, and a lower
    /// bound on the score of that threshold.
    pub bounds: Vec<(usize, Score)>,
}

/// The inputs of the search of one feature.
pub struct AggregatedSearch<'a> {
    pub search: &'a NodeSearch<'a>,
    pub options: &'a Options,
    pub criterion: CriterionKind,
    pub class_count: usize,
    pub stats: &'a NodeStats,
    pub kind: FeatureKind,
    pub monotonic: MonotonicConstraint,
    /// Whether to compute `AggregatedResult::bounds`.
    pub needs_bounds: bool,
}

impl AggregatedSearch<'_> {
    pub fn search_feature(&self, feature: &AggregatedFeature) -> Result<AggregatedResult> {
        // Each group is one weighted row of a small table. It has a second row, with the weight of
        // its whole item, which is a vertex for `compute_item_bounds`.
        let (mut weights, mut start) = (feature.weights.clone(), 0);
        for &end in &feature.group_ends {
            let item_weight = feature.weights[start..end].iter().sum();
            weights.resize(feature.weights.len() + end, item_weight);
            start = end;
        }
        let numbers = feature.targets.repeat(2);
        let labels = memory::collect_vec(numbers.iter().map(|&class| class as u16))?;
        let target = match self.class_count {
            0 => Target::Numbers(&numbers),
            count => Target::Classes { labels: &labels, count },
        };
        let (data, mut result) = (Dataset::from_labels(target, Some(weights)), Default::default());
        let visitor = FeatureVisitor { input: self, feature, target, result: &mut result };
        with_criterion!(self.criterion, C => {
            C::visit_scorer(&data, self.stats, &mut Buffer::default(), self.options.kernel.simd, visitor)?
        });
        Ok(result)
    }
}

struct FeatureVisitor<'a> {
    input: &'a AggregatedSearch<'a>,
    feature: &'a AggregatedFeature,
    target: Target<'a>,
    result: &'a mut AggregatedResult,
}

impl ScorerVisitor for FeatureVisitor<'_> {
    fn iter_rows(&self) -> impl NodeRows {
        std::iter::empty()
    }

    fn visit_rows<S: RowScorer>(self, _: &S) -> Result<()> {
        let name = self.input.criterion.get_name();
        check_argument!(false, "criterion={name} has no additive statistics; fit it in memory")
    }

    fn visit_additive<S: AdditiveScorer>(self, scorer: &S) -> Result<()> {
        let Self { input, feature, target, result } = self;
        let (accumulator, item_count) = (scorer.get_accumulator(), feature.values.len());
        let add_row =
            |stats: &mut [Slot<S>], row| accumulator.add_rows(stats, &[pack_row(row, &target)]);
        let get_groups = |item: usize| {
            item.checked_sub(1).map_or(0, |i| feature.group_ends[i])..feature.group_ends[item]
        };
        let slot_count = accumulator.get_slot_count();
        let mut buffer = Buffer::default();
        let slots = buffer.get_slice::<Slot<S>>((feature.row_counts.len() + 4) * slot_count)?;
        let (total, slots) = slots.split_at_mut(slot_count);
        let (scratch, slots) = slots.split_at_mut(3 * slot_count);
        for (item, stats) in slots.chunks_exact_mut(slot_count).enumerate() {
            get_groups(item).for_each(|group| add_row(stats, group));
            accumulator.set_row_count(stats, feature.row_counts[item]);
            merge_stats(total, stats);
        }
        let bins = memory::collect_vec(0..item_count as u32)?;
        let missing = Some(&slots[item_count * slot_count..]).filter(|stats| !stats.is_empty());
        let bin_values = &feature.values;
        let view = HistogramView { slots, bins: &bins, missing, bin_values, distinct_bound: None };
        // Positive targets are counted by group here, and only whether there are any matters.
        let size = BranchSize {
            positive_count: accumulator.get_positive_count(total),
            ..input.search.size
        };
        let (search, monotonic) = (&NodeSearch { size, ..*input.search }, input.monotonic);
        let node = ScoredNode { search, scorer, total };
        if input.needs_bounds {
            let add_vertex = |stats: &mut [Slot<S>], group| {
                add_row(stats, feature.weights.len() + group);
                feature.weights[group]
            };
            result.bounds = compute_item_bounds(&node, view, monotonic, get_groups, add_vertex)?;
        }
        let mut best =
            FeatureBest { incumbent: Score::WORST, monotonic, random_seed: None, candidate: None };
        if feature.row_counts.len() > 1 {
            let mut sequence = AdditiveSequence::new(&node, view, missing, scratch);
            search_bins(
                search,
                &mut sequence,
                input.kind,
                &mut SubsetBuffers::default(),
                &mut best,
            )?;
        }
        result.candidate = best.candidate.map(|candidate| SplitCandidate {
            gain: search.compute_gain(scorer.compute_score(total), candidate.score),
            ..candidate
        });
        Ok(())
    }
}
