//! Chooses how a tree is grown, smoothed and pruned, by cross-validation.
//!
//! `sampling` finds the independent observations and draws the folds. `search` grows each candidate
//! of `search_space` on each fold, and `loss` scores its nodes. The result is a `Settings`.

mod curve;
mod distillation;
mod exact_fit;
mod growth;
mod loss;
mod sampling;
mod search;
mod search_space;

use crate::data::{Dataset, Target};
use crate::error::Result;
use crate::index::ColumnIndex;
use crate::options::{FoldOptions, Options, Pruning};
use crate::tree::Tree;
use crate::util::context::ExecutionContext;
use curve::ValidationCurve;
use growth::{CandidateTrainer, GrownTree};
use loss::HeldOutRows;
use sampling::{Folds, Observations};
use search::Search;
use search_space::{DataSummary, Growth, Objective, SearchSpace};

/// One subtree on the pruning path, and its mean loss on held-out rows.
#[derive(Clone, Copy, Debug)]
pub struct CvResult {
    pub alpha: f64,
    pub leaf_count: usize,
    pub loss: f64,
}

/// The result of model selection.
struct Settings {
    growth: Growth,
    /// In units of weight.
    smoothing: f64,
    curve: ValidationCurve,
    objective: Objective,
    evidence: Evidence,
    /// The tree is smoothed, and is pruned by its loss and not by its impurity.
    is_auto: bool,
    /// The target has no noise, so the tree is not pruned.
    is_exact: bool,
}

/// Converts a mean loss to a negative log-likelihood, up to a constant.
#[derive(Clone, Copy)]
struct Evidence {
    is_regression: bool,
    /// The effective sample size of the data.
    observation_count: f64,
    /// The weight of one observation, in the units of `Dataset::weights`.
    effective_weight: f64,
    /// For classes, the loss that corresponds to one nat.
    loss_per_nat: f64,
}

impl Evidence {
    fn new(data: &Dataset, effective_weight: f64, objective: &Objective) -> Self {
        let mut class_weights = vec![0.0; data.target.get_class_count().max(1)];
        for row in 0..data.get_row_count() {
            let class =
                if let Target::Classes { labels, .. } = data.target { labels[row] } else { 0 };
            class_weights[usize::from(class)] += data.get_weight(row);
        }
        // Near the class priors, a change in the Brier score is proportional to one in log-loss.
        let gini = crate::impurity::compute_gini(class_weights.iter().copied());
        let brier_per_nat = (2.0 * gini / (class_weights.len().max(2) - 1) as f64).max(1e-100);
        Self {
            is_regression: data.target.get_class_count() == 0,
            observation_count: class_weights.iter().sum::<f64>() / effective_weight,
            effective_weight,
            loss_per_nat: objective.rule.log_loss_factor
                + objective.rule.brier_factor * brier_per_nat,
        }
    }

    /// The number of distinct observations that `curve` was measured on.
    fn count_observations(&self, curve: &ValidationCurve) -> f64 {
        (curve.get_held_out_weight() / self.effective_weight).min(self.observation_count)
    }

    fn convert_to_nats(&self, loss: f64, curve: &ValidationCurve) -> f64 {
        let count = self.count_observations(curve);
        if !self.is_regression {
            return count * loss / self.loss_per_nat;
        }
        // The noise level is unknown, so the likelihood depends on the ratio between losses.
        let root_loss = curve.get_loss(f64::INFINITY);
        count / 2.0 * if root_loss > 0.0 { (loss / root_loss + 1e-28).ln() } else { loss }
    }
}

/// Selects the settings for `data`, grows a tree on all of it, and applies them.
pub(crate) fn fit_cross_validated(
    data: &Dataset,
    index: &ColumnIndex,
    options: &Options,
    context: &ExecutionContext,
) -> Result<(Tree, Vec<CvResult>)> {
    let observations = &Observations::new(data, index, &options.policy.class_weights, context)?;
    // Each tree copies the options, and doesn't need the folds.
    let tree_options = &Options { folds: FoldOptions::default(), ..options.clone() };
    let trainer = CandidateTrainer { data, index, options: tree_options, observations, context };
    let settings = search_settings(&trainer, &options.folds)?;
    settings.apply_to_tree(trainer.grow_tree(settings.growth, None)?, context)
}

fn search_settings(trainer: &CandidateTrainer, fold_options: &FoldOptions) -> Result<Settings> {
    let CandidateTrainer { data, options, observations, context, .. } = *trainer;
    let summary = DataSummary {
        class_count: data.target.get_class_count(),
        observation_count: observations.sum_counts(&observations.patterns.rows)
            / observations.rows_per_observation as f64,
        pattern_count: observations.patterns.iter_patterns().count(),
    };
    let criterion = options.resolve_criterion(&data.target)?;
    let mut space = SearchSpace::new(options, criterion, &summary);
    let folds =
        Folds::new(data, observations, fold_options, (space.repeat_count, options.seed), context)?;
    let plain_growth = Growth::new_greedy(criterion, false, 1);
    let is_exact = summary.class_count == 0
        && !folds.is_grouped
        && exact_fit::is_noise_free(trainer, plain_growth)?;
    if let Some(clock) = folds.clock.filter(|_| options.pruning == Some(Pruning::Auto)) {
        space.add_growths_without(clock);
    }
    space.add_lookahead(options, criterion, &summary);
    if is_exact {
        (space.growths, space.smoothings) = (vec![plain_growth], &[0.0]);
    }
    space.objective.design_effect = folds.design_effect;
    let evidence = Evidence::new(data, observations.effective_weight, &space.objective);
    let settings =
        Search { trainer, folds: &folds, space: &space, evidence }.find_best_settings()?;
    Ok(Settings { is_exact, ..settings })
}

impl Settings {
    /// Smooths and prunes a tree that was grown as `self.growth` describes. Also returns each
    /// subtree that it chose from.
    fn apply_to_tree(
        &self,
        grown: GrownTree,
        context: &ExecutionContext,
    ) -> Result<(Tree, Vec<CvResult>)> {
        let no_rows = HeldOutRows::new_empty(&grown.tree)?;
        let losses =
            grown.compute_losses(&no_rows, &[self.smoothing], self.objective.rule, context)?;
        let path = grown.compute_path(losses.first().filter(|_| self.is_auto))?;
        let alpha_scale =
            if self.is_auto { self.curve.compute_alpha_scale(&grown.tree) } else { 1.0 };
        // A step is optimal up to the next step's alpha, and is evaluated at the geometric mean.
        let next_alphas = path.steps.iter().skip(1).map(|step| Some(step.alpha)).chain([None]);
        let mut results = crate::util::memory::allocate_capacity(path.steps.len())?;
        results.extend(path.steps.iter().zip(next_alphas).map(|(step, next_alpha)| {
            let alpha = next_alpha.map_or(f64::INFINITY, |next| step.alpha.sqrt() * next.sqrt());
            CvResult {
                alpha: step.alpha,
                leaf_count: step.leaf_count,
                loss: self.curve.get_loss(alpha * alpha_scale),
            }
        }));
        let alpha = if self.is_exact { 0.0 } else { self.select_alpha(&results) };
        let mut tree = grown.tree;
        if self.smoothing > 0.0 {
            tree = tree.apply_smoothing(self.smoothing, &grown.target_ranges)?;
        }
        if self.curve.get_held_out_weight() == 0.0 {
            results.clear();
        }
        Ok((tree.collapse_nodes(|id| path.node_alphas[id] <= alpha)?, results))
    }

    /// The alpha of the smallest subtree whose objective is within rounding error of the minimum.
    fn select_alpha(&self, results: &[CvResult]) -> f64 {
        let compute_objective = |result: &CvResult| {
            self.evidence.convert_to_nats(result.loss, &self.curve)
                + self.objective.compute_penalty(self.growth, result.leaf_count as f64)
        };
        let min_objective = results.iter().map(compute_objective).fold(f64::INFINITY, f64::min);
        let tolerance = 1e-12 * (self.evidence.observation_count + min_objective.abs());
        let best =
            results.iter().rfind(|result| compute_objective(result) <= min_objective + tolerance);
        best.map_or(0.0, |result| result.alpha)
    }
}
