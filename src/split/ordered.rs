//! Splits of an ordered feature into ranges, and the split on whether a value is missing.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use smallvec::SmallVec;

use super::candidate::CandidateKind;
use super::multiway::evaluate_branches;
use super::node_search::{FeatureBest, NodeSearch};
use super::random::draw_ordered_split;
use super::sequence::ValueSequence;
use crate::criterion::{BestThreshold, MonotonicConstraint, Score, SplitPosition};
use crate::error::Result;
use crate::util::float::compute_coarse_key;
use crate::util::memory;

#[inline(always)]
pub fn find_ordered_split(
    search: &NodeSearch,
    sequence: &mut impl ValueSequence,
    max_intervals: usize,
    best: &mut FeatureBest,
) -> Result<()> {
    if sequence.len() < 2 {
        return Ok(());
    }
    if let Some(seed) = best.random_seed {
        draw_ordered_split(search, sequence, &mut fastrand::Rng::with_seed(seed), best);
        return Ok(());
    }
    // A monotonic constraint is defined on pairs of branches.
    let max_branches =
        if best.monotonic.direction == 0 { search.constraints.max_branches } else { 2 };
    let (max_intervals, has_missing) = (max_intervals.min(max_branches), sequence.has_missing());
    let incumbent = if max_intervals > 2 { Score::WORST } else { best.incumbent };
    let mut threshold = BestThreshold::new(incumbent, search.tolerance, best.monotonic);
    sequence.scan_thresholds(0..sequence.len(), has_missing, &mut threshold)?;
    let Some(position) = threshold.position else { return Ok(()) };
    if max_intervals > 2 {
        return find_interval_split(search, sequence, position, max_intervals, best);
    }
    let kind = CandidateKind::Ranges(SmallVec::inline([sequence.get_neighbors(position.left_len)]));
    let missing_branch = has_missing.then_some(u32::from(!position.is_missing_left));
    let describe = || {
        let SplitPosition { left_len, is_missing_left } = position;
        let left_weight = sequence.evaluate_branch(0..left_len, is_missing_left).size.weight;
        let sum_right =
            || sequence.evaluate_branch(left_len..sequence.len(), !is_missing_left).size.weight;
        let weights = search.complete_weights(left_weight, sum_right);
        (compute_threshold_bits(sequence), weights)
    };
    best.candidate = Some(search.make_candidate(kind, missing_branch, threshold.score, describe));
    Ok(())
}

/// The bits that identify one threshold.
fn compute_threshold_bits(sequence: &impl ValueSequence) -> f64 {
    (sequence.get_distinct_count() as f64 - 1.0).log2()
}

/// The split on whether the value is missing. It loses ties with the feature's other splits.
#[inline(always)]
pub fn evaluate_missing_split(
    search: &NodeSearch,
    sequence: &mut impl ValueSequence,
    best: &mut FeatureBest,
) {
    if !sequence.has_missing() {
        return;
    }
    let (score, size) = sequence.evaluate_missing_split();
    let incumbent = best.candidate.as_ref().map_or(best.incumbent, |candidate| candidate.score);
    if search.allows_split(|| size) && score.is_better_than(incumbent, search.tolerance) {
        let sum_present = || sequence.evaluate_branch(0..sequence.len(), false).size.weight;
        let describe = || (0.0, search.complete_weights(size.weight, sum_present));
        best.candidate =
            Some(search.make_candidate(CandidateKind::IsMissing, Some(1), score, describe));
    }
}

/// One range of a split with several thresholds, and the best threshold within it.
#[derive(Clone)]
struct Interval {
    range: Range<usize>,
    includes_missing: bool,
    position: SplitPosition,
}

/// Starting from `first_position`, adds thresholds best first while they lower the cost.
#[inline(never)]
fn find_interval_split(
    search: &NodeSearch,
    sequence: &mut impl ValueSequence,
    first_position: SplitPosition,
    max_intervals: usize,
    best: &mut FeatureBest,
) -> Result<()> {
    let (range, includes_missing) = (0..sequence.len(), sequence.has_missing());
    let mut intervals = vec![Interval { range, includes_missing, position: first_position }];
    // By gain, then by tiebreak, and then from the lowest values: an index into `intervals`.
    let mut queue = BinaryHeap::from([([0; 2], Reverse(0), 0)]);
    let mut bounds = vec![0, sequence.len()];
    while let Some((.., index)) = queue.pop().filter(|_| bounds.len() <= max_intervals) {
        let Interval { range, includes_missing, position } = intervals[index].clone();
        if range.len() > 1 << 10 || index % 256 == 0 {
            search.context.check_cancelled()?;
        }
        let middle = range.start + position.left_len;
        bounds.try_reserve(1)?;
        bounds.push(middle);
        for (range, is_left) in [(range.start..middle, true), (middle..range.end, false)] {
            let includes_missing = includes_missing && position.is_missing_left == is_left;
            if bounds.len() <= max_intervals
                && let Some((position, change)) =
                    find_improving_split(search, sequence, &range, includes_missing)?
            {
                queue.try_reserve(1)?;
                intervals.try_reserve(1)?;
                let gains = [-change.cost, -change.tiebreak].map(compute_coarse_key);
                queue.push((gains, Reverse(range.start), intervals.len()));
                intervals.push(Interval { range, includes_missing, position });
            }
        }
    }
    bounds.sort_unstable();
    let thresholds =
        bounds[1..bounds.len() - 1].iter().map(|&left_len| sequence.get_neighbors(left_len));
    let thresholds = memory::collect_vec(thresholds)?;
    let bits = if search.needs_all_features { compute_threshold_bits(sequence) } else { 0.0 };
    let (ranges, bits) =
        (bounds.windows(2).map(|pair| pair[0]..pair[1]), bits * thresholds.len() as f64);
    evaluate_branches(
        search,
        sequence,
        ranges,
        |_| CandidateKind::Ranges(thresholds.into()),
        bits,
        best,
    );
    Ok(())
}

/// The best threshold within `range`, and the change in score that it makes, if that lowers the cost.
fn find_improving_split(
    search: &NodeSearch,
    sequence: &mut impl ValueSequence,
    range: &Range<usize>,
    includes_missing: bool,
) -> Result<Option<(SplitPosition, Score)>> {
    if range.len() < 2 {
        return Ok(None);
    }
    let score = sequence.evaluate_branch(range.clone(), includes_missing).score;
    let incumbent = Score { tiebreak: f64::NEG_INFINITY, ..score };
    let mut best = BestThreshold::new(incumbent, search.tolerance, MonotonicConstraint::default());
    sequence.scan_thresholds(range.clone(), includes_missing, &mut best)?;
    Ok(best.position.map(|position| (position, best.score - score)))
}
