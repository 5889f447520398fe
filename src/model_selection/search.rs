//! Cross-validates each way to grow and smooth a tree, and finds the best.

use super::curve::ValidationCurve;
use super::growth::CandidateTrainer;
use super::loss::HeldOutRows;
use super::sampling::Folds;
use super::search_space::{Growth, GrowthMethod, SearchSpace};
use super::{Evidence, Settings};
use crate::error::Result;
use crate::options::Pruning;

/// A fold needs this many observations to eliminate candidates.
const MIN_ELIMINATION_OBSERVATIONS: f64 = 400.0;
/// A candidate is eliminated when it is this many standard errors behind the best.
const ELIMINATION_Z_SCORE: f64 = 2.0;
/// If a tree leaves less than this fraction of the loss, the targets need no denoising.
const MIN_DISTILLATION_LOSS: f64 = 0.13;
/// A target for which at most this smoothing is best has little noise.
const MAX_LOW_NOISE_SMOOTHING: f64 = 10.0;
/// Leaves of one observation must reduce the loss by this fraction, and by some nats beyond that.
const SINGLETON_MIN_GAIN: f64 = 0.03;
const SINGLETON_MIN_REGRESSION_GAIN: f64 = 0.1;
const SINGLETON_PENALTY: f64 = 5.0;

pub struct Search<'a> {
    pub trainer: &'a CandidateTrainer<'a>,
    pub folds: &'a Folds<'a>,
    pub space: &'a SearchSpace,
    pub(super) evidence: Evidence,
}

/// One way to grow a tree, with a curve for each value of smoothing that is still considered.
struct Candidate {
    growth: Growth,
    smoothings: Vec<f64>,
    curves: Vec<ValidationCurve>,
}

impl Candidate {
    fn new(growth: Growth, smoothings: Vec<f64>) -> Self {
        Self { growth, curves: vec![ValidationCurve::default(); smoothings.len()], smoothings }
    }
}

impl Search<'_> {
    pub(super) fn find_best_settings(&self) -> Result<Settings> {
        let (space, fold_count) = (self.space, self.folds.count_folds());
        let candidates =
            space.growths.iter().map(|&growth| Candidate::new(growth, space.smoothings.to_vec()));
        let mut candidates: Vec<_> = candidates.collect();
        self.estimate_work(&candidates, fold_count, 0);
        let mut evaluated_count = 0;
        if candidates.len() > 1 && fold_count > 1 {
            let completed_work = self.evaluate_first_fold(&mut candidates)?;
            self.estimate_work(&candidates, fold_count - 1, completed_work);
            evaluated_count = 1;
        }
        self.evaluate_folds(&mut candidates, evaluated_count..fold_count)?;
        let best = self.select_candidate(candidates);
        self.try_singleton_leaves(best)
    }

    /// Evaluates `candidates` on the first fold, and removes those that can't be the best. Returns
    /// the work that this took.
    fn evaluate_first_fold(&self, candidates: &mut Vec<Candidate>) -> Result<usize> {
        let is_distilled =
            |candidate: &mut Candidate| candidate.growth.method == GrowthMethod::Distilled;
        let mut distilled: Vec<_> = candidates.extract_if(.., is_distilled).collect();
        self.evaluate_folds(candidates, 0..1)?;
        let is_accurate = |curve: &ValidationCurve| {
            curve
                .iter_steps()
                .any(|step| step.0 < MIN_DISTILLATION_LOSS * curve.get_loss(f64::INFINITY))
        };
        if !candidates.iter().flat_map(|candidate| &candidate.curves).any(is_accurate) {
            self.evaluate_folds(&mut distilled, 0..1)?;
            candidates.append(&mut distilled);
        }
        let work = self.count_work(candidates);
        if self.evidence.count_observations(&candidates[0].curves[0])
            >= MIN_ELIMINATION_OBSERVATIONS
        {
            self.eliminate_candidates(candidates);
        }
        Ok(work)
    }

    /// The work of one fold of each of `candidates`, in rows.
    fn count_work(&self, candidates: &[Candidate]) -> usize {
        candidates.iter().map(|candidate| self.trainer.count_work(candidate.growth)).sum()
    }

    /// Sets the total work to an upper bound, which allows for the final tree.
    fn estimate_work(&self, candidates: &[Candidate], fold_count: usize, completed_work: usize) {
        let work = self.count_work(candidates) * (fold_count + 1) + completed_work;
        self.trainer.context.set_total_work(work);
    }

    /// Adds the folds `fold_indices` to the curves of `candidates`.
    fn evaluate_folds(
        &self,
        candidates: &mut [Candidate],
        fold_indices: std::ops::Range<usize>,
    ) -> Result<()> {
        let context = self.trainer.context;
        let jobs = (0..candidates.len())
            .flat_map(|index| fold_indices.clone().map(move |fold| (index, fold)));
        // The slowest candidates are last, and start first.
        let results = context.map_items(jobs.rev(), |(index, fold)| {
            Ok((index, self.evaluate_fold(&candidates[index], fold)?))
        })?;
        for (index, curves) in results {
            for (total, curve) in candidates[index].curves.iter_mut().zip(&curves) {
                context.check_cancelled()?;
                total.merge_curve(curve)?;
            }
        }
        Ok(())
    }

    /// A curve for each of the candidate's smoothings, or none if the fold is empty.
    fn evaluate_fold(
        &self,
        candidate: &Candidate,
        fold_index: usize,
    ) -> Result<Vec<ValidationCurve>> {
        let Some(fold) = self.folds.build_fold(fold_index)? else {
            return Ok(Vec::new());
        };
        let CandidateTrainer { data, options, context, .. } = *self.trainer;
        let grown = self.trainer.grow_tree(candidate.growth, Some(&fold))?;
        let held_out = HeldOutRows::new(&grown.tree, data, &fold.held_out, context)?;
        let smoothings =
            candidate.smoothings.iter().map(|&smoothing| self.trainer.scale_smoothing(smoothing));
        let losses = grown.compute_losses(
            &held_out,
            &smoothings.collect::<Vec<_>>(),
            self.space.objective.rule,
            context,
        )?;
        let held_out_weight = fold.held_out.iter().map(|pair| pair.1).sum();
        let is_auto = options.pruning == Some(Pruning::Auto);
        let alpha_bits = if is_auto { 8 } else { f64::MANTISSA_DIGITS };
        let build_curve = |losses| {
            context.check_cancelled()?;
            let path = grown.compute_path(is_auto.then_some(losses))?;
            ValidationCurve::from_fold(&grown.tree, &path, losses, held_out_weight, alpha_bits)
        };
        losses.iter().map(build_curve).collect()
    }

    /// The minimum of the objective over alpha, with the loss multiplied by `loss_factor`.
    fn minimize_objective(&self, growth: Growth, curve: &ValidationCurve, loss_factor: f64) -> f64 {
        let root = self.evidence.convert_to_nats(curve.get_loss(f64::INFINITY), curve);
        let objectives = curve.iter_steps().map(|(loss, leaf_count)| {
            self.evidence.convert_to_nats(loss * loss_factor, curve)
                + self.space.objective.compute_penalty(growth, leaf_count)
        });
        let objective = objectives.fold(f64::INFINITY, f64::min);
        objective - growth.get_preference() * (root - objective)
    }

    /// Removes the smoothings and candidates that are significantly worse than the best so far.
    fn eliminate_candidates(&self, candidates: &mut Vec<Candidate>) {
        let objectives = candidates.iter().flat_map(|Candidate { growth, curves, .. }| {
            curves.iter().map(|curve| self.minimize_objective(*growth, curve, 1.0))
        });
        let best = objectives.fold(f64::INFINITY, f64::min);
        // Two good trees differ by less than either differs from the root, or from the targets.
        let curve = &candidates[0].curves[0];
        let root = self.evidence.convert_to_nats(curve.get_loss(f64::INFINITY), curve);
        let noise = if self.evidence.is_regression {
            self.evidence.count_observations(curve) / 2.0
        } else {
            best
        };
        let margin = ELIMINATION_Z_SCORE * (2.0 * (root - best).min(noise).max(0.0) + 4.0).sqrt();
        for candidate in candidates.iter_mut() {
            let pairs = candidate.smoothings.drain(..).zip(candidate.curves.drain(..));
            let is_eliminated = |curve: &ValidationCurve| {
                self.minimize_objective(candidate.growth, curve, 1.0) > best + margin
            };
            (candidate.smoothings, candidate.curves) =
                pairs.filter(|pair| !is_eliminated(&pair.1)).unzip();
        }
        candidates.retain(|candidate| !candidate.curves.is_empty());
    }

    /// The settings with the least objective. A tie goes to the first, which has the least smoothing.
    fn select_candidate(&self, candidates: Vec<Candidate>) -> Settings {
        let settings =
            candidates.into_iter().flat_map(|Candidate { growth, smoothings, curves }| {
                smoothings.into_iter().zip(curves).map(move |(smoothing, curve)| {
                    let objective = self.minimize_objective(growth, &curve, 1.0);
                    (objective, self.build_settings(growth, smoothing, curve))
                })
            });
        let best = settings.reduce(|best, next| if next.0 < best.0 - 1e-6 { next } else { best });
        best.expect("the best candidate is never eliminated").1
    }

    fn build_settings(&self, growth: Growth, smoothing: f64, curve: ValidationCurve) -> Settings {
        Settings {
            growth,
            smoothing: self.trainer.scale_smoothing(smoothing),
            curve,
            objective: self.space.objective,
            evidence: self.evidence,
            is_auto: self.trainer.options.pruning == Some(Pruning::Auto),
            is_exact: false,
        }
    }

    /// One observation is evidence for a leaf only if the target is nearly free of noise. This
    /// allows such leaves if the held-out rows clearly support them.
    fn try_singleton_leaves(&self, best: Settings) -> Result<Settings> {
        let max_smoothing = self.trainer.scale_smoothing(MAX_LOW_NOISE_SMOOTHING);
        if best.growth.min_leaf_size != 2
            || !matches!(best.growth.method, GrowthMethod::Greedy { .. })
            || best.smoothing > max_smoothing
            || self.trainer.options.min_samples_leaf > 1
        {
            return Ok(best);
        }
        let smoothings =
            self.space.smoothings.iter().filter(|&&smoothing| smoothing <= MAX_LOW_NOISE_SMOOTHING);
        let growth = Growth { min_leaf_size: 1, ..best.growth };
        let mut candidates = vec![Candidate::new(growth, smoothings.copied().collect())];
        self.evaluate_folds(&mut candidates, 0..self.folds.count_folds())?;
        let settings = self.select_candidate(candidates);
        let min_gain = if self.evidence.is_regression {
            SINGLETON_MIN_REGRESSION_GAIN
        } else {
            SINGLETON_MIN_GAIN
        };
        let objective =
            self.minimize_objective(growth, &settings.curve, 1.0 + min_gain) + SINGLETON_PENALTY;
        Ok(if objective < self.minimize_objective(best.growth, &best.curve, 1.0) {
            settings
        } else {
            best
        })
    }
}
