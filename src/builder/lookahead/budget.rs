//! The size of the sample and the effort of each stage. They depend only on the table and the limits.

/// The maximum size of the sample: rows, rows times features, and bins of a continuous feature.
const MAX_SAMPLE_ROWS: usize = 1 << 15;
const MAX_SAMPLE_CELLS: usize = 1 << 20;
pub const BIN_COUNT: usize = 64;

/// The effort for each inner level of the tree, in passes over the sample.
const EFFORT_PER_LEVEL: f64 = 100.0;
/// The fraction of the effort that an estimate gets.
const ESTIMATE_FRACTION: f64 = 0.3;
/// The bounds on the effort times the work of one pass, which is in rows times features.
const MIN_SEARCH_WORK: f64 = 4e6;
const MAX_SEARCH_WORK: f64 = 3e8;
/// Scanning the bins of a few nodes takes as long as reading this many rows.
const ROWS_PER_SCAN: usize = 1000;

/// The maximum number of trees that are copied from the sample, and of passes that refine each.
const MAX_FINALISTS: usize = 2;
const MAX_FINAL_PASSES: usize = 3;
/// The bound on those passes, in rows times the squared depth.
const MAX_FINAL_WORK: usize = 15_000_000;
/// Up to this many rows times features, those passes may also change the feature of a split.
const MAX_EXACT_CELLS: usize = 20_000;

pub struct Budget {
    pub row_count: usize,
    pub feature_count: usize,
    /// See `SearchTable::count_inner_levels`.
    pub level_count: usize,
    /// See `Variant::is_estimate`.
    pub is_estimate: bool,
}

impl Budget {
    pub fn count_sample_rows(&self) -> usize {
        (MAX_SAMPLE_CELLS / self.feature_count).min(MAX_SAMPLE_ROWS).min(self.row_count)
    }

    /// The effort of the search on the sample, in passes.
    pub fn compute_effort(&self) -> f64 {
        let pass_work = (self.feature_count * (self.count_sample_rows() + ROWS_PER_SCAN)) as f64;
        let effort = (EFFORT_PER_LEVEL * self.level_count as f64)
            .clamp(MIN_SEARCH_WORK / pass_work, MAX_SEARCH_WORK / pass_work);
        if self.is_estimate { ESTIMATE_FRACTION * effort } else { effort }
    }

    /// The number of trees that are copied to the whole table, and of passes that refine each.
    pub fn count_final_passes(&self) -> (usize, usize) {
        let pass_count = MAX_FINAL_WORK / self.row_count / (self.level_count + 1).pow(2);
        let tree_count = pass_count / MAX_FINAL_PASSES;
        if self.is_estimate {
            return (1, tree_count.min(1));
        }
        (tree_count.clamp(1, MAX_FINALISTS), pass_count.clamp(1, MAX_FINAL_PASSES))
    }

    /// Whether the final passes search all features, and not only that of each split.
    pub fn allows_exact_search(&self) -> bool {
        self.row_count * self.feature_count <= MAX_EXACT_CELLS
    }
}
