//! The exact search of one node: over its merged histograms, refined where a bin could still win.

use super::bin_stats::ValueTable;
use super::binning::get_single_value;
use super::layout::FitPlan;
use super::messages::BinSelection;
use super::node_totals::NodeTotals;
use super::open_node::OpenNode;
use crate::criterion::{Criterion, MonotonicConstraint, Score, merge_stats, with_criterion};
use crate::data::{Dataset, Target};
use crate::error::Result;
use crate::split::{
    AggregatedFeature, AggregatedSearch, BranchSize, CandidateKind, CandidateSelector, NodeSearch,
    SplitCandidate,
};
use crate::tree::Split;
use crate::util::context::ExecutionContext;

pub struct RefinedSearch {
    pub node: OpenNode,
    features: Vec<FeatureState>,
    /// The feature of the best split so far.
    best_feature: Option<usize>,
}

#[derive(Default)]
struct FeatureState {
    histogram: Vec<f64>,
    /// The distinct values of the bins that were fetched last, and of those around `candidate`.
    table: ValueTable,
    /// The bins that may contain a better threshold, each with a lower bound on its score.
    bounds: Vec<(usize, Score)>,
    candidate: Option<SplitCandidate>,
    /// The value of each coordinate of `candidate`. NaN for a range of values.
    item_values: Vec<f64>,
    /// The bins whose values are needed to compute the threshold of `candidate`.
    unresolved_neighbors: Vec<usize>,
    /// The table has changed since the last search.
    is_stale: bool,
}

impl RefinedSearch {
    pub fn new(node: OpenNode, histograms: Vec<Vec<f64>>, plan: &FitPlan) -> Result<Self> {
        let make_state =
            |histogram| FeatureState { histogram, is_stale: true, ..Default::default() };
        let features = histograms.into_iter().map(make_state).collect();
        let mut search = Self { node, features, best_feature: None };
        search.search_features(plan, true)?;
        Ok(search)
    }

    /// Each bin whose values are still needed, as its feature and index, most promising first.
    pub fn list_live_bins(&self) -> Vec<(usize, usize)> {
        let mut bins = Vec::new();
        for (feature, state) in self.features.iter().enumerate() {
            bins.extend(state.bounds.iter().map(|&(bin, bound)| (bound.cost, feature, bin)));
            let neighbors = state.unresolved_neighbors.iter();
            let neighbors = neighbors.filter(|_| self.best_feature == Some(feature));
            bins.extend(neighbors.map(|&bin| (f64::NEG_INFINITY, feature, bin)));
        }
        bins.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut seen = std::collections::HashSet::new();
        bins.into_iter()
            .map(|(_, feature, bin)| (feature, bin))
            .filter(|&key| seen.insert(key))
            .collect()
    }

    pub fn get_bin_row_count(&self, feature: usize, bin: usize, plan: &FitPlan) -> usize {
        let width = plan.stats_layout.get_width();
        plan.stats_layout.get_row_count(&self.features[feature].histogram[bin * width..][..width])
    }

    /// Adds the response to `selection`, whose bins ascend. Call `search_features` afterwards.
    pub fn add_values(
        &mut self,
        selection: &BinSelection,
        table: ValueTable,
        plan: &FitPlan,
    ) -> Result<()> {
        let state = &mut self.features[selection.feature];
        state.bounds.retain(|(bin, _)| selection.bins.binary_search(bin).is_err());
        state.table = match state.table.values.is_empty() {
            true => table,
            false => ValueTable::merge_tables(&[&state.table, &table], plan.stats_layout)?,
        };
        state.is_stale = true;
        Ok(())
    }

    /// Searches each feature whose values have changed, and drops the bins that can no longer win.
    pub fn search_features(&mut self, plan: &FitPlan, needs_bounds: bool) -> Result<()> {
        let (node, criterion, layout) = (&self.node, plan.scoring.criterion, plan.stats_layout);
        let empty_data =
            Dataset::from_labels(Target::Numbers(&[]), layout.is_weighted.then(Vec::new));
        let tolerance = with_criterion!(criterion, C => C::compute_tolerance(&empty_data, &node.stats, node.row_count));
        let search = NodeSearch {
            size: BranchSize::from_stats(&node.stats, node.row_count),
            constraints: plan.get_constraints(),
            tolerance,
            needs_all_features: plan.scoring.needs_all_features(),
            gain_per_weight: f64::INFINITY,
            context: &ExecutionContext::new_serial(),
        };
        for (feature, state) in self.features.iter_mut().enumerate().filter(|(_, s)| s.is_stale) {
            let direction = plan.options.policy.get_direction(feature);
            let input = AggregatedSearch {
                search: &search,
                options: &plan.options,
                criterion,
                class_count: layout.class_count,
                stats: &node.stats,
                kind: plan.get_kind(feature),
                monotonic: MonotonicConstraint { direction, bounds: node.value_bounds },
                needs_bounds,
            };
            state.search_feature(feature, &input, plan)?;
        }
        let candidates = Vec::from_iter(self.features.iter().filter_map(|s| s.candidate.clone()));
        let best = CandidateSelector::new(&candidates, plan.scoring, tolerance).select_best();
        let best = best.map(|index| &candidates[index]);
        self.best_feature = best.map(|candidate| candidate.feature as usize);
        for state in &mut self.features {
            let incumbent = if search.needs_all_features { state.candidate.as_ref() } else { best };
            if let Some(incumbent) = incumbent {
                state
                    .bounds
                    .retain(|&(_, bound)| !incumbent.score.is_better_than(bound, tolerance));
            }
        }
        Ok(())
    }

    /// The best split, once no bin is live, with the value of each of its coordinates.
    pub fn take_best_split(&mut self) -> Option<(SplitCandidate, Vec<f64>)> {
        let state = &mut self.features[self.best_feature?];
        Some((state.candidate.take()?, std::mem::take(&mut state.item_values)))
    }

    /// By branch of `split`, which is the best one. Requires `StatsLayout::has_class_counts`.
    pub fn compute_child_totals(&self, split: &Split, plan: &FitPlan) -> Vec<NodeTotals> {
        let (feature, width) = (split.feature as usize, plan.stats_layout.get_width());
        let edges = plan.table.bin_edges[feature].as_deref();
        let mut counts = vec![0.0; split.get_branch_count() * width];
        self.features[feature].visit_items(edges, plan, |bin, value, stats| {
            // No threshold is inside a range of values, so its upper edge stands for all of them.
            let value = match (value, edges) {
                (Some(value), Some(edges)) if value.is_nan() => edges[bin],
                _ => value.unwrap_or(f64::NAN),
            };
            merge_stats(&mut counts[split.find_branch(value) * width..][..width], stats);
        });
        counts.chunks_exact(width).map(NodeTotals::from_class_counts).collect()
    }

    /// By feature.
    pub fn into_histograms(self) -> Vec<Vec<f64>> {
        self.features.into_iter().map(|state| state.histogram).collect()
    }
}

impl FeatureState {
    fn search_feature(
        &mut self,
        feature: usize,
        input: &AggregatedSearch,
        plan: &FitPlan,
    ) -> Result<()> {
        let edges = plan.table.bin_edges[feature].as_deref();
        let (items, item_bins) = self.list_items(edges, input.stats.value, plan);
        let result = input.search_feature(&items)?;
        self.bounds.extend(result.bounds.into_iter().map(|(item, bound)| (item_bins[item], bound)));
        self.candidate =
            result.candidate.map(|best| SplitCandidate { feature: feature as u32, ..best });
        let neighbors = match self.candidate.as_ref().map(|candidate| &candidate.kind) {
            Some(CandidateKind::Ranges(all)) => all[0].map(|item| item as usize).to_vec(),
            _ => Vec::new(),
        };
        let unresolved = neighbors.iter().filter(|&&item| items.values[item].is_nan());
        self.unresolved_neighbors = unresolved.map(|&item| item_bins[item]).collect();
        // The other fetched bins have lost, so the memory of a search doesn't grow with its rounds.
        if let Some(edges) = edges {
            let contains_value = |bin: usize, value: f64| {
                value <= edges[bin] && (bin == 0 || value > edges[bin - 1])
            };
            self.table.retain_values(plan.stats_layout, |value| {
                neighbors.iter().any(|&item| contains_value(item_bins[item], value))
            });
        }
        (self.item_values, self.is_stale) = (items.values, false);
        Ok(())
    }

    /// The items of `visit_items`, and the bin of each.
    fn list_items(
        &self,
        edges: Option<&[f64]>,
        center: f64,
        plan: &FitPlan,
    ) -> (AggregatedFeature, Vec<usize>) {
        let (layout, mut items, mut item_bins) =
            (plan.stats_layout, AggregatedFeature::default(), Vec::new());
        self.visit_items(edges, plan, |bin, value, stats| {
            layout.visit_groups(stats, center, |target, weight| {
                items.targets.push(target);
                items.weights.push(weight);
            });
            items.values.extend(value);
            items.row_counts.push(layout.get_row_count(stats));
            items.group_ends.push(items.targets.len());
            item_bins.push(bin);
        });
        (items, item_bins)
    }

    /// Visits the non-empty bins, with those of `table` expanded to their values. `add_item` takes
    /// the bin, the value (NaN for a range, `None` for missing values) and the statistics.
    fn visit_items(
        &self,
        edges: Option<&[f64]>,
        plan: &FitPlan,
        mut add_item: impl FnMut(usize, Option<f64>, &[f64]),
    ) {
        let layout = plan.stats_layout;
        let missing_bin = self.histogram.len() / layout.get_width() - 1;
        let mut values = self.table.iter_values(layout.get_width()).peekable();
        let bins = self.histogram.chunks_exact(layout.get_width()).enumerate();
        for (bin, stats) in bins.filter(|(_, stats)| layout.get_row_count(stats) > 0) {
            match edges {
                _ if bin == missing_bin => add_item(bin, None, stats),
                None => add_item(bin, Some(bin as f64), stats),
                Some(edges) if values.peek().is_some_and(|entry| entry.0 <= edges[bin]) => {
                    while let Some((value, stats)) = values.next_if(|entry| entry.0 <= edges[bin]) {
                        add_item(bin, Some(value), stats);
                    }
                }
                Some(edges) => {
                    add_item(bin, get_single_value(edges, bin).or(Some(f64::NAN)), stats)
                }
            }
        }
    }
}
