//! Estimates which encodings of the columns suit one tree. None of them changes the tree.

use crate::criterion::{Criterion, with_criterion};
use crate::data::{Dataset, Values};
use crate::index::IndexUsage;
use crate::options::{Options, Pruning, SplitterKind};
use crate::split::SplitScoring;

/// The encodings that only a single tree, built with these options, can use.
pub fn select_index_usage(data: &Dataset, options: &Options, scoring: SplitScoring) -> IndexUsage {
    if matches!(options.pruning, Some(Pruning::Auto | Pruning::CrossValidated)) {
        return IndexUsage::default();
    }
    let allows_quantization = has_large_leaves(data, options)
        && options.max_features.is_none()
        && options.max_intervals == 2
        && options.splitter == SplitterKind::Best
        && !scoring.needs_all_features()
        && with_criterion!(scoring.criterion, C => C::has_bin_bounds(data.target.get_class_count()))
        && !data.columns.iter().any(|column| matches!(column.values, Values::Sparse(_)));
    let is_single_leaf = options.reaches_limit(0, data.get_row_count());
    let reads_on_demand = is_single_leaf || is_on_demand_faster(data, options);
    IndexUsage { reads_on_demand, allows_quantization, ..IndexUsage::default() }
}

/// Bounds on ranges of values exclude most rows only in large nodes.
fn has_large_leaves(data: &Dataset, options: &Options) -> bool {
    // The best feature's exact search has a fixed cost, which fewer columns take more rows to repay.
    const MANY_COLUMNS: f64 = 32.0;
    let factor = (MANY_COLUMNS / data.columns.len() as f64).max(1.0);
    let min_class_rows = factor * options.kernel.min_quantized_class_rows as f64;
    let max_leaf_count =
        (1_usize << options.max_depth.min(30)).min(options.max_leaf_nodes.unwrap_or(usize::MAX));
    data.get_row_count() as f64
        >= min_class_rows * data.target.get_class_count() as f64 * max_leaf_count as f64
}

/// Indexing a column costs about as much as 14 partitions of it, and is done for every column.
fn is_on_demand_faster(data: &Dataset, options: &Options) -> bool {
    const DEEP_LEVEL_COUNT: f64 = 20.0;
    let column_count = data.columns.len();
    let searched_count = match (options.max_features, options.splitter) {
        (None, SplitterKind::Best) => return false,
        (Some(count), SplitterKind::Best) => count as f64,
        // A random threshold needs no sort.
        (count, SplitterKind::Random) => count.unwrap_or(column_count) as f64 / 5.0,
    };
    let compute_index_cost_per_level = |level_count: f64| 14.0 / level_count + 1.0;
    let level_count = options.estimate_level_count(data.get_row_count()).min(DEEP_LEVEL_COUNT);
    let factor =
        compute_index_cost_per_level(level_count) / compute_index_cost_per_level(DEEP_LEVEL_COUNT);
    searched_count <= options.kernel.max_on_demand_fraction * factor * column_count as f64
}
