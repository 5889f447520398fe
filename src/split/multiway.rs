//! Splits with any number of branches.

use std::ops::Range;

use super::candidate::CandidateKind;
use super::node_search::{FeatureBest, NodeSearch};
use super::sequence::{BinSequence, ValueSequence};
use crate::criterion::Score;
use crate::data::FeatureKind;

/// The split with one branch for each non-empty bin.
pub fn find_multiway_split<Q: BinSequence>(
    search: &NodeSearch,
    sequence: &mut Q,
    kind: FeatureKind,
    best: &mut FeatureBest,
) {
    let bin_count = sequence.len();
    if !(2..=search.constraints.max_branches).contains(&bin_count) {
        return;
    }
    let make_kind = |sequence: &Q| match kind {
        FeatureKind::Nominal => CandidateKind::Values(sequence.get_bins().into()),
        _ => CandidateKind::Ranges((1..bin_count).map(|len| sequence.get_neighbors(len)).collect()),
    };
    // Each branch after the second overfits about as much as one free choice of side.
    let description_bits = bin_count as f64 - 2.0;
    let ranges = (0..bin_count).map(|item| item..item + 1);
    evaluate_branches(search, sequence, ranges, make_kind, description_bits, best);
}

/// Evaluates the split with one branch for each of `ranges`. The missing values join the branch
/// that gives the best score, or the last of several.
pub fn evaluate_branches<Q: ValueSequence>(
    search: &NodeSearch,
    sequence: &mut Q,
    ranges: impl Iterator<Item = Range<usize>> + Clone,
    make_kind: impl FnOnce(&Q) -> CandidateKind,
    description_bits: f64,
    best: &mut FeatureBest,
) {
    let (mut score, mut undersized_count) = (Score::default(), 0);
    for range in ranges.clone() {
        let branch = sequence.evaluate_branch(range, false);
        score = score + branch.score;
        undersized_count += usize::from(!search.constraints.allows_branch(branch.size));
    }
    let mut missing_branch: Option<(u32, Score)> = None;
    for (index, range) in
        (0..).zip(ranges.clone()).take(if sequence.has_missing() { usize::MAX } else { 0 })
    {
        let [without, with] =
            [false, true].map(|missing| sequence.evaluate_branch(range.clone(), missing));
        let change = with.score - without.score;
        let fixes_size = !search.constraints.allows_branch(without.size)
            && search.constraints.allows_branch(with.size);
        if (undersized_count == 0 || fixes_size)
            && !missing_branch
                .is_some_and(|(_, best)| best.is_better_than(change, search.tolerance))
        {
            missing_branch = Some((index, change));
        }
    }
    if let Some((_, change)) = missing_branch {
        score = score + change;
        undersized_count = undersized_count.saturating_sub(1);
    }
    if undersized_count > 0 || !score.is_better_than(best.incumbent, search.tolerance) {
        return;
    }
    let (kind, missing_branch) = (make_kind(sequence), missing_branch.map(|(index, _)| index));
    best.candidate = Some(search.make_candidate(kind, missing_branch, score, || {
        let branches = (0..)
            .zip(ranges)
            .map(|(index, range)| sequence.evaluate_branch(range, missing_branch == Some(index)));
        (description_bits, branches.map(|branch| branch.size.weight).collect())
    }));
}
