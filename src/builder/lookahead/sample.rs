//! The reduced table on which the search runs: a sample of the rows, with features in few bins.

use super::columns::{GatheredColumns, copy_dataset, gather_columns};
use super::subtree::Subtree;
use super::table::{ColumnSource, SearchTable};
use crate::data::{FeatureKind, Target};
use crate::error::Result;
use crate::index::packed_row::{PackedRow, get_row_index};
use crate::options::Options;
use crate::partition::index_dataset;
use crate::tree::{Split, SplitKind};
use crate::util::memory;

pub struct Sample {
    /// The rows of the source table.
    rows: Vec<PackedRow>,
    /// For each row, the reciprocal of its sampling probability. `None` if all are equal.
    expansion_factors: Option<Vec<f64>>,
    source_row_count: usize,
    /// The values of a continuous feature are bin indices.
    columns: GatheredColumns,
    /// For each continuous feature, the greatest source value in each bin.
    upper_edges: Vec<Vec<f64>>,
}

impl Sample {
    /// About `max_rows` rows of `root`, or all if it has no more.
    pub fn new(
        table: &SearchTable,
        root: &Subtree,
        features: &[u32],
        max_rows: usize,
        max_bins: usize,
    ) -> Result<Self> {
        let (data, context) = (table.builder.data, table.builder.context);
        let (mut rows, mut importances) =
            (root.node.rows.clone(), compute_importances(table, root)?);
        let mut expansion_factors = None;
        if rows.len() > max_rows {
            let (source_rows, source_importances) = (rows, importances);
            let mut random = fastrand::Rng::with_seed(table.builder.options.seed);
            let mut factors = Vec::new();
            (rows, importances) = (Vec::new(), Vec::new());
            for (row, importance) in source_rows.into_iter().zip(source_importances) {
                let probability = (importance * max_rows as f64).min(1.0);
                if random.f64() < probability {
                    rows.push(row);
                    importances.push(importance / probability);
                    factors.push(probability.recip());
                }
            }
            expansion_factors = Some(factors);
        }
        let mut columns = gather_columns(data, &rows, features, context)?;
        let upper_edges =
            context.map_items(columns.values.iter_mut().zip(features), |(values, &feature)| {
                match data.columns[feature as usize].kind {
                    FeatureKind::Continuous => quantize_values(values, &importances, max_bins),
                    FeatureKind::Nominal | FeatureKind::Ordinal => Ok(Vec::new()),
                }
            })?;
        let source_row_count = root.node.rows.len();
        Ok(Self { rows, expansion_factors, source_row_count, columns, upper_edges })
    }

    /// Calls `function` with this sample of `source` as a table, and with that table's root.
    pub fn with_table<R>(
        &self,
        source: &SearchTable,
        function: impl FnOnce(&SearchTable, Subtree) -> Result<R>,
    ) -> Result<R> {
        let (source_data, context) = (source.builder.data, source.builder.context);
        let (columns, mut labels, mut numbers) =
            (self.columns.borrow_columns(source_data), Vec::new(), Vec::new());
        let mut data = copy_dataset(source_data, &self.rows, &columns, &mut labels, &mut numbers)?;
        let mut options = self.columns.select_options(source.builder.options);
        (options.kernel.max_bin_count, options.kernel.max_sparse_density) = (Some(usize::MAX), 0.0);
        if let Some(factors) = &self.expansion_factors {
            let weights = factors.iter().enumerate().map(|(row, f)| f * data.get_weight(row));
            data.weights = Some(memory::collect_vec(weights)?);
            self.scale_row_limits(&mut options, source_data.weights.is_some());
        }
        let index = index_dataset(&data, &options.kernel, context)?;
        let (input, columns) = ((&data, index.rows.clone()), ColumnSource::Binned(&index));
        let (table, root) = SearchTable::new(input, columns, source.objective, &options, context)?;
        function(&table, root)
    }

    /// A split of the sample, as a split of the source table.
    pub fn convert_split(&self, split: &Split) -> Split {
        let (column, mut split) = (split.feature as usize, split.clone());
        split.feature = self.columns.features[column];
        if let SplitKind::Ranges(thresholds) = &mut split.kind
            && let edges @ [_, ..] = &self.upper_edges[column][..]
        {
            thresholds.iter_mut().for_each(|threshold| *threshold = edges[*threshold as usize]);
        }
        split
    }

    /// Estimates the limits on row counts. They are enforced exactly on the source table.
    fn scale_row_limits(&self, options: &mut Options, is_source_weighted: bool) {
        let get_fraction = |count: usize| count as f64 / self.source_row_count as f64;
        let scale_count = |count| (get_fraction(count) * self.rows.len() as f64).ceil() as usize;
        options.min_samples_split = scale_count(options.min_samples_split);
        if is_source_weighted || options.min_samples_leaf == 1 {
            options.min_samples_leaf = scale_count(options.min_samples_leaf);
        } else {
            let fraction = get_fraction(std::mem::replace(&mut options.min_samples_leaf, 1));
            options.min_weight_fraction_leaf = options.min_weight_fraction_leaf.max(fraction);
        }
    }
}

/// For each row of `root`, the mean of its fractions of the row count and of the weighted squared
/// error. Rare classes and extreme targets thus get more of the sample, and narrower bins.
fn compute_importances(table: &SearchTable, root: &Subtree) -> Result<Vec<f64>> {
    let (data, stats) = (table.builder.data, &root.node.open.stats);
    let mut class_errors = vec![0.0; data.target.get_class_count()];
    for count in &stats.classes {
        class_errors[count.class as usize] = 1.0 - count.weight / stats.weight;
    }
    let compute_error = |&row: &PackedRow| {
        let row = get_row_index(row);
        let error = match data.target {
            Target::Classes { labels, .. } => class_errors[usize::from(labels[row])],
            Target::Numbers(numbers) => numbers[row] - stats.value,
        };
        data.get_weight(row) * error * error
    };
    let mut errors = memory::collect_vec(root.node.rows.iter().map(compute_error))?;
    let (total, row_fraction) =
        (errors.iter().sum::<f64>().max(f64::MIN_POSITIVE), 1.0 / errors.len() as f64);
    errors.iter_mut().for_each(|error| *error = row_fraction.midpoint(*error / total));
    Ok(errors)
}

/// Replaces `values` with the indices of at most `max_bins` bins of about equal importance, and
/// returns the upper edges of the bins. Missing values stay missing.
fn quantize_values(values: &mut [f64], importances: &[f64], max_bins: usize) -> Result<Vec<f64>> {
    let mut sorted: Vec<(f64, usize)> = memory::allocate_capacity(values.len())?;
    sorted.extend(values.iter().copied().zip(0..).filter(|(value, _)| !value.is_nan()));
    sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let runs: Vec<&[(f64, usize)]> = sorted.chunk_by(|a, b| a.0 == b.0).collect();
    let sum_importances = |run: &[(f64, usize)]| run.iter().map(|v| importances[v.1]).sum::<f64>();
    // A frequent value, such as zero, counts as one bin, so that the others get the remaining bins.
    let total = sum_importances(&sorted);
    let sizes: Vec<f64> =
        runs.iter().map(|run| sum_importances(run).min(total / max_bins as f64)).collect();
    let (mut remaining_size, mut bin_size) = (sizes.iter().sum::<f64>(), 0.0);
    let mut edges = Vec::new();
    for (index, (run, size)) in runs.iter().zip(&sizes).enumerate() {
        run.iter().for_each(|&(_, row)| values[row] = edges.len() as f64);
        bin_size += size;
        let (remaining_bins, next_size) = (max_bins - edges.len(), sizes.get(index + 1));
        let is_full = |next_size: &f64| {
            remaining_bins > 1
                && bin_size + next_size / 2.0 >= remaining_size / remaining_bins as f64
        };
        if runs.len() - index <= remaining_bins || next_size.is_none_or(is_full) {
            edges.push(run[0].0);
            (remaining_size, bin_size) = (remaining_size - bin_size, 0.0);
        }
    }
    Ok(edges)
}
