//! The thresholds that select between equivalent kernels. None of them changes a tree.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fearless_simd::Level;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KernelConfig {
    /// A continuous column with more distinct values is presorted. `None` derives the limit from
    /// the row count.
    pub max_bin_count: Option<usize>,
    /// A column with at most this fraction of non-zero values stores only those.
    pub max_sparse_density: f64,
    /// The columns of a deep tree are read at each node, and not indexed, if `max_features` is at
    /// most this fraction of the features. The limit is higher for a shallow tree.
    pub max_on_demand_fraction: f64,
    /// Columns are quantized if the limits on tree size leave this many rows for each leaf and class.
    /// A table of few columns needs more.
    pub min_quantized_class_rows: usize,
    /// Work of fewer rows times features is not divided between threads.
    pub task_size: usize,
    /// A fit with less work, in estimated nanoseconds, doesn't use the thread pool.
    pub min_parallel_work: usize,
    /// Whether small nodes may use the bitset builder.
    pub use_bitsets: bool,
    /// Whether a node may bound the gains of its presorted features before it searches them.
    pub use_gain_bounds: bool,
    /// A node caches a histogram for subtraction if it has this many rows for each slot.
    pub min_rows_per_cached_slot: usize,
    /// A node whose class histograms would have more slots for each row is searched by its rows.
    pub max_slots_per_row: usize,
    #[serde(skip)]
    pub simd: Level,
    /// Receives the kernels that run, so that a test can assert that it reached one.
    #[serde(skip)]
    pub log: Option<Arc<KernelLog>>,
}

impl Default for KernelConfig {
    fn default() -> Self {
        Self {
            max_bin_count: None,
            max_sparse_density: 0.1,
            max_on_demand_fraction: 0.06,
            min_quantized_class_rows: 1 << 8,
            task_size: 1 << 14,
            min_parallel_work: 250_000,
            use_bitsets: true,
            use_gain_bounds: true,
            min_rows_per_cached_slot: 4,
            max_slots_per_row: 96,
            simd: Level::new(),
            log: None,
        }
    }
}

impl KernelConfig {
    #[inline]
    pub(crate) fn record_kernel(&self, kernel: Kernel) {
        if let Some(log) = &self.log {
            log.0.fetch_or(1 << kernel as u32, Relaxed);
        }
    }

    /// The number of columns in one parallel task, for a node of `row_count` rows. It is independent
    /// of the thread count, and so are the results.
    pub(crate) fn compute_columns_per_task(&self, row_count: usize) -> usize {
        self.task_size.saturating_mul(4).div_ceil(row_count).max(1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kernel {
    PresortedScan,
    /// Presorted features were excluded from a search by bounds on their gains.
    GainBounds,
    HistogramScan,
    SparseScan,
    OnDemandScan,
    QuantizedScan,
    Reindex,
    HistogramSubtraction,
    /// A feature was searched by moving its rows between two branches.
    RowScan,
    Bitset,
    /// The features of one node were searched in several tasks.
    FeatureTasks,
    /// The tree was built on a pool of several threads.
    ThreadPool,
    /// The lookahead search evaluated candidates on a pool of several threads.
    ParallelRollouts,
}

#[derive(Debug, Default)]
pub struct KernelLog(AtomicU32);

impl KernelLog {
    pub fn has_run(&self, kernel: Kernel) -> bool {
        self.0.load(Relaxed) >> kernel as u32 & 1 == 1
    }
}
