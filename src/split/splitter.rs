//! `Splitter`: selects the scorer for a node, searches its features, and selects the best split.

use std::sync::atomic::AtomicU64;

use super::additive::ScoredNode;
use super::additive_search::AdditiveSearch;
use super::candidate::SplitCandidate;
use super::constraints::{BranchSize, SplitConstraints};
use super::feature_search::{FeatureBuffers, SearchNode};
use super::gain_bounds::GainBounder;
use super::node_search::NodeSearch;
use super::node_visit::{NodeVisit, VisitWorkspace};
use super::row_search::{RowSearch, has_oversized_histograms};
use super::select::{CandidateSelector, SplitScoring};
use crate::criterion::{
    Accumulator, AdditiveScorer, Criterion, NodeRows, RowBranch, RowScorer, ScorerVisitor,
    Tolerance, with_criterion,
};
use crate::data::{Dataset, Values};
use crate::error::Result;
use crate::histogram::{LabelBuffers, NodeLabels};
use crate::index::{ColumnEncoding, FeatureInfo, FeatureMask, RowSet};
use crate::kernel::KernelConfig;
use crate::options::{Options, SplitterKind};
use crate::util::context::ExecutionContext;
use crate::util::memory::{Buffer, ObjectPool};

pub struct Splitter<'a> {
    data: &'a Dataset<'a>,
    features: &'a [FeatureInfo<'a>],
    options: &'a Options,
    scoring: SplitScoring,
    context: &'a ExecutionContext<'a>,
    pub presorted_features: FeatureMask,
    pub binned_features: FeatureMask,
    sparse_features: FeatureMask,
    /// `None` if there are none.
    quantized_features: Option<FeatureMask>,
    /// The `table_row_count` of `RowSet::with_rows`.
    member_count: usize,
    reads_on_demand: bool,
    /// Divides the size of the tasks that search a node's features.
    work_factor: usize,
    task_buffers: ObjectPool<FeatureBuffers>,
}

/// One thread's scratch memory, so that the search of a node allocates nothing.
#[derive(Default)]
pub struct SplitterWorkspace {
    scorer: Buffer,
    total: Buffer,
    members: Buffer,
    labels: LabelBuffers,
    visit: VisitWorkspace,
}

impl SplitterWorkspace {
    /// The features that the last search found to be constant in its node.
    pub fn get_constant_features(&self) -> &[u32] {
        &self.visit.result.constant_features
    }

    /// The number of values of quantized columns that the last search had to sort.
    pub fn get_sorted_count(&self) -> usize {
        self.visit.result.sorted_count
    }

    pub fn get_label_buffers(&mut self) -> &mut LabelBuffers {
        &mut self.labels
    }
}

impl<'a> Splitter<'a> {
    pub fn new(
        data: &'a Dataset<'a>,
        features: &'a [FeatureInfo<'a>],
        options: &'a Options,
        scoring: SplitScoring,
        context: &'a ExecutionContext<'a>,
    ) -> Self {
        let is_sparse_on_demand = |info: &FeatureInfo| {
            matches!(
                (&info.encoding, info.column.values),
                (ColumnEncoding::OnDemand, Values::Sparse(_))
            )
        };
        let binned_features = FeatureMask::from_predicate(features.len(), |feature| {
            features[feature].get_bin_count().is_some()
        });
        // Best-first growth has no parallelism between nodes.
        let order_factor = if options.max_leaf_nodes.is_some() { 4 } else { 1 };
        Self {
            work_factor: order_factor * with_criterion!(scoring.criterion, C => C::RELATIVE_WORK),
            data,
            features,
            options,
            scoring,
            context,
            presorted_features: FeatureMask::from_predicate(features.len(), |feature| {
                features[feature].is_presorted()
            }),
            binned_features,
            sparse_features: FeatureMask::from_predicate(features.len(), |feature| {
                matches!(features[feature].encoding, ColumnEncoding::Sparse(_))
            }),
            quantized_features: Some(FeatureMask::from_predicate(features.len(), |feature| {
                matches!(features[feature].encoding, ColumnEncoding::Quantized(_))
            }))
            .filter(|mask| mask.count_features() > 0),
            member_count: if features.iter().any(is_sparse_on_demand) {
                data.get_row_count()
            } else {
                0
            },
            reads_on_demand: features
                .iter()
                .any(|info| matches!(info.encoding, ColumnEncoding::OnDemand)),
            task_buffers: ObjectPool::default(),
        }
    }

    /// Whether every column has an exact index: none is quantized or read on demand.
    pub fn has_exact_columns(&self) -> bool {
        !self.has_quantized_features() && !self.reads_on_demand
    }

    pub fn has_quantized_features(&self) -> bool {
        self.quantized_features.is_some()
    }

    fn compute_features_per_task(&self, node: &SearchNode) -> usize {
        let work_per_feature = match node.entry_range.is_empty() {
            true => node.range.len() * self.work_factor,
            false => {
                self.estimate_work(node).div_ceil(node.active_features.count_features().max(1))
            }
        };
        self.options.kernel.compute_columns_per_task(work_per_feature)
    }

    /// The work of a search of all the active features of `node`, in values read.
    pub fn estimate_work(&self, node: &SearchNode) -> usize {
        let feature_count = node.active_features.count_features();
        let sparse_count = node.active_features.count_intersection(&self.sparse_features);
        let value_count =
            (feature_count - sparse_count) * node.range.len() + node.entry_range.len();
        (value_count + 8 * sparse_count) * self.work_factor
    }

    /// `None` if no split satisfies `constraints`.
    pub fn find_best_split(
        &self,
        node: &SearchNode,
        constraints: SplitConstraints,
        workspace: &mut SplitterWorkspace,
    ) -> Result<Option<SplitCandidate>> {
        let tolerance =
            self.find_candidates(node, constraints, self.scoring.needs_all_features(), workspace)?;
        let candidates = &mut workspace.visit.result.candidates;
        let best = CandidateSelector::new(candidates, self.scoring, tolerance).select_best();
        Ok(best.map(|index| unscale_gain(candidates.swap_remove(index), node)))
    }

    /// The best split of each feature that has one, best first.
    pub fn rank_splits(
        &self,
        node: &SearchNode,
        constraints: SplitConstraints,
        workspace: &mut SplitterWorkspace,
    ) -> Result<Vec<SplitCandidate>> {
        let tolerance = self.find_candidates(node, constraints, true, workspace)?;
        let candidates = &workspace.visit.result.candidates;
        let ranking = CandidateSelector::new(candidates, self.scoring, tolerance).rank_candidates();
        Ok(ranking.into_iter().map(|index| unscale_gain(candidates[index].clone(), node)).collect())
    }

    /// Bounds serve only the search for the single best binary split of all features.
    fn create_bounder<'n>(
        &'n self,
        node: &'n SearchNode,
        search: &NodeSearch,
    ) -> Option<GainBounder<'n>> {
        let Options { max_features, splitter, ref kernel, .. } = *self.options;
        if !kernel.use_gain_bounds
            || splitter == SplitterKind::Random
            || search.needs_all_features
            || !search.constraints.is_binary()
        {
            return None;
        }
        let mut feature_count = node.active_features.count_intersection(&self.presorted_features);
        if let Some(max_features) = max_features {
            feature_count = feature_count * max_features / self.features.len().max(1);
        }
        GainBounder::new(self.data, (self.features, feature_count), (node, search), kernel.simd)
    }

    /// Stores the candidates in `workspace`, and returns the tolerance of their scores.
    fn find_candidates(
        &self,
        node: &SearchNode,
        constraints: SplitConstraints,
        needs_all_features: bool,
        workspace: &mut SplitterWorkspace,
    ) -> Result<Tolerance> {
        let (data, stats, rows) = (self.data, node.stats, &node.partition.rows[node.range.clone()]);
        let size = BranchSize::from_stats(stats, rows.len());
        let SplitterWorkspace { scorer, total, members, labels, visit } = workspace;
        let tolerance = with_criterion!(self.scoring.criterion, C => {
            let tolerance = C::compute_tolerance(data, stats, rows.len());
            let is_bounded = constraints.is_binary() && data.weights.is_none();
            let max_gain = if is_bounded { C::compute_max_gain(data, stats, rows) } else { stats.get_cost() };
            let has_bounds = constraints.is_binary() && (self.has_quantized_features() || !node.entry_range.is_empty());
            let gain_per_weight = if has_bounds { C::compute_gain_per_weight(data, stats, rows) } else { f64::INFINITY };
            let search = NodeSearch { size, constraints, tolerance, needs_all_features, gain_per_weight, context: self.context };
            let bounder = if C::IS_QUADRATIC { self.create_bounder(node, &search) } else { None };
            RowSet::with_rows(rows, self.member_count, members, |row_set| {
                let node = NodeVisit {
                    options: self.options,
                    node,
                    row_set,
                    search,
                    max_gain,
                    bounder,
                    feature_count: self.features.len(),
                    features_per_task: self.compute_features_per_task(node),
                    quantized_features: self.quantized_features.as_ref(),
                    task_buffers: &self.task_buffers,
                    best_gain: AtomicU64::new(0),
                };
                let visitor = NodeVisitor { splitter: self, node: &node, total, labels, workspace: visit };
                C::visit_scorer(data, stats, scorer, self.options.kernel.simd, visitor)
            })?;
            tolerance
        });
        self.scoring.apply_mdl_penalty(&mut visit.result.candidates, stats);
        Ok(tolerance)
    }
}

#[inline]
fn unscale_gain(candidate: SplitCandidate, node: &SearchNode) -> SplitCandidate {
    SplitCandidate { gain: node.stats.unscale_cost(candidate.gain), ..candidate }
}

/// Builds the `FeatureSearch` for the scorer that the criterion selects.
struct NodeVisitor<'a> {
    splitter: &'a Splitter<'a>,
    node: &'a NodeVisit<'a>,
    total: &'a mut Buffer,
    labels: &'a mut LabelBuffers,
    workspace: &'a mut VisitWorkspace,
}

impl ScorerVisitor for NodeVisitor<'_> {
    fn iter_rows(&self) -> impl NodeRows {
        self.node.row_set.rows.iter().copied()
    }

    #[inline(always)]
    fn prefers_rows(&self) -> bool {
        let splitter = self.splitter;
        has_oversized_histograms(splitter.features, self.node.node, &splitter.options.kernel)
    }

    #[inline(never)]
    fn visit_rows<S: RowScorer>(self, scorer: &S) -> Result<()> {
        let (splitter, &NodeVisit { node, row_set, ref search, .. }) = (self.splitter, self.node);
        let (features, config) = (splitter.features, &splitter.options.kernel);
        let mut all_rows = scorer.create_branch(self.total)?;
        all_rows.add_all_rows();
        let node_score = all_rows.compute_score();
        let feature_search =
            RowSearch { features, config, node, row_set, search, scorer, node_score };
        self.node.search_features(&feature_search, self.workspace)
    }

    #[inline(never)]
    fn visit_additive<S: AdditiveScorer>(self, scorer: &S) -> Result<()> {
        let (splitter, NodeVisit { node, search, .. }) = (self.splitter, self.node);
        let (accumulator, rows) =
            (scorer.get_accumulator(), &node.partition.rows[node.range.clone()]);
        let total = self.total.get_slice(accumulator.get_slot_count())?;
        bytemuck::fill_zeroes(total);
        accumulator.add_node(total, rows, node.stats);
        let cached = node.histograms.iter_features();
        let cached_count = cached
            .filter(|&feature| node.active_features.contains_feature(feature as usize))
            .count();
        let needs_labels = splitter.reads_on_demand
            || node.active_features.count_intersection(&splitter.binned_features) > cached_count;
        let config: &KernelConfig = &splitter.options.kernel;
        let feature_search = AdditiveSearch {
            data: splitter.data,
            features: splitter.features,
            config,
            node,
            row_set: self.node.row_set,
            node_score: scorer.compute_score(total),
            scored: ScoredNode { search, scorer, total },
            labels: NodeLabels::new(
                accumulator,
                if needs_labels { rows } else { &[] },
                self.labels,
                config.simd,
            )?,
        };
        self.node.search_features(&feature_search, self.workspace)
    }
}
