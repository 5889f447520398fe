//! Statistics of the target in each leaf, for rows that a tree has already routed.

use std::ops::Range;

use bytemuck::Zeroable;

use crate::error::{Result, check_argument};
use crate::util::context::ExecutionContext;
use crate::util::memory;

/// The approximate number of rows in one parallel task.
const TASK_ROW_COUNT: usize = 1 << 16;
/// The number of rows between two checks for cancellation.
const POLL_ROW_COUNT: usize = 1 << 20;
/// Independent accumulators, which let the compiler vectorize a sum.
const LANE_COUNT: usize = 8;
/// The number of values from which `partition_near_quantile` estimates its pivot.
const PIVOT_SAMPLE_COUNT: usize = 256;
/// Three standard errors of that estimate, as a probability, at the 5% or 95% quantile.
const PIVOT_MARGIN: f64 = 0.04;

/// Row count, total weight, sum of squared weights, mean, weighted sum of squared deviations from
/// the mean, and the two quantiles. All are zero for a leaf without rows.
pub type LeafSummary = [f64; 7];

/// A target value with its weight: `f64` for weight 1, or `[value, weight]`.
trait Sample: Copy + Send + Sync + Zeroable {
    fn get_value(self) -> f64;
    fn get_weight(self) -> f64;
    /// Reorders `samples`, which are not empty and whose weights sum to `total_weight`.
    fn select_quantile(samples: &mut [Self], total_weight: f64, probability: f64) -> f64;
}

impl Sample for f64 {
    fn get_value(self) -> f64 {
        self
    }

    fn get_weight(self) -> f64 {
        1.0
    }

    /// Interpolates between adjacent order statistics, as NumPy's default method does.
    fn select_quantile(samples: &mut [f64], _: f64, probability: f64) -> f64 {
        let position = probability * (samples.len() - 1) as f64;
        let (index, split_position) =
            (position as usize, partition_near_quantile(samples, probability));
        // Select within one side, if it has both order statistics.
        let (side, index) = match index {
            _ if index + 1 < split_position => (&mut samples[..split_position], index),
            _ if index >= split_position => {
                (&mut samples[split_position..], index - split_position)
            }
            _ => (samples, index),
        };
        let (_, &mut low, above) = side.select_nth_unstable_by(index, |a, b| a.total_cmp(b));
        let high = above.iter().copied().reduce(f64::min).unwrap_or(low);
        low + (high - low) * position.fract()
    }
}

impl Sample for [f64; 2] {
    fn get_value(self) -> f64 {
        self[0]
    }

    fn get_weight(self) -> f64 {
        self[1]
    }

    /// The least value whose cumulative weight reaches `probability * total_weight`.
    fn select_quantile(mut samples: &mut [Self], mut total_weight: f64, probability: f64) -> f64 {
        let mut target_weight = probability * total_weight;
        let mut split_position = partition_near_quantile(samples, probability);
        while samples.len() > 1 {
            if split_position == 0 {
                // Split near the expected position, but discard at least an eighth of the samples.
                let margin = samples.len().div_ceil(8);
                let expected = (target_weight / total_weight * samples.len() as f64) as usize;
                split_position = expected.clamp(margin, samples.len() - margin);
                samples.select_nth_unstable_by(split_position, |a, b| a[0].total_cmp(&b[0]));
            }
            let (left, right) = samples.split_at_mut(std::mem::take(&mut split_position));
            let left_weight = sum_terms(left, Self::get_weight);
            if left_weight >= target_weight {
                (samples, total_weight) = (left, left_weight);
            } else {
                samples = right;
                target_weight -= left_weight;
                total_weight -= left_weight;
            }
        }
        samples[0][0]
    }
}

/// Moves the values below a pivot to the front, and returns their count, which is below
/// `samples.len()`. The pivot is an estimate of the quantile, shifted toward the median, so a tail
/// quantile is usually on the shorter side. A short slice is left as it is, and gives 0.
fn partition_near_quantile<S: Sample>(samples: &mut [S], probability: f64) -> usize {
    let stride = samples.len() / PIVOT_SAMPLE_COUNT;
    if stride < 4 {
        return 0;
    }
    let mut values: [f64; PIVOT_SAMPLE_COUNT] =
        std::array::from_fn(|index| samples[index * stride].get_value());
    let shifted_probability = probability + PIVOT_MARGIN.copysign(0.5 - probability);
    let pivot_index = (shifted_probability * PIVOT_SAMPLE_COUNT as f64) as usize;
    let pivot = *values.select_nth_unstable_by(pivot_index, f64::total_cmp).1;
    // Only the values in the tail move. A bitmask finds them without a branch for each value.
    let (is_upper_tail, mut tail_count) = (probability > 0.5, 0);
    for start in (0..samples.len()).step_by(64) {
        let chunk = samples[start..].iter().take(64).enumerate();
        let mut mask = chunk.fold(0, |mask, (bit, sample)| {
            mask | u64::from((sample.get_value() < pivot) != is_upper_tail) << bit
        });
        while mask != 0 {
            samples.swap(tail_count, start + mask.trailing_zeros() as usize);
            (tail_count, mask) = (tail_count + 1, mask & (mask - 1));
        }
    }
    if !is_upper_tail {
        return tail_count;
    }
    samples.reverse();
    samples.len() - tail_count
}

/// The row count, total weight and sum of squared weights of each key below `key_count`.
pub fn sum_weights(keys: &[i64], key_count: usize, weights: &[f64]) -> Result<Vec<[f64; 3]>> {
    check_argument!(
        weights.len() == keys.len(),
        "weights must have the length of keys, {}",
        keys.len()
    )?;
    let mut totals = memory::allocate_zeroed::<[f64; 3]>(key_count)?;
    for (&key, &weight) in keys.iter().zip(weights) {
        check_argument!((key as usize) < key_count, "keys has {key}; pass keys below {key_count}")?;
        let [count, sum, squared_sum] = &mut totals[key as usize];
        (*count, *sum, *squared_sum) =
            (*count + 1.0, *sum + weight, *squared_sum + weight * weight);
    }
    Ok(totals)
}

/// One summary for each id below `node_count`. `weights` must be positive and at most 1e15.
pub fn summarize_leaves(
    leaf_ids: &[i64],
    node_count: usize,
    target: &[f64],
    weights: Option<&[f64]>,
    probabilities: [f64; 2],
    context: &ExecutionContext,
) -> Result<Vec<LeafSummary>> {
    let row_count = leaf_ids.len();
    check_argument!(
        target.len() == row_count && weights.is_none_or(|weights| weights.len() == row_count),
        "target and weights must have the length of leaf_ids, {row_count}"
    )?;
    check_argument!(
        probabilities.iter().all(|probability| (0.0..=1.0).contains(probability)),
        "probabilities is {probabilities:?}; pass numbers from 0 to 1"
    )?;
    match weights {
        None => summarize_samples(leaf_ids, node_count, |row| target[row], probabilities, context),
        Some(weights) => {
            let get_sample = |row: usize| [target[row], weights[row]];
            summarize_samples(leaf_ids, node_count, get_sample, probabilities, context)
        }
    }
}

fn summarize_samples<S: Sample>(
    leaf_ids: &[i64],
    node_count: usize,
    get_sample: impl Fn(usize) -> S,
    probabilities: [f64; 2],
    context: &ExecutionContext,
) -> Result<Vec<LeafSummary>> {
    let (mut samples, ranges) = group_by_leaf(leaf_ids, node_count, get_sample, context)?;
    let mut summaries = memory::allocate_zeroed::<LeafSummary>(node_count)?;
    // A task is a run of consecutive leaves.
    let mut tasks = Vec::new();
    let (mut samples, mut ranges, mut outputs) =
        (&mut samples[..], &ranges[..], &mut summaries[..]);
    while let Some(first) = ranges.first() {
        let leaf_count = ranges.partition_point(|range| range.start < first.start + TASK_ROW_COUNT);
        let row_count = ranges[leaf_count - 1].end - first.start;
        tasks.push((
            samples.split_off_mut(..row_count).unwrap_or_default(),
            ranges.split_off(..leaf_count).unwrap_or_default(),
            outputs.split_off_mut(..leaf_count).unwrap_or_default(),
        ));
    }
    context.map_items(tasks, |(samples, ranges, outputs)| {
        let offset = ranges[0].start;
        for (range, output) in ranges.iter().zip(outputs).filter(|(range, _)| !range.is_empty()) {
            let leaf_samples = &mut samples[range.start - offset..range.end - offset];
            *output = summarize_leaf(leaf_samples, probabilities);
        }
        Ok(())
    })?;
    Ok(summaries)
}

/// A counting sort of the rows' samples by leaf id, and each leaf's range in the result.
fn group_by_leaf<S: Sample>(
    leaf_ids: &[i64],
    node_count: usize,
    get_sample: impl Fn(usize) -> S,
    context: &ExecutionContext,
) -> Result<(Vec<S>, Vec<Range<usize>>)> {
    let mut cursors = memory::allocate_zeroed::<usize>(node_count)?;
    for &leaf_id in leaf_ids {
        check_argument!(
            (leaf_id as usize) < node_count,
            "leaf_ids has {leaf_id}; pass ids below node_count={node_count}"
        )?;
        cursors[leaf_id as usize] += 1;
    }
    let mut end = 0;
    let ranges = memory::collect_vec(cursors.iter_mut().map(|cursor| {
        let start = end;
        end += std::mem::replace(cursor, start);
        start..end
    }))?;
    let mut samples = memory::allocate_zeroed(leaf_ids.len())?;
    for (chunk_index, chunk) in leaf_ids.chunks(POLL_ROW_COUNT).enumerate() {
        context.check_cancelled()?;
        for (row, &leaf_id) in (chunk_index * POLL_ROW_COUNT..).zip(chunk) {
            let cursor = &mut cursors[leaf_id as usize];
            samples[*cursor] = get_sample(row);
            *cursor += 1;
        }
    }
    Ok((samples, ranges))
}

fn summarize_leaf<S: Sample>(samples: &mut [S], probabilities: [f64; 2]) -> LeafSummary {
    let weight = sum_terms(samples, S::get_weight);
    let squared_weight = sum_terms(samples, |sample| sample.get_weight().powi(2));
    // Summing offsets from one value makes the mean of a constant target exact.
    let origin = samples[0].get_value();
    let mean = origin + sum_terms(samples, |s| s.get_weight() * (s.get_value() - origin)) / weight;
    let squared_deviation = sum_terms(samples, |s| s.get_weight() * (s.get_value() - mean).powi(2));
    let [low, high] = probabilities.map(|p| S::select_quantile(samples, weight, p));
    [samples.len() as f64, weight, squared_weight, mean, squared_deviation, low, high]
}

fn sum_terms<S: Sample>(samples: &[S], get_term: impl Fn(S) -> f64) -> f64 {
    let (chunks, remainder) = samples.as_chunks::<LANE_COUNT>();
    let mut sums = [0.0; LANE_COUNT];
    for chunk in chunks {
        sums.iter_mut().zip(chunk).for_each(|(sum, &sample)| *sum += get_term(sample));
    }
    sums.into_iter().chain(remainder.iter().map(|&sample| get_term(sample))).sum()
}
