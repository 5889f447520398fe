//! The loop over the features of one node: sampling, parallel tasks and the shared incumbent.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::candidate::{CandidateKind, SplitCandidate};
use super::feature_sampler::FeatureSampler;
use super::feature_search::{FeatureBuffers, FeatureSearch, SearchNode};
use super::gain_bounds::GainBounder;
use super::node_search::{FeatureBest, NodeSearch};
use crate::criterion::{MAX_AMPLIFICATION, MonotonicConstraint, Score};
use crate::error::Result;
use crate::index::{FeatureMask, RowSet};
use crate::kernel::Kernel;
use crate::options::{Options, SplitterKind};
use crate::util::memory::{Buffer, ObjectPool};

#[derive(Default)]
pub struct VisitWorkspace {
    features: Vec<u32>,
    sampler: FeatureSampler,
    gain_bounds: Buffer,
    buffers: FeatureBuffers,
    pub result: SplitSearchResult,
}

#[derive(Default)]
pub struct SplitSearchResult {
    /// In ascending order of feature.
    pub candidates: Vec<SplitCandidate>,
    pub constant_features: Vec<u32>,
    /// See `FeatureBuffers::sorted_count`.
    pub sorted_count: usize,
}

pub struct NodeVisit<'a> {
    pub options: &'a Options,
    pub node: &'a SearchNode<'a>,
    pub row_set: RowSet<'a>,
    pub search: NodeSearch<'a>,
    /// No split has a higher gain, so one that attains it ends the search.
    pub max_gain: f64,
    pub bounder: Option<GainBounder<'a>>,
    /// Including those that are not active.
    pub feature_count: usize,
    pub features_per_task: usize,
    /// `None` if there are none.
    pub quantized_features: Option<&'a FeatureMask>,
    pub task_buffers: &'a ObjectPool<FeatureBuffers>,
    /// The bits of the highest gain that any task has found. It excludes only splits that are worse
    /// by more than rounding error, so the result doesn't depend on the order of the tasks.
    pub best_gain: AtomicU64,
}

impl NodeVisit<'_> {
    pub fn search_features(
        &self,
        search: &dyn FeatureSearch,
        workspace: &mut VisitWorkspace,
    ) -> Result<()> {
        let VisitWorkspace { features, sampler, gain_bounds, buffers, result } = workspace;
        let SearchNode { active_features, seed, .. } = *self.node;
        result.candidates.clear();
        result.constant_features.clear();
        result.sorted_count = 0;
        let Some(max_features) = self.options.max_features else {
            active_features.list_features(features)?;
            return self.search_listed_features(search, features, gain_bounds, buffers, result);
        };
        let mut draws = sampler.start_node(self.feature_count, max_features, seed)?;
        let is_active = |feature| active_features.contains_feature(feature);
        while result.candidates.is_empty() && draws.draw_features(is_active, features)? {
            self.search_listed_features(search, features, gain_bounds, buffers, result)?;
        }
        Ok(())
    }

    fn search_listed_features(
        &self,
        search: &dyn FeatureSearch,
        features: &mut Vec<u32>,
        gain_bounds: &mut Buffer,
        buffers: &mut FeatureBuffers,
        result: &mut SplitSearchResult,
    ) -> Result<()> {
        if let Some(quantized) = self.quantized_features {
            // The other features go first, since a high incumbent leaves few ranges to sort.
            let is_quantized = |feature: &mut u32| quantized.contains_feature(*feature as usize);
            let quantized: Vec<u32> = features.extract_if(.., is_quantized).collect();
            self.search_in_tasks(search, features, buffers, result)?;
            self.search_in_tasks(
                search,
                &self.select_quantized_features(search, &quantized)?,
                buffers,
                result,
            )?;
            result.candidates.sort_by_key(|candidate| candidate.feature);
            return Ok(());
        }
        if let Some(bounder) = &self.bounder
            && features.len() > 1
        {
            let bounds = gain_bounds.get_slice(features.len())?;
            self.compute_gain_bounds(bounder, features, bounds, buffers)?;
            return self.search_within_bounds(search, (features, bounds), buffers, result);
        }
        self.search_in_tasks(search, features, buffers, result)
    }

    fn compute_gain_bounds(
        &self,
        bounder: &GainBounder,
        features: &[u32],
        bounds: &mut [f64],
        buffers: &mut FeatureBuffers,
    ) -> Result<()> {
        self.options.kernel.record_kernel(Kernel::GainBounds);
        let chunk_size = self.features_per_task.next_multiple_of(bounder.get_lane_count());
        if features.len() <= chunk_size {
            return bounder.bound_features(features, bounds, &mut buffers.bounds);
        }
        self.options.kernel.record_kernel(Kernel::FeatureTasks);
        let chunks = features.chunks(chunk_size).zip(bounds.chunks_mut(chunk_size));
        let results = self.search.context.map_items(chunks, |(features, bounds)| {
            self.task_buffers.with_object(|buffers| {
                bounder.bound_features(features, bounds, &mut buffers.bounds)
            })
        });
        results.map(drop)
    }

    /// Searches the feature with the highest finite bound, and then those that could match its gain.
    fn search_within_bounds(
        &self,
        search: &dyn FeatureSearch,
        (features, bounds): (&mut Vec<u32>, &mut [f64]),
        buffers: &mut FeatureBuffers,
        result: &mut SplitSearchResult,
    ) -> Result<()> {
        // Non-negative floats have the order of their bits.
        let get_key = |bound: f64| if bound.is_finite() { bound.to_bits() + 1 } else { 0 };
        let max_key = bounds.iter().map(|&bound| get_key(bound)).max().unwrap_or(0);
        if let Some(index) = bounds.iter().position(|&bound| get_key(bound) == max_key) {
            self.search_chunk(search, &features[index..=index], buffers, result)?;
            bounds[index] = f64::NEG_INFINITY;
        }
        if let [first] = &result.candidates[..] {
            self.best_gain.fetch_max(first.gain.to_bits(), Relaxed);
        }
        let (min_gain, mut bounds) = (self.compute_min_gain(), bounds.iter());
        features.retain(|_| bounds.next().is_some_and(|&bound| bound >= min_gain));
        self.search_in_tasks(search, features, buffers, result)?;
        result.candidates.sort_by_key(|candidate| candidate.feature);
        Ok(())
    }

    #[inline(always)]
    fn search_in_tasks(
        &self,
        search: &dyn FeatureSearch,
        features: &[u32],
        buffers: &mut FeatureBuffers,
        result: &mut SplitSearchResult,
    ) -> Result<()> {
        if features.len() <= self.features_per_task {
            return self.search_chunk(search, features, buffers, result);
        }
        self.options.kernel.record_kernel(Kernel::FeatureTasks);
        let results =
            self.search.context.map_items(features.chunks(self.features_per_task), |features| {
                let mut result = SplitSearchResult::default();
                self.task_buffers.with_object(|buffers| {
                    self.search_chunk(search, features, buffers, &mut result)
                })?;
                Ok(result)
            })?;
        for task_result in results {
            result.candidates.try_reserve(task_result.candidates.len())?;
            result.constant_features.try_reserve(task_result.constant_features.len())?;
            result.candidates.extend(task_result.candidates);
            result.constant_features.extend(task_result.constant_features);
            result.sorted_count += task_result.sorted_count;
        }
        Ok(())
    }

    /// Those of `features`, which are quantized, that could have the best split.
    fn select_quantized_features(
        &self,
        search: &dyn FeatureSearch,
        features: &[u32],
    ) -> Result<Vec<u32>> {
        let node_score = search.compute_node_score();
        let max_gains =
            self.search.context.map_items(features.chunks(self.features_per_task), |features| {
                self.task_buffers.with_object(|buffers| {
                    let bound_feature = |&feature: &u32| {
                        let mut best = self.make_best();
                        self.prepare_feature(feature, node_score, &mut best);
                        let [gain, max_gain] =
                            search.bound_feature(feature as usize, buffers, &mut best)?;
                        self.best_gain.fetch_max(gain.to_bits(), Relaxed);
                        Ok(max_gain)
                    };
                    features.iter().map(bound_feature).collect::<Result<Vec<_>>>()
                })
            })?;
        let (min_gain, pairs) =
            (self.compute_min_gain(), features.iter().zip(max_gains.into_iter().flatten()));
        Ok(pairs
            .filter(|&(_, max_gain)| max_gain >= min_gain)
            .map(|(&feature, _)| feature)
            .collect())
    }

    /// A split with less gain is worse than one that is known.
    #[inline(always)]
    fn compute_min_gain(&self) -> f64 {
        f64::from_bits(self.best_gain.load(Relaxed))
            - 8.0 * MAX_AMPLIFICATION * self.search.tolerance.absolute
    }

    fn make_best(&self) -> FeatureBest {
        let monotonic = MonotonicConstraint { direction: 0, bounds: self.node.value_bounds };
        FeatureBest { incumbent: Score::WORST, monotonic, random_seed: None, candidate: None }
    }

    /// Sets the inputs of the search of `feature`.
    #[inline(always)]
    fn prepare_feature(&self, feature: u32, node_score: Score, best: &mut FeatureBest) {
        let min_gain = self.compute_min_gain();
        if min_gain > 0.0 && node_score.cost - min_gain < best.incumbent.cost {
            best.incumbent = Score::new(node_score.cost - min_gain, 0.0);
        }
        best.monotonic.direction = self.options.policy.get_direction(feature as usize);
        if self.options.splitter == SplitterKind::Random {
            best.random_seed =
                Some(self.node.seed ^ fastrand::Rng::with_seed(feature.into()).u64(..));
        }
    }

    /// Searches `features`, which ascend. Each must improve on the best split of those before it.
    fn search_chunk(
        &self,
        search: &dyn FeatureSearch,
        features: &[u32],
        buffers: &mut FeatureBuffers,
        result: &mut SplitSearchResult,
    ) -> Result<()> {
        let (node_score, mut best) = (search.compute_node_score(), self.make_best());
        let shares_gain = self.node.range.len() > 1 << 8;
        result.constant_features.try_reserve(features.len())?;
        for &feature in features {
            self.prepare_feature(feature, node_score, &mut best);
            if !search.search_feature(feature as usize, buffers, &mut best)? {
                result.constant_features.push(feature);
            }
            let Some(candidate) = &mut best.candidate else { continue };
            (candidate.feature, candidate.gain) =
                (feature, self.search.compute_gain(node_score, candidate.score));
            let margin = candidate.score.compute_margin(node_score, self.search.tolerance);
            let is_unbeatable = candidate.gain >= self.max_gain - margin / 2.0;
            let is_incumbent = !self.search.needs_all_features
                && !matches!(candidate.kind, CandidateKind::IsMissing);
            if is_incumbent {
                best.incumbent = candidate.score;
            }
            if is_incumbent && shares_gain {
                self.best_gain.fetch_max(candidate.gain.to_bits(), Relaxed);
            }
            result.candidates.try_reserve(1)?;
            result.candidates.extend(best.candidate.take());
            if is_incumbent && is_unbeatable {
                break;
            }
        }
        result.sorted_count += std::mem::take(&mut buffers.sorted_count);
        Ok(())
    }
}
