//! Detects dependence between adjacent rows, and divides the rows into blocks that contain it.
//!
//! Adjacent rows leak if they have similar targets and the features can tell that they are
//! adjacent: through a subject's constant features, or through a clock. In a sorted table they are
//! similar too, but only because of the sort keys, so those are no evidence.

use super::sequence::{
    DISTANT_LAG_DIVISOR, MAX_FEATURE_COUNT, MAX_TARGET_SAMPLES, MIN_RUN_COUNT, Sequence,
};
use crate::data::Dataset;
use crate::error::Result;
use crate::util::context::ExecutionContext;

const MIN_ROW_COUNT: usize = 40;
/// The number of positions at which a feature is compared with its neighbors.
const MAX_FEATURE_SAMPLES: usize = 4096;
/// A feature that is constant in pairs of rows has a `Similarity::get_strength` of 1/2.
const MIN_FEATURE_STRENGTH: f64 = 1.0 / 3.0;
/// In a sorted table, a feature that is correlated with a key has some strength too.
const MIN_SORTED_FEATURE_STRENGTH: f64 = 0.7;
/// A weaker autocorrelation is mostly sampling error, and has no design effect.
const MIN_CORRELATION: f64 = 0.25;

/// Blocks of a time series must be much longer than its autocorrelation.
const CLOCK_BLOCK_COUNT: usize = 10;
const UNSORTED_BLOCK_COUNT: usize = 20;
/// Blocks of a sorted table must be short, or each would remove a whole range of the sort key.
const SORTED_BLOCK_COUNT: usize = 50;

/// A sequence of rows in which neighbors are dependent.
pub struct DependentRows<'a> {
    sequence: Sequence<'a>,
    /// The features that are similar in adjacent rows.
    features: Vec<usize>,
    block_count: usize,
    /// A sort key that counts time.
    pub clock: Option<usize>,
}

impl<'a> DependentRows<'a> {
    /// `None` if `rows`, which are in table order, can be shuffled without a leak.
    pub fn detect_dependence(
        data: &'a Dataset<'a>,
        rows: Vec<u32>,
        time_features: &[usize],
        context: &ExecutionContext,
    ) -> Result<Option<Self>> {
        let (sequence, target) = (Sequence { data, rows }, data.columns.len());
        let row_count = sequence.rows.len();
        if row_count < MIN_ROW_COUNT
            || !(sequence.measure_similarity(target, MAX_TARGET_SAMPLES, true).is_significant()
                || sequence.count_changes(target) < row_count / DISTANT_LAG_DIVISOR)
        {
            return Ok(None);
        }
        let mut keys = sequence.find_sort_keys(time_features, context)?;
        let mut features = Vec::new();
        // Any feature that is correlated with a many-valued key is close in adjacent rows.
        let uses_distance = keys.run_count < MIN_RUN_COUNT;
        for feature in 0..target.min(MAX_FEATURE_COUNT) {
            context.check_cancelled()?;
            let similarity =
                sequence.measure_similarity(feature, MAX_FEATURE_SAMPLES, uses_distance);
            if keys.columns.contains(&feature)
                || !similarity.is_significant()
                || similarity.get_strength() < MIN_FEATURE_STRENGTH
                || sequence.count_changes(feature) < MIN_RUN_COUNT
            {
                continue;
            }
            if !sequence.is_sorted_in_batches(feature) {
                features.push((feature, similarity.get_strength()));
                continue;
            }
            keys.columns.push(feature);
            if keys.clock.is_none() && sequence.is_clock(feature, time_features) {
                keys.clock = Some(feature);
            }
        }
        let min_strength = if keys.columns.is_empty() { 0.0 } else { MIN_SORTED_FEATURE_STRENGTH };
        let features = features.into_iter().filter(|&(_, strength)| strength >= min_strength);
        let mut features: Vec<usize> = features.map(|(feature, _)| feature).collect();
        let block_count = match keys.clock {
            Some(clock) if !features.is_empty() || sequence.has_short_range_noise()? => {
                features.push(clock);
                CLOCK_BLOCK_COUNT
            }
            _ if features.is_empty() => return Ok(None),
            _ if keys.columns.is_empty() => {
                sequence.count_independent_blocks().max(UNSORTED_BLOCK_COUNT)
            }
            _ => sequence.count_independent_blocks().max(SORTED_BLOCK_COUNT),
        };
        Ok(Some(Self { sequence, features, block_count, clock: keys.clock }))
    }

    /// Sets `block_ids[row]` for each row of the sequence. The boundaries have a random offset, and
    /// move to a nearby position where most features change, so that they don't divide a subject.
    pub fn assign_blocks(
        &self,
        fold_count: usize,
        random: &mut fastrand::Rng,
        block_ids: &mut [u32],
        context: &ExecutionContext,
    ) -> Result<()> {
        let rows = &self.sequence.rows;
        let length = (rows.len() / self.block_count.max(2 * fold_count)).max(1);
        let count_changes = |&position: &usize| {
            self.features
                .iter()
                .filter(|&&feature| self.sequence.has_change(feature, position))
                .count()
        };
        let mut start = 0;
        for window_start in (1 + random.usize(..length)..rows.len()).step_by(length) {
            context.check_cancelled()?;
            let window =
                window_start..rows.len().min(window_start + length.min(MAX_FEATURE_SAMPLES));
            // The first position with nearly the maximum, since varying features add noise.
            let max_changes = window.clone().map(|position| count_changes(&position)).max();
            let is_boundary =
                |position: &usize| 3 * count_changes(position) > 2 * max_changes.unwrap_or(0);
            let end = window.clone().find(is_boundary).unwrap_or(window_start);
            rows[start..end].iter().for_each(|&row| block_ids[row as usize] = start as u32);
            start = end;
        }
        rows[start..].iter().for_each(|&row| block_ids[row as usize] = start as u32);
        Ok(())
    }
}

/// The number of `rows` that carry the information of one independent row, given the similarity of
/// the targets of nearby rows. The result is discounted by the correlation of adjacent rows, since the
/// features are only partly dependent too.
pub fn estimate_design_effect(data: &Dataset, rows: Vec<u32>) -> f64 {
    if rows.len() < MIN_ROW_COUNT {
        return 1.0;
    }
    let correlations = Sequence { data, rows }.list_autocorrelations();
    let strong = correlations.iter().take_while(|(_, correlation)| *correlation >= MIN_CORRELATION);
    let sum: f64 = strong.map(|(lag_count, correlation)| lag_count * correlation).sum();
    1.0 + 2.0 * correlations[0].1 * sum
}
