//! Maps rows to independent observations: copied rows are one, and a row with a count is several.
//!
//! Equal rows are copies if chance explains neither the repetition of their feature values nor the
//! agreement of their targets. Weights are counts if the rows that they count would not be copies.

use super::patterns::{Patterns, sort_rows};
use crate::data::{Dataset, FeatureKind, Target};
use crate::error::Result;
use crate::index::ColumnIndex;
use crate::util::context::ExecutionContext;
use crate::util::memory;

/// A pattern is improbable if it has this many times the repeats that chance predicts.
const MIN_REPEAT_RATIO: f64 = 4.0;
/// The targets of copies disagree at most this often, relative to those of two random rows.
const MAX_DISAGREEMENT: f64 = 1.0 / 3.0;
/// A pattern with a larger fraction of the rows is a segment of the population, and not a copy.
const MAX_COPY_FRACTION: f64 = 0.1;
/// A table with at most this many patterns, which recur often, is a table of segments.
const MAX_SEGMENT_COUNT: usize = 32;
/// The number of rows that must occur exactly `k` times to show that a table was replicated.
const MIN_REPLICATED_ROWS: usize = 20;

pub struct Observations {
    pub patterns: Patterns,
    /// By row, if the weights are counts.
    pub counts: Option<Vec<f64>>,
    /// By row: the first row of its set of copies, or the row itself.
    pub originals: Vec<u32>,
    /// The number of times that the whole table was concatenated, if `originals` doesn't show it.
    pub replication: usize,
    /// Most rows repeat a pattern by chance.
    pub is_discrete: bool,
    /// The typical number of rows of one observation.
    pub rows_per_observation: usize,
    /// The typical weight of one observation, in the units of `Dataset::weights`.
    pub mean_weight: f64,
    /// The total weight divided by Kish's effective sample size, in the same units.
    pub effective_weight: f64,
}

impl Observations {
    /// `class_weights` are the factors that the weights of `data` include, if any.
    pub fn new(
        data: &Dataset,
        index: &ColumnIndex,
        class_weights: &[f64],
        context: &ExecutionContext,
    ) -> Result<Self> {
        let mut observations = Self {
            patterns: Patterns::new(data, index, context)?,
            counts: None,
            originals: memory::collect_vec(0..data.get_row_count() as u32)?,
            replication: 1,
            is_discrete: false,
            rows_per_observation: 1,
            mean_weight: 1.0,
            effective_weight: 1.0,
        };
        observations.detect_counts(data, index, class_weights, context)?;
        if observations.counts.is_none() {
            observations.detect_copies(data, index, context)?;
        }
        observations.measure_weights(data, context)?;
        Ok(observations)
    }

    pub fn get_count(&self, row: u32) -> f64 {
        self.counts.as_ref().map_or(1.0, |counts| counts[row as usize])
    }

    fn detect_counts(
        &mut self,
        data: &Dataset,
        index: &ColumnIndex,
        class_weights: &[f64],
        context: &ExecutionContext,
    ) -> Result<()> {
        let get_sample_weight = |row: usize| {
            let class_weight = class_weights.get(data.target.get_value(row) as usize);
            data.get_weight(row) * data.weight_unit / class_weight.unwrap_or(&1.0)
        };
        let weights = self.patterns.rows.iter().map(|&row| get_sample_weight(row as usize));
        let is_count =
            |weight: f64| weight < 1e15 && (weight - weight.round()).abs() < weight * 1e-14;
        if !weights.clone().all(is_count)
            || weights.clone().all(|weight| weight < 1.5)
            || self.iter_cells(data).any(|cell| cell.len() > 1)
        {
            return Ok(());
        }
        let counts = (0..data.get_row_count()).map(|row| get_sample_weight(row).round());
        self.counts = Some(memory::collect_vec(counts)?);
        let expected_counts = self.patterns.compute_expected_counts(
            data,
            index,
            |row| self.get_count(row),
            context,
        )?;
        let (mut repeats, mut improbable_repeats) = (0.0, 0.0);
        for (rows, &expected_count) in self.patterns.iter_patterns().zip(&expected_counts) {
            let count = self.sum_counts(rows);
            repeats += count - 1.0;
            improbable_repeats +=
                if is_improbable(count, expected_count) { count - 1.0 } else { 0.0 };
        }
        self.is_discrete = (self.has_few_patterns() && !self.has_measurements(data))
            || improbable_repeats <= repeats / 2.0
            || !self.have_equal_targets(data, &expected_counts, context)?;
        if !self.is_discrete {
            self.counts = None;
        }
        Ok(())
    }

    fn detect_copies(
        &mut self,
        data: &Dataset,
        index: &ColumnIndex,
        context: &ExecutionContext,
    ) -> Result<()> {
        let row_count = self.patterns.rows.len();
        self.is_discrete = self.has_few_patterns();
        if self.is_discrete || self.patterns.iter_patterns().count() == row_count {
            return Ok(());
        }
        let expected_counts =
            self.patterns.compute_expected_counts(data, index, |_| 1.0, context)?;
        let has_copies = self.have_equal_targets(data, &expected_counts, context)?;
        let (mut copied_rows, mut chance_rows) = (0, 0);
        for (rows, expected_count) in self.patterns.iter_patterns().zip(expected_counts) {
            if !is_improbable(rows.len() as f64, expected_count) {
                chance_rows += if rows.len() > 1 { rows.len() } else { 0 };
            } else if has_copies && rows.len() as f64 <= MAX_COPY_FRACTION * row_count as f64 {
                let first_row = rows.iter().fold(u32::MAX, |min, &row| row.min(min));
                rows.iter().for_each(|&row| self.originals[row as usize] = first_row);
                copied_rows += rows.len();
            }
        }
        if copied_rows < row_count {
            self.replication = self.find_replication(data);
        }
        self.is_discrete = 2 * chance_rows > row_count;
        Ok(())
    }

    /// Whether the rows of each improbable pattern nearly always agree in target, as copies do.
    fn have_equal_targets(
        &self,
        data: &Dataset,
        expected_counts: &[f64],
        context: &ExecutionContext,
    ) -> Result<bool> {
        let (mut disagreements, mut repeats) = (0.0, 0.0);
        for (rows, &expected_count) in self.patterns.iter_patterns().zip(expected_counts) {
            let count = self.sum_counts(rows);
            if is_improbable(count, expected_count) {
                disagreements += count * self.compute_disagreement(data, rows);
                repeats += count - 1.0;
            }
        }
        let mut rows = memory::collect_vec(self.patterns.rows.iter().copied())?;
        sort_rows(&mut rows, |row| data.target.get_value(row), context)?;
        Ok(disagreements <= MAX_DISAGREEMENT * repeats * self.compute_disagreement(data, &rows))
    }

    /// The probability that two draws from `rows`, which are sorted by target, differ in target.
    fn compute_disagreement(&self, data: &Dataset, rows: &[u32]) -> f64 {
        let total = self.sum_counts(rows);
        let fractions = split_by_target(data, rows).map(|rows| self.sum_counts(rows) / total);
        fractions.map(|fraction| fraction * (1.0 - fraction)).sum()
    }

    /// The factor `k` if every row occurs a multiple of `k` times, as a random sample would not.
    fn find_replication(&self, data: &Dataset) -> usize {
        let sizes = self.iter_cells(data).map(<[u32]>::len);
        let factor = sizes.clone().min().unwrap_or(1);
        let is_replicated = sizes.clone().all(|size| size % factor == 0)
            && sizes.clone().filter(|&size| size == factor).count() >= MIN_REPLICATED_ROWS
            // Equal sizes are a balanced experimental design.
            && sizes.clone().any(|size| size > factor);
        if is_replicated { factor } else { 1 }
    }

    fn has_few_patterns(&self) -> bool {
        let pattern_count = self.patterns.iter_patterns().take(MAX_SEGMENT_COUNT + 1).count();
        pattern_count <= MAX_SEGMENT_COUNT
            && self.sum_counts(&self.patterns.rows) >= MIN_REPEAT_RATIO * pattern_count as f64
    }

    /// Whether some continuous feature has fractional values that are distinct in most rows.
    fn has_measurements(&self, data: &Dataset) -> bool {
        let mut columns = data.columns.iter();
        columns.any(|column| {
            let patterns = self.patterns.iter_patterns();
            let mut values: Vec<f64> =
                patterns.map(|rows| column.values.get_value(rows[0] as usize)).collect();
            values.sort_unstable_by(f64::total_cmp);
            values.dedup();
            column.kind == FeatureKind::Continuous
                && values.len() > MAX_SEGMENT_COUNT.max(self.patterns.rows.len()) / 4
                && values.iter().any(|value| value.fract().abs() > 0.0)
        })
    }

    /// Sets `rows_per_observation`, `mean_weight` and `effective_weight`.
    fn measure_weights(&mut self, data: &Dataset, context: &ExecutionContext) -> Result<()> {
        let get_class = |row: usize| match data.target {
            Target::Classes { labels, .. } => usize::from(labels[row]),
            Target::Numbers(_) => 0,
        };
        // Oversampling copies some classes only, so each class has its own number of copies.
        let mut sizes: Vec<u32> = memory::allocate_zeroed(self.originals.len())?;
        self.patterns
            .rows
            .iter()
            .for_each(|&row| sizes[self.originals[row as usize] as usize] += 1);
        let mut originals = memory::collect_vec(0..sizes.len() as u32)?;
        originals.retain(|&row| sizes[row as usize] > 0);
        let find_median_size =
            |rows: &[u32]| (sizes[rows[rows.len() / 2] as usize] as usize).max(self.replication);
        sort_rows(&mut originals, |row| sizes[row].into(), context)?;
        self.rows_per_observation = find_median_size(&originals);
        sort_rows(&mut originals, |row| get_class(row) as f64, context)?;
        let mut class_sizes = vec![1; data.target.get_class_count().max(1)];
        for rows in originals.chunk_by(|&a, &b| get_class(a as usize) == get_class(b as usize)) {
            class_sizes[get_class(rows[0] as usize)] = find_median_size(rows);
        }
        let (mut total_weight, mut squared_weight) = (0.0, 0.0);
        for &row in &self.patterns.rows {
            let (weight, size) =
                (data.get_weight(row as usize), class_sizes[get_class(row as usize)]);
            total_weight += weight;
            squared_weight += weight * weight * size as f64 / self.get_count(row);
        }
        let mean_row_weight = total_weight / self.sum_counts(&self.patterns.rows);
        self.mean_weight = mean_row_weight * self.rows_per_observation as f64;
        self.effective_weight = squared_weight / total_weight;
        Ok(())
    }

    pub fn sum_counts(&self, rows: &[u32]) -> f64 {
        rows.iter().map(|&row| self.get_count(row)).sum()
    }

    /// The sets of rows that are equal in every feature and in the target.
    pub fn iter_cells<'a>(&'a self, data: &'a Dataset) -> impl Iterator<Item = &'a [u32]> + Clone {
        self.patterns.iter_patterns().flat_map(|rows| split_by_target(data, rows))
    }
}

fn is_improbable(count: f64, expected_count: f64) -> bool {
    count - 1.0 > MIN_REPEAT_RATIO * expected_count
}

/// The runs of `rows` with equal targets.
pub fn split_by_target<'a>(
    data: &'a Dataset,
    rows: &'a [u32],
) -> impl Iterator<Item = &'a [u32]> + Clone {
    rows.chunk_by(|&a, &b| data.target.get_value(a as usize) == data.target.get_value(b as usize))
}
