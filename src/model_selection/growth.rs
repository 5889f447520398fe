//! Grows one candidate tree, on the training rows of a fold or on all rows.

use super::distillation;
use super::loss::{
    HeldOutRows, NodeLosses, ScoringRule, compute_class_losses, compute_regression_losses,
    route_rows,
};
use super::sampling::{Fold, Observations};
use super::search_space::{Growth, GrowthMethod};
use crate::builder::TreeBuilder;
use crate::builder::lookahead::{self, Variant};
use crate::data::{Dataset, Target};
use crate::error::Result;
use crate::impurity::CriterionKind;
use crate::index::ColumnIndex;
use crate::options::{Options, Pruning};
use crate::partition::DataPartition;
use crate::prune::PruningPath;
use crate::split::SplitScoring;
use crate::tree::{DecisionPolicy, Header, TargetRange, Task, Tree};
use crate::util::context::ExecutionContext;
use crate::util::memory;

#[derive(Clone, Copy)]
pub struct CandidateTrainer<'a> {
    pub data: &'a Dataset<'a>,
    pub index: &'a ColumnIndex<'a>,
    pub options: &'a Options,
    pub observations: &'a Observations,
    pub context: &'a ExecutionContext<'a>,
}

/// A tree that is neither smoothed nor pruned.
pub struct GrownTree {
    pub tree: Tree,
    /// For regression, the range of each node's targets. It may be empty.
    pub target_ranges: Vec<TargetRange>,
    /// The gain of each node's split, if it was measured on something other than the targets.
    pub gains: Option<Vec<f64>>,
}

impl CandidateTrainer<'_> {
    /// Converts a smoothing in observations to units of weight.
    pub fn scale_smoothing(&self, smoothing: f64) -> f64 {
        (smoothing * self.observations.mean_weight * self.data.weight_unit).min(1e300)
    }

    /// In the units of `Dataset::weights`. Zero if `growth` has no MDL penalty.
    fn get_mdl_weight(&self, growth: Growth) -> f64 {
        let use_mdl_penalty = growth.method == GrowthMethod::Greedy { use_mdl_penalty: true };
        if use_mdl_penalty { self.observations.effective_weight } else { 0.0 }
    }

    /// An upper bound on the progress that `grow_tree` reports.
    pub fn count_work(&self, growth: Growth) -> usize {
        let extra_passes = match growth.method {
            GrowthMethod::Greedy { .. } => 0,
            GrowthMethod::Distilled => distillation::ROUND_COUNT / 2,
            GrowthMethod::Lookahead { .. } => lookahead::PROGRESS_FACTOR,
        };
        self.observations.patterns.rows.len() * (1 + extra_passes)
    }

    /// Without a `fold`, the tree is grown on all rows.
    pub fn grow_tree(&self, growth: Growth, fold: Option<&Fold>) -> Result<GrownTree> {
        let Self { data, options, context, .. } = *self;
        let weights = (0..data.get_row_count()).map(|row| {
            fold.map_or_else(|| data.get_weight(row), |fold| fold.training_weights[row])
        });
        let weighted = Dataset { weights: Some(memory::collect_vec(weights)?), ..*data };
        // Equal weights allow faster kernels, and only counts are divided between the folds.
        let training = if self.observations.counts.is_some() { &weighted } else { data };
        let is_selected = |row| weighted.get_weight(row) > 0.0;
        let route_all_rows = |tree: &Tree| route_rows(tree, data, 0..data.get_row_count(), context);
        let (tree, gains, mut leaf_ids);
        if growth.method == GrowthMethod::Distilled {
            let scores = distillation::compute_scores(self, growth, training, &weighted)?;
            let policy = DecisionPolicy {
                monotonic: options.policy.monotonic.clone(),
                ..DecisionPolicy::default()
            };
            let scored_tree = self.build_greedy_tree(
                Growth { criterion: CriterionKind::SquaredError, ..growth },
                &training.replace_target(Target::Numbers(&scores))?,
                is_selected,
                Options { policy, value_bounds: None, ..options.clone() },
            )?;
            let nodes = scored_tree.get_nodes().iter();
            gains = Some(memory::collect_vec(nodes.map(|node| scored_tree.get_gain(node)))?);
            leaf_ids = route_all_rows(&scored_tree)?;
            let task = Task::new(data.target.get_class_count());
            let header = Header {
                policy: options.policy.clone(),
                ..Header::new(task, growth.criterion, data.columns.len())
            };
            tree = scored_tree.recount_with_header(header, &leaf_ids, &weighted)?;
        } else {
            let greedy = self.build_greedy_tree(growth, training, is_selected, options.clone())?;
            tree = self.run_lookahead(greedy, growth, training, is_selected, fold.is_some())?;
            (gains, leaf_ids) = (None, Vec::new());
        }
        let mut target_ranges = Vec::new();
        if tree.get_class_count() == 0 && options.pruning == Some(Pruning::Auto) {
            if leaf_ids.is_empty() {
                leaf_ids = route_all_rows(&tree)?;
            }
            target_ranges = tree.compute_target_ranges(&leaf_ids, &weighted)?;
        }
        Ok(GrownTree { tree, target_ranges, gains })
    }

    /// Runs Hunt's algorithm on the rows of `data` that satisfy `is_selected`.
    pub fn build_greedy_tree(
        &self,
        growth: Growth,
        data: &Dataset,
        is_selected: impl Fn(usize) -> bool,
        options: Options,
    ) -> Result<Tree> {
        let Self { index, context, .. } = *self;
        let options = self.limit_leaf_size(options, growth, data, &is_selected);
        let mut mdl_weight = self.get_mdl_weight(growth);
        let altered_data = options.policy.apply_cost_factors(data)?;
        if let Some(altered) = &altered_data {
            // Unequal cost factors reduce the effective sample size.
            let rows = (0..data.get_row_count()).filter(|&row| is_selected(row));
            let squares = rows.map(|row| altered.get_weight(row).powi(2) / data.get_weight(row));
            mdl_weight *= squares.sum::<f64>() / sum_weights(altered, &is_selected);
        }
        let data = altered_data.as_ref().unwrap_or(data);
        let scoring = SplitScoring { criterion: growth.criterion, mdl_weight };
        let mut partition = DataPartition::copy_rows(index, data, &is_selected, context)?;
        let builder =
            TreeBuilder::new(data, &index.features, &partition, &options, scoring, context);
        let mut root = builder.create_root(&partition.as_slice()?)?;
        if let Some(feature) = growth.excluded_feature {
            root.active_features.remove_feature(feature);
        }
        builder.build_subtree(root, partition)
    }

    /// Improves `tree`, the result of `build_greedy_tree`, if `growth` uses the lookahead search.
    fn run_lookahead(
        &self,
        tree: Tree,
        growth: Growth,
        data: &Dataset,
        is_selected: impl Fn(usize) -> bool,
        is_estimate: bool,
    ) -> Result<Tree> {
        let GrowthMethod::Lookahead { includes_error_rate } = growth.method else {
            return Ok(tree);
        };
        let options = self.limit_leaf_size(self.options.clone(), growth, data, &is_selected);
        let altered_data = options.policy.apply_cost_factors(data)?;
        let data = altered_data.as_ref().unwrap_or(data);
        let variant =
            Variant { excluded_feature: growth.excluded_feature, includes_error_rate, is_estimate };
        lookahead::improve_tree(tree, data, is_selected, &options, variant, self.context)
    }

    fn limit_leaf_size(
        &self,
        mut options: Options,
        growth: Growth,
        data: &Dataset,
        is_selected: impl Fn(usize) -> bool,
    ) -> Options {
        let observations = self.observations;
        if growth.min_leaf_size > 1 && observations.counts.is_some() {
            let fraction = growth.min_leaf_size as f64 * observations.mean_weight
                / sum_weights(data, is_selected);
            options.min_weight_fraction_leaf = options.min_weight_fraction_leaf.max(fraction);
        } else if growth.min_leaf_size > 1 {
            let min_rows = growth.min_leaf_size * observations.rows_per_observation;
            options.min_samples_leaf = options.min_samples_leaf.max(min_rows);
        }
        options
    }
}

fn sum_weights(data: &Dataset, is_selected: impl Fn(usize) -> bool) -> f64 {
    (0..data.get_row_count()).filter(|&row| is_selected(row)).map(|row| data.get_weight(row)).sum()
}

impl GrownTree {
    /// One `NodeLosses` for each of `smoothings`, which are in units of weight.
    pub(super) fn compute_losses(
        &self,
        held_out: &HeldOutRows,
        smoothings: &[f64],
        rule: ScoringRule,
        context: &ExecutionContext,
    ) -> Result<Vec<NodeLosses>> {
        if self.tree.get_class_count() > 0 {
            return compute_class_losses(&self.tree, held_out, smoothings, rule, context);
        }
        compute_regression_losses(&self.tree, held_out, smoothings, &self.target_ranges, context)
    }

    /// The order in which splits are pruned: by their reduction of `losses`, or else of impurity.
    pub(super) fn compute_path(&self, losses: Option<&NodeLosses>) -> Result<PruningPath> {
        match (&self.gains, losses) {
            (Some(gains), _) => PruningPath::from_gains(&self.tree, gains),
            (None, Some(losses)) => {
                PruningPath::from_gains(&self.tree, &losses.compute_gains(&self.tree)?)
            }
            (None, None) => PruningPath::new(&self.tree),
        }
    }
}
