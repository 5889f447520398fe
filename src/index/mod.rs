//! `ColumnIndex`: every column of the training table, presorted or binned once.
//!
//! The index is immutable, and serves any target and any subset of the rows.

mod bin_type;
mod binning;
mod build;
mod feature_mask;
mod on_demand;
pub mod packed_row;
mod presort;
mod quantize;
mod sparse;

pub(crate) use bin_type::with_bin_type;
pub use bin_type::{BinType, ColumnData, ColumnSlice, OwnedColumn, compute_equality_mask};
pub use binning::convert_to_bytes;
pub use build::{IndexUsage, build_column_index};
pub use feature_mask::FeatureMask;
pub use on_demand::{OnDemandReader, RowSet, is_scan_faster};
pub use packed_row::PackedRow;
pub use presort::ValueSorter;
pub use quantize::{Quantizer, RANGE_COUNT};
pub use sparse::{SparseEntries, SparseKeys};

use crate::data::Column;

pub struct ColumnIndex<'a> {
    pub features: Vec<FeatureInfo<'a>>,
    /// Every row, in table order.
    pub rows: Vec<PackedRow>,
    /// For each feature, its bin indices in table order, or its rows in order of value. Empty
    /// if it is sparse or read on demand.
    pub columns: Vec<OwnedColumn>,
    pub entries: SparseEntries<Vec<u32>>,
}

/// The properties of a feature that are the same at every node.
pub struct FeatureInfo<'a> {
    pub column: Column<'a>,
    pub encoding: ColumnEncoding,
}

pub enum ColumnEncoding {
    Presorted {
        distinct_count: usize,
    },
    /// `bin_values` has the value of each bin, ascending. The next bin index is for missing values.
    Binned {
        bin_values: Vec<f64>,
    },
    /// The non-zero values are in `ColumnIndex::entries`.
    Sparse(SparseKeys),
    /// Binned by `RANGE_COUNT` ranges of values, whose exact values are read when needed.
    Quantized(Quantizer),
    /// Nothing is stored: a node that searches the feature reads and sorts its own values.
    OnDemand,
}

impl FeatureInfo<'_> {
    pub fn is_presorted(&self) -> bool {
        matches!(self.encoding, ColumnEncoding::Presorted { .. })
    }

    /// Whether a candidate split refers to the feature's stored column, and not to its values.
    pub fn has_coordinates(&self) -> bool {
        matches!(self.encoding, ColumnEncoding::Presorted { .. } | ColumnEncoding::Binned { .. })
    }

    /// The number of bins of the stored column, with the one for missing values, if it has bins.
    pub fn get_bin_count(&self) -> Option<usize> {
        match self.encoding {
            ColumnEncoding::Quantized(_) => Some(RANGE_COUNT + 1),
            _ => self.get_bin_values().map(|values| values.len() + 1),
        }
    }

    /// `None` unless the feature is binned.
    pub fn get_bin_values(&self) -> Option<&[f64]> {
        match &self.encoding {
            ColumnEncoding::Binned { bin_values } => Some(bin_values),
            _ => None,
        }
    }
}

/// Whether the MDL penalty counts a column's distinct values at each node. For a column with more,
/// it uses a bound. This depends only on the data, so the penalty is the same for every encoding.
pub fn has_few_values(distinct_count: usize, row_count: usize) -> bool {
    distinct_count <= (row_count / 16).max(16)
}
