//! Scores the training rows with a small gradient-boosted model, for two classes or regression.
//!
//! The scores have less noise than the targets, so where the signal is weak, a tree that is grown on
//! them chooses better splits. Only the splits are retained: its values come from the targets.

use super::growth::CandidateTrainer;
use super::loss::route_rows;
use super::search_space::Growth;
use crate::data::{Dataset, Target};
use crate::error::Result;
use crate::impurity::CriterionKind;
use crate::options::Options;
use crate::util::memory;

pub const ROUND_COUNT: usize = 25;
const LEARNING_RATE: f64 = 0.25;
/// Each tree is grown on half of the patterns. A large table needs a smaller fraction.
const MAX_SAMPLE_SIZE: f64 = 8000.0;
const MIN_SAMPLE_FRACTION: f64 = 0.15;
const MAX_DEPTH: usize = 3;
/// In observations.
const MIN_LEAF_SIZE: usize = 10;
/// The L2 penalty on a leaf's value, in observations of maximum curvature.
const L2_PENALTY: f64 = 25.0;
/// The fraction of its residual that is added to a row's score, so that a tree can also find what
/// the boosted model missed.
const RESIDUAL_FRACTION: f64 = 0.15;

/// A score for each row, on a scale where squared error approximates the log-likelihood. Trees are
/// grown on the rows of `training` that have a positive weight in `weighted`.
pub fn compute_scores(
    trainer: &CandidateTrainer,
    growth: Growth,
    training: &Dataset,
    weighted: &Dataset,
) -> Result<Vec<f64>> {
    let training_weights = weighted.weights.as_deref().unwrap_or_default();
    let growth =
        Growth { criterion: CriterionKind::SquaredError, min_leaf_size: MIN_LEAF_SIZE, ..growth };
    let CandidateTrainer { options, observations, context, .. } = *trainer;
    let (target, row_count) = (training.target, training.get_row_count());
    let is_regression = target.get_class_count() == 0;
    let mut rows = memory::collect_vec(0..row_count)?;
    rows.retain(|&row| training_weights[row] > 0.0);
    let total_weight: f64 = training_weights.iter().sum();
    let mean = rows
        .iter()
        .map(|&row| training_weights[row] / total_weight * target.get_value(row))
        .sum::<f64>();
    // Each row's prediction: a number, or the odds of class 1.
    let initial = if is_regression { mean } else { (mean / (1.0 - mean).max(1e-12)).max(1e-12) };
    let mut predictions = memory::collect_vec((0..row_count).map(|_| initial))?;
    let compute_mean_and_variance = |prediction: f64| {
        let probability = prediction / (1.0 + prediction);
        if is_regression {
            (prediction, 1.0)
        } else {
            (probability, probability / (1.0 + prediction))
        }
    };
    let penalty = L2_PENALTY * observations.mean_weight * if is_regression { 1.0 } else { 0.25 };
    let tree_options =
        Options { max_depth: MAX_DEPTH, kernel: options.kernel.clone(), ..Options::default() };
    let pattern_count = observations.patterns.iter_patterns().count() as f64;
    let sample_fraction = (MAX_SAMPLE_SIZE / pattern_count).clamp(MIN_SAMPLE_FRACTION, 0.5);
    let mut residuals: Vec<f64> = memory::allocate_zeroed(row_count)?;
    for round in 0..ROUND_COUNT as u64 {
        for &row in &rows {
            residuals[row] = target.get_value(row) - compute_mean_and_variance(predictions[row]).0;
        }
        let seed = options.seed.wrapping_add(round << 32);
        let is_sampled = |row| {
            training_weights[row] > 0.0
                && observations.patterns.draw_uniform(row, seed) < sample_fraction
        };
        if !rows.iter().any(|&row| is_sampled(row)) {
            continue;
        }
        let residual_data = training.replace_target(Target::Numbers(&residuals))?;
        let tree =
            trainer.build_greedy_tree(growth, &residual_data, is_sampled, tree_options.clone())?;
        let leaf_ids = route_rows(&tree, training, rows.iter().copied(), context)?;
        let mut sums = vec![[0.0, penalty]; tree.get_nodes().len()];
        for (&row, &leaf) in rows.iter().zip(&leaf_ids) {
            sums[leaf as usize][0] += training_weights[row] * residuals[row];
            sums[leaf as usize][1] +=
                training_weights[row] * compute_mean_and_variance(predictions[row]).1;
        }
        let steps = sums.iter().map(|[gradient, curvature]| LEARNING_RATE * gradient / curvature);
        let steps: Vec<f64> = steps
            .map(|step| if is_regression { step } else { step.clamp(-1.0, 1.0).exp() })
            .collect();
        for (&row, &leaf) in rows.iter().zip(&leaf_ids) {
            let (prediction, step) = (predictions[row], steps[leaf as usize]);
            predictions[row] = if is_regression { prediction + step } else { prediction * step };
        }
    }
    for (row, prediction) in predictions.iter_mut().enumerate() {
        let (mean, variance) = compute_mean_and_variance(*prediction);
        let residual = RESIDUAL_FRACTION * (target.get_value(row) - mean);
        // The arcsine transform gives a proportion constant variance.
        *prediction = if is_regression {
            mean + residual
        } else {
            mean.sqrt().asin() + residual / (2.0 * variance.sqrt())
        };
    }
    Ok(predictions)
}
