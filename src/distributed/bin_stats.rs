//! The label statistics of a bin, in a form that is independent of the criterion.
//!
//! For classes they are the weight of each class and, if rows are weighted, the row count. For
//! regression they are the row count, the weight, the weighted sum of the targets centered on the
//! node's value, and the least and greatest target.

use serde::{Deserialize, Serialize};

use crate::data::{Dataset, Target};
use crate::error::Result;
use crate::util::memory;

const EMPTY_REGRESSION_STATS: [f64; 5] = [0.0, 0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY];

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct StatsLayout {
    /// Zero for regression.
    pub class_count: usize,
    pub is_weighted: bool,
}

impl StatsLayout {
    /// The number of values in the statistics of one bin.
    pub fn get_width(self) -> usize {
        match self.class_count {
            0 => EMPTY_REGRESSION_STATS.len(),
            class_count => class_count + usize::from(self.is_weighted),
        }
    }

    /// Whether the statistics are class counts. Those subtract exactly, and give a node's totals.
    pub fn has_class_counts(self) -> bool {
        self.class_count > 0 && !self.is_weighted
    }

    pub fn allocate_bins(self, bin_count: usize) -> Result<Vec<f64>> {
        let mut stats = memory::allocate_zeroed(bin_count * self.get_width())?;
        if self.class_count == 0 {
            stats.as_chunks_mut().0.fill(EMPTY_REGRESSION_STATS);
        }
        Ok(stats)
    }

    /// Adds each `(bin, row)` of `entries` to `stats`. `center` is the value of their node.
    #[inline(never)] // As an argument, `stats` can't alias the slices that the loops read.
    pub fn add_rows(
        self,
        stats: &mut [f64],
        entries: impl Iterator<Item = (usize, usize)>,
        data: &Dataset,
        center: f64,
    ) {
        let (width, weights) = (self.get_width(), data.weights.as_deref());
        match (data.target, weights) {
            (Target::Classes { labels, .. }, None) => {
                for (bin, row) in entries {
                    stats[bin * width + usize::from(labels[row])] += 1.0;
                }
            }
            (Target::Classes { labels, .. }, Some(weights)) => entries.for_each(|(bin, row)| {
                stats[bin * width + usize::from(labels[row])] += weights[row];
                stats[bin * width + width - 1] += 1.0;
            }),
            (Target::Numbers(numbers), _) => {
                let stats = stats.as_chunks_mut().0;
                entries.for_each(|(bin, row)| {
                    let (number, weight) = (numbers[row], weights.map_or(1.0, |all| all[row]));
                    let row_stats = [1.0, weight, weight * (number - center), number, number];
                    merge_regression_stats(&mut stats[bin], &row_stats);
                });
            }
        }
    }

    /// Adds `other` to `stats`, bin by bin.
    pub fn merge_bins(self, stats: &mut [f64], other: &[f64]) {
        if self.class_count == 0 {
            let pairs = stats.as_chunks_mut().0.iter_mut().zip(other.as_chunks().0);
            pairs.for_each(|(stats, other)| merge_regression_stats(stats, other));
        } else {
            crate::criterion::merge_stats(stats, other);
        }
    }

    pub fn get_row_count(self, stats: &[f64]) -> usize {
        (match self.class_count {
            0 => stats[0],
            class_count if self.is_weighted => stats[class_count],
            _ => stats.iter().sum(),
        }) as usize
    }

    /// Calls `add_group` with the target and weight of a few rows whose additive statistics equal
    /// `stats`. For regression, each row of the bin is a mixture of its two extreme targets.
    pub fn visit_groups(self, stats: &[f64], center: f64, mut add_group: impl FnMut(f64, f64)) {
        let mut add_nonempty_group = |target: f64, weight: f64| {
            if weight > 0.0 {
                add_group(target, weight);
            }
        };
        if let (0, &[_, weight, sum, min, max]) = (self.class_count, stats) {
            let [low, high] = [min, max].map(|target| weight * (target - center));
            if high > low {
                add_nonempty_group(min, weight * ((high - sum) / (high - low)));
                add_nonempty_group(max, weight * ((sum - low) / (high - low)));
            } else {
                add_nonempty_group(min, weight);
            }
        } else {
            let weights = (0..).zip(&stats[..self.class_count]);
            weights.for_each(|(class, &weight)| add_nonempty_group(f64::from(class), weight));
        }
    }
}

#[inline(always)]
fn merge_regression_stats(stats: &mut [f64; 5], other: &[f64; 5]) {
    crate::criterion::merge_stats(&mut stats[..3], other);
    stats[3] = if other[3] < stats[3] { other[3] } else { stats[3] };
    stats[4] = if other[4] > stats[4] { other[4] } else { stats[4] };
}

/// The statistics of each distinct value, in some bins of one feature at one node.
#[derive(Default, Serialize, Deserialize)]
pub struct ValueTable {
    /// Ascending.
    pub values: Vec<f64>,
    pub stats: Vec<f64>,
}

impl ValueTable {
    /// A table with empty statistics. `entries` are sorted by value. Also returns an iterator over
    /// each entry's index in the table and its payload.
    pub fn from_entries<T: Copy>(
        entries: &[(f64, T)],
        layout: StatsLayout,
    ) -> Result<(Self, impl Iterator<Item = (usize, T)>)> {
        let runs = entries.chunk_by(|a, b| a.0 == b.0);
        let mut values = memory::allocate_capacity(runs.clone().count())?;
        values.extend(runs.clone().map(|run| run[0].0));
        let table = Self { stats: layout.allocate_bins(values.len())?, values };
        let indexed = runs.enumerate();
        Ok((table, indexed.flat_map(|(index, run)| run.iter().map(move |entry| (index, entry.1)))))
    }

    pub fn merge_tables(tables: &[&Self], layout: StatsLayout) -> Result<Self> {
        let width = layout.get_width();
        let mut entries = memory::allocate_capacity(tables.iter().map(|t| t.values.len()).sum())?;
        entries.extend(tables.iter().flat_map(|table| table.iter_values(width)));
        entries.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut merged, entries) = Self::from_entries(&entries, layout)?;
        for (index, stats) in entries {
            layout.merge_bins(&mut merged.stats[index * width..][..width], stats);
        }
        Ok(merged)
    }

    pub fn retain_values(&mut self, layout: StatsLayout, is_retained: impl Fn(f64) -> bool) {
        let mut retained = Self::default();
        for (value, stats) in self.iter_values(layout.get_width()).filter(|e| is_retained(e.0)) {
            retained.values.push(value);
            retained.stats.extend(stats);
        }
        *self = retained;
    }

    pub fn iter_values(&self, width: usize) -> impl Iterator<Item = (f64, &[f64])> {
        self.values.iter().copied().zip(self.stats.chunks_exact(width))
    }
}
