//! Selects among the best splits of the features. The tie rule between features is defined here.

use super::candidate::{CandidateKind, SplitCandidate};
use crate::criterion::{Criterion, NodeStats, Score, Tolerance, with_criterion};
use crate::impurity::CriterionKind;

/// How the splits of different features are compared.
#[derive(Clone, Copy)]
pub struct SplitScoring {
    pub criterion: CriterionKind,
    /// The weight of one independent observation, in the units of `Dataset::weights`, for the MDL
    /// penalty: a split's gain is reduced by the bits that identify it among its feature's splits.
    /// This removes the bias toward features with many values. Zero disables the penalty.
    pub mdl_weight: f64,
}

impl SplitScoring {
    /// Scoring without the MDL penalty.
    pub fn new(criterion: CriterionKind) -> Self {
        Self { criterion, mdl_weight: 0.0 }
    }

    fn uses_gain_ratio(&self) -> bool {
        with_criterion!(self.criterion, C => C::USES_GAIN_RATIO)
    }

    /// Whether the best split can be another than the one with the best score.
    pub fn needs_all_features(&self) -> bool {
        self.mdl_weight > 0.0 || self.uses_gain_ratio()
    }

    /// Subtracts `cost_per_bit * description_bits` from each candidate's gain, and removes
    /// candidates whose gain becomes negative.
    pub(super) fn apply_mdl_penalty(&self, candidates: &mut Vec<SplitCandidate>, node: &NodeStats) {
        if self.mdl_weight == 0.0 {
            return;
        }
        let cost_per_bit =
            self.mdl_weight * with_criterion!(self.criterion, C => C::compute_cost_per_bit(node));
        for candidate in candidates.iter_mut() {
            let penalty = cost_per_bit * candidate.description_bits;
            candidate.gain -= penalty;
            candidate.score = candidate.score + Score::new(penalty, penalty);
        }
        candidates.retain(|candidate| candidate.gain >= 0.0);
    }
}

/// The candidates of one node, in ascending order of feature.
pub struct CandidateSelector<'a> {
    candidates: &'a [SplitCandidate],
    uses_gain_ratio: bool,
    tolerance: Tolerance,
    /// Under gain ratio, a candidate with less than the mean gain is not eligible.
    min_gain: f64,
}

impl<'a> CandidateSelector<'a> {
    pub fn new(
        candidates: &'a [SplitCandidate],
        scoring: SplitScoring,
        tolerance: Tolerance,
    ) -> Self {
        let (uses_gain_ratio, mut min_gain) = (scoring.uses_gain_ratio(), f64::NEG_INFINITY);
        if uses_gain_ratio {
            let total_gain: f64 = candidates.iter().map(|candidate| candidate.gain).sum();
            min_gain = total_gain / candidates.len() as f64 - tolerance.absolute;
        }
        Self { candidates, uses_gain_ratio, tolerance, min_gain }
    }

    /// The index of the best candidate.
    pub fn select_best(&self) -> Option<usize> {
        self.find_best_index((0..self.candidates.len()).filter(|&index| self.is_eligible(index)))
    }

    /// All indices, best first. Candidates that are not eligible follow the others.
    pub fn rank_candidates(&self) -> Vec<usize> {
        let (eligible, others): (Vec<_>, Vec<_>) =
            (0..self.candidates.len()).partition(|&index| self.is_eligible(index));
        let get_merit = |index: usize| {
            let candidate = &self.candidates[index];
            if self.uses_gain_ratio { candidate.compute_gain_ratio() } else { candidate.gain }
        };
        let is_tied = |&a: &usize, &b: &usize| {
            let (a, b) = (&self.candidates[a], &self.candidates[b]);
            !self.is_better(a, b) && !self.is_better(b, a)
        };
        let has_equal_merit = |&a: &usize, &b: &usize| {
            let [a_score, b_score] = [a, b].map(|index| self.candidates[index].score);
            is_tied(&a, &b)
                || !self.uses_gain_ratio
                    && (a_score.cost - b_score.cost).abs()
                        <= a_score.compute_margin(b_score, self.tolerance)
        };
        let get_tiebreak = |index: usize| self.candidates[index].score.tiebreak;
        let mut ranking = Vec::new();
        for mut indices in [eligible, others] {
            indices.sort_by(|&a, &b| get_merit(b).total_cmp(&get_merit(a)));
            for run in indices.chunk_by_mut(has_equal_merit) {
                run.sort_by(|&a, &b| get_tiebreak(a).total_cmp(&get_tiebreak(b)));
                for tied in run.chunk_by_mut(is_tied) {
                    tied.sort_by_key(|&index| {
                        (self.candidates[index].kind == CandidateKind::IsMissing, index)
                    });
                }
            }
            ranking.append(&mut indices);
        }
        ranking
    }

    fn is_eligible(&self, index: usize) -> bool {
        self.candidates[index].gain >= self.min_gain
    }

    fn is_better(&self, a: &SplitCandidate, b: &SplitCandidate) -> bool {
        if !self.uses_gain_ratio {
            return a.score.is_better_than(b.score, self.tolerance);
        }
        a.gain * b.split_info - b.gain * a.split_info
            > self.tolerance.absolute * (a.split_info + b.split_info)
    }

    /// The first of `ascending_indices` wins a tie, except that a missing-indicator split loses it.
    fn find_best_index(&self, ascending_indices: impl Iterator<Item = usize>) -> Option<usize> {
        ascending_indices.reduce(|best_index, index| {
            let (best, next) = (&self.candidates[best_index], &self.candidates[index]);
            let wins_tie =
                best.kind == CandidateKind::IsMissing && next.kind != CandidateKind::IsMissing;
            let is_best = self.is_better(next, best) || wins_tie && !self.is_better(best, next);
            if is_best { index } else { best_index }
        })
    }
}
