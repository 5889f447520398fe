//! Chooses how to route dense rows, by estimating each method's time on the training rows.

use super::packed::PackedTree;
use crate::tree::Tree;

// Approximate durations for one row, in nanoseconds.
const THRESHOLD_STEP_WORK: f64 = 2.0;
const SUBSET_STEP_WORK: f64 = 4.0;
const MULTIWAY_STEP_WORK: f64 = 9.0;
const PATH_STEP_WORK: f64 = 1.0;
/// Leaving a heavy path is a branch misprediction and a chain of dependent loads.
const PATH_EXIT_WORK: f64 = 25.0;
const SCAN_WORK: f64 = 0.15;
/// For each used column.
const TRANSPOSE_WORK: f64 = 1.0;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Method {
    /// All rows of a block advance one level at a time.
    #[default]
    Levels,
    /// As `Levels`, after a column scan. Strided columns are first copied to a tile.
    Scan,
    HeavyPaths,
}

#[derive(Default)]
pub struct RoutingPlan {
    pub contiguous_method: Method,
    pub strided_method: Method,
    /// The approximate time to route one row, in nanoseconds.
    pub row_work: f64,
    /// Whether the column scan takes every row to its leaf.
    pub is_scan_complete: bool,
}

impl RoutingPlan {
    pub fn new(tree: &Tree, packed: &PackedTree) -> Self {
        let (nodes, scanned_nodes) = (tree.get_nodes(), &packed.scanned_nodes);
        let step_work = if packed.has_multiway_splits() {
            MULTIWAY_STEP_WORK
        } else if packed.has_subset_splits() {
            SUBSET_STEP_WORK
        } else {
            THRESHOLD_STEP_WORK
        };
        let get_row_count = |&id: &u32| f64::from(nodes[id as usize].row_count);
        let scanned_depth =
            scanned_nodes.iter().map(get_row_count).sum::<f64>() / get_row_count(&0);
        let level_work = step_work * packed.mean_depth;
        let path_work = PATH_STEP_WORK * packed.mean_depth
            + PATH_EXIT_WORK * packed.heavy_paths.mean_exit_count;
        let choose_method = |copy_work: f64| {
            let scan_work = level_work - step_work * scanned_depth
                + SCAN_WORK * scanned_nodes.len() as f64
                + copy_work;
            [(Method::Scan, scan_work), (Method::HeavyPaths, path_work)]
                .into_iter()
                .fold((Method::Levels, level_work), |a, b| if b.1 < a.1 { b } else { a })
        };
        let (strided_method, row_work) =
            choose_method(TRANSPOSE_WORK * packed.used_features.len() as f64);
        let split_count = nodes.iter().filter(|node| !node.is_leaf()).count();
        Self {
            contiguous_method: choose_method(0.0).0,
            strided_method,
            row_work,
            is_scan_complete: scanned_nodes.len() == split_count,
        }
    }
}
