//! `splitter="random"`: one random binary split for each feature, as in extremely randomized trees.

use fastrand::Rng;
use smallvec::SmallVec;

use super::candidate::CandidateKind;
use super::node_search::{FeatureBest, NodeSearch};
use super::sequence::ValueSequence;

pub fn draw_threshold([min, max]: [f64; 2], random: &mut Rng) -> f64 {
    let fraction = random.f64();
    let drawn = min.max(f64::MIN) * (1.0 - fraction) + max.min(f64::MAX) * fraction;
    if min <= drawn && drawn < max { drawn } else { min }
}

/// Draws a threshold uniformly between the node's least and greatest value. Missing values take a
/// random side.
pub fn draw_ordered_split(
    search: &NodeSearch,
    sequence: &mut impl ValueSequence,
    random: &mut Rng,
    best: &mut FeatureBest,
) {
    let len = sequence.len();
    let get_value = |item| sequence.get_value(item);
    if len < 2 || get_value(0) == get_value(len - 1) {
        return;
    }
    let threshold = draw_threshold([get_value(0), get_value(len - 1)], random);
    let (mut left_len, mut end) = (1, len - 1);
    while left_len < end {
        let middle = left_len.midpoint(end);
        (left_len, end) =
            if get_value(middle) <= threshold { (middle + 1, end) } else { (left_len, middle) };
    }
    let is_missing_left = random.bool();
    let left = sequence.evaluate_branch(0..left_len, is_missing_left);
    let right = sequence.evaluate_branch(left_len..len, !is_missing_left);
    let score = left.score + right.score;
    if [left, right].iter().all(|branch| search.constraints.allows_branch(branch.size))
        && best.monotonic.allows_values(|| [left.value, right.value])
        && score.is_better_than(best.incumbent, search.tolerance)
    {
        let kind = CandidateKind::Ranges(SmallVec::inline([sequence.get_neighbors(left_len)]));
        let missing_branch = sequence.has_missing().then_some(u32::from(!is_missing_left));
        let describe = || (0.0, SmallVec::inline([left.size.weight, right.size.weight]));
        let candidate =
            best.candidate.insert(search.make_candidate(kind, missing_branch, score, describe));
        candidate.explicit_thresholds = SmallVec::inline([threshold]);
    }
}
