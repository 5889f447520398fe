//! Statistics of the rows in table order: sort keys, and the similarity of nearby rows.

use std::mem::replace;

use crate::data::{Dataset, FeatureKind};
use crate::error::Result;
use crate::util::context::ExecutionContext;
use crate::util::memory;

/// Only the first features are examined, which bounds the cost on wide tables.
pub const MAX_FEATURE_COUNT: usize = 256;
pub const MAX_TARGET_SAMPLES: usize = 1 << 18;
/// Two rows are distant if they are at least `1 / DISTANT_LAG_DIVISOR` of the table apart.
pub const DISTANT_LAG_DIVISOR: usize = 50;
const MIN_Z_SCORE: f64 = 3.5;
/// A feature is sorted in batches if this fraction of its changes have one direction.
const MIN_DIRECTION_FRACTION: f64 = 0.85;
/// A feature with fewer runs of equal values identifies segments, and not subjects or times.
pub const MIN_RUN_COUNT: usize = 25;
const MIN_CLOCK_TICKS: usize = 50;
/// Regular steps differ by less than this factor, as the lengths of months do.
const MAX_STEP_RATIO: f64 = 1.2;
/// Time stamps in seconds or finer units exceed this.
const MIN_TIMESTAMP: f64 = 1e8;
/// A target is a smooth trend if a smaller fraction of its variation is short-range.
const MIN_SHORT_RANGE_FRACTION: f64 = 0.03;
/// A target is a step function if its median run of equal values is at least this long.
const MIN_STEP_LENGTH: usize = 10;
/// Other blocks are this many times as long as the dependence, with a minimum block count.
const BLOCK_TO_RANGE_RATIO: f64 = 6.0;

/// A sign test of whether adjacent rows are closer than distant rows.
#[derive(Default)]
pub struct Similarity {
    closer_count: f64,
    farther_count: f64,
}

impl Similarity {
    pub fn is_significant(&self) -> bool {
        let deviation = (self.closer_count + self.farther_count).sqrt();
        self.closer_count - self.farther_count > MIN_Z_SCORE * deviation
    }

    /// 0 for independent rows, and 1 if the adjacent row is never the farther one.
    pub fn get_strength(&self) -> f64 {
        (self.closer_count - self.farther_count) / (self.closer_count + self.farther_count)
    }
}

/// The columns by which a table is sorted lexicographically.
#[derive(Default)]
pub struct SortKeys {
    pub columns: Vec<usize>,
    /// A key that counts time, such as a date or a day number.
    pub clock: Option<usize>,
    /// The number of runs of rows that are equal in every key.
    pub run_count: usize,
}

/// Rows in table order. A column is a feature, or the target as the column after the last feature.
pub struct Sequence<'a> {
    pub data: &'a Dataset<'a>,
    pub rows: Vec<u32>,
}

impl Sequence<'_> {
    /// A missing value is infinite, so that it equals itself.
    fn get_value(&self, column: usize, position: usize) -> f64 {
        let row = self.rows[position] as usize;
        let feature = self.data.columns.get(column);
        let value =
            feature.map_or_else(|| self.data.target.get_value(row), |f| f.values.get_value(row));
        if value.is_nan() { f64::INFINITY } else { value }
    }

    fn is_nominal(&self, column: usize) -> bool {
        let feature = self.data.columns.get(column);
        feature.map_or(self.data.target.get_class_count() > 0, |f| f.kind == FeatureKind::Nominal)
    }

    pub fn has_change(&self, column: usize, position: usize) -> bool {
        self.get_value(column, position) != self.get_value(column, position - 1)
    }

    pub fn count_changes(&self, column: usize) -> usize {
        (1..self.rows.len()).filter(|&position| self.has_change(column, position)).count()
    }

    /// Whether a feature nearly always changes in one direction, as in concatenated sorted files.
    pub fn is_sorted_in_batches(&self, feature: usize) -> bool {
        let is_rise = |&position: &usize| {
            self.get_value(feature, position) > self.get_value(feature, position - 1)
        };
        let fraction = (1..self.rows.len()).filter(is_rise).count() as f64
            / self.count_changes(feature) as f64;
        fraction.max(1.0 - fraction) >= MIN_DIRECTION_FRACTION
    }

    /// The distance between two rows: of their values if `uses_distance`, and otherwise 0 or 1.
    fn compute_distance(&self, column: usize, positions: [usize; 2], uses_distance: bool) -> f64 {
        let [a, b] = positions.map(|position| self.get_value(column, position));
        let is_numeric = uses_distance && a != b && !self.is_nominal(column);
        if is_numeric { (a - b).abs() } else { f64::from(a != b) }
    }

    /// Up to about `max_count` positions, each with a position at least `min_lag` later. The lag
    /// varies, so that no seasonal period matches it.
    fn iter_lagged_pairs(
        &self,
        min_lag: usize,
        max_count: usize,
    ) -> impl Iterator<Item = [usize; 2]> {
        let (end, mut random) = (self.rows.len() - 2 * min_lag, fastrand::Rng::with_seed(0));
        let stride = end.div_ceil(max_count);
        (0..end / stride).map(move |index| {
            let position = index * stride + random.u32(..stride as u32) as usize;
            [position, position + min_lag + random.u32(..min_lag as u32) as usize]
        })
    }

    fn get_distant_lag(&self) -> usize {
        (self.rows.len() / DISTANT_LAG_DIVISOR).max(8)
    }

    pub fn measure_similarity(
        &self,
        column: usize,
        max_count: usize,
        uses_distance: bool,
    ) -> Similarity {
        let mut similarity = Similarity::default();
        for pair in self.iter_lagged_pairs(self.get_distant_lag(), max_count) {
            let adjacent = self.compute_distance(column, [pair[0], pair[0] + 1], uses_distance);
            let distant = self.compute_distance(column, pair, uses_distance);
            similarity.closer_count += f64::from(adjacent < distant);
            similarity.farther_count += f64::from(adjacent > distant);
        }
        similarity
    }

    /// The mean squared distance between targets that are `min_lag` to `2 * min_lag` rows apart.
    fn compute_variogram(&self, min_lag: usize) -> f64 {
        let pairs = self.iter_lagged_pairs(min_lag, MAX_TARGET_SAMPLES);
        let squares =
            pairs.map(|pair| self.compute_distance(self.data.columns.len(), pair, true).powi(2));
        let (count, sum) = squares.fold((0.0, 0.0), |(count, sum), x| (count + 1.0, sum + x));
        sum / count
    }

    /// For lags from 1 to the distant lag, in ranges that double: the number of lags, and the
    /// target's autocorrelation relative to distant rows.
    pub fn list_autocorrelations(&self) -> Vec<(f64, f64)> {
        let distant = self.compute_variogram(self.get_distant_lag());
        let lags = (0..self.get_distant_lag().ilog2()).map(|power| 1 << power);
        lags.map(|lag| (lag as f64, (1.0 - self.compute_variogram(lag) / distant).max(0.0)))
            .collect()
    }

    /// The number of blocks that are each many times as long as the target's autocorrelation.
    pub fn count_independent_blocks(&self) -> usize {
        let correlations = self.list_autocorrelations();
        let adjacent = correlations[0].1;
        let dependent =
            correlations.iter().take_while(|(_, correlation)| *correlation > adjacent / 4.0);
        let range: f64 = dependent.map(|(lag_count, _)| lag_count).sum();
        if range == 0.0 {
            0
        } else {
            (self.rows.len() as f64 / (BLOCK_TO_RANGE_RATIO * (range + 1.0))) as usize
        }
    }

    /// Whether the target fluctuates along the rows, unlike a smooth trend or an exact step function.
    pub fn has_short_range_noise(&self) -> Result<bool> {
        let row_count = self.rows.len();
        let [adjacent, distant, long_range] =
            [1, self.get_distant_lag(), row_count / 5].map(|lag| self.compute_variogram(lag));
        let get_target = |&row: &u32| self.data.target.get_value(row as usize);
        let mut run_lengths = memory::allocate_capacity(row_count)?;
        run_lengths
            .extend(self.rows.chunk_by(|a, b| get_target(a) == get_target(b)).map(<[_]>::len));
        let short_runs = run_lengths.iter().filter(|&&length| length < MIN_STEP_LENGTH).count();
        Ok(distant - adjacent > MIN_SHORT_RANGE_FRACTION * (long_range - adjacent)
            && 4 * short_runs > run_lengths.len())
    }

    /// Repeatedly finds a column that is sorted within the runs of the keys before it.
    pub fn find_sort_keys(
        &self,
        time_features: &[usize],
        context: &ExecutionContext,
    ) -> Result<SortKeys> {
        let (target, row_count) = (self.data.columns.len(), self.rows.len());
        let mut is_run_start: Vec<bool> = memory::allocate_zeroed(row_count)?;
        let mut keys = SortKeys { run_count: 1, ..SortKeys::default() };
        let mut unused: Vec<usize> = (0..target.min(MAX_FEATURE_COUNT)).chain([target]).collect();
        // Short runs are sorted by chance.
        while 3 * keys.run_count <= 2 * row_count {
            // A coarser key, such as the year, takes precedence over a finer one, such as the date.
            let mut sorted_columns = Vec::new();
            for &column in &unused {
                context.check_cancelled()?;
                let change_count = self.count_sorted_changes(column, &is_run_start);
                sorted_columns
                    .extend(change_count.filter(|&count| count > 0).map(|count| (count, column)));
            }
            let Some(&(change_count, column)) = sorted_columns.iter().min() else { break };
            let run_length = row_count / keys.run_count;
            if column != target
                && run_length >= MIN_CLOCK_TICKS
                && self.is_clock(column, time_features)
            {
                keys.clock = keys.clock.or(Some(column));
            }
            for (position, is_start) in is_run_start.iter_mut().enumerate().skip(1) {
                *is_start |= self.has_change(column, position);
            }
            keys.run_count += change_count;
            keys.columns.push(column);
            unused.retain(|&other| other != column);
        }
        Ok(keys)
    }

    /// The number of changes within runs, if `column` is sorted within each. The order of a few
    /// categories is arbitrary, so for those it is enough that equal values are adjacent.
    fn count_sorted_changes(&self, column: usize, is_run_start: &[bool]) -> Option<usize> {
        let (mut is_ascending, mut is_descending, mut is_grouped) = (true, true, true);
        let (mut previous_values, mut change_count, mut has_missing) = (Vec::new(), 0, false);
        for (position, &is_start) in is_run_start.iter().enumerate().skip(1) {
            let [previous, value] = [position - 1, position].map(|at| self.get_value(column, at));
            if is_start {
                previous_values.clear();
                has_missing = false;
            } else if value != previous {
                change_count += 1;
                // Missing values may be first or last, in either direction.
                let is_exempt =
                    value.max(previous) == f64::INFINITY && !replace(&mut has_missing, true);
                is_ascending &= value > previous || is_exempt;
                is_descending &= value < previous || is_exempt;
                is_grouped &=
                    previous_values.len() < MIN_RUN_COUNT && !previous_values.contains(&value);
                if is_grouped {
                    previous_values.push(previous);
                } else if !is_ascending && !is_descending {
                    return None;
                }
            }
        }
        Some(change_count)
    }

    /// Whether a sorted column has many values that are times, or are regularly spaced.
    pub fn is_clock(&self, column: usize, time_features: &[usize]) -> bool {
        let steps = (1..self.rows.len().min(MAX_TARGET_SAMPLES)).map(|position| {
            (self.get_value(column, position) - self.get_value(column, position - 1)).abs()
        });
        let steps = steps.filter(|&step| step > 0.0 && step.is_finite());
        let min_step = steps.clone().fold(f64::INFINITY, f64::min);
        let step_count = steps.clone().count();
        let regular_count = steps.filter(|&step| step <= MAX_STEP_RATIO * min_step).count();
        !self.is_nominal(column)
            && step_count >= MIN_CLOCK_TICKS
            && (time_features.contains(&column)
                || self.get_value(column, 0) >= MIN_TIMESTAMP
                || 2 * regular_count >= step_count)
    }
}
